# LM MCC, small enough for a laptop. The `full` profile of experiments/paper.toml has the paper's size.
model:
  kind: lm_mcc
  width: 32
  layers: 2
  heads: 2
  history: 8
train:
  epochs: 4
  max_rows: 30000
  lr: 3e-3
