"""Reward prediction (UNREAL, arXiv:1611.05397, section 3.2; Loss is its own Reward, arXiv:1612.07307, section 3.1).

From the last few observations, without the LSTM: is the next reward zero, positive or negative? Rewards are rare,
so the batch is drawn to hold many. Where they are dense the sign says nothing, and the head predicts the value.
"""

from dataclasses import replace
from typing import Literal

import torch
import torch.nn.functional as F
from pydantic import PositiveInt
from torch import Generator, Tensor

from zoo.batch import Batch, Request, Tensors
from zoo.errors import ZooError
from zoo.nn.compiling import compilable
from zoo.nn.distributions import Scalar
from zoo.nn.layers import dense
from zoo.nn.measures import explained, f1
from zoo.objectives.base import Encoded, HeadSettings, Host, Objective

_VALUES = Scalar(41, limit=100)


class RewardPredictionSettings(HeadSettings):
    target: Literal["auto", "sign", "value"] = "auto"  # auto: the sign where actions are discrete
    draw: Literal["balanced", "skewed"] = "balanced"  # for the sign: each class alike, or half of them zero
    rows: PositiveInt = 1  # observations that the head reads side by side


class RewardPrediction(Objective):
    Settings = RewardPredictionSettings
    settings: RewardPredictionSettings

    def __init__(self, host: Host, s: RewardPredictionSettings) -> None:
        super().__init__(host, s)
        host.need_reward("reward_prediction")
        if s.rows > 1 and s.as_reward != "none":
            raise ZooError("reward_prediction.as_reward judges single transitions. Use reward_prediction.rows=1.")
        self.signs = host.spaces.discrete if s.target == "auto" else s.target == "sign"
        self.head = dense(s.rows * host.encoder.features, s.hidden, 3 if self.signs else _VALUES.outputs, s.style)
        self.test_request = Request(s.batch_size, s.rows + 1, "whole", observed=tuple(range(s.rows)))
        self.request = replace(self.test_request, draw=s.draw) if self.signs else self.test_request

    def loss(self, batch: Batch, encoded: Encoded, generator: Generator) -> Tensors:
        features = self.embed(self.host.view(batch.rows(), generator))
        losses, measures = self._predict(features, batch.reward[-1])
        return {"loss": losses.mean()} | measures

    def errors(self, batch: Batch, generator: Generator) -> Tensor:
        features = self.embed(self.host.augmentation.plain_view(batch.transitions()[0]))
        return self._predict(features, batch.reward[1:].flatten())[0].view_as(batch.real)

    @compilable
    def _predict(self, features: Tensor, reward: Tensor) -> tuple[Tensor, Tensors]:
        outputs = self.head(features.unflatten(0, (self.settings.rows, -1)).transpose(0, 1).flatten(1)).float()
        if not self.signs:
            return _VALUES.loss(outputs, reward), {"explained": explained(_VALUES.mean(outputs), reward)}
        truth = (reward > 0) + 2 * (reward < 0)
        commoner = torch.where(reward.sign().sum() < 0, 2, 1)
        return F.cross_entropy(outputs, truth, reduction="none"), f1(outputs.argmax(1), truth, commoner)
