"""Self-supervised losses and intrinsic rewards, one to a file."""

from zoo.objectives.base import Encoded, Host, Objective, ObjectiveSettings
from zoo.objectives.bigan import BiGAN
from zoo.objectives.contrastive import Contrastive
from zoo.objectives.contrastive_dynamics import ContrastiveDynamics
from zoo.objectives.contrastive_reward import ContrastiveReward
from zoo.objectives.contrastive_state import ContrastiveState
from zoo.objectives.cpc import CPC
from zoo.objectives.curiosity import Curiosity
from zoo.objectives.depth import Depth
from zoo.objectives.feature_control import FeatureControl
from zoo.objectives.inverse_dynamics import InverseDynamics
from zoo.objectives.loop_closure import LoopClosure
from zoo.objectives.observation_prediction import ObservationPrediction
from zoo.objectives.pixel_control import PixelControl
from zoo.objectives.reconstruction import Reconstruction
from zoo.objectives.reward_prediction import RewardPrediction
from zoo.objectives.vae import VAE
from zoo.objectives.value_replay import ValueReplay
from zoo.objectives.verification import Verification
from zoo.objectives.verified_dynamics import VerifiedDynamics
from zoo.own import named_class

__all__ = ["OBJECTIVES", "Encoded", "Host", "Objective", "ObjectiveSettings", "objective_class", "short_name"]

OBJECTIVES: dict[str, type[Objective]] = {
    "bigan": BiGAN,
    "contrastive": Contrastive,
    "contrastive_dynamics": ContrastiveDynamics,
    "contrastive_reward": ContrastiveReward,
    "contrastive_state": ContrastiveState,
    "cpc": CPC,
    "curiosity": Curiosity,
    "depth": Depth,
    "feature_control": FeatureControl,
    "inverse_dynamics": InverseDynamics,
    "loop_closure": LoopClosure,
    "observation_prediction": ObservationPrediction,
    "pixel_control": PixelControl,
    "reconstruction": Reconstruction,
    "reward_prediction": RewardPrediction,
    "vae": VAE,
    "value_replay": ValueReplay,
    "verification": Verification,
    "verified_dynamics": VerifiedDynamics,
}


def objective_class(name: str) -> type[Objective]:
    return named_class(name, OBJECTIVES, Objective, "objective")


def short_name(objective: str) -> str:
    """`package.module:Class` is logged and configured as `Class`."""
    return objective.rpartition(":")[2]
