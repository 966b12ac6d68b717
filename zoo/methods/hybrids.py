"""Self-supervision inside a world model: each is Dreamer with other objectives. docs/hybrids.md has the ideas."""

from typing import ClassVar

from zoo.methods.dreamer import Dreamer


class ContrastiveDreamer(Dreamer):
    """The representation, the dynamics and the reward are learned by contrast. The decoder only shows the state."""

    own_objectives = ("reconstruction", "contrastive_state", "contrastive_dynamics", "contrastive_reward")
    objective_defaults: ClassVar = {"reconstruction": {"shapes_state": False}}


class VerifiedDreamer(Dreamer):
    """Dynamics verification joins the transition's loss, beside the decoder's."""

    own_objectives = ("reconstruction", "verified_dynamics")
