model: { kind: torch, module: "model.py:Net" }
