model:
  kind: simplekt
