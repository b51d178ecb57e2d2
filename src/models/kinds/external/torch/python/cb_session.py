"""Runs a user's PyTorch module for cb, which makes the batches and decides when to stop.

A request is a line of JSON on a socket that names a method of `Session`, and so is its reply,
which also has the CPU time since the last one and the growth of the memory.
Tensors and other bytes are in a memory file that both processes hold.
"""

from __future__ import annotations

import faulthandler
import functools
import inspect
import io
import json
import mmap
import re
import resource
import signal
import socket
import sys
import sysconfig
import time
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cb_module
import cb_warm_start
import torch
from cb_module import Batch, Columns, ConfigError, OutputError
from cb_optimiser import Average, Recipe
from torch import Tensor
from torch.nn import functional

STANDARD_LIBRARY = sysconfig.get_path("stdlib")


def is_local(file: str) -> bool:
    """Whether a file is the user's own, rather than part of Python or of an installed package."""
    path = Path(file).absolute()
    is_installed = any(part in ("site-packages", "dist-packages") for part in path.parts)
    return not is_installed and not path.is_relative_to(STANDARD_LIBRARY) and path.is_file()


def peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def describe(value: Any) -> str:
    if not isinstance(value, Tensor):
        return f"a value of type {type(value).__name__}"
    return f"a tensor of shape {list(value.shape)} and type {value.dtype}"


def ends_in_probabilities(logits: Tensor) -> bool:
    """Whether the last operation that changed the values was a sigmoid or a softmax."""
    node = logits.grad_fn
    selections = ("View", "Squeeze", "Select", "Slice", "Gather", "Index", "Sum", "Mul")
    while node and any(word in node.name() for word in selections):
        node = next((parent for parent, _ in node.next_functions if parent), None)
    is_squashed = node is not None and node.name().startswith(("Sigmoid", "Softmax"))
    return is_squashed and bool(((logits >= 0) & (logits <= 1)).all())


class Batches(Sequence[Batch]):
    """Batches that cb makes when they are asked for, so that they need not fit in memory."""

    def __init__(self, count: int, fetch: Callable[[int], Batch]) -> None:
        self.indices, self.fetch = range(count), fetch

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: Any) -> Any:
        found: int | range = self.indices[index]
        return self.fetch(found) if isinstance(found, int) else list(map(self.fetch, found))


