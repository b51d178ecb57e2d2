"""Builds a user's PyTorch module, its batches, and what its `state_dict` leaves out."""

from __future__ import annotations

import contextlib
import difflib
import importlib.util
import inspect
import os
import pickle
import random
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

# A column's dtype, shape and offset in a buffer, by its name or by "group/name".
Columns = dict[str, tuple[str, list[int], int]]
# A submodule's name, one of its tables such as "_buffers", and a key in that.
Place = tuple[str, str, str]
TABLES = ("__dict__", "_buffers", "_parameters", "_modules")
INTERNALS = vars(nn.Module()).keys() - {"_non_persistent_buffers_set"}


class ConfigError(Exception):
    """The experiment file does not fit the module."""


class OutputError(Exception):
    """The module returned something that cannot be trained or scored."""


class Batch(SimpleNamespace):
    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"the batch has no `{name}`; it has {', '.join(vars(self))}")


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


def seed_all(seed: int, device: torch.device) -> None:
    random.seed(seed)
    np.random.seed(seed % 2**32)
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)


def build(spec: dict[str, Any], device: torch.device) -> nn.Module:
    """Calls the user's class in `spec["folder"]`, which stays the working folder."""
    os.chdir(spec["folder"])
    name, params, sizes = spec["name"], spec["params"], SimpleNamespace(**spec["sizes"])
    sizes.edges = torch.tensor(sizes.edges, dtype=torch.int64).reshape(-1, 2).T.contiguous()
    seed_all(spec["seed"], device)
    constructor = find_class(import_file(Path(os.path.abspath(spec["file"]))), name)
    check_parameters(constructor, name, params)
    seed_all(spec["seed"], device)
    network = constructor(sizes, **params)
    if not isinstance(network, nn.Module):
        raise ConfigError(f"`{name}` is not a torch.nn.Module")
    return network.to(device)


def read_batch(buffer: Any, columns: Columns, device: torch.device) -> Batch:
    batch = Batch(extra={}, after={})
    for key, (dtype, shape, offset) in columns.items():
        array: Any = np.ndarray(shape, dtype, buffer, offset)
        group, _, name = key.partition("/")
        table = getattr(batch, group) if name else vars(batch)
        table[name or group] = torch.from_numpy(array.copy()).to(device)
    return batch


def attributes(network: nn.Module) -> Iterator[tuple[Place, Any]]:
    for prefix, module in network.named_modules():
        for table in TABLES:
            for name, value in getattr(module, table).items():
                if name not in INTERNALS:
                    yield (prefix, table, name), value


def pickled(value: Any) -> bytes | None:
    """What shows whether a container was changed in place."""
    if isinstance(value, (list, dict, set, np.ndarray)):
        with contextlib.suppress(pickle.PicklingError, TypeError, AttributeError):
            return pickle.dumps(value)
    return None


class UnsavedState:
    """A module's tensors that are not in its `state_dict`, and all that its `setup` sets."""

    def __init__(self, network: nn.Module) -> None:
        self.network = network
        self.modules = dict(network.named_modules())
        has_setup = hasattr(network, "setup")
        self.before = {at: (it, pickled(it)) for at, it in attributes(network) if has_setup}

    def is_unsaved(self, place: Place, value: Any) -> bool:
        prefix, table, name = place
        if prefix not in self.modules:
            return False  # It is saved with the new submodule that it is in.
        if table == "__dict__" and type(value) is Tensor:
            return not value.requires_grad
        if table == "_buffers" and name in self.modules[prefix]._non_persistent_buffers_set:
            return True
        if name.startswith("_flat_weight"):
            return False  # An RNN's own references to its weights.
        old, content = self.before.get(place, (self, None))
        return bool(self.before) and (old is not value or content != pickled(value))

    def save(self, path: str) -> None:
        state = {at: it for at, it in attributes(self.network) if self.is_unsaved(at, it)}
        try:
            torch.save(state, path)
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            raise OutputError(f"what `setup` has set cannot be saved: {error}") from None


def restore(network: nn.Module, folder: str, device: torch.device) -> None:
    """Gives a new module the values that were saved in a model's folder."""
    modules, file = dict(network.named_modules()), Path(folder, "attributes.pt")
    # A model that runs is trusted, since it runs its own code anyway.
    state = torch.load(file, "cpu", weights_only=False) if file.exists() else {}
    for (prefix, table, name), value in state.items():
        values = getattr(modules[prefix], table)
        if isinstance(value, Tensor) and table == "__dict__":
            value = value.to(getattr(values.get(name), "device", device))
        values[name] = value
    network.to(device)
    network.load_state_dict(torch.load(Path(folder, "weights.pt"), device, weights_only=True))
