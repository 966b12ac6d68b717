"""The reward, learned by contrast: each posterior state picks its own among the batch's rewards.

Equal rewards would be false negatives, and in a sparse task nearly all are equal. So each distinct value counts once.
"""

from pydantic import NonNegativeFloat, PositiveInt
from torch import Generator, Tensor

from zoo.batch import Batch, Tensors
from zoo.nn.compiling import compilable
from zoo.nn.distributions import symlog
from zoo.nn.layers import dense, silence
from zoo.nn.measures import share
from zoo.objectives.base import Encoded, Host, Objective, ObjectiveSettings


class ContrastiveRewardSettings(ObjectiveSettings):
    weight: NonNegativeFloat = 1.0
    hidden: tuple[PositiveInt, ...] = (64,)


class ContrastiveReward(Objective):
    Settings = ContrastiveRewardSettings

    def __init__(self, host: Host, s: ContrastiveRewardSettings) -> None:
        super().__init__(host, s)
        model = host.need_world("contrastive_reward", s)
        host.need_reward("contrastive_reward")
        self.query = dense(model.features, s.hidden, 2)
        silence(self.query[-1])

    def loss(self, batch: Batch, encoded: Encoded, generator: Generator) -> Tensors:
        assert encoded.states is not None
        return self._info_nce(encoded.states.flatten(0, 1), batch.reward.flatten())

    @compilable
    def _info_nce(self, states: Tensor, reward: Tensor) -> Tensors:
        # A state scores a reward by its distance from a guess, with a sharpness of its own.
        guess, log_sharpness = self.query(states).float().split(1, -1)
        key, same = symlog(reward), reward[:, None] == reward
        scores = -log_sharpness.clamp(max=8).exp() * (guess - key).abs()
        copies = same.sum(1)
        return {
            "loss": ((scores - copies.log()).logsumexp(1) - scores.diagonal()).mean(),
            "accuracy": share(reward[scores.argmax(1)] == reward),
            "chance": copies.max() / len(reward),  # always the commonest
        }
