model:
  kind: xgboost
  context: [user, species]
