"""Dynamics verification (arXiv:1612.07307) inside a world model's transition loss.

A classifier, trained jointly and no adversary, says whether the state imagined from (s_t, a_t) goes with the embedding
of o_{t+1}. A fake has that embedding from another sequence, or from another time, or else another action.

It is never shown the next posterior state. That is computed from (s_t, a_t), so the classifier could check the
recurrent cell's arithmetic and ignore the world.
"""

import torch
import torch.nn.functional as F
from pydantic import NonNegativeFloat, PositiveInt
from torch import Generator, Tensor, nn

from zoo.batch import Batch, Tensors
from zoo.nn.compiling import compilable
from zoo.nn.distributions import action_vector
from zoo.nn.layers import dense
from zoo.nn.measures import masked_mean, share
from zoo.objectives.base import Encoded, Host, Objective, ObjectiveSettings


class VerifiedDynamicsSettings(ObjectiveSettings):
    weight: NonNegativeFloat = 5.0
    dimensions: PositiveInt = 64  # in which the two sides are compared
    hidden: tuple[PositiveInt, ...] = (64, 64)


class VerifiedDynamics(Objective):
    Settings = VerifiedDynamicsSettings

    def __init__(self, host: Host, s: VerifiedDynamicsSettings) -> None:
        super().__init__(host, s)
        self.expected = nn.Linear(host.need_world("verified_dynamics", s).features, s.dimensions)
        self.seen = nn.Linear(host.encoder.features, s.dimensions)
        self.classifier = dense(2 * s.dimensions, s.hidden, 1)

    def loss(self, batch: Batch, encoded: Encoded, generator: Generator) -> Tensors:
        assert self.host.world is not None
        assert encoded.states is not None
        assert encoded.embeddings is not None
        (rows, size), device = batch.first.shape, batch.first.device
        offset = torch.randint(1, rows, (rows - 1, size), generator=generator, device=device)
        elsewhen = (torch.arange(1, rows, device=device)[:, None] + offset) % rows
        noise = self.host.world.latent.noise(generator, rows - 1, size)
        action = action_vector(batch.action[1:], self.host.spaces)
        return self._verify(encoded.states[:-1], action, encoded.embeddings, batch.first, elsewhen, noise)

    @compilable
    def _verify(
        self, states: Tensor, action: Tensor, embeddings: Tensor, first: Tensor, elsewhen: Tensor, noise: Tensor
    ) -> Tensors:
        model = self.host.world
        assert model is not None
        other_action, episode = action.roll(1, 1), first.cumsum(0)
        expected, misled = (self.expected(model.imagine(states, taken, noise)) for taken in (action, other_action))
        every = self.seen(embeddings)
        seen, real = every[1:], ~first[1:]
        other_place, other_time = seen.roll(1, 1), every.take_along_dim(elsewhen[..., None], 0)
        # A swap that changes nothing is no fake.
        fakes = {
            "sequence": (expected, other_place, (other_place != seen).any(-1)),
            "time": (expected, other_time, (other_time != seen).any(-1) & (episode.gather(0, elsewhen) == episode[1:])),
            "action": (misled, seen, (other_action != action).any(-1)),
        }
        truth = self._logit(expected, seen)
        loss, measures = masked_mean(F.softplus(-truth), real), {}
        for kind, (state, embedding, differs) in fakes.items():
            logit = self._logit(state, embedding)
            loss = loss + masked_mean(F.softplus(logit), real & differs) / len(fakes)
            measures[f"{kind}_accuracy"] = share((truth > logit) + 0.5 * (truth == logit), real & differs)
        return {"loss": loss, **measures, "chance": loss.new_full((), 0.5)}

    def _logit(self, expected: Tensor, seen: Tensor) -> Tensor:
        agreement = expected * seen  # also on a path of its own: through the layers alone, learning is slow to start
        judged = self.classifier(torch.cat([agreement, expected - seen], -1)).squeeze(-1)
        return judged.float() + agreement.sum(-1) / agreement.shape[-1] ** 0.5
