"""Starting a run from a saved agent's weights."""

import hashlib
from dataclasses import dataclass
from typing import Any, Literal

from torch import Tensor

from zoo.errors import ZooError
from zoo.methods import Method
from zoo.nn.layers import follow_all

Part = Literal["all", "encoder"]


@dataclass(frozen=True)
class Start:
    agent: Method
    part: Part | Literal["body"]  # the body is all but a model-free agent's heads
    source: str = ""

    def settings(self) -> dict[str, Any]:
        """The digest ties a run to these very weights, whatever becomes of the file."""
        content = b"".join(x.numpy().tobytes() for x in self.agent.state_dict().values())
        digest = hashlib.sha256(content).hexdigest()[:12]
        if self.part == "body":
            return {"decapitated": digest}
        return {"init_from": self.source, "init_part": self.part, "init_digest": digest}

    def give(self, agent: Method) -> None:
        theirs, ours = self.agent.state_dict(), agent.state_dict()
        if self.part == "body":
            heads = tuple(f"backbone.{name}." for name in self.agent.get_submodule("backbone").heads)  # type: ignore[union-attr]
            agent.load_state_dict({k: x for k, x in theirs.items() if not f"{k}.".startswith(heads)}, strict=False)
        elif getattr(getattr(agent, "options", None), "init", None) == "data":
            raise ZooError("loss_is_reward.init=data would overwrite init_from. Set loss_is_reward.init=random.")
        elif self.part == "encoder":
            self._check_encoders(agent)
            agent.eye.load_state_dict(self.agent.eye.state_dict())
        else:
            self._check_whole(agent, theirs, ours)
            agent.load_state_dict({name: x for name, x in theirs.items() if name in ours}, strict=False)
        follow_all(agent)

    def _check_encoders(self, agent: Method) -> None:
        theirs, ours = self.agent.eye, agent.eye
        if not (theirs.state_dict() and ours.state_dict()):
            raise ZooError("init_part=encoder needs an encoder with weights in both agents, as one of images has.")
        if misfit := self._misfit(agent, theirs.state_dict(), ours.state_dict()):
            raise ZooError(f"The encoder of {self.source} does not fit: {misfit}. Match its env and encoder settings.")

    def _check_whole(self, agent: Method, theirs: dict[str, Tensor], ours: dict[str, Tensor]) -> None:
        """An objective that only one of them has is left out, or starts afresh."""

        def shared(weights: dict[str, Tensor], other: dict[str, Tensor]) -> dict[str, Tensor]:
            return {name: x for name, x in weights.items() if name in other or not name.startswith("objectives.")}

        actions = {(each.spaces.actions, each.spaces.discrete) for each in (self.agent, agent)}
        misfit = self._misfit(agent, shared(theirs, ours), shared(ours, theirs))
        if misfit := "the actions differ" if len(actions) > 1 else misfit:
            raise ZooError(
                f"{self.source} is a {type(self.agent).__name__} agent of {self.agent.env_spec.name}, and does not "
                f"fit this run: {misfit}. Give its model, env and settings, or init_part=encoder."
            )

    def _misfit(self, agent: Method, theirs: dict[str, Tensor], ours: dict[str, Tensor]) -> str | None:
        """Weights of one shape still mean something else under another stride or scaling."""
        there, here = (
            {f"encoder.{key}": value for key, value in each.eye.settings.plain().items() if key != "init"}
            | {name: list(x.shape) for name, x in weights.items()}
            for each, weights in ((self.agent, theirs), (agent, ours))
        )
        for name in there | here:
            if there.get(name) != here.get(name):
                return f"{name} is {there.get(name, 'absent')} there and {here.get(name, 'absent')} here"
        return None
