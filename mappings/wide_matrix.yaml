# A row for each learner, with their id in the first column. Every other column is a question, with
# 1 or 0, or nothing where it was not answered. Questions are in the order of their columns.
# An unnamed column of row numbers before the ids, as pandas and R write it, is skipped.
# Leave out any column that is not a question by adding it to the list after the first `not in`.
learner: first_column
query: |
  with cells as (
    unpivot (select _row, columns(lambda name: name not in ('_row', '_file'))::varchar from answers)
    on columns(* exclude _row) into name concept value correct
  ),
  header as (select column_name as concept, row_number() over () as _column from (describe answers)),
  layout as (
    -- The ids are second if the first column is unnamed, and most of the second is not answers.
    select (select concept in ('column0', 'Unnamed: 0') from header where _column = 1)
           and 2 * count(try_cast(second as boolean)) + 2 * count_if(second in ('0.0', '1.0')) < count(second)
           as has_index
    from (select #2::varchar as second from answers)
  ),
  ids as (
    select _row, #1 from answers where not (from layout)
    union all by name
    select _row, #2 from answers where (from layout)
  ),
  learners as (
    -- The ids keep their own name too, for `data.columns.learner`.
    select coalesce(#2::varchar, #3::varchar) as first_column, columns(lambda name: lower(name) not in ('concept', 'correct'))
    from ids
  )
  select * exclude _column
  from cells join header using (concept) join learners using (_row)
  where _column > if((from layout), 2, 1)
  order by _row, _column
