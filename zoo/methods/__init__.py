"""One LightningModule for each paper, and the backbones that the model-free ones share."""

from zoo.methods.base import Method
from zoo.methods.cpc import CPC
from zoo.methods.curl import CURL
from zoo.methods.dreamer import Dreamer
from zoo.methods.hybrids import ContrastiveDreamer, VerifiedDreamer
from zoo.methods.icm import ICM
from zoo.methods.loss_is_reward import LossIsReward
from zoo.methods.model_free import ModelFree
from zoo.methods.navigation import Navigation
from zoo.methods.plan2explore import Plan2Explore
from zoo.methods.simple import SimPLe
from zoo.methods.unreal import UNREAL
from zoo.methods.world_models import WorldModels

__all__ = [
    "CPC", "CURL", "ICM", "METHODS", "UNREAL", "ContrastiveDreamer", "Dreamer", "LossIsReward", "Method", "ModelFree",
    "Navigation", "Plan2Explore", "SimPLe", "VerifiedDreamer", "WorldModels",
]  # fmt: skip

# The only classes that a config or a weights file can name.
METHODS: dict[str, type[Method]] = {
    method.__name__: method
    for method in (
        ContrastiveDreamer,
        CPC,
        CURL,
        Dreamer,
        ICM,
        LossIsReward,
        ModelFree,
        Navigation,
        Plan2Explore,
        SimPLe,
        UNREAL,
        VerifiedDreamer,
        WorldModels,
    )
}
