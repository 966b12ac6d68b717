"""One update path for eager and compiled runs: a module marks its pure tensor methods."""

import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

_READS_BYTES_SLOWLY = torch.backends.cpu.get_cpu_capability() == "AVX2"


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


def as_laid_out(x: Tensor) -> Tensor:
    """`x`, whose strides the compiler must keep. It would transpose a channels-last volume for a convolution."""
    return x.as_strided(x.shape, x.stride()) if _compiling_for_cpu(x) else x


def floats(x: Tensor, minus: float = 0.0) -> Tensor:
    """`x.float() - minus`. Without AVX-512, compiled code reads bytes ten times slower than torch's own kernel."""
    if x.dtype == torch.uint8 and _READS_BYTES_SLOWLY and _compiling_for_cpu(x):
        return _uncompiled_floats(x, minus)
    return x.float() - minus if minus else x.float()


def relu(x: Tensor) -> Tensor:
    """`x.relu()`, whose gradient keeps no mask of bytes, which are slow in compiled CPU code."""
    return _Rectified.apply(x) if x.requires_grad and _compiling_for_cpu(x) else x.relu()


class ReLU(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return relu(x)


def _compiling_for_cpu(x: Tensor) -> bool:
    return torch.compiler.is_compiling() and not torch.compiler.is_exporting() and x.device.type == "cpu"


@torch.library.custom_op("zoo::floats", mutates_args=())
def _uncompiled_floats(x: Tensor, minus: float) -> Tensor:
    return x.float().sub_(minus) if minus else x.float()


_uncompiled_floats.register_fake(lambda x, minus: x.float())


class _Rectified(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        context.save_for_backward(y := x.relu())
        return y

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return gradient * context.saved_tensors[0].sign()
