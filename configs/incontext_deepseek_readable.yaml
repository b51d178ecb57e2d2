# DeepSeek, prompted with the learner's recent answers. It needs DEEPSEEK_API_KEY, and costs money.
# For a cost estimate and a cap, add `price: { input: ..., output: ... }` and `max_cost`.
model:
  kind: llm
  provider: deepseek
  name: deepseek-flash
  template: readable
  history: 20
  max_requests: 1200
eval:
  max_rows: 1000
