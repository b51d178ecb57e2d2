# The paper's best baseline: an MLP on learner, species and image features.
model:
  kind: mlp
  context: [user, species, image]
