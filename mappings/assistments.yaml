# ASSISTments' raw logs, such as skill_builder_data.csv. They have a row for each skill of a problem;
# rows with one order_id and problem_id are merged into one question.
learner: user_id
order: order_id
item: problem_id
concept: skill_id
correct: correct
# Many problems have no skill, and published results leave them out.
without_concept: drop
