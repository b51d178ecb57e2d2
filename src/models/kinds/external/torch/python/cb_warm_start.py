"""Gives a module the parameters of a saved one, matching the rows of its tables by name."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from typing import Any

import cb_module
import torch
from cb_module import Batch, ConfigError
from torch import Tensor, nn

# The columns of a batch that hold ids below each of `sizes`.
COLUMNS = {"concepts": ("concept", "members"), "items": ("item",), "options": ("options",)}


def growing_axes(
    network: nn.Module, spec: dict[str, Any], size: str
) -> Iterator[tuple[str, int, int]]:
    """Each parameter and axis that depends on `size`, and the rows that it has for each id."""
    sizes = {**spec["sizes"], size: spec["sizes"][size] + 1}
    if (names := f"{size[:-1]}_names") in sizes:
        sizes[names] = [*sizes[names], sizes[names][-1]]
    larger = dict(cb_module.build({**spec, "sizes": sizes}, torch.device("cpu")).named_parameters())
    for name, own in network.named_parameters():
        for axis, length in enumerate(larger.get(name, own).shape):
            if length != own.shape[axis]:
                yield name, axis, length - own.shape[axis]


def stride(network: nn.Module, name: str, size: str, batch: Batch) -> int | None:
    """How far apart the rows are that an embedding is asked for, for two successive ids."""
    table, rows = network.get_submodule(name.rpartition(".")[0]), []
    if not isinstance(table, nn.Embedding):
        return None
    for id_ in (0, 1):
        asked: list[Tensor] = []
        filled = Batch(**copy.deepcopy(vars(batch)))
        for column in vars(filled).keys() & COLUMNS.get(size, ()):
            getattr(filled, column).fill_(id_)
        with table.register_forward_pre_hook(lambda _, inputs, to=asked: to.append(inputs[0])):
            network(filled)
        rows.append(max((int(ids.max()) for ids in asked), default=0))
    return rows[1] - rows[0]


def places(
    old: list[str], new: list[str], length: int, parts: int, is_interleaved: bool
) -> Iterator[tuple[int, int]]:
    """Each place on an axis of this `length` that the saved module has too, and its place there."""
    old_ids = {name: id_ for id_, name in enumerate(old)}
    for id_, name in enumerate(new):
        for part in range(parts) if name in old_ids else ():
            if is_interleaved:
                yield id_ * parts + part, old_ids[name] * parts + part
            else:
                yield part * len(new) + id_, part * len(old) + old_ids[name]
    for spare in range(parts * len(new), length):
        yield spare, spare + parts * (len(old) - len(new))


@torch.no_grad()
def start_from(
    network: nn.Module,
    spec: dict[str, Any],
    saved: dict[str, Tensor],
    names: dict[str, list[list[str]]],
    fetch_batch: Callable[[], Batch],
) -> None:
    """`names` has the saved module's and this one's, for each size that counts named rows."""
    own = dict(network.named_parameters())
    if not own.keys() & saved.keys():
        raise ConfigError("`train.init` has none of this module's parameters")
    mappings: dict[str, dict[int, Tensor]] = {name: {} for name in own}
    for size, (old, new) in names.items():
        for name, axis, parts in growing_axes(network, spec, size) if old != new else ():
            step = 1 if parts == 1 else stride(network.eval(), name, size, fetch_batch())
            if step not in (1, parts):
                problem = f"cannot tell which rows of `{name}` belong to which of the {size}"
                raise ConfigError(f"`train.init`: {problem}; give it one row for each")
            pairs = places(old, new, own[name].shape[axis], parts, step == parts)
            mappings[name][axis] = torch.tensor(list(pairs), device=own[name].device).T

    for name in own.keys() & saved.keys():
        target, source, mapping = own[name], saved[name], mappings[name]
        lengths = enumerate(zip(target.shape, source.shape))
        if target.dim() != source.dim() or any(
            a != b and at not in mapping for at, (a, b) in lengths
        ):
            shapes = f"{list(source.shape)} for `{name}`, and this module has {list(target.shape)}"
            raise ConfigError(f"`train.init` has the shape {shapes}")
        is_known = torch.ones_like(target, dtype=torch.bool)
        for axis, (to, origin) in mapping.items():
            index = to.new_zeros(target.shape[axis]).index_copy(0, to, origin)
            source = source.index_select(axis, index)
            is_known &= torch.zeros_like(is_known).index_fill(axis, to, True)
        target.copy_(torch.where(is_known, source, target))
