# Flashcard reviews as FSRS exports them from Anki: card_id, review_time and review_rating.
# A rating of 1 ("again") is wrong, 2 to 4 are right, and 0 is a manual change that is left out.
# The learner is user_id, or else the file. For one learner, also set: data.split = "time"
query: |
  select _row, coalesce(user_id::varchar, _file) as learner, card_id as concept,
         review_rating > 1 as correct,
         -- A number is in milliseconds, and anything else is a date.
         coalesce((try_cast(review_time::varchar as double) / 1000)::varchar, review_time::varchar) as time
  from (from answers union all by name select null as user_id where false)
  where review_rating > 0
