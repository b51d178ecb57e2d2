"""A GRU that reads each question's text, with concepts smoothed over their links."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Net(nn.Module):
    edges: Tensor

    def __init__(self, sizes: Any, width: int, lr: float, smoothing: float) -> None:
        super().__init__()
        self.lr, self.smoothing, self.steps = lr, smoothing, sizes.steps
        self.register_buffer("edges", sizes.edges)
        self.concepts = nn.Embedding(sizes.concepts, width, padding_idx=0)
        self.text = nn.Sequential(nn.Dropout(0.1), nn.Linear(sizes.item_vector, width))
        self.gru = nn.GRU(2 * width, width, batch_first=True)
        self.head = nn.Sequential(nn.Linear(2 * width, width), nn.ReLU())
        self.output = nn.Linear(width, 1)
        nn.init.normal_(self.concepts.weight[1:], std=0.1)

    def setup(self, batches: Sequence[Any]) -> None:
        """Starts from the accuracy of this fold's training rows."""
        answers = torch.cat([batch.correct[batch.scored] for batch in batches])
        nn.init.constant_(self.output.bias, answers.float().mean().logit().item())

    def forward(self, batch: Any) -> Tensor:
        question = self.concepts(batch.members).sum(-2) + self.text(batch.item_vector)
        right = batch.correct[..., None]
        state, _ = self.gru(torch.cat([question * right, question * (1 - right)], -1))
        past = F.pad(state, (0, 0, 1, 0))[:, :-1]  # Each step sees only the steps before it.
        logits: Tensor = self.output(self.head(torch.cat([past, question], -1)))[..., 0]
        return logits

    def loss(self, batch: Any) -> dict[str, Tensor]:
        logits, answers = self(batch)[batch.scored], batch.correct[batch.scored].float()
        start, end = self.concepts(self.edges)
        return {
            "answers": F.binary_cross_entropy_with_logits(logits, answers),
            "links": self.smoothing * (start - end).square().mean(),
        }

    def configure_optimizers(self) -> Any:
        optimiser = torch.optim.Adam(self.parameters(), self.lr)
        return optimiser, torch.optim.lr_scheduler.OneCycleLR(optimiser, self.lr, self.steps)
