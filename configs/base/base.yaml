# Shared by the paper's models. The data is simulated unless a later config selects real data.
data:
  format: simulated
