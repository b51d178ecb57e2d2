# EdNet's KT1: a folder with a file for each learner. The right answers and the tags are in another
# file, so also set: data.tables.questions = "contents/questions.csv"
separator: ";"
without_concept: drop
query: |
  select _row, _file as learner, question_id as item, nullif(tags::varchar, '-1') as concept,
         user_answer as answer, correct_answer as key, timestamp / 1000 as time
  from answers join questions using (question_id)
  where user_answer is not null
