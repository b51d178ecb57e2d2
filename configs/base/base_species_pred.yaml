# Species from photo features. The data is simulated unless a later layer names real data.
data:
  format: simulated
model:
  kind: species_classifier
