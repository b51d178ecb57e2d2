# PSLC DataShop's student-step export. The answer is the first attempt at a step, and a hint is wrong.
# The skill model is "KC (Default)" or, without one, the first that is not DataShop's own Single-KC
# or Unique-step. To choose another: --set 'data.columns.concept=KC (NAME)'
learner: Anon Student Id
item: step
concept: skills
correct: is_correct
time: first_time
separator: "~~"
without_concept: drop
query: |
  with
  skill_columns as (
    select column_name as name, regexp_replace(column_name, '_\d+$', '') as model,
           row_number() over () as position
    from (describe answers) where regexp_matches(column_name, '(?i)^KC ?\(')
  ),
  chosen as (
    select model from skill_columns
    order by model not ilike '%(Default)', regexp_matches(model, '(?i)Single-KC|Unique-step'), position
    limit 1
  ),
  skills as (
    select _row, string_agg(skill, '~~' order by skill) as skills
    from (unpivot (select _row, columns('(?i)^KC ?\(')::varchar from answers)
          on columns(* exclude _row) into name name value skill)
    join skill_columns using (name) join chosen using (model)
    group by _row
  ),
  steps as (
    select *, lower("First Attempt"::varchar) as outcome_word,
           "First Transaction Time"::varchar as written_time,
           -- Dates with a two-digit year are in US order.
           try_strptime(written_time, ['%m/%d/%y %H:%M', '%m/%d/%y %H:%M:%S'])::varchar as us_time
    from answers
    -- A study trial has no answer.
    where outcome_word not in ('study', 'unknown', 'ungraded') and written_time is not null
  )
  select *, concat_ws(' / ', "Problem Name", "Step Name") as step,
         if((select count(us_time) = count(*) from steps), us_time, written_time) as first_time,
         case when outcome_word in ('correct', 'ok', '1') then '1'
              when outcome_word in ('incorrect', 'wrong', 'error', 'bug', '0') or outcome_word like '%hint%' then '0'
              else outcome_word end as is_correct
  from steps left join skills using (_row)
