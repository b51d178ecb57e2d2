model:
  kind: atkt
