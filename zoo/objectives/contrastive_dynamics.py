"""A world model's transition, learned by contrast: its prior state picks the observation that comes next.

The query is [z ~ p(· | h_t), h_t], which has not seen o_t. InfoNCE only ranks, so the model's KL term must stay: it
makes the prior's samples ones that the heads and the actor know.
"""

import torch
from torch import Generator

from zoo.batch import Batch, Tensors
from zoo.objectives.base import Encoded, Host
from zoo.objectives.contrastive_state import Matching, MatchingSettings


class ContrastiveDynamics(Matching):
    Settings = MatchingSettings

    def __init__(self, host: Host, s: MatchingSettings) -> None:
        super().__init__(host, s, host.need_world("contrastive_dynamics", s).features)

    def loss(self, batch: Batch, encoded: Encoded, generator: Generator) -> Tensors:
        model, states = self.host.world, encoded.states
        assert model is not None
        assert states is not None
        z = model.latent.sample(model.prior(states), model.latent.noise(generator, *batch.first.shape))
        # Nothing leads to the first row of a window, or of an episode.
        predictable = torch.cat([torch.zeros_like(batch.first[:1]), ~batch.first[1:]])
        return self.match(torch.cat([z, model.memory(states)], -1), predictable, batch, generator)
