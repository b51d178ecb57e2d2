model:
  kind: dkt
