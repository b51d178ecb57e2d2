model:
  kind: akt
