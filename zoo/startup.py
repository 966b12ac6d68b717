"""The slow imports of a command."""

import atexit
import gc
import importlib
from functools import cache


@cache
def preload() -> None:
    """The garbage collector's passes over what torch and Lightning define would take a third of their import."""
    gc.disable()
    try:
        importlib.import_module("pytorch_lightning")
    finally:
        gc.freeze()
        gc.enable()
        atexit.register(gc.unfreeze)  # or Triton reports each of its frozen types as a leak
