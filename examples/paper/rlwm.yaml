# People learning which key goes with each picture, from Master et al. (2020). Edit the path if the file is elsewhere.
data:
  format: table
  path: ../../../shared/data/rlwm/answers.parquet
  columns: { learner: learner, order: trial, concept: stimulus, key: right_key, answer: pressed }
