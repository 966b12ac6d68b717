"""Soft actor-critic (Haarnoja et al. 2018, arXiv:1812.05905) from pixels, laid out as in CURL.

The critic's loss trains the encoder; the actor reads its features through a projection of its own.
"""

from dataclasses import replace

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Generator, Tensor, nn
from torch.optim import Optimizer

from zoo.batch import Batch, Tensors
from zoo.methods.backbone import Forward, OffPolicy, OffPolicySettings
from zoo.methods.base import Percept
from zoo.nn.compiling import compilable
from zoo.nn.distributions import squashed_gaussian
from zoo.nn.encoder import EncoderSettings
from zoo.nn.layers import MLPs, MovingAverage, orthogonal_linear
from zoo.nn.optim import adam, frozen
from zoo.nn.returns import n_step
from zoo.objectives import Encoded, Host
from zoo.settings import Rate
from zoo.spaces import Spaces

LOG_STD_MIN, LOG_STD_MAX = -10.0, 2.0


class SACSettings(OffPolicySettings):
    encoder: EncoderSettings = EncoderSettings(convs=((32, 4, 4), (32, 3, 1), (32, 3, 1)))
    batch_size: int = Field(128, ge=2)
    n_step: PositiveInt = 3
    clip_rewards: bool = False
    warmup_decisions: PositiveInt = 500
    updates_per_decision: PositiveFloat = 1.0

    projection: PositiveInt = 50
    hidden: PositiveInt = 256
    layer_norm: bool = True  # in the hidden layers; the projections always have it
    lr: PositiveFloat = 1e-3
    alpha_start: PositiveFloat = 0.1
    alpha_lr: PositiveFloat = 1e-3
    actor_every: PositiveInt = 2  # updates between steps of the actor and of the targets
    critic_tau: Rate = 0.05
    encoder_tau: Rate = 0.05  # for the critic's projection too


def projection(features: int, size: int) -> nn.Module:
    return nn.Sequential(orthogonal_linear(features, size), nn.LayerNorm(size))


class Actor(nn.Module):
    def __init__(self, features: int, actions: int, s: SACSettings) -> None:
        super().__init__()
        self.projection = projection(features, s.projection)
        self.mlp = MLPs(1, [s.projection, s.hidden, s.hidden, 2 * actions], s.layer_norm)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        mean, spread = self.mlp(self.projection(features))[0].chunk(2, -1)
        return mean, LOG_STD_MIN + (LOG_STD_MAX - LOG_STD_MIN) * (spread.tanh() + 1) / 2

    def sample(self, features: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_std = self(features)
        return squashed_gaussian(mean, log_std, noise)


class TwinQ(nn.Module):
    def __init__(self, actions: int, s: SACSettings) -> None:
        super().__init__()
        self.mlps = MLPs(2, [s.projection + actions, s.hidden, s.hidden, 1], s.layer_norm)

    def forward(self, latent: Tensor, action: Tensor) -> Tensor:
        return self.mlps(torch.cat([latent.float(), action], -1)).squeeze(-1)  # (2, B)


class SAC(OffPolicy):
    Settings = SACSettings
    settings: SACSettings
    discrete, heads = False, ("q", "actor.mlp", "log_alpha")

    def __init__(self, spaces: Spaces, settings: SACSettings) -> None:
        super().__init__(spaces, settings)
        self.projection = projection(self.encoder.features, settings.projection)
        self.q = TwinQ(spaces.actions, settings)
        self.actor = Actor(self.encoder.features, spaces.actions, settings)
        self.log_alpha = nn.Parameter(torch.tensor(settings.alpha_start).log())
        self.target_encoder = MovingAverage(self.encoder) if settings.target_encoder else None
        self.target_projection = MovingAverage(self.projection)
        self.target_q = MovingAverage(self.q)
        self._critic = [*self.projection.parameters(), *self.q.parameters()]

    def host(self) -> Host:
        return replace(super().host(), projection=self.projection)

    @property
    def periods(self) -> tuple[int, ...]:
        return (self.settings.actor_every,)

    def optimizers(self) -> list[Optimizer]:
        s = self.settings
        alpha = {"params": [self.log_alpha], "lr": s.alpha_lr, "betas": (0.5, 0.999)}
        return [
            adam([*self.encoder.parameters(), *self._critic], s.lr),
            adam([{"params": self.actor.parameters()}, alpha], s.lr),
        ]

    def loss(self, batch: Batch, generator: Generator) -> Forward:
        obs, next_obs = self.view(batch.observation(0), generator), self.view(batch.observation(-1), generator)
        noise = self._noise(batch.weight, generator)
        loss, features, value = self.critic_loss(obs, next_obs, batch._replace(obs={}), noise)
        return Forward(loss, Encoded(obs, features), {"critic/loss": loss, "critic/value": value})

    @compilable
    def critic_loss(self, obs: Tensors, next_obs: Tensors, batch: Batch, noise: Tensor) -> tuple[Tensor, ...]:
        with torch.no_grad():
            reward, discount = n_step(batch.reward, batch.terminal, batch.valid, self.settings.gamma)
            next_features = self.encoder(next_obs)
            next_action, log_prob = self.actor.sample(next_features, noise)
            if self.target_encoder is not None:
                next_features = self.target_encoder(next_obs)
            next_q = self.target_q(self.target_projection(next_features), next_action).amin(0)
            target = reward + discount * (next_q - self.log_alpha.exp() * log_prob)
        features = self.encoder(obs)
        q = self.q(self.projection(features), batch.action[1])
        return (q - target).square().mean(1).sum(), features, target.mean()

    @compilable
    def actor_loss(self, features: Tensor, noise: Tensor) -> Tensors:
        """`features` are detached: the actor must not train the encoder."""
        action, log_prob = self.actor.sample(features, noise)
        q = self.q(self.projection(features), action).amin(0)
        alpha, entropy = self.log_alpha.exp(), -log_prob.mean()
        return {
            "actor/loss": -alpha.detach() * entropy - q.mean(),
            "alpha/loss": alpha * (entropy.detach() + self.spaces.actions),  # the target entropy is -A
            "actor/entropy": entropy.detach(),
            "alpha/value": alpha.detach(),
        }

    def step(self, features: Tensor, optimizers: list[Optimizer], generator: Generator, update: int) -> Tensors:
        s, (critic_optimizer, actor_optimizer) = self.settings, optimizers
        critic_optimizer.step()
        critic_optimizer.zero_grad()
        if update % s.actor_every:
            return {}

        with frozen(self._critic):  # gradients pass through the critic, and none is computed for it
            metrics = self.actor_loss(features, self._noise(features, generator))
            (metrics["actor/loss"] + metrics["alpha/loss"]).backward()
        actor_optimizer.step()
        actor_optimizer.zero_grad()

        self.target_q.follow(s.critic_tau)
        self.target_projection.follow(s.encoder_tau)
        if self.target_encoder is not None:
            self.target_encoder.follow(s.encoder_tau)
        return metrics

    def policy(self, percept: Percept, memory: Tensors, behaviour: str, generator: Generator) -> Tensor:
        mean, log_std = self.actor(self.features(percept.obs))
        if behaviour == "evaluate":
            return mean.tanh()
        return (mean + log_std.exp() * self._noise(mean, generator)).tanh()

    def _noise(self, rows: Tensor, generator: Generator) -> Tensor:
        return torch.randn(len(rows), self.spaces.actions, generator=generator, device=rows.device)
