"""Distributions over actions, latents and scalars.

A family holds no weights. It reads the statistics that a network puts out, and takes its noise as an argument,
so that a compiled graph draws nothing.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Generator, Tensor

from zoo.spaces import Spaces


def squashed_gaussian(mean: Tensor, log_std: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """tanh(mean + std * noise), and its log-density summed over the last axis."""
    raw = mean + log_std.exp() * noise
    gaussian = -0.5 * noise**2 - log_std - 0.5 * math.log(2 * math.pi)
    # log(1 - tanh²) from the raw sample: it stays finite where tanh has rounded to 1.
    squash = 2 * (math.log(2) - raw - F.softplus(-2 * raw))
    return torch.tanh(raw), (gaussian - squash).sum(-1)


def symlog(x: Tensor) -> Tensor:
    return x.sign() * x.abs().log1p()


def symexp(x: Tensor) -> Tensor:
    return torch.where(x < 0, -(-x).expm1(), x.expm1())  # not sign(x) * ..., whose gradient at 0 is 0


def uniform(generator: Generator, *shape: int) -> Tensor:
    return torch.rand(shape, generator=generator, device=generator.device)


def normal(generator: Generator, *shape: int) -> Tensor:
    return torch.randn(shape, generator=generator, device=generator.device)


def pick(probabilities: Tensor, draw: Tensor) -> Tensor:
    """The class on the last axis that a uniform `draw` falls in."""
    return (probabilities.cumsum(-1)[..., :-1] <= draw[..., None]).sum(-1)


def epsilon_greedy(greedy: Tensor, actions: int, epsilon: float, generator: Generator) -> Tensor:
    slip, draw = uniform(generator, 2, len(greedy))
    return torch.where(slip < epsilon, (draw * actions).long(), greedy)


def one_hot(index: Tensor, classes: int) -> Tensor:
    """F.one_hot reads the device, to check its input."""
    return (index[..., None] == torch.arange(classes, device=index.device)).float()


def action_vector(action: Tensor, spaces: Spaces) -> Tensor:
    """Stored actions as a network reads them: one-hot, or as the env carried them out."""
    return one_hot(action, spaces.actions) if spaces.discrete else action.clamp(-1, 1)


@dataclass(frozen=True)
class Family(ABC):
    """Independent variables. Densities, entropies and divergences are summed over them."""

    variables: int

    @property
    def size(self) -> int:
        """Of a sample."""
        return self.variables

    @property
    def statistics(self) -> int:
        return 2 * self.variables

    def noise(self, generator: Generator, *shape: int) -> Tensor:
        return normal(generator, *shape, self.variables)

    @abstractmethod
    def sample(self, stats: Tensor, noise: Tensor | None) -> Tensor:
        """Gradients pass through it. No noise gives the mode."""

    @abstractmethod
    def log_prob(self, stats: Tensor, sample: Tensor) -> Tensor: ...

    @abstractmethod
    def entropy(self, stats: Tensor) -> Tensor: ...

    @abstractmethod
    def kl(self, stats: Tensor, other: Tensor) -> Tensor: ...


@dataclass(frozen=True)
class Categorical(Family):
    """One-hot samples, side by side, with straight-through gradients. A share `unimix` of the mass is uniform."""

    classes: int
    unimix: float = 0.0

    @property
    def size(self) -> int:
        return self.variables * self.classes

    @property
    def statistics(self) -> int:
        return self.size

    def noise(self, generator: Generator, *shape: int) -> Tensor:
        return uniform(generator, *shape, self.variables)

    def sample(self, stats: Tensor, noise: Tensor | None) -> Tensor:
        p = self._probabilities(stats)
        index = p.argmax(-1) if noise is None else pick(p.detach(), noise)
        return (one_hot(index, self.classes) + (p - p.detach())).flatten(-2)

    def log_prob(self, stats: Tensor, sample: Tensor) -> Tensor:
        return (self._logs(stats).flatten(-2) * sample).sum(-1)

    def entropy(self, stats: Tensor) -> Tensor:
        return -(self._probabilities(stats) * self._logs(stats)).sum((-2, -1))

    def kl(self, stats: Tensor, other: Tensor) -> Tensor:
        return (self._probabilities(stats) * (self._logs(stats) - self._logs(other))).sum((-2, -1))

    def _probabilities(self, stats: Tensor) -> Tensor:
        return (1 - self.unimix) * self._logits(stats).softmax(-1) + self.unimix / self.classes

    def _logs(self, stats: Tensor) -> Tensor:
        return self._probabilities(stats).log() if self.unimix else self._logits(stats).log_softmax(-1)

    def _logits(self, stats: Tensor) -> Tensor:
        return stats.float().unflatten(-1, (self.variables, self.classes))


class Gaussian(Family):
    """PlaNet's and Dreamer's latent."""

    def moments(self, stats: Tensor) -> tuple[Tensor, Tensor]:
        mean, spread = stats.float().chunk(2, -1)
        return mean, F.softplus(spread) + 0.1

    def sample(self, stats: Tensor, noise: Tensor | None) -> Tensor:
        mean, std = self.moments(stats)
        return mean if noise is None else mean + std * noise

    def log_prob(self, stats: Tensor, sample: Tensor) -> Tensor:
        mean, std = self.moments(stats)
        return (-0.5 * ((sample - mean) / std) ** 2 - std.log() - 0.5 * math.log(2 * math.pi)).sum(-1)

    def entropy(self, stats: Tensor) -> Tensor:
        return (self.moments(stats)[1].log() + 0.5 * math.log(2 * math.pi * math.e)).sum(-1)

    def kl(self, stats: Tensor, other: Tensor) -> Tensor:
        (mean, std), (other_mean, other_std) = self.moments(stats), self.moments(other)
        return ((other_std / std).log() + (std**2 + (mean - other_mean) ** 2) / (2 * other_std**2) - 0.5).sum(-1)


class BoundedGaussian(Gaussian):
    """DreamerV3's actor: a mean in (-1, 1) and a deviation in (0.1, 1). Samples may lie outside, and are clipped
    by whoever carries them out.
    """

    def moments(self, stats: Tensor) -> tuple[Tensor, Tensor]:
        mean, spread = stats.float().chunk(2, -1)
        return mean.tanh(), 0.9 * (spread + 2).sigmoid() + 0.1


class WideGaussian(Gaussian):
    """The first Dreamer's actor before its tanh: a mean in (-5, 5), and a deviation that starts at 5."""

    def moments(self, stats: Tensor) -> tuple[Tensor, Tensor]:
        mean, spread = stats.float().chunk(2, -1)
        return 5 * (mean / 5).tanh(), F.softplus(spread + math.log(math.expm1(5))) + 1e-4


