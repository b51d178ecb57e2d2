# The digital embryos of Huber et al. (2024), with a row for each pick.
learner: learner
order: order
concept: concept
item: item
options: options
answer: answer
feedback: feedback
