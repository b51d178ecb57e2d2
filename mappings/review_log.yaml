# Flashcard reviews as FSRS exports them from Anki: card_id, review_time and review_rating, and
# optionally review_duration. review_time is when the card was answered.
# A rating of 1 ("again") is wrong, 2 to 4 are right, and 0 is a manual change that is left out.
# The learner is user_id, or else the file. For one learner, also set: data.split = "time"
answered: review_time
query: |
  select _row, coalesce(user_id::varchar, _file) as learner, card_id as concept, review_time,
         if(review_rating between 1 and 4, review_rating > 1,
            error('a review_rating of ' || review_rating || ' is not one of Anki''s, from 0 to 4')) as correct,
         review_duration as duration
  from (from answers union all by name select null as user_id, null as review_duration where false)
  where review_rating <> 0
