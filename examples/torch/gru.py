"""A GRU over the earlier answers, scored against an embedding of the next question."""

from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn


class Net(nn.Module):
    def __init__(self, sizes: Any, width: int) -> None:
        super().__init__()
        self.answers = nn.Embedding(2 * sizes.concepts, width)
        self.questions = nn.Embedding(sizes.concepts, width)
        self.gru = nn.GRU(width, width, batch_first=True)

    def forward(self, batch: Any) -> Tensor:
        state, _ = self.gru(self.answers(2 * batch.concept + batch.correct))
        past = F.pad(state, (0, 0, 1, 0))[:, :-1]  # Each step sees only the steps before it.
        logits: Tensor = (past * self.questions(batch.concept)).sum(-1)
        return logits
