"""Data-efficient reinforcement learning from pixels."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from zoo.envs import make_env
    from zoo.runs.weights import load

__all__ = ["load", "make_env"]

_HOMES = {"load": "zoo.runs.weights", "make_env": "zoo.envs"}


def __getattr__(name: str) -> Any:
    # Lazy, so that the command line starts without torch.
    if name in _HOMES:
        return getattr(importlib.import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'zoo' has no attribute {name!r}")
