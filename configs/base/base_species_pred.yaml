# Species classification from image features.
# The data is simulated unless a later config selects real data.
data:
  format: simulated
model:
  kind: species_classifier
