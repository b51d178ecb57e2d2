# ASSISTments' raw logs, such as skill_builder_data.csv. They have a row for each skill of a problem;
# rows with one order_id and problem_id are merged into one question.
learner: user_id
order: order_id
item: problem_id
concept: skill_id
correct: correct
# The corrected file has one row for each problem instead, with skills such as 1_13.
separator: _
# The original 2009 file repeats many rows, and an order_id belongs to one answer.
drop_duplicates: true
# Many problems have no skill, and published results leave them out.
without_concept: drop
