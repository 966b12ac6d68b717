"""Loop closure (Mirowski et al. 2017, arXiv:1611.03673, section 2.2).

From the recurrent state: has the agent been here before in this episode, and gone away in between? The label is the
env's (`zoo.envs.loops`), since it takes the whole episode's path.
"""

import torch.nn.functional as F
from pydantic import NonNegativeFloat, PositiveInt
from torch import Generator, Tensor

from zoo.batch import Batch, Request, Tensors
from zoo.nn.compiling import compilable
from zoo.nn.layers import Style, dense
from zoo.nn.measures import f1
from zoo.objectives.base import Encoded, Host, Objective, ObjectiveSettings
from zoo.settings import Share
from zoo.spaces import MEMORY


class LoopClosureSettings(ObjectiveSettings):
    weight: NonNegativeFloat = 0.3
    # Transitions replayed with the LSTM's stored state; None learns on the backbone's batch. A loop lasts many steps,
    # so a rollout holds too few to learn more from than their rate.
    batch_size: PositiveInt | None = 128
    threshold: Share = 0.5  # the probability above which it says yes; lower is better where loops are rare
    hidden: tuple[PositiveInt, ...] = (128,)
    style: Style = Style()


class LoopClosure(Objective):
    Settings = LoopClosureSettings
    settings: LoopClosureSettings

    def __init__(self, host: Host, s: LoopClosureSettings) -> None:
        super().__init__(host, s)
        self.need_extra("loop_closure", "loop", "It takes free movement on a plane, as in env=doom_my_way_home.")
        self.head = dense(self.need_states("loop_closure"), s.hidden, 1, s.style)
        if s.batch_size and host.has_lstm:
            self.request = Request(s.batch_size, 2, extras=(MEMORY, "loop"))

    def loss(self, batch: Batch, encoded: Encoded, generator: Generator) -> Tensors:
        states = self.host.read(self.embed_rows(batch), batch) if self.request else encoded.read
        losses, measures = self._predict(states, batch.extras["loop"])
        return {"loss": losses.mean()} | measures

    def errors(self, batch: Batch, generator: Generator) -> Tensor:
        return self._predict(self.host.read(self.embed_rows(batch), batch), batch.extras["loop"])[0][1:]

    @compilable
    def _predict(self, states: Tensor, loop: Tensor) -> tuple[Tensor, Tensors]:
        logit = self.head(states).float().view_as(loop)
        measures = f1((logit.sigmoid() > self.settings.threshold).long(), loop.long(), 1) | {"rate": loop.mean()}
        return F.binary_cross_entropy_with_logits(logit, loop, reduction="none"), measures