class Session:
    def __init__(self, channel: socket.socket, memory: int) -> None:
        self.channel, self.requests = channel, channel.makefile("rb")
        self.memory = memory
        self.mapped = mmap.mmap(memory, 0)
        self.steps = 0
        self.cpu_seconds, self.initial_memory = time.process_time(), peak_memory()

    def serve(self) -> None:
        for line in self.requests:
            method, arguments = json.loads(line)
            try:
                self.reply(ok=getattr(self, method)(**arguments))
            except ConfigError as error:
                self.reply(config_error=str(error))
            except OutputError as error:
                self.reply(output_error=str(error))
            except (Exception, SystemExit) as error:  # noqa: BLE001 (it is the user's, and cb shows it)
                self.reply(exception=user_traceback(error))

    def reply(self, **message: Any) -> None:
        before, self.cpu_seconds = self.cpu_seconds, time.process_time()
        usage = self.cpu_seconds - before, peak_memory() - self.initial_memory
        self.channel.sendall(json.dumps([message, *usage]).encode() + b"\n")

    def start(self, module: dict[str, Any], train: dict[str, Any]) -> None:
        sys.dont_write_bytecode = True
        torch.set_num_threads(train["threads"])
        self.settings = train
        self.device = torch.device(train["device"])
        if self.device.type == "cuda":
            if not torch.cuda.is_available():
                raise ConfigError("this job needs a GPU, but PyTorch finds none")
            # TF32 moves probabilities by enough for the audit to suspect a leak.
            torch.backends.cudnn.allow_tf32 = False
        self.spec, self.network = module, cb_module.build(module, self.device)
        self.average = Average(self.network, train["averaging"])
        # The user's imports are start-up, and no part of the model's cost.
        self.cpu_seconds = time.process_time()

    def batch(self, columns: Columns) -> Batch:
        if len(self.mapped) < self.mapped.size():
            self.mapped = mmap.mmap(self.memory, 0)
        return cb_module.read_batch(self.mapped, columns, self.device)

    def fetch(self, index: int) -> Batch:
        self.reply(wants=index)
        return self.batch(json.loads(self.requests.readline()))

    def set_up(self, batches: int, path: str) -> None:
        """Shows the module the training rows, and saves in `path` what its weights will not hold."""
        state = cb_module.UnsavedState(self.network)
        setup: Any = getattr(self.network, "setup", None)
        if inspect.ismethod(setup):
            setup(Batches(batches, self.fetch))
        state.save(path)
        self.network.to(self.device)

    def warm_start(self, batches: int, path: str, names: dict[str, list[list[str]]]) -> None:
        saved, sample = (
            torch.load(path, self.device, weights_only=True),
            Batches(batches, self.fetch),
        )
        cb_warm_start.start_from(self.network, self.spec, saved, names, lambda: sample[0])

    def count_parameters(self) -> int:
        return sum(weight.numel() for weight in self.network.parameters() if weight.requires_grad)

    def logits(self, batch: Batch) -> Tensor:
        """[batch, time], or [batch, time, options] with -inf for the options that are not shown."""
        shapes = {"[batch, time]": batch.mask.shape}
        if hasattr(batch, "options"):
            shapes["[batch, time, options]"] = batch.options.shape
        logits = self.network(batch)
        is_float = isinstance(logits, Tensor) and logits.is_floating_point()
        if not is_float or logits.shape not in shapes.values():
            expected = " or ".join(f"{name} = {list(shape)}" for name, shape in shapes.items())
            raise OutputError(
                f"`forward` returned {describe(logits)}; expected logits of shape {expected}"
            )
        result: Tensor = logits.float()
        return result if result.dim() == 2 else result.masked_fill(~batch.option_mask, -torch.inf)

    def log_loss(self, batch: Batch) -> Tensor:
        """The sum over the scored steps. The answers are copied first, in case `forward` edits them."""
        scored = batch.scored.clone()
        correct = batch.correct[scored]
        pick = batch.pick[scored] if hasattr(batch, "pick") else correct
        logits = self.logits(batch)[scored]
        if logits.dim() == 2:
            return functional.cross_entropy(logits, pick, reduction="sum")
        return functional.binary_cross_entropy_with_logits(logits, correct.float(), reduction="sum")

    def training_loss(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        """The sum over the scored steps, and its named terms. The module's own `loss` returns means."""
        own_loss: Any = getattr(self.network, "loss", None)
        if not inspect.ismethod(own_loss):
            return self.log_loss(batch), {}
        rows = batch.scored.sum()

        def summed(mean: Any, what: str) -> Tensor:
            if not isinstance(mean, Tensor) or mean.numel() != 1:
                raise OutputError(
                    f"`loss` returned {describe(mean)}{what}; expected a scalar tensor"
                )
            total: Tensor = mean.reshape(()) * rows
            return total

        loss = own_loss(batch)
        if not isinstance(loss, dict) or not loss:
            return summed(loss, ""), {}
        for name in loss:
            if not isinstance(name, str) or not re.fullmatch(r"[\w./ -]{1,100}", name):
                raise OutputError(f"`loss` names a term {name!r}; use letters, digits and _./-")
        terms = {name: summed(mean, f" as `{name}`") for name, mean in loss.items()}
        return torch.stack(list(terms.values())).sum(), terms

    # It is made on first use, since a lazy module has no weights before its first batch.
    @functools.cached_property
    def recipe(self) -> Recipe:
        return Recipe(self.network, self.settings)

    def set_mode(self, training: bool) -> None:
        """Gives the network its latest weights for training, and their average otherwise."""
        self.network.train(training)
        self.average.hold(not training)

    def step(
        self, columns: Columns, seed: int, lr_factor: float, mean_rows: float
    ) -> dict[str, Any] | None:
        """Returns the summed loss, or None if it is not finite."""
        self.set_mode(training=True)
        cb_module.seed_all(seed, self.device)
        loss, terms = self.training_loss(self.batch(columns))
        if not loss.requires_grad:
            raise OutputError("the loss does not depend on any of the module's parameters")
        if not loss.isfinite():
            return None
        self.steps += 1
        self.average.update(lambda: self.recipe.step(loss / mean_rows, lr_factor), self.steps)
        return {"total": loss.item(), "terms": {name: term.item() for name, term in terms.items()}}

    def finish_epoch(self, batches: int) -> None:
        def run_batches() -> None:
            cb_module.seed_all(0, self.device)
            for batch in Batches(batches, self.fetch):
                self.network(batch)

        self.average.calibrate(run_batches)

    def outputs(self, columns: Columns) -> dict[str, bool]:
        """What `forward` returns, judging by one batch."""
        self.set_mode(training=False)
        logits = self.logits(self.batch(columns))
        return {"picks": logits.dim() == 3, "probabilities": ends_in_probabilities(logits)}

    @torch.no_grad()
    def validate(self, columns: Columns) -> float | None:
        self.set_mode(training=False)
        cb_module.seed_all(0, self.device)
        loss = self.log_loss(self.batch(columns))
        return loss.item() if loss.isfinite() else None

    @torch.no_grad()
    def predict(self, columns: Columns) -> int:
        """It does not reseed, so that the audit sees any randomness as that."""
        self.set_mode(training=False)
        logits = self.logits(self.batch(columns))
        probabilities = logits.sigmoid() if logits.dim() == 2 else logits.softmax(-1)
        return self.send(probabilities.cpu().numpy().tobytes())

    def save_weights(self, path: str) -> None:
        self.set_mode(training=False)
        torch.save(self.network.state_dict(), path)

    def restore(self, path: str) -> None:
        cb_module.restore(self.network, path, self.device)

    def save_state(self) -> int:
        self.set_mode(training=True)
        state: dict[str, Any] = {"steps": self.steps}
        if self.steps:
            state["network"], state["average"] = self.network.state_dict(), self.average.other
            state["recipe"] = self.recipe.state_dict()
        buffer = io.BytesIO()
        torch.save(state, buffer)
        return self.send(buffer.getvalue())

    def load_state(self, length: int) -> None:
        with mmap.mmap(self.memory, length) as saved:
            state = torch.load(io.BytesIO(saved), weights_only=False)
        self.steps = state["steps"]
        if self.steps:
            self.network.load_state_dict(state["network"])
            self.recipe.load_state_dict(state["recipe"])
            self.average.other = state["average"]

    def send(self, data: bytes) -> int:
        with open(self.memory, "r+b", closefd=False) as file:
            file.seek(0)
            return file.write(data)


def user_traceback(error: BaseException) -> str:
    """The traceback from the user's first frame on, without the harness's frames."""
    report = traceback.TracebackException.from_exception(error)
    frames = [frame for frame in report.stack if not frame.filename.startswith("<")]
    first = next((index for index, frame in enumerate(frames) if is_local(frame.filename)), 0)
    report.stack[:] = frames[first:]
    return "".join(report.format()).rstrip()


def serve(channel: socket.socket, memory: int) -> None:
    faulthandler.enable()
    # A cluster signals every process of a job, and cb needs this one for its last checkpoint.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    # A module that parses the command line when it is imported gets its defaults.
    del sys.argv[1:]
    Session(channel, memory).serve()


def main() -> None:
    channel, memory = map(int, sys.argv[1:])
    serve(socket.socket(fileno=channel), memory)
