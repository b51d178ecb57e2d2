model:
  kind: forest
  context: [user, species]
