"""UNREAL (Jaderberg et al. 2017, arXiv:1611.05397).

A base agent plus three losses on replayed data: pixel control, reward prediction and value replay. Feature control
was a side experiment, and is `objectives=[feature_control]`. The departures are in docs/unreal.md.
"""

from typing import Any

from zoo.methods.model_free import ModelFree
from zoo.methods.on_policy import OnPolicy
from zoo.spaces import Spaces


class UNREAL(ModelFree):
    own_objectives = ("pixel_control", "reward_prediction", "value_replay")

    @classmethod
    def objectives_for(cls, backbone: str, spaces: Spaces, options: Any) -> tuple[str, ...]:
        """An off-policy critic learns from replay already."""
        return cls.own_objectives if issubclass(cls.backbones[backbone], OnPolicy) else cls.own_objectives[:-1]
