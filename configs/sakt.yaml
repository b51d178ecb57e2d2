model:
  kind: sakt
