# PSLC DataShop's student-step export. The answer is the first attempt at a step, and a hint is wrong.
# The skill model is "KC (Default)" or, if that is absent or blank, the first with values that is not
# DataShop's own Single-KC or Unique-step. To choose another: --set 'data.columns.concept=KC (NAME)'
learner: Anon Student Id
item: step
concept: skills
correct: is_correct
answered: written_time
separator: "~~"
without_concept: drop
query: |
  with
  skill_columns as (
    select column_name as name, regexp_replace(column_name, '_\d+$', '') as model,
           row_number() over () as position
    from (describe answers) where regexp_matches(column_name, '(?i)^KC ?\(')
  ),
  skill_cells as (
    -- The empty column stands in where the export has no skill model.
    from (unpivot (select _row, columns('(?i)^KC ?\(')::varchar from (select *, null as "KC ()" from answers))
          on columns(* exclude _row) into name name value skill)
    join skill_columns using (name)
  ),
  chosen as (
    select model from skill_cells group by model
    order by model not ilike '%(Default)', regexp_matches(model, '(?i)Single-KC|Unique-step'), min(position)
    limit 1
  ),
  skills as (
    select _row, string_agg(skill, '~~' order by skill) as skills
    from skill_cells join chosen using (model) group by _row
  ),
  steps as (
    select *, lower("First Attempt"::varchar) as outcome_word,
           "First Transaction Time"::varchar as written_time
    from answers
    -- A study trial has no answer.
    where outcome_word not in ('study', 'unknown', 'ungraded')
  ),
  warnings as (
    select concat_ws(chr(10),
      (select if(count(*) = 0, 'the export has no skill model: no column "KC (NAME)" has values', null)
       from chosen),
      (select case when count(written_time) = 0 and count(*) > 0 then error('"First Transaction Time" is blank in every row')
                   when count(written_time) < count(*) then 'rows left out because "First Transaction Time" is blank: '
                     || count(*) - count(written_time) end
       from steps)) as _warning,
      (select '"KC (Default)" is absent or blank, so the skill model is "' || model
              || '", unless data.columns.concept names another'
       from chosen where model not ilike '%(Default)') as _note
  )
  select *, concat_ws(' / ', "Problem Name", "Step Name") as step,
         case when outcome_word in ('correct', 'ok', '1') then '1'
              when outcome_word in ('incorrect', 'wrong', 'error', 'bug', '0') or outcome_word like '%hint%' then '0'
              else outcome_word end as is_correct
  from steps left join skills using (_row) cross join warnings
  where written_time is not null
