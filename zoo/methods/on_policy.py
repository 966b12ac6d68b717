"""What the actor-critics share: a head for the policy and the value, and returns along a rollout."""

from dataclasses import replace

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from zoo.batch import Batch, Request, Tensors
from zoo.methods.backbone import Backbone, BackboneSettings
from zoo.nn.compiling import compilable
from zoo.nn.distributions import BoundedGaussian, Categorical, Family, one_hot
from zoo.nn.layers import full_precision
from zoo.nn.measures import explained, masked_mean
from zoo.nn.returns import lambda_returns
from zoo.objectives import Host
from zoo.settings import Share
from zoo.spaces import Spaces


class OnPolicySettings(BackboneSettings):
    augment: bool = False
    clip_rewards: bool = False
    envs: PositiveInt
    rollout: PositiveInt  # decisions of each env in an iteration
    mix: Share = 0.95  # GAE's λ
    value_weight: NonNegativeFloat = 0.5  # on the plain squared error
    normalise_values: bool = True  # the critic works in units of the returns' running deviation
    entropy: NonNegativeFloat = 0.01
    max_grad_norm: PositiveFloat = 0.5
    evaluation_temperature: Share  # scales the noise of the policy; 0 takes its mode


class OnPolicy(Backbone):
    settings: OnPolicySettings
    discrete, heads = None, ("head", "moments")
    head: nn.Linear  # the policy's statistics, and last the value
    moments: Tensor

    def __init__(self, spaces: Spaces, settings: OnPolicySettings) -> None:
        super().__init__(spaces, settings)
        self.family: Family = Categorical(1, spaces.actions) if spaces.discrete else BoundedGaussian(spaces.actions)
        self.register_buffer("moments", torch.tensor([0.0, 1.0]))  # the returns' mean and deviation

    @property
    def num_envs(self) -> int:
        return self.settings.envs

    def host(self) -> Host:
        return replace(super().host(), critic=self)

    def request(self) -> Request:
        return Request(self.settings.envs, self.settings.rollout + 1, "newest")

    def remember(self, embeddings: Tensor, batch: Batch) -> Tensor | None:
        return None

    @compilable
    def value_errors(self, read: Tensor, batch: Batch) -> tuple[Tensor, Tensors]:
        """The squared errors (T - 1, B) against the n-step returns of replayed windows."""
        value = self.outputs(read)[1]
        returns = self.returns(self.clipped(batch), value.detach(), mix=1.0)
        fit = explained(value[:-1].flatten(), returns.flatten(), batch.real.flatten())
        return ((value[:-1] - returns) / self.moments[1]).square(), {"explained": fit}

    def outputs(self, hidden: Tensor) -> tuple[Tensor, Tensor]:
        with full_precision(hidden):
            outputs = self.head(hidden.float())
        return outputs[..., :-1], self.moments[0] + self.moments[1] * outputs[..., -1]

    def returns(self, batch: Batch, value: Tensor, mix: float) -> Tensor:
        """At an episode's end the sum stops. A time limit still bootstraps from the last frame."""
        discount = self.settings.gamma * ~batch.terminal[1:]
        return lambda_returns(batch.reward[1:], discount, value[1:], mix * ~batch.last[1:])

    def log_prob(self, stats: Tensor, action: Tensor) -> Tensor:
        return self.family.log_prob(stats, one_hot(action, self.spaces.actions) if self.spaces.discrete else action)

    def temperature(self, behaviour: str) -> float:
        return self.settings.evaluation_temperature if behaviour == "evaluate" else 1.0

    def sample(self, stats: Tensor, noise: Tensor, temperature: float) -> Tensor:
        if not self.spaces.discrete:
            return self.family.sample(stats, temperature * noise)
        return (self.family.sample(stats / temperature, noise) if temperature else stats).argmax(-1)

    @torch.no_grad()
    def rescale(self, moments: Tensor, rate: float) -> None:
        """Move the critic's units, and leave its predictions as they are (PopArt, arXiv:1602.07714)."""
        (old_mean, old_std), (mean, std) = self.moments.clone(), self.moments.lerp_(moments, rate)
        self.head.weight[-1] *= old_std / std
        self.head.bias[-1] = (self.head.bias[-1] * old_std + old_mean - mean) / std


def mean_and_deviation(x: Tensor, mask: Tensor) -> Tensor:
    mean = masked_mean(x, mask)
    return torch.stack([mean, masked_mean((x - mean).square(), mask).sqrt() + 1e-3])
