"""Optimisers on the tuned path."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch


def adam(parameters: Iterable[Any], lr: float, beta1: float = 0.9, eps: float = 1e-8) -> torch.optim.Adam:
    """Fused Adam. It keeps its step count on the device, so a CUDA graph may capture it."""
    return torch.optim.Adam(parameters, lr, betas=(beta1, 0.999), eps=eps, fused=True, capturable=True)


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


@contextmanager
def frozen(parameters: Sequence[torch.Tensor]) -> Iterator[None]:
    for parameter in parameters:
        parameter.requires_grad_(False)
    try:
        yield
    finally:
        for parameter in parameters:
            parameter.requires_grad_(True)