@dataclass(frozen=True)
class Scalar:
    """A prediction of a reward or a value. One output is the mean of a unit Gaussian. More are the logits of bins,
    evenly spaced in symlog up to ±`limit`, and the target is shared by its two neighbours (DreamerV3's two-hot).
    """

    outputs: int
    limit: float = 2e4

    def mean(self, stats: Tensor) -> Tensor:
        if self.outputs == 1:
            return stats.float().squeeze(-1)
        return symexp((stats.float().softmax(-1) * self._bins(stats)).sum(-1))

    def mode(self, stats: Tensor) -> Tensor:
        return self.mean(stats) if self.outputs == 1 else symexp(self._bins(stats)[stats.argmax(-1)])

    def loss(self, stats: Tensor, target: Tensor) -> Tensor:
        if self.outputs == 1:
            return 0.5 * (self.mean(stats) - target) ** 2
        spacing = 2 * math.log1p(self.limit) / (self.outputs - 1)
        distance = symlog(target.clamp(-self.limit, self.limit))[..., None] - self._bins(stats)
        return -((1 - distance.abs() / spacing).clamp(min=0) * stats.float().log_softmax(-1)).sum(-1)

    def _bins(self, like: Tensor) -> Tensor:
        return torch.linspace(-1, 1, self.outputs, device=like.device) * math.log1p(self.limit)
