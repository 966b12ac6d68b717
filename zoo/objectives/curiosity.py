"""The Intrinsic Curiosity Module (Pathak, Agrawal, Efros and Darrell 2017, arXiv:1705.05363, section 2).

An encoder φ of its own learns what the agent's actions affect, through an inverse model. A forward model predicts
φ's next value, and its error is paid as a reward.
"""

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Generator, Tensor
from torch.optim import Optimizer

from zoo.batch import Batch, Request, Tensors
from zoo.errors import ZooError
from zoo.nn.action_head import ActionHead
from zoo.nn.compiling import compilable
from zoo.nn.distributions import action_vector
from zoo.nn.encoder import Encoder, EncoderSettings
from zoo.nn.layers import Style, dense
from zoo.nn.measures import Deviation, explained, masked_mean
from zoo.objectives.base import Encoded, Host, Objective, ObjectiveSettings
from zoo.settings import Share


class CuriositySettings(ObjectiveSettings):
    encoder: EncoderSettings = EncoderSettings(convs=((16, 4, 4), (32, 2, 2)), dense=64, dense_norm=True)
    frames: PositiveInt | None = 2  # the newest of each stack, since the bonus reads every row; None for all
    hidden: tuple[PositiveInt, ...] = (128,)
    style: Style = Style()
    batch_size: PositiveInt | None = 32  # transitions of its own; None learns on the backbone's batch
    beta: Share = 0.2  # the forward loss's share
    forward_trains_features: bool = False  # true lets φ lower that loss by collapsing, as the authors' code does
    eta: NonNegativeFloat = 0.01  # the bonus's scale
    normalise: bool = True  # the bonus is in units of its running deviation


class Curiosity(Objective):
    Settings = CuriositySettings
    settings: CuriositySettings
    gives_bonus = True

    def __init__(self, host: Host, s: CuriositySettings) -> None:
        super().__init__(host, s)
        if s.separate_encoder_lr or s.as_reward != "none":
            raise ZooError("curiosity has its own encoder and bonus: separate_encoder_lr and as_reward do not apply.")
        spaces = host.spaces
        self.frames = min(s.frames or spaces.frames, spaces.frames)
        self.encoder = Encoder(spaces.images, spaces.vectors, self.frames, s.encoder)
        size = self.encoder.features
        self.inverse_model = ActionHead(spaces, 2 * size, s.hidden, 1, s.style)
        self.forward_model = dense(size + spaces.actions, s.hidden, size, s.style)
        self.deviation = Deviation()
        self.request = Request(s.batch_size, 2) if s.batch_size else None

    def loss(self, batch: Batch, encoded: Encoded, generator: Generator) -> Tensors:
        return self._losses(batch.rows(), batch.action[1:].flatten(0, 1), batch.real.flatten())

    def bonus(self, batch: Batch, generator: Generator) -> Tensor:
        """Made afresh for each batch, so a replayed transition is only as new as it is to today's model."""
        errors = self._surprise(batch.rows(), batch.action[1:].flatten(0, 1)).view_as(batch.real)
        s = self.settings
        return s.eta * (self.deviation(errors, batch.real) if s.normalise else errors * batch.real)

    def step(self, batch: Batch, optimizers: list[Optimizer], generator: Generator, update: int) -> None:
        super().step(batch, optimizers, generator, update)
        self.inverse_model.observe(batch.action[1:])

    @compilable
    def _losses(self, rows: Tensors, action: Tensor, real: Tensor) -> Tensors:
        s, (before, after) = self.settings, self._features(rows, len(action))
        inverse, measures = self.inverse_model(torch.cat([before, after], 1), action[:, None], real)
        if not s.forward_trains_features:
            before, after = before.detach(), after.detach()
        predicted, errors = self._forward(before, action, after)
        inverse, forward = masked_mean(inverse[:, 0], real), masked_mean(errors, real)
        return measures | {
            "loss": (1 - s.beta) * inverse + s.beta * forward,
            "inverse_loss": inverse,
            "forward_loss": forward,
            "forward_explained": explained(predicted, after, real[:, None]),
            "spread": after.std(0).mean().detach(),  # near 0 if φ has collapsed
        }

    @compilable
    def _surprise(self, rows: Tensors, action: Tensor) -> Tensor:
        before, after = self._features(rows, len(action))
        return self._forward(before, action, after)[1]

    def _features(self, rows: Tensors, transitions: int) -> tuple[Tensor, Tensor]:
        features = self.encoder({name: x[:, -self.frames :] for name, x in rows.items()}).float()
        return features[:transitions], features[-transitions:]

    def _forward(self, before: Tensor, action: Tensor, after: Tensor) -> tuple[Tensor, Tensor]:
        predicted = self.forward_model(torch.cat([before, action_vector(action, self.host.spaces)], 1)).float()
        return predicted, 0.5 * (predicted - after).square().sum(1)
