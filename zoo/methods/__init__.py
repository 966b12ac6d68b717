"""One LightningModule for each paper, and the backbones that the model-free ones share."""

from zoo.methods.base import Method
from zoo.methods.cpc import CPC
from zoo.methods.curl import CURL
from zoo.methods.dreamer import Dreamer
from zoo.methods.fusion import Fusion
from zoo.methods.hybrids import ContrastiveDreamer, VerifiedDreamer
from zoo.methods.icm import ICM
from zoo.methods.loss_is_reward import LossIsReward
from zoo.methods.model_free import ModelFree
from zoo.methods.navigation import Navigation
from zoo.methods.plan2explore import Plan2Explore
from zoo.methods.simple import SimPLe
from zoo.methods.unreal import UNREAL
from zoo.methods.world_models import WorldModels
from zoo.own import full_name, is_own, named_class

__all__ = [
    "CPC", "CURL", "ICM", "METHODS", "UNREAL", "ContrastiveDreamer", "Dreamer", "Fusion", "LossIsReward", "Method",
    "ModelFree", "Navigation", "Plan2Explore", "SimPLe", "VerifiedDreamer", "WorldModels", "method_class",
    "method_name",
]  # fmt: skip

METHODS: dict[str, type[Method]] = {
    method.__name__: method
    for method in (
        ContrastiveDreamer,
        CPC,
        CURL,
        Dreamer,
        Fusion,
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


def method_class(name: str) -> type[Method]:
    return named_class(name, METHODS, Method, "model.method")  # type: ignore[type-abstract]


def method_name(method: type[Method]) -> str:
    """A user's class is never taken for ours of the same name."""
    return full_name(method) if is_own(method) else method.__name__
