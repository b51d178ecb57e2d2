# The winner of its sweep in experiments/tuning.toml.
model:
  kind: pfa
  log_counts: true
  l2: 1
