"""How a module's weights are updated, and their moving average."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from typing import Any

import torch
from cb_module import OutputError
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _NormBase
from torch.optim import Optimizer
from torch.optim.lr_scheduler import ReduceLROnPlateau


def flatten(value: Any) -> Iterator[Any]:
    if isinstance(value, (list, tuple)):
        for part in value:
            yield from flatten(part)
    else:
        yield value


def default_optimiser(network: nn.Module, settings: dict[str, Any]) -> Optimizer:
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    groups: list[dict[str, Any]] = [
        {"params": [weight for weight in weights if weight.dim() > 1]},
        {"params": [weight for weight in weights if weight.dim() < 2], "weight_decay": 0},
    ]
    lr, decay = settings["lr"], settings["weight_decay"]
    can_fuse = torch.__version__ >= "2.4" and all(map(torch.is_floating_point, weights))
    return torch.optim.AdamW(groups, lr=lr, weight_decay=decay, fused=can_fuse)


class Recipe:
    """The module's own optimisers and schedulers, or else AdamW."""

    def __init__(self, network: nn.Module, settings: dict[str, Any]) -> None:
        configure: Any = getattr(network, "configure_optimizers", None)
        self.is_own = inspect.ismethod(configure)
        self.parts = list(
            flatten(configure() if self.is_own else default_optimiser(network, settings))
        )
        self.optimisers = [part for part in self.parts if isinstance(part, Optimizer)]
        self.schedulers = [part for part in self.parts if not isinstance(part, Optimizer)]
        self.network, self.clip = network, settings["clip"]
        steps_alone = all(
            hasattr(part, "step") and not isinstance(part, ReduceLROnPlateau)
            for part in self.schedulers
        )
        if not self.optimisers or not steps_alone:
            found = ", ".join(type(part).__name__ for part in self.parts)
            raise OutputError(
                f"`configure_optimizers` returned {found}; expected an optimiser, or an optimiser "
                "and a scheduler that steps with each batch"
            )

    def step(self, loss: Tensor, lr_factor: float) -> None:
        self.network.zero_grad()
        torch.autograd.backward(loss)
        gradients = []
        for weight in self.network.parameters():
            if weight.grad is not None and weight.grad.is_sparse:
                weight.grad = weight.grad.coalesce() if self.is_own else weight.grad.to_dense()
            if weight.grad is not None:
                gradients.append(weight.grad._values() if weight.grad.is_sparse else weight.grad)
        if self.clip:
            norm = torch.stack([gradient.norm() for gradient in gradients]).norm()
            scale = (self.clip / (norm + 1e-6)).clamp(max=1)
            for gradient in gradients:
                gradient.mul_(scale)

        for optimiser in self.optimisers:
            rates = [group["lr"] for group in optimiser.param_groups]
            for group, rate in zip(optimiser.param_groups, rates):
                group["lr"] = rate * lr_factor
            optimiser.step()
            for group, rate in zip(optimiser.param_groups, rates):
                group["lr"] = rate
        for scheduler in self.schedulers:
            scheduler.step()

    def state_dict(self) -> list[dict[str, Any]]:
        return [part.state_dict() for part in self.parts]

    def load_state_dict(self, states: list[dict[str, Any]]) -> None:
        for part, state in zip(self.parts, states):
            part.load_state_dict(state)


class Average:
    """The moving average of the weights, with batch statistics of its own."""

    def __init__(self, network: nn.Module, decay: float) -> None:
        self.network, self.decay = network, decay
        # By name: the averages or, while the network holds those, the latest values.
        self.other: dict[str, Tensor] = {}
        self.is_held = False

    @torch.no_grad()
    def update(self, take_step: Callable[[], None], steps: int) -> None:
        """Includes the weights after a step. `steps` counts that one."""
        pairs = []
        for name, weight in self.network.named_parameters() if self.decay else ():
            if weight.requires_grad and name not in self.other:
                self.other[name] = weight.detach().clone()
            if name in self.other:
                pairs.append((self.other[name], weight))
        with torch.enable_grad():
            take_step()
        # The decay warms up, so that the random initial weights do not linger in the average.
        decay = min(self.decay, steps / (steps + 9))
        for average, weight in pairs:
            average.lerp_(weight, 1 - decay)

    @torch.no_grad()
    def hold(self, is_wanted: bool) -> None:
        """Gives the network the average, or its latest weights again."""
        if is_wanted == self.is_held:
            return
        self.is_held = is_wanted
        for name, tensor in [*self.network.named_parameters(), *self.network.named_buffers()]:
            if name in self.other:
                held = tensor.clone()
                tensor.copy_(self.other[name])
                self.other[name] = held

    @torch.no_grad()
    def calibrate(self, run_batches: Callable[[], None]) -> None:
        """Measures BatchNorm's statistics again, since those of training are of other weights."""
        norms = {
            prefix: module
            for prefix, module in self.network.named_modules()
            if isinstance(module, _NormBase) and module.track_running_stats
        }
        # One that the module keeps out of training keeps its statistics.
        self.network.train()
        norms = {prefix: norm for prefix, norm in norms.items() if norm.training}
        if not norms or not self.decay:
            return
        self.hold(False)
        for prefix, norm in norms.items():
            self.other.update((name, it.clone()) for name, it in norm.named_buffers(prefix))
        self.hold(True)
        self.network.eval()
        momenta = [norm.momentum for norm in norms.values()]
        for norm in norms.values():
            norm.reset_running_stats()
            norm.train().momentum = None
        run_batches()
        for norm, momentum in zip(norms.values(), momenta):
            norm.eval().momentum = momentum
