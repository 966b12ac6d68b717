"""Optimisers on the tuned path."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch


def adam(parameters: Iterable[Any], lr: float, eps: float = 1e-8) -> torch.optim.Adam:
    """Fused Adam. It keeps its step count on the device, so a CUDA graph may capture it."""
    return torch.optim.Adam(parameters, lr, eps=eps, fused=True, capturable=True)


class RMSProp(torch.optim.Optimizer):
    """A3C's form, with ε inside the root. Torch's own has it outside, which makes small gradients step further."""

    def __init__(self, parameters: Iterable[Any], lr: float, eps: float, decay: float = 0.99) -> None:
        super().__init__(parameters, {"lr": lr, "eps": eps, "decay": decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        loss = closure and closure()  # Lightning passes one
        for group in self.param_groups:
            weights = [p for p in group["params"] if p.grad is not None]
            for p in weights:
                if not self.state[p]:
                    self.state[p]["square"] = torch.zeros_like(p)
            gradients, squares = [p.grad for p in weights], [self.state[p]["square"] for p in weights]
            torch._foreach_lerp_(squares, torch._foreach_mul(gradients, gradients), 1 - group["decay"])
            roots = torch._foreach_sqrt(torch._foreach_add(squares, group["eps"]))
            torch._foreach_addcdiv_(weights, gradients, roots, -group["lr"])
        return loss


def clip(optimizers: Sequence[torch.optim.Optimizer], max_norm: float) -> torch.Tensor:
    """Clip all their gradients as one vector, and return its norm."""
    parameters = [p for optimizer in optimizers for group in optimizer.param_groups for p in group["params"]]
    return torch.nn.utils.clip_grad_norm_(parameters, max_norm)


def descend(optimizers: Sequence[torch.optim.Optimizer], max_norm: float | None = None) -> None:
    """Apply the gradients, and clear them."""
    if max_norm:
        clip(optimizers, max_norm)
    for optimizer in optimizers:
        optimizer.step()
        optimizer.zero_grad()


@torch.no_grad()
def limit_gains(module: torch.nn.Module, limit: float) -> None:
    """Shrink each layer whose largest singular value, by a few power iterations, passes `limit` (arXiv:1802.05957)."""
    for weight in (p for p in module.parameters() if p.ndim > 1):
        matrix = weight.flatten(1)
        direction = matrix[0]
        for _ in range(4):
            direction = torch.nn.functional.normalize((matrix @ direction) @ matrix, dim=0)
        weight.div_(((matrix @ direction).norm() / limit).clamp(min=1))


@contextmanager
def frozen(parameters: Sequence[torch.Tensor]) -> Iterator[None]:
    for parameter in parameters:
        parameter.requires_grad_(False)
    try:
        yield
    finally:
        for parameter in parameters:
            parameter.requires_grad_(True)
