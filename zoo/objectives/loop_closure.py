"""Loop closure (Mirowski et al. 2017, arXiv:1611.03673, section 2.2).

From the recurrent state: has the agent been here before in this episode, and gone away in between? The label is the
env's (`zoo.envs.loops`), since it takes the whole episode's path.
"""

import torch.nn.functional as F
from pydantic import NonNegativeFloat, PositiveInt
from torch import Generator, Tensor

from zoo.batch import Batch, Tensors
from zoo.nn.compiling import compilable
from zoo.nn.layers import Style, dense
from zoo.nn.measures import f1
from zoo.objectives.base import Encoded, Host, Objective, ObjectiveSettings


class LoopClosureSettings(ObjectiveSettings):
    weight: NonNegativeFloat = 0.3
    hidden: tuple[PositiveInt, ...] = (128,)
    style: Style = Style()


class LoopClosure(Objective):
    Settings = LoopClosureSettings

    def __init__(self, host: Host, s: LoopClosureSettings) -> None:
        super().__init__(host, s)
        self.need_extra("loop_closure", "loop", "It takes free movement on a plane, as in env=doom_my_way_home.")
        self.head = dense(self.need_states("loop_closure"), s.hidden, 1, s.style)

    def loss(self, batch: Batch, encoded: Encoded, generator: Generator) -> Tensors:
        assert encoded.states is not None
        losses, measures = self._predict(encoded.states, batch.extras["loop"])
        return {"loss": losses.mean()} | measures

    def errors(self, batch: Batch, generator: Generator) -> Tensor:
        return self._predict(self.host.read(self.embed_rows(batch), batch), batch.extras["loop"])[0][1:]

    @compilable
    def _predict(self, states: Tensor, loop: Tensor) -> tuple[Tensor, Tensors]:
        logit = self.head(states).float().view_as(loop)
        measures = f1((logit > 0).long(), loop.long(), 1) | {"rate": loop.mean()}
        return F.binary_cross_entropy_with_logits(logit, loop, reduction="none"), measures
