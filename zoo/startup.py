"""The slow imports of a command."""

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
