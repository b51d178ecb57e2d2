# LM Seq2seq, small enough for a laptop. The `full` profile of experiments/paper.toml has the paper's size.
model:
  kind: lm_seq2seq
  width: 32
  layers: 1
  heads: 2
  history: 1
train:
  epochs: 2
  lr: 5e-3
