# The winner of its sweep in experiments/tuning.toml.
model:
  kind: simplekt
  difficulty: vector
  item_l2: 20
