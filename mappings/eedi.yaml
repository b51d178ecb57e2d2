# Eedi's answer table (NeurIPS 2020 Education Challenge), whose options are 1 to 4.
# The table has no times, so file order is used for each learner. For the true order, join
# DateAnswered from the answer metadata and set `answered`; for subjects, join them and set `concept`.
learner: UserId
item: QuestionId
concept: QuestionId
key: CorrectAnswer
answer: AnswerValue
correct: IsCorrect
