"""How well a head predicts, beside the trivial guess.

A measure is a pair of sums, a numerator and a denominator, so that batches can be pooled before dividing.
"""

import torch
from torch import Tensor, nn

from zoo.batch import Tensors
from zoo.nn.distributions import one_hot


def ratio(top: Tensor, bottom: Tensor) -> Tensor:
    return torch.stack([top.float().sum(), bottom.float().sum()]).detach()


def quotient(value: Tensor) -> Tensor:
    """A scalar as it is, and a pair divided; 0 where nothing was counted, or nothing varied."""
    return torch.where(value[1] > 1e-12, value[0] / value[1], 0) if value.ndim else value


def masked_mean(x: Tensor, mask: Tensor) -> Tensor:
    return (x * mask).sum() / mask.sum().clamp(min=1)


def share(hits: Tensor, mask: Tensor | None = None) -> Tensor:
    mask = torch.ones_like(hits) if mask is None else mask.expand_as(hits)
    return ratio(hits * mask, mask)


def f1(guess: Tensor, truth: Tensor, constant: Tensor | int) -> Tensors:
    """F1 over the classes other than 0, and that of always guessing `constant`."""

    def score(guess: Tensor) -> Tensor:
        return ratio(2 * ((guess == truth) & (truth != 0)), (guess != 0).float() + (truth != 0))

    return {"f1": score(guess), "chance": score(torch.zeros_like(guess) + constant)}


def explained(guess: Tensor, truth: Tensor, mask: Tensor | None = None) -> Tensor:
    """The share of the variance over the first axis that is explained. No constant scores above 0."""
    mask = torch.ones_like(truth) if mask is None else mask.expand_as(truth)
    variance = centred(truth, mask).square()
    return ratio(variance - mask * (guess - truth).square(), variance)


def correlation(guess: Tensor, truth: Tensor, mask: Tensor) -> Tensor:
    """Over the first axis, so that no fixed map scores above 0."""
    guess, truth = centred(guess, mask.expand_as(guess)), centred(truth, mask.expand_as(truth))
    return ratio(guess * truth, guess.norm() * truth.norm())


class Running(nn.Module):
    """A mean that forgets at `rate`, and before that weighs all its values alike."""

    mean: Tensor
    count: Tensor

    def __init__(self, start: Tensor, rate: float = 0.01) -> None:
        super().__init__()
        self.rate = rate
        self.register_buffer("mean", start)
        self.register_buffer("count", torch.tensor(0))

    @torch.no_grad()
    def observe(self, value: Tensor) -> None:
        self.count += 1
        self.mean.lerp_(value.float(), self.newest_share)

    @property
    def newest_share(self) -> Tensor:
        return (1 / self.count).clamp(min=self.rate)


class Frequencies(Running):
    """How often each class came in training, at each place of a `shape`."""

    def __init__(self, *shape: int) -> None:
        super().__init__(torch.zeros(shape))

    def observe(self, value: Tensor) -> None:
        super().observe(one_hot(value, self.mean.shape[-1]).view(-1, *self.mean.shape).mean(0))

    @property
    def commonest(self) -> Tensor:
        return self.mean.argmax(-1)


class Deviation(Running):
    """Scales a bonus by its running deviation. The mean is left in, so that a bonus is never negative."""

    def __init__(self) -> None:
        super().__init__(torch.tensor(1.0))

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        mean = masked_mean(x, mask)
        # The floor is for a bonus that hardly varies, which would otherwise be blown up.
        self.observe(masked_mean((x - mean).square(), mask) + (0.1 * mean).square())
        return x * mask / (self.mean.sqrt() + 1e-12)


def centred(x: Tensor, mask: Tensor) -> Tensor:
    return (x - (x * mask).sum(0) / mask.sum(0).clamp(min=1)) * mask
