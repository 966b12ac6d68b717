"""Optimisers on the tuned path."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch


def adam(parameters: Iterable[Any], lr: float, beta1: float = 0.9, eps: float = 1e-8) -> torch.optim.Adam:
    """Fused Adam. It keeps its step count on the device, so a CUDA graph may capture it."""
    return torch.optim.Adam(parameters, lr, betas=(beta1, 0.999), eps=eps, fused=True, capturable=True)


@contextmanager
def frozen(parameters: Sequence[torch.Tensor]) -> Iterator[None]:
    for parameter in parameters:
        parameter.requires_grad_(False)
    try:
        yield
    finally:
        for parameter in parameters:
            parameter.requires_grad_(True)
