"""One LightningModule for each paper, and the backbones that the model-free ones share."""

from zoo.methods.base import Method
from zoo.methods.curl import CURL
from zoo.methods.dreamer import Dreamer
from zoo.methods.model_free import ModelFree

__all__ = ["CURL", "METHODS", "Dreamer", "Method", "ModelFree"]

# The only classes that a config or a weights file can name.
METHODS: dict[str, type[Method]] = {method.__name__: method for method in (CURL, Dreamer, ModelFree)}
