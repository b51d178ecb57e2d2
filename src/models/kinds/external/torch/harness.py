"""Runs a user's PyTorch module for cb, which makes the batches and decides when to stop.

A request is a line of JSON on a socket that names a method of `Session`, and so is its reply.
Tensors and other bytes are in a memory file that both processes hold.
"""

from __future__ import annotations

import difflib
import faulthandler
import functools
import importlib.util
import inspect
import io
import json
import mmap
import os
import random
import signal
import socket
import sys
import sysconfig
import traceback
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

# A column's dtype, shape and offset in the memory file, by its name or by "group/name".
Columns = dict[str, tuple[str, list[int], int]]
STANDARD_LIBRARY = sysconfig.get_path("stdlib")


class ConfigError(Exception):
    """The experiment file does not fit the module."""


class OutputError(Exception):
    """The module returned something that cannot be trained or scored."""


class Batch(SimpleNamespace):
    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"the batch has no `{name}`; it has {', '.join(vars(self))}")


def is_local(file: str) -> bool:
    """Whether a file is the user's own, rather than part of Python or of an installed package."""
    path = Path(file).absolute()
    is_installed = any(part in ("site-packages", "dist-packages") for part in path.parts)
    return not is_installed and not path.is_relative_to(STANDARD_LIBRARY) and path.is_file()


def import_file(file: Path) -> ModuleType:
    """Imports a file as a part of its package if it is in one, and otherwise as a script would."""
    root = file.parent
    while (root / "__init__.py").exists() and root != root.parent:
        root = root.parent
    sys.path.insert(0, str(root))
    if root != file.parent:
        sys.path.append(str(file.parent))
        return importlib.import_module(".".join(file.relative_to(root).with_suffix("").parts))
    spec = importlib.util.spec_from_file_location(file.stem, file)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(file.stem, module)
    spec.loader.exec_module(module)
    return module


def hint(word: str, known: list[str]) -> str:
    if close := difflib.get_close_matches(word, known, 1):
        return f"did you mean `{close[0]}`?"
    return "it has " + (", ".join(f"`{name}`" for name in known) or "none")


def find_class(module: ModuleType, name: str) -> Any:
    if not callable(getattr(module, name, None)):
        classes = [key for key, value in vars(module).items() if isinstance(value, type)]
        raise ConfigError(f"`model.module`: the file has no class `{name}`; {hint(name, classes)}")
    return getattr(module, name)


def check_parameters(build: Any, name: str, params: dict[str, Any]) -> None:
    signature = inspect.signature(build)
    parameters = list(signature.parameters.values())
    if not parameters:
        raise ConfigError(f"`{name}` must take `sizes` as its first argument")
    known = [parameter.name for parameter in parameters[1:]]
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
    for key in params:
        if key not in known and not takes_any:
            problem = f"unknown parameter of `{name}`; {hint(key, known)}"
            raise ConfigError(f"`model.params.{key}`: {problem}")
    try:
        signature.bind(None, **params)
    except TypeError as error:
        raise ConfigError(f"`model.params` for `{name}`: {error}") from None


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


