# A row for each learner, and a column for each question, with 1 or 0, or nothing where it was not
# answered. Questions are in the order of their columns.
# The learner is the first column unless that holds answers, and otherwise the row's number. An unnamed
# column of row numbers, as pandas and R write it, is skipped.
# To leave out columns that are not questions: --set 'data.columns.ignore=["total"]'
wide: true
learner: learner
concept: concept
correct: correct
