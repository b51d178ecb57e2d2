# DBE-KT22, by Abdelrahman et al. (2022). Edit the path if the file is elsewhere.
data:
  format: table
  path: ../../../shared/data/dbe_kt22/answers.parquet
  columns: { learner: learner, item: item, concept: concept, correct: correct, time: time }
