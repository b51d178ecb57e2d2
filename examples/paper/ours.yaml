model: { kind: torch, module: "ours.py:Net" }
