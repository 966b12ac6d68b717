"""Self-prediction, after SPR (Schwarzer et al. 2021, arXiv:2007.05929) and TD-MPC (arXiv:2203.04955).

From an observation's features and the actions that follow, predict each reward and the features at the end. It is a
model without a decoder, and only its gradient is used. An off-policy backbone has already encoded both ends of its
n-step windows, so there it costs no pass through the encoder.
"""

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Generator, Tensor

from zoo.batch import Batch, Request, Tensors
from zoo.nn.compiling import compilable
from zoo.nn.distributions import Scalar, action_vector
from zoo.nn.layers import dense
from zoo.nn.measures import explained, masked_mean
from zoo.objectives.base import Encoded, HeadSettings, Host, Objective

_REWARDS = Scalar(41, limit=100)


class SelfPredictionSettings(HeadSettings):
    hidden: tuple[PositiveInt, ...] = (256, 256)
    reward_weight: NonNegativeFloat = 1.0
    steps: PositiveInt = 3  # this and batch_size only where the backbone has no n-step windows to share


class SelfPrediction(Objective):
    Settings = SelfPredictionSettings
    settings: SelfPredictionSettings

    def __init__(self, host: Host, s: SelfPredictionSettings) -> None:
        super().__init__(host, s)
        host.need_reward("self_prediction")
        features, steps = host.encoder.features, host.n_step or s.steps
        self.sizes = [features, steps * _REWARDS.outputs]
        self.model = dense(features + steps * host.spaces.actions, s.hidden, sum(self.sizes), s.style)
        self.request = None if host.n_step else Request(s.batch_size, steps + 1, observed=(0, -1))

    def loss(self, batch: Batch, encoded: Encoded, generator: Generator) -> Tensors:
        now, later = encoded.features, encoded.later
        if later is None:
            now = self.embed(self.host.view(batch.observation(0), generator))
            with torch.no_grad():  # a target that could learn would move to where it is easy to predict
                later = self.embed(self.host.view(batch.observation(-1), generator))
        return self._predict(now, later, batch.action[1:], batch.reward[1:], batch.valid[1:])

    @compilable
    def _predict(self, now: Tensor, later: Tensor, action: Tensor, reward: Tensor, valid: Tensor) -> Tensors:
        actions = (action_vector(action, self.host.spaces) * valid[..., None]).transpose(0, 1).flatten(1)
        guess, rewards = self.model(torch.cat([now.float(), actions], 1)).float().split(self.sizes, 1)
        rewards = rewards.unflatten(1, (len(reward), -1)).transpose(0, 1)
        # Most of a frame never changes. Standardised targets leave that out, and nothing is gained by collapsing.
        target = later.float() - later.float().mean(0)
        target = target * (target.square().mean() + 1e-8).rsqrt()
        whole = valid[-1]
        feature_loss = masked_mean((guess - target).square().mean(1), whole)
        reward_loss = masked_mean(_REWARDS.loss(rewards, reward), valid)
        return {
            "loss": feature_loss + self.settings.reward_weight * reward_loss,
            "explained": explained(guess, target, whole[:, None]),
            "reward_explained": explained(_REWARDS.mean(rewards).T, reward.T, valid.T),
        }
