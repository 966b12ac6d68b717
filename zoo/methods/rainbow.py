"""Data-efficient Rainbow (Hessel et al. 2018, arXiv:1710.02298; van Hasselt et al. 2019, arXiv:1906.05243).

Distributional, dueling, double Q-learning with noisy layers, n-step returns and prioritised replay.
"""

from dataclasses import replace

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Generator, Tensor, nn
from torch.optim import Optimizer

from zoo.batch import Batch, Request, Tensors
from zoo.methods.backbone import Forward, OffPolicy, OffPolicySettings
from zoo.methods.base import Percept
from zoo.nn.augment import Augmentation
from zoo.nn.compiling import compilable, relu
from zoo.nn.distributions import epsilon_greedy
from zoo.nn.encoder import EncoderSettings
from zoo.nn.layers import MovingAverage, NoisyLinear
from zoo.nn.optim import adam
from zoo.nn.returns import n_step, project
from zoo.objectives import Encoded
from zoo.settings import Rate, Share
from zoo.spaces import Spaces


class RainbowSettings(OffPolicySettings):
    encoder: EncoderSettings = EncoderSettings(convs=((32, 4, 4), (32, 3, 2), (64, 3, 2)))
    augmentation: Augmentation = Augmentation(pixels=3)
    batch_size: int = Field(64, ge=2)
    n_step: PositiveInt = 5
    clip_rewards: bool = True
    warmup_decisions: PositiveInt = 1600
    updates_per_decision: PositiveFloat = 0.5

    hidden: PositiveInt = 128  # in each of the two streams
    layer_norm: bool = True  # on the features
    atoms: int = Field(51, ge=2)
    value_limit: PositiveFloat = 10.0
    noise: NonNegativeFloat = 0.1  # σ₀ of the noisy layers
    lr: PositiveFloat = 2.5e-4
    adam_eps: PositiveFloat = 1.5e-4
    max_grad_norm: PositiveFloat = 10.0
    target_every: PositiveInt = 4  # updates
    target_tau: Rate = 0.05
    priority_exponent: Share = 0.5
    importance_start: Share = 0.4
    evaluation_epsilon: Share = 0.001


class DuelingHead(nn.Module):
    """Features to logits (B, A, atoms)."""

    def __init__(self, features: int, actions: int, s: RainbowSettings) -> None:
        super().__init__()
        self.atoms = s.atoms
        self.norm = nn.LayerNorm(features, elementwise_affine=False) if s.layer_norm else nn.Identity()
        self.value_hidden = NoisyLinear(features, s.hidden, s.noise)
        self.advantage_hidden = NoisyLinear(features, s.hidden, s.noise)
        self.value = NoisyLinear(s.hidden, s.atoms, s.noise)
        self.advantage = NoisyLinear(s.hidden, actions * s.atoms, s.noise)
        layers = (self.value_hidden, self.advantage_hidden, self.value, self.advantage)
        self.noise_sizes = [sum(layer.sizes) for layer in layers]

    def forward(self, features: Tensor, noise: Tensor | None) -> Tensor:
        draws = [None] * 4 if noise is None else noise.split(self.noise_sizes, -1)
        x = self.norm(features)
        value = self.value(relu(self.value_hidden(x, draws[0])), draws[2]).float()
        advantage = self.advantage(relu(self.advantage_hidden(x, draws[1])), draws[3]).float()
        advantage = advantage.unflatten(-1, (-1, self.atoms))
        return value[:, None] + advantage - advantage.mean(1, keepdim=True)


class Rainbow(OffPolicy):
    Settings = RainbowSettings
    settings: RainbowSettings
    discrete, heads = True, ("head",)
    atoms: Tensor

    def __init__(self, spaces: Spaces, settings: RainbowSettings) -> None:
        super().__init__(spaces, settings)
        self.head = DuelingHead(self.encoder.features, spaces.actions, settings)
        self.target_encoder = MovingAverage(self.encoder) if settings.target_encoder else None
        self.target_head = MovingAverage(self.head)
        atoms = torch.linspace(-settings.value_limit, settings.value_limit, settings.atoms)
        self.register_buffer("atoms", atoms, persistent=False)
        self._online = [*self.encoder.parameters(), *self.head.parameters()]

    def request(self) -> Request:
        s = self.settings
        return replace(
            super().request(),
            draw="prioritised",
            priority_exponent=s.priority_exponent,
            importance_start=s.importance_start,
        )

    @property
    def periods(self) -> tuple[int, ...]:
        return (self.settings.target_every,)

    def optimizers(self) -> list[Optimizer]:
        return [adam(self._online, self.settings.lr, eps=self.settings.adam_eps)]

    def loss(self, batch: Batch, generator: Generator) -> Forward:
        obs, next_obs = self.view(batch.observation(0), generator), self.view(batch.observation(-1), generator)
        noise = self._noise(2, generator)
        loss, features, errors, value = self.distributional_loss(obs, next_obs, batch._replace(obs={}), noise)
        return Forward(loss, Encoded(obs, features), {"q/loss": loss, "q/value": value}, errors)

    @compilable
    def distributional_loss(self, obs: Tensors, next_obs: Tensors, batch: Batch, noise: Tensor) -> tuple[Tensor, ...]:
        online_noise, target_noise = noise
        with torch.no_grad():
            reward, discount = n_step(batch.reward, batch.terminal, batch.valid, self.settings.gamma)
            next_features = self.encoder(next_obs)
            best = self._values(self.head(next_features, online_noise)).argmax(1)  # double Q: the online net picks
            if self.target_encoder is not None:
                next_features = self.target_encoder(next_obs)
            next_probabilities = _of_action(self.target_head(next_features, target_noise), best).softmax(-1)
            target = project(reward[:, None] + discount[:, None] * self.atoms, next_probabilities, self.atoms)
        features = self.encoder(obs)
        logits = _of_action(self.head(features, online_noise), batch.action[1])
        errors = -(target * logits.log_softmax(-1)).sum(-1)
        return (batch.weight * errors).mean(), features, errors.detach(), (target * self.atoms).sum(-1).mean()

    def step(self, features: Tensor, optimizers: list[Optimizer], generator: Generator, update: int) -> Tensors:
        s, (optimizer,) = self.settings, optimizers
        norm = nn.utils.clip_grad_norm_(self._online, s.max_grad_norm)
        optimizer.step()
        optimizer.zero_grad()
        if update % s.target_every == 0:
            self.target_head.follow(s.target_tau)
            if self.target_encoder is not None:
                self.target_encoder.follow(s.target_tau)
        return {"q/gradient_norm": norm}

    def policy(self, percept: Percept, memory: Tensors, behaviour: str, generator: Generator) -> Tensor:
        features = self.features(percept.obs)
        if behaviour != "evaluate":
            return self._values(self.head(features, self._noise(len(features), generator))).argmax(1)
        greedy = self._values(self.head(features, None)).argmax(1)
        return epsilon_greedy(greedy, self.spaces.actions, self.settings.evaluation_epsilon, generator)

    def _values(self, logits: Tensor) -> Tensor:
        return (logits.softmax(-1) * self.atoms).sum(-1)

    def _noise(self, draws: int, generator: Generator) -> Tensor:
        return torch.randn(draws, sum(self.head.noise_sizes), generator=generator, device=self.atoms.device)


def _of_action(logits: Tensor, action: Tensor) -> Tensor:
    return logits.take_along_dim(action[:, None, None], 1).squeeze(1)
