# Shared by the paper's models. The data is simulated unless a later layer names real data.
data:
  format: simulated
