"""One update path for eager and compiled runs: a module marks its pure tensor methods."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import nn

Function = TypeVar("Function", bound=Callable[..., Any])


def compilable(method: Function) -> Function:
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
