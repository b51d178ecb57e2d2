model:
  kind: mlp
  context: [user, species]
