"""Predicts which option is picked, from a GRU over the earlier questions and picks."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class ChoiceNet(nn.Module):
    def __init__(self, sizes: Any, width: int = 32) -> None:
        super().__init__()
        self.concepts = nn.Embedding(sizes.concepts, width)
        self.options = nn.Embedding(sizes.options, width)
        self.outcomes = nn.Embedding(2, width)
        self.gru = nn.GRU(width, width, batch_first=True)
        self.query = nn.Sequential(
            nn.Linear(2 * width, width), nn.ReLU(), nn.Linear(width, width + 1)
        )

    def forward(self, batch: Any) -> Tensor:
        question = self.concepts(batch.concept)
        picked = self.options(batch.options.gather(-1, batch.pick[..., None])[..., 0])
        state, _ = self.gru(question + picked + self.outcomes(batch.correct))
        past = F.pad(state, (0, 0, 1, 0))[:, :-1]
        query = self.query(torch.cat([past, question], -1))

        is_key = F.one_hot(batch.key, batch.options.shape[-1])
        options = torch.cat([self.options(batch.options), is_key[..., None]], -1)
        return torch.einsum("btw,btow->bto", query, options)
