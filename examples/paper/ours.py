"""A GRU over the earlier answers, with a bias for each item and a count of earlier attempts."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Net(nn.Module):
    def __init__(self, sizes: Any, width: int = 32, without: str = "nothing") -> None:
        super().__init__()
        self.without = without
        self.answers = nn.Embedding(2 * sizes.concepts, width)
        self.questions = nn.Embedding(sizes.concepts, width)
        self.items = nn.Embedding(sizes.items, 1, padding_idx=0)
        self.gru = nn.GRU(width, width, batch_first=True)
        self.output = nn.Linear(width + 2, 1)
        nn.init.zeros_(self.items.weight)

    def forward(self, batch: Any) -> Tensor:
        state, _ = self.gru(self.answers(2 * batch.concept + batch.correct))
        past = F.pad(state, (0, 0, 1, 0))[:, :-1]  # Each step sees only the steps before it.
        earlier = (batch.concept[:, :, None] == batch.concept[:, None]).tril(-1).float()
        counts = (earlier @ F.one_hot(batch.correct, 2).float()).log1p()
        parts = [past * self.questions(batch.concept), counts * (self.without != "counts")]
        logits: Tensor = self.output(torch.cat(parts, -1))[..., 0]
        if self.without != "items" and hasattr(batch, "item"):
            logits = logits + self.items(batch.item)[..., 0]
        return logits
