"""Learning to navigate (Mirowski et al. 2017, arXiv:1611.03673).

A recurrent actor-critic that also predicts depth and loop closures, from targets that only the simulator knows.
The departures are in docs/navigation.md.
"""

from typing import Any

from zoo.methods.model_free import ModelFree
from zoo.spaces import Spaces


class Navigation(ModelFree):
    own_objectives, usual_backbone = ("depth", "loop_closure"), "a2c"

    @classmethod
    def objectives_for(cls, backbone: str, spaces: Spaces, options: Any) -> tuple[str, ...]:
        """DMControl has depth, but no maze to go round."""
        return cls.own_objectives if "loop" in spaces.extras else ("depth",)
