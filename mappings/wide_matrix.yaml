# A row for each learner, with their id in the first column. Every other column is a question, with
# 1 or 0, or nothing where it was not answered. Questions are in the order of their columns.
# Leave out any column that is not a question by adding it to the first `exclude`.
learner: first_column
query: |
  with cells as (
    unpivot (select _row, columns(* exclude (_row, _file))::varchar from answers)
    on columns(* exclude _row) into name concept value correct
  ),
  header as (select column_name as concept, row_number() over () as position from (describe answers)),
  learners as (select _row, #1 as first_column, #1 from answers)
  select * exclude position
  from cells join header using (concept) join learners using (_row)
  where position > 1
  order by _row, position
