model:
  kind: kqn
