# The winner of its sweep in experiments/tuning.toml.
model:
  kind: sparsekt
  difficulty: vector
  item_l2: 20
