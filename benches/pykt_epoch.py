"""Prints the CPU seconds of one pyKT epoch, training and validation, from a sample of its batches.

    pykt_epoch.py PADDED.csv MODEL CONCEPTS default|sorted SECONDS

`sorted` runs the same PyTorch model on length-sorted batches, padded to their longest history.
"""

import contextlib
import random
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
from pykt.datasets import data_loader
from pykt.models.akt import AKT
from pykt.models.atkt import ATKT
from pykt.models.dkt import DKT
from pykt.models.dkt_plus import DKTPlus
from pykt.models.dkvmn import DKVMN
from pykt.models.kqn import KQN
from pykt.models.sakt import SAKT
from pykt.models.train_model import model_forward
from torch.utils.data import default_collate

BATCH, WIDTH, HEADS = 64, 64, 4
# The sizes are those that peers.py gives cb's models.
MODELS: dict[str, Callable[[int], Any]] = {
    "dkt": lambda concepts: DKT(concepts, WIDTH, 0.2),
    "dkt_plus": lambda concepts: DKTPlus(concepts, WIDTH, 0.01, 0.003, 1.0, 0.2),
    "dkvmn": lambda concepts: DKVMN(concepts, WIDTH, 16, 0.1),
    "sakt": lambda concepts: SAKT(concepts, 200, WIDTH, HEADS, 0.2, num_en=1),
    "akt": lambda concepts: AKT(
        concepts, 0, WIDTH, 1, 0.1, d_ff=WIDTH, final_fc_dim=2 * WIDTH, num_attn_heads=HEADS
    ),
    "atkt": lambda concepts: ATKT(concepts, WIDTH, WIDTH // 2, WIDTH, WIDTH, 2.0, 0.2, 0.2),
    "kqn": lambda concepts: KQN(concepts, WIDTH, WIDTH, WIDTH, 0.2),
}


def batches(data: Any, by_length: bool) -> list[list[int]]:
    order = list(range(len(data)))
    random.Random(0).shuffle(order)
    if by_length:
        lengths = data.dori["masks"].sum(1).tolist()
        order.sort(key=lambda index: lengths[index])
    return [order[start : start + BATCH] for start in range(0, len(order), BATCH)]


def one_pass(
    data: Any, by_length: bool, budget: float, step: Callable[[dict[str, Any]], None]
) -> float:
    def seconds(indices: list[int]) -> float:
        started = time.process_time()
        batch = default_collate([data[index] for index in indices])
        if by_length:
            longest = max(2, int(batch["masks"].sum(1).max()))
            batch = {name: values[:, :longest] for name, values in batch.items()}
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
    file, name, concepts, order, budget = sys.argv[1:]
    torch.set_num_threads(1)
    # By default, pyKT's loader makes CUDA tensors even where there is no GPU.
    data_loader.LongTensor, data_loader.FloatTensor = torch.LongTensor, torch.FloatTensor
    with contextlib.redirect_stdout(sys.stderr):
        train = data_loader.KTDataset(file, ["concepts"], {1, 2, 3, 4})
        val = data_loader.KTDataset(file, ["concepts"], {0})
        model = MODELS[name](int(concepts))
    optimiser = torch.optim.Adam(model.parameters(), 3e-3)

    def train_step(batch: dict[str, Any]) -> None:
        loss = model_forward(model, batch)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

    def val_step(batch: dict[str, Any]) -> None:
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
