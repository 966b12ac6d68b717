"""Targets for value learning."""

import torch
from torch import Tensor


def n_step(reward: Tensor, terminal: Tensor, valid: Tensor, gamma: float) -> tuple[Tensor, Tensor]:
    """The discounted reward of windows (T, B), and the discount on the value of their last row.

    Row 0 is where the action was taken, so its own reward and flag belong to the past. A time limit
    shortens the sum and keeps the bootstrap; a terminal row ends both.
    """
    reward, terminal, valid = reward[1:], terminal[1:], valid[1:]
    discount = torch.where(valid, gamma * ~terminal, 1.0).cumprod(0)
    before = torch.cat([torch.ones_like(discount[:1]), discount[:-1]])
    return (before * reward * valid).sum(0), discount[-1]


def lambda_returns(reward: Tensor, discount: Tensor, next_value: Tensor, mix: float | Tensor) -> Tensor:
    """R_t = r_t + d_t ((1 - λ) v_{t+1} + λ R_{t+1}), from the last value backwards. All are (T, B); λ is `mix`."""
    certain, carried = reward + discount * (1 - mix) * next_value, discount * mix
    returns = [next_value[-1]]
    for now, share in zip(reversed(certain.unbind()), reversed(carried.unbind()), strict=True):
        returns.append(now + share * returns[-1])
    return torch.stack(returns[:0:-1])


def project(values: Tensor, probabilities: Tensor, atoms: Tensor) -> Tensor:
    """Share the mass at `values` (B, N) between the two nearest of the evenly spaced `atoms` (N,)."""
    last = len(atoms) - 1
    position = ((values - atoms[0]) / (atoms[1] - atoms[0])).clamp(0, last)
    below = position.floor().clamp(max=last - 1)
    upper = probabilities * (position - below)
    index = below.long().clamp(0, last - 1)  # again, so that a NaN reaches the loss and is named there
    return torch.zeros_like(probabilities).scatter_add(1, index, probabilities - upper).scatter_add(1, index + 1, upper)
