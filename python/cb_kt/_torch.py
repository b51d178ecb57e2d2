"""Reads what `cb notebook` has written, with the code that `cb` itself builds modules with."""

import contextlib
import json
import random
import runpy
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from torch import nn


def load_module(folder: Path) -> "nn.Module":
    import torch

    code, cpu = runpy.run_path(str(folder / "cb_module.py")), torch.device("cpu")
    spec = json.loads((folder / "module.json").read_bytes())
    with _isolated(folder / "model"), contextlib.chdir("."), torch.random.fork_rng(devices=[]):
        module: nn.Module = code["build"](spec, cpu)
        code["restore"](module, folder / "model", cpu)
    return module.eval()


def load_batch(folder: Path) -> Any:
    import torch

    code = runpy.run_path(str(folder / "cb_module.py"))
    columns = json.loads((folder / "batch.json").read_bytes())
    return code["read_batch"]((folder / "batch").read_bytes(), columns, torch.device("cpu"))


@contextlib.contextmanager
def _isolated(model: Path) -> Iterator[None]:
    """Lets a model import its own files, and leaves the caller's modules and random numbers be."""
    names = {file.stem for file in model.rglob("*.py")}
    names |= {file.parent.name for file in model.rglob("__init__.py")}

    def take_namesakes() -> dict[str, Any]:
        found = [name for name in sys.modules if name.partition(".")[0] in names]
        return {name: sys.modules.pop(name) for name in found if _is_local(sys.modules[name])}

    hidden, path = take_namesakes(), sys.path.copy()
    states = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        take_namesakes()
        sys.modules.update(hidden)
        sys.path[:] = path
        random.setstate(states[0])
        np.random.set_state(states[1])


def _is_local(module: object) -> bool:
    file = getattr(module, "__file__", None)
    return file is not None and not file.startswith((sys.prefix, sys.base_prefix))
