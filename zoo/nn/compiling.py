"""One update path for eager and compiled runs: a module marks its pure tensor methods."""

import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn


def compilable[Function: Callable[..., Any]](method: Function) -> Function:
    """Mark a method with fixed shapes, no random draws, no host reads and no branch on a tensor's value."""
    method.__dict__["compilable"] = True
    return method


def compile_marked(root: nn.Module) -> None:
    # Objectives call one method with batches of their own, and each shape counts as a recompilation.
    torch._dynamo.config.recompile_limit = 64
    for module in root.modules():
        for name, method in inspect.getmembers(type(module), inspect.isfunction):
            if getattr(method, "compilable", False):
                setattr(module, name, torch.compile(getattr(module, name), dynamic=False, fullgraph=True))


def as_float(pixels: Tensor) -> Tensor:
    """`pixels.float()`, with ATen widening the bytes first where they are slow."""
    return (_widened(pixels) if pixels.dtype == torch.uint8 and _bytes_are_slow(pixels) else pixels).float()


def relu(x: Tensor) -> Tensor:
    """`x.relu()`, whose gradient keeps no mask of bytes where they are slow."""
    return _Rectified.apply(x) if x.requires_grad and _bytes_are_slow(x) else x.relu()


class ReLU(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return relu(x)


def _bytes_are_slow(x: Tensor) -> bool:
    """Compiled CPU code reads and writes them many times slower than it does floats."""
    return torch.compiler.is_compiling() and not torch.compiler.is_exporting() and x.device.type == "cpu"


class _Rectified(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        context.save_for_backward(y := x.relu())
        return y

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return gradient * context.saved_tensors[0].sign()


@torch.library.custom_op("zoo::widened", mutates_args=())
def _widened(pixels: Tensor) -> Tensor:
    return pixels.to(torch.bfloat16, memory_format=torch.contiguous_format)  # it holds every byte exactly


_widened.register_fake(lambda pixels: pixels.new_empty(pixels.shape, dtype=torch.bfloat16))
