"""CURL's loss (Srinivas, Laskin and Abbeel 2020, arXiv:2004.04136, section 4).

Two random views of one frame stack give a query q, and a key k from a moving average of the encoder.
The logits are q_i' W k_j, and the loss is the cross-entropy of picking j = i among the batch.
"""

from typing import Literal

import torch
import torch.nn.functional as F
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Generator, Tensor, nn
from torch.optim import Optimizer

from zoo.batch import Batch, Tensors
from zoo.errors import ZooError
from zoo.nn.compiling import ReLU, compilable
from zoo.nn.layers import MovingAverage, full_precision
from zoo.objectives.base import Encoded, Host, Objective, ObjectiveSettings
from zoo.settings import Rate


class ContrastiveSettings(ObjectiveSettings):
    weight: NonNegativeFloat = 0.05
    head: Literal["own", "critic"] = "own"  # an MLP of its own, or the critic's projection
    hidden: PositiveInt = 128
    dimensions: PositiveInt = 64
    init: Literal["identity", "uniform"] = "identity"  # uniform: the authors' U[0, 1) for W and the head
    logit_scale: PositiveFloat = 0.1
    momentum: Rate = 0.05  # the weight of the online encoder in the average
    momentum_every: PositiveInt = 2


class Contrastive(Objective):
    Settings = ContrastiveSettings
    settings: ContrastiveSettings

    def __init__(self, host: Host, settings: ContrastiveSettings) -> None:
        super().__init__(host, settings)
        if not host.spaces.images:
            raise ZooError("contrastive compares views of an image, and this env has none. Use model=sac or rainbow.")
        self.periods = (settings.momentum_every,)
        self.head = self._own_head() if settings.head == "own" else None
        self.key = MovingAverage(nn.Sequential(host.encoder, self._projection()))
        size = self._projection()(torch.zeros(1, host.encoder.features)).shape[-1]
        self.bilinear = nn.Parameter(torch.eye(size) if settings.init == "identity" else torch.rand(size, size))

    def loss(self, batch: Batch, encoded: Encoded, generator: Generator) -> Tensors:
        obs, features = batch.observation(0), encoded.features
        if not self.host.augments:
            features = self.embed(self.host.augmentation.random(obs, generator))
        return self._contrast(features, self.host.augmentation.random(obs, generator))

    def step(self, batch: Batch, optimizers: list[Optimizer], generator: Generator, update: int) -> None:
        super().step(batch, optimizers, generator, update)
        if update % self.settings.momentum_every == 0:
            self.key.follow(self.settings.momentum)

    def errors(self, batch: Batch, generator: Generator) -> Tensor:
        arrived, random = batch.transitions()[1], self.host.augmentation.random
        logits = self._logits(self.embed(random(arrived, generator)), random(arrived, generator))
        return -logits.log_softmax(1).diagonal().view_as(batch.real)

    @compilable
    def _contrast(self, features: Tensor, key_view: Tensors) -> Tensors:
        logits = self._logits(features, key_view)
        match = torch.arange(len(logits), device=logits.device)
        return {"loss": F.cross_entropy(logits, match), "accuracy": (logits.argmax(1) == match).float().mean()}

    def _logits(self, features: Tensor, key_view: Tensors) -> Tensor:
        query, key = self._projection()(features), self.key(key_view)  # the copy is frozen: keys pass no gradient
        with full_precision(query):
            return self.settings.logit_scale * query.float() @ self.bilinear @ key.float().T

    def _projection(self) -> nn.Module:
        projection = self.host.projection if self.head is None else self.head
        if projection is None:
            raise ZooError("contrastive.head=critic needs a projection, which this backbone lacks. Use head=own.")
        return projection

    def _own_head(self) -> nn.Module:
        s = self.settings
        first, second = nn.Linear(self.host.encoder.features, s.hidden), nn.Linear(s.hidden, s.dimensions)
        if s.init == "uniform":
            for layer in (first, second):
                nn.init.uniform_(layer.weight)
                nn.init.zeros_(layer.bias)
        return nn.Sequential(
            first,
            nn.LayerNorm(s.hidden, elementwise_affine=False),
            ReLU(),
            second,
            nn.LayerNorm(s.dimensions, elementwise_affine=False),
        )
