"""A world model's representation, learned as CURL learns its own (arXiv:2004.04136) instead of by a decoder.

Each row's posterior state is a query. The keys are all the batch's rows, shifted and seen by a moving average of the
encoder. The loss is the cross-entropy of picking the row's own key.
"""

from typing import Literal

import torch
import torch.nn.functional as F
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt
from torch import Generator, Tensor
from torch.optim import Optimizer

from zoo.batch import Batch, Tensors
from zoo.nn.augment import Augmentation
from zoo.nn.compiling import compilable
from zoo.nn.layers import MovingAverage, dense, full_precision, silence
from zoo.nn.measures import masked_mean, share
from zoo.objectives.base import Encoded, Host, Objective, ObjectiveSettings
from zoo.settings import Rate


class MatchingSettings(ObjectiveSettings):
    weight: NonNegativeFloat = 5.0  # it replaces a loss that is summed over pixels
    hidden: tuple[PositiveInt, ...] = (128,)
    shift: NonNegativeInt = 1  # pixels, of the keys' view
    momentum: Rate = 0.05  # the weight of the online encoder in the average


class Matching(Objective):
    """Picks each row's observation among the batch's, from a query of `size` numbers."""

    settings: MatchingSettings

    def __init__(self, host: Host, s: MatchingSettings, size: int) -> None:
        super().__init__(host, s)
        self.query = dense(size, s.hidden, host.encoder.features)  # its last layer is CURL's bilinear W
        silence(self.query[-1])
        self.key = MovingAverage(host.encoder)
        self._shift = Augmentation(pixels=s.shift)

    def match(self, queries: Tensor, valid: Tensor, batch: Batch, generator: Generator) -> Tensors:
        keys = self.key(self._shift.random(batch.rows(), generator))
        return self._info_nce(queries.flatten(0, 1), keys, valid.flatten())

    def step(self, batch: Batch, optimizers: list[Optimizer], generator: Generator, update: int) -> None:
        super().step(batch, optimizers, generator, update)
        self.key.follow(self.settings.momentum)

    @compilable
    def _info_nce(self, queries: Tensor, keys: Tensor, valid: Tensor) -> Tensors:
        # Standardised over the batch, so that what all keys share cannot drown what tells them apart.
        variance, mean = torch.var_mean(keys.float(), 0)
        queries, keys = self.query(queries).float(), (keys - mean) * ((variance + 1e-6) * keys.shape[1]).rsqrt()
        with full_precision(queries):
            logits = queries @ keys.T
        own = torch.arange(len(logits), device=logits.device)
        return {
            "loss": masked_mean(F.cross_entropy(logits, own, reduction="none"), valid),
            "accuracy": share(logits.argmax(1) == own, valid),
            "chance": logits.new_full((), 1 / len(logits)),
        }


class ContrastiveStateSettings(MatchingSettings):
    reads: Literal["state", "embedding"] = "state"  # the embedding, as in CURL, asks nothing of the recurrent state


class ContrastiveState(Matching):
    Settings = ContrastiveStateSettings
    settings: ContrastiveStateSettings

    def __init__(self, host: Host, s: ContrastiveStateSettings) -> None:
        model = host.need_world("contrastive_state", s)
        super().__init__(host, s, model.features if s.reads == "state" else host.encoder.features)

    def loss(self, batch: Batch, encoded: Encoded, generator: Generator) -> Tensors:
        queries = encoded.states if self.settings.reads == "state" else encoded.embeddings
        assert queries is not None
        return self.match(queries, torch.ones_like(batch.first), batch, generator)
