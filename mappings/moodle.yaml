# The grades of a Moodle quiz: a row for each attempt, and a column such as "Q. 1 /2.00" for each
# question. Only full marks are right. A question without a mark ("-") is left out, and
# a warning counts those that are still to be graded.
# The learner is the email address if there is one, and otherwise the name.
query: |
  with attempts as (
    select _row, coalesce("Email address", concat_ws(', ', #1, "First name")) as learner,
           columns('^Q\. ?\d+ ?/')::varchar
    from (from answers union all by name select null::varchar as "Email address" where false)
    -- The averages at the end have no first name.
    where "First name" is not null
  ),
  marks as (
    select *, try_cast(replace(written_mark, ',', '.') as double) as mark,
           replace(split_part(heading, '/', 2), ',', '.')::double as full_marks
    from (unpivot attempts on columns('^Q\.') into name heading value written_mark)
  )
  select _row, learner, trim(split_part(heading, '/', 1)) as concept, mark >= full_marks as correct,
         (select nullif(count(*), 0) || ' answers are left out because their mark is not a number, such as "'
                 || min(written_mark) || '"'
          from marks where mark is null and written_mark <> '-') as _warning
  from marks where mark is not null
