"""Runs model classes of `pip install pykt-toolkit`, unchanged.

pyKT's models return probabilities, and differ in what they take and in which step they predict.
"""

from typing import Any

import torch
import torch.nn.functional as F
from pykt.models import akt, dkt
from torch import Tensor, nn

EPSILON = 1e-6


class DKT(nn.Module):
    """A model that gives, after each step, the chance of a right answer on every concept."""

    def __init__(self, sizes: Any, **arguments: Any) -> None:
        super().__init__()
        self.model = dkt.DKT(sizes.concepts, **arguments)

    def forward(self, batch: Any) -> Tensor:
        after = self.model(batch.concept, batch.correct)
        before = F.pad(after, (0, 0, 1, 0), value=0.5)[:, :-1]
        return torch.logit(before.gather(-1, batch.concept[..., None])[..., 0], EPSILON)


class AKT(nn.Module):
    """A model that predicts each step's own answer, and has a loss term of its own."""

    def __init__(self, sizes: Any, **arguments: Any) -> None:
        super().__init__()
        self.model = akt.AKT(sizes.concepts, sizes.items - 1, **arguments)

    def forward(self, batch: Any) -> Tensor:
        probabilities, _ = self.model(batch.concept, batch.correct, batch.item)
        return torch.logit(probabilities, EPSILON)

    def loss(self, batch: Any) -> Tensor:
        probabilities, penalty = self.model(batch.concept, batch.correct, batch.item)
        answers = batch.correct[batch.scored].float()
        loss: Tensor = F.binary_cross_entropy(probabilities[batch.scored], answers) + penalty
        return loss
