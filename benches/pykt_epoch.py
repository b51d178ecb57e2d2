"""Prints the CPU seconds of one pyKT epoch, training and validation, from a sample of its batches.

    pykt_epoch.py PADDED.csv MODEL SIZES_AS_JSON CONCEPTS default|sorted SECONDS

`sorted` runs the same PyTorch model on length-sorted batches, padded to their longest history.
"""

import contextlib
import json
import random
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from pykt.datasets import data_loader, dkt_forget_dataloader, lpkt_dataloader
from pykt.models.akt import AKT
from pykt.models.atkt import ATKT
from pykt.models.deep_irt import DeepIRT
from pykt.models.dkt import DKT
from pykt.models.dkt_forget import DKTForget
from pykt.models.dkt_plus import DKTPlus
from pykt.models.dkvmn import DKVMN
from pykt.models.kqn import KQN
from pykt.models.lpkt import LPKT
from pykt.models.sakt import SAKT
from pykt.models.train_model import model_forward
from torch.utils._pytree import tree_map
from torch.utils.data import default_collate

BATCH = 64
TIME_BINS = 16


def build(name: str, concepts: int, width: int, heads: int = 0, slots: int = 0) -> Any:
    """pyKT's model with the sizes that these settings give cb's."""
    models: dict[str, Callable[[], Any]] = {
        "dkt": lambda: DKT(concepts, width, 0.2),
        "dkt_plus": lambda: DKTPlus(concepts, width, 0.01, 0.003, 1.0, 0.2),
        "dkt_forget": lambda: DKTForget(concepts, TIME_BINS, TIME_BINS, TIME_BINS, width, 0.2),
        "dkvmn": lambda: DKVMN(concepts, width, slots, 0.1),
        "deep_irt": lambda: DeepIRT(concepts, width, slots, 0.1),
        "sakt": lambda: SAKT(concepts, 200, width, heads, 0.2, num_en=1),
        "akt": lambda: AKT(
            concepts, 0, width, 1, 0.1, d_ff=width, final_fc_dim=2 * width, num_attn_heads=heads
        ),
        "atkt": lambda: ATKT(concepts, width, width // 2, width, width, 2.0, 0.2, 0.2),
        "kqn": lambda: KQN(concepts, width, width, width, 0.2),
        "lpkt": lambda: LPKT(
            0, TIME_BINS, concepts, concepts, 50, width, width, q_matrix=torch.eye(concepts + 1)
        ),
    }
    return models[name]()


def load(name: str, file: str, folds: set[int]) -> Any:
    # By default, pyKT's loaders make CUDA tensors even where there is no GPU.
    for loader in (data_loader, dkt_forget_dataloader, lpkt_dataloader):
        loader.LongTensor, loader.FloatTensor = torch.LongTensor, torch.FloatTensor
    if name == "dkt_forget":
        return dkt_forget_dataloader.DktForgetDataset(file, ["concepts"], folds)
    if name == "lpkt":
        inputs = ["questions", "concepts"]
        return lpkt_dataloader.LPKTDataset(file, {}, defaultdict(int), inputs, folds)
    return data_loader.KTDataset(file, ["concepts"], folds)


def batches(data: Any, by_length: bool) -> list[list[int]]:
    order = list(range(len(data)))
    random.Random(0).shuffle(order)
    if by_length:
        lengths = data.dori["masks"].sum(1).tolist()
        order.sort(key=lambda index: lengths[index])
    return [order[start : start + BATCH] for start in range(0, len(order), BATCH)]


def one_pass(data: Any, by_length: bool, budget: float, step: Callable[[Any], None]) -> float:
    def seconds(indices: list[int]) -> float:
        started = time.process_time()
        batch = default_collate([data[index] for index in indices])
        if by_length:
            longest = max(2, int(data.dori["masks"][indices].sum(1).max()))
            batch = tree_map(lambda values: values[:, :longest], batch)
        step(batch)
        return time.process_time() - started

    planned = batches(data, by_length)
    seconds(planned[0])  # Warm-up.
    if not by_length:
        # Every batch is padded to the same size, so any sample is representative.
        times = [seconds(planned[1])]
        while sum(times) < budget and len(times) < len(planned) - 2:
            times.append(seconds(planned[len(times) + 1]))
        return len(planned) * sum(times) / len(times)
    # Time the middle batch of each stratum. Strata are smaller where histories are long.
    total, end, stratum = 0.0, len(planned), 1
    while end > 0:
        start = max(0, end - stratum)
        total += (end - start) * seconds(planned[(start + end) // 2])
        end, stratum = start, min(stratum + 2, 11)
    return total


def main() -> None:
    file, name, sizes, concepts, order, budget = sys.argv[1:]
    torch.set_num_threads(1)
    with contextlib.redirect_stdout(sys.stderr):
        train, val = load(name, file, {1, 2, 3, 4}), load(name, file, {0})
        model = build(name, int(concepts), **json.loads(sizes))
    optimiser = torch.optim.Adam(model.parameters(), 3e-3)

    def train_step(batch: Any) -> None:
        loss = model_forward(model, batch)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

    def val_step(batch: Any) -> None:
        with torch.no_grad():
            if name in ("atkt", "dkt_plus"):
                # Their losses have terms that only training needs.
                model(batch["cseqs"].long(), batch["rseqs"].long())
            else:
                model_forward(model, batch)

    seconds = one_pass(train, order == "sorted", float(budget), train_step)
    model.eval()
    print(seconds + one_pass(val, order == "sorted", float(budget) / 8, val_step))


if __name__ == "__main__":
    main()
