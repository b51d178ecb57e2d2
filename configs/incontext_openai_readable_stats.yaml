# OpenAI, prompted with the learner's recent answers and with learner and species statistics.
# It needs OPENAI_API_KEY, and costs money.
# For a cost estimate and a cap, add `price: { input: ..., output: ... }` and `max_cost`.
model:
  kind: llm
  provider: openai
  name: gpt-6-luna
  reasoning_effort: none
  template: readable_stats
  history: 20
  max_requests: 1200
eval:
  max_rows: 1000
