model:
  kind: dkvmn
