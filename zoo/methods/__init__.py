"""One LightningModule for each paper, and the backbones that the model-free ones share."""

from zoo.methods.base import Method
from zoo.methods.curl import CURL
from zoo.methods.dreamer import Dreamer
from zoo.methods.model_free import ModelFree
from zoo.methods.plan2explore import Plan2Explore
from zoo.methods.simple import SimPLe
from zoo.methods.world_models import WorldModels

__all__ = ["CURL", "METHODS", "Dreamer", "Method", "ModelFree", "Plan2Explore", "SimPLe", "WorldModels"]

# The only classes that a config or a weights file can name.
METHODS: dict[str, type[Method]] = {
    method.__name__: method for method in (CURL, Dreamer, ModelFree, Plan2Explore, SimPLe, WorldModels)
}