class Session:
    def __init__(self, memory: int) -> None:
        self.memory = memory
        self.mapped = mmap.mmap(memory, 0)
        self.steps = 0
        self.holds_average = False

    def start(
        self,
        folder: str,
        file: str,
        name: str,
        params: dict[str, Any],
        sizes: dict[str, int],
        train: dict[str, Any],
        seed: int,
    ) -> None:
        os.chdir(folder)
        sys.dont_write_bytecode = True
        torch.set_num_threads(train["threads"])
        self.settings = train
        self.device = torch.device(train["device"])
        if self.device.type == "cuda":
            if not torch.cuda.is_available():
                raise ConfigError("this job needs a GPU, but PyTorch finds none")
            # TF32 moves probabilities by enough for the audit to suspect a leak.
            torch.backends.cudnn.allow_tf32 = False
        self.seed(seed)
        build = find_class(import_file(Path(os.path.abspath(file))), name)
        check_parameters(build, name, params)
        self.seed(seed)
        self.network = build(SimpleNamespace(**sizes), **params)
        if not isinstance(self.network, nn.Module):
            raise ConfigError(f"`{name}` is not a torch.nn.Module")
        self.network.to(self.device)

    def seed(self, seed: int) -> None:
        random.seed(seed)
        np.random.seed(seed % 2**32)
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)

    def batch(self, columns: Columns) -> Batch:
        if len(self.mapped) < self.mapped.size():
            self.mapped = mmap.mmap(self.memory, 0)
        batch = Batch(extra={}, after={})
        for key, (dtype, shape, offset) in columns.items():
            array: Any = np.ndarray(shape, dtype, self.mapped, offset)
            group, _, name = key.partition("/")
            table = getattr(batch, group) if name else vars(batch)
            table[name or group] = torch.from_numpy(array.copy()).to(self.device)
        return batch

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

    def training_loss(self, batch: Batch) -> Tensor:
        """The sum over the scored steps. The module's own `loss` returns a mean."""
        own_loss: Any = getattr(self.network, "loss", None)
        if not inspect.ismethod(own_loss):
            return self.log_loss(batch)
        rows = batch.scored.sum()
        loss = own_loss(batch)
        if not isinstance(loss, Tensor) or loss.numel() != 1:
            raise OutputError(f"`loss` returned {describe(loss)}; expected a scalar tensor")
        total: Tensor = loss.reshape(()) * rows
        return total

    # These two are made on first use, since a lazy module has no weights before its first batch.
    @functools.cached_property
    def optimiser(self) -> torch.optim.Optimizer:
        weights = self.weights()
        groups: list[dict[str, Any]] = [
            {"params": [weight for weight in weights if weight.dim() > 1]},
            {"params": [weight for weight in weights if weight.dim() < 2], "weight_decay": 0},
        ]
        lr, decay = self.settings["lr"], self.settings["weight_decay"]
        can_fuse = torch.__version__ >= "2.4" and all(map(torch.is_floating_point, weights))
        return torch.optim.AdamW(groups, lr=lr, weight_decay=decay, fused=can_fuse)

    @functools.cached_property
    def averages(self) -> list[Tensor]:
        return [weight.detach().clone() for weight in self.weights()]

    def weights(self) -> list[nn.Parameter]:
        return [weight for weight in self.network.parameters() if weight.requires_grad]

    @torch.no_grad()
    def set_mode(self, training: bool) -> None:
        """Gives the network its latest weights for training, and their average otherwise."""
        self.network.train(training)
        if self.steps and self.holds_average == training:
            self.holds_average = not training
            for weight, average in zip(self.weights(), self.averages):
                held = weight.clone()
                weight.copy_(average)
                average.copy_(held)

    def step(self, columns: Columns, seed: int, mean_rows: float) -> float | None:
        """Returns the summed loss, or None if it is not finite."""
        self.set_mode(training=True)
        self.seed(seed)
        loss = self.training_loss(self.batch(columns))
        if not loss.requires_grad:
            raise OutputError("the loss does not depend on any of the module's parameters")
        if not loss.isfinite():
            return None
        averages = self.averages
        self.optimiser.zero_grad()
        torch.autograd.backward(loss / mean_rows)
        for weight in self.weights():
            if weight.grad is not None and weight.grad.is_sparse:
                weight.grad = weight.grad.to_dense()
        self.optimiser.step()
        self.steps += 1
        # The decay warms up, so that the random initial weights do not linger in the average.
        decay = min(self.settings["averaging"], self.steps / (self.steps + 9))
        for weight, average in zip(self.weights(), averages):
            average.lerp_(weight.detach(), 1 - decay)
        return loss.item()

    def outputs(self, columns: Columns) -> dict[str, bool]:
        """What `forward` returns, judging by one batch."""
        self.set_mode(training=False)
        logits = self.logits(self.batch(columns))
        return {"picks": logits.dim() == 3, "probabilities": ends_in_probabilities(logits)}

    @torch.no_grad()
    def validate(self, columns: Columns) -> float | None:
        self.set_mode(training=False)
        self.seed(0)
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

    def load_weights(self, path: str) -> None:
        self.network.load_state_dict(torch.load(path, self.device, weights_only=True))

    def save_attributes(self, path: str) -> None:
        attributes = {
            (prefix, name): value
            for prefix, module in self.network.named_modules()
            for name, value in vars(module).items()
            if type(value) is Tensor and not value.requires_grad
        }
        torch.save(attributes, path)

    def load_attributes(self, path: str) -> None:
        modules = dict(self.network.named_modules())
        for (prefix, name), value in torch.load(path, "cpu", weights_only=True).items():
            setattr(modules[prefix], name, value.to(getattr(modules[prefix], name).device))

    def save_state(self) -> int:
        self.set_mode(training=True)
        state: dict[str, Any] = {"steps": self.steps}
        if self.steps:
            state["network"], state["averages"] = self.network.state_dict(), self.averages
            state["optimiser"] = self.optimiser.state_dict()
        buffer = io.BytesIO()
        torch.save(state, buffer)
        return self.send(buffer.getvalue())

    def load_state(self, length: int) -> None:
        with mmap.mmap(self.memory, length) as saved:
            state = torch.load(io.BytesIO(saved), self.device, weights_only=True)
        self.steps = state["steps"]
        if self.steps:
            self.network.load_state_dict(state["network"])
            self.optimiser.load_state_dict(state["optimiser"])
            self.averages = state["averages"]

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


def serve(channel: socket.socket, session: Session) -> None:
    for line in channel.makefile("rb"):
        method, arguments = json.loads(line)
        try:
            reply = {"ok": getattr(session, method)(**arguments)}
        except ConfigError as error:
            reply = {"config_error": str(error)}
        except OutputError as error:
            reply = {"output_error": str(error)}
        except (Exception, SystemExit) as error:  # noqa: BLE001 (it is the user's, and cb shows it)
            reply = {"exception": user_traceback(error)}
        channel.sendall(json.dumps(reply).encode() + b"\n")


if __name__ == "__main__":
    faulthandler.enable()
    # A cluster signals every process of a job, and cb needs this one for its last checkpoint.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    descriptors = [int(argument) for argument in sys.argv[1:]]
    # A module that parses the command line when it is imported gets its defaults.
    del sys.argv[1:]
    serve(socket.socket(fileno=descriptors[0]), Session(descriptors[1]))
