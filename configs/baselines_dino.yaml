# The paper's best baseline: the MLP on the learner, the species and the photo's features.
model:
  kind: mlp
  context: [user, species, image]
