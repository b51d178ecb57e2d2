"""Runs model classes of `pip install edmine`, unchanged, as `kind = "torch"` models.

They take a dict of sequences and nested dicts of settings, and predict from the second step on.
"""

from typing import Any

import torch
import torch.nn.functional as F
from edmine.model.sequential_kt_model.LPKT import LPKT as EdmineLPKT
from edmine.model.sequential_kt_model.QIKT import QIKT as EdmineQIKT
from edmine.model.sequential_kt_model.ReKT import ReKT as EdmineReKT
from torch import Tensor, nn

EPSILON = 1e-6


def settings(name: str, **model: Any) -> dict[str, Any]:
    return {"device": "cpu", "models_config": {name: model}}


def embeddings(width: int, **rows: int) -> dict[str, Any]:
    """Small initial values: with PyTorch's default, a rare item's vector stays mostly noise."""
    config = {"dim_item": width, "init_method": "xavier_normal"}
    return {name: config | {"num_item": count} for name, count in rows.items()}


class ColumnLookup:
    """Stands in for a table by item, and gives the batch's own column for any index."""

    def __init__(self, column: Tensor) -> None:
        self.column = column

    def __getitem__(self, _: Any) -> Tensor:
        return self.column


class Adapter(nn.Module):
    model: Any

    def sequences(self, batch: Any) -> dict[str, Tensor]:
        return {
            "question_seq": batch.item,
            "concept_seq": batch.concept,
            "correctness_seq": batch.correct,
            "mask_seq": batch.scored,
        }

    def forward(self, batch: Any) -> Tensor:
        if batch.correct.shape[1] == 1:
            return torch.zeros(batch.correct.shape, requires_grad=True)
        later = self.model.get_predict_score(self.sequences(batch))["predict_score_batch"]
        return F.pad(torch.logit(later, EPSILON), (1, 0))


class ReKT(Adapter):
    def __init__(self, sizes: Any, width: int, dropout: float) -> None:
        super().__init__()
        counts = {"num_question": sizes.items, "num_concept": sizes.concepts}
        self.model = EdmineReKT(settings("ReKT", dim_emb=width, dropout=dropout, **counts), {})


class QIKT(Adapter):
    def __init__(self, sizes: Any, width: int, dropout: float) -> None:
        super().__init__()
        config = settings(
            "QIKT",
            embed_config=embeddings(width, question=sizes.items, concept=sizes.concepts),
            rnn_type="lstm",
            num_rnn_layer=1,
            num_mlp_layer=1,
            dropout=dropout,
            use_irt=True,
            lambda_q_all=1,
            lambda_c_all=1,
            lambda_c_next=1,
        )
        config["loss_config"] = {"q all loss": 0.5, "c all loss": 0.5, "c next loss": 0.5}
        self.model = EdmineQIKT(config, {})

    def sequences(self, batch: Any) -> dict[str, Tensor]:
        self.model.objects["dataset"] = {
            "q2c_transfer_table": ColumnLookup(batch.members),
            "q2c_mask_table": ColumnLookup(torch.ones_like(batch.members)),
        }
        return super().sequences(batch)

    def loss(self, batch: Any) -> Tensor:
        if batch.correct.shape[1] == 1:
            return self.forward(batch).sum()
        loss: Tensor = self.model.get_predict_loss(self.sequences(batch))["total_loss"]
        return loss


class LPKT(Adapter):
    """Without times. Its Q-matrix has each item's concept as training shows it."""

    GAMMA = 0.03
    q_matrix: Tensor

    def __init__(self, sizes: Any, width: int, dropout: float) -> None:
        super().__init__()
        rows = {"question": sizes.items, "correctness": 2, "interval_time": 1, "use_time": 1}
        tables = embeddings(width, **rows)
        tables["correctness"]["init_method"] = "init_correctness_1"
        self.register_buffer("q_matrix", torch.full((sizes.items, sizes.concepts), self.GAMMA))
        config = settings("LPKT", embed_config=tables, dim_e=width, dropout=dropout)
        self.model = EdmineLPKT(config, {})

    def sequences(self, batch: Any) -> dict[str, Tensor]:
        if self.training:
            known = batch.item > 0
            self.q_matrix[batch.item[known], batch.concept[known]] = 1.0
        self.model.objects["LPKT"] = {"q_matrix": self.q_matrix}
        times = dict.fromkeys(["interval_time_seq", "use_time_seq"], torch.zeros_like(batch.item))
        return super().sequences(batch) | times
