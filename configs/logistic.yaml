model:
  kind: logistic
  context: [user, species]
