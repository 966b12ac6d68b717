"""SimPLe's discrete latent (Kaiser et al. 2020, arXiv:1903.00374, section 4): bits that say what chance did.

In training a network reads them off the true next frame. An LSTM learns to predict them a byte at a time, and in
simulation it draws them.
"""

from typing import Any

import torch
import torch.nn.functional as F
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from zoo.nn.compiling import relu
from zoo.nn.distributions import pick
from zoo.nn.maps import Film, Positions, convolve
from zoo.settings import Settings, Share

_HEADS = 4
_NOISE, _FLIPS = 0.2, 0.1
_TWO_DEVIATIONS = 0.9545  # the mass of a normal within them


class BitsSettings(Settings):
    bytes: PositiveInt = 2
    convs: tuple[tuple[PositiveInt, PositiveInt, PositiveInt], ...] = Field(((32, 2, 2),), min_length=1)
    units: PositiveInt = 64  # of the LSTM
    dropout: Share = 0.0


class Inference(nn.Module):
    """Two frames side by side (B, H, W, C), and the action, to a number for each bit."""

    def __init__(self, shape: tuple[int, int, int], width: int, action: int, s: BitsSettings) -> None:
        super().__init__()
        self.first = nn.Sequential(nn.Linear(2 * shape[2], width), Positions(*shape[:2], width))
        self.film = Film(action, width)
        channels = [width, *(outputs for outputs, _, _ in s.convs)]
        self.convs: Any = nn.ModuleList(
            nn.Conv2d(inputs, outputs, kernel, stride, max(0, kernel - stride + 1) // 2)
            for inputs, (outputs, kernel, stride) in zip(channels, s.convs, strict=False)
        )
        self.attention = nn.ModuleList(nn.Linear(size, _HEADS) for size in channels[1:])
        self.pools = nn.ModuleList(nn.Linear((_HEADS + 1) * size, 2 * size) for size in channels[1:])
        self.last = nn.Linear(2 * sum(channels[1:]), 8 * s.bytes)

    def forward(self, frames: Tensor, action: Tensor) -> Tensor:
        x, pooled = self.film(self.first(frames), action), []
        for conv, attention, pool in zip(self.convs, self.attention, self.pools, strict=True):
            x = convolve(conv, x)
            places = x.flatten(1, 2)
            attended = attention(places).softmax(1).transpose(1, 2) @ places
            pooled.append(pool(torch.cat([attended.flatten(1), places.mean(1)], 1)))
            x = relu(x)
        return self.last(torch.cat(pooled, 1)).float()


def discretise(values: Tensor, hard_share: Tensor) -> Tensor:
    """Noisy bits in ±1 with a straight-through gradient. Outside `hard_share` they are left soft."""
    noise = _NOISE * 2**0.5 * ((2 * torch.rand_like(values) - 1) * _TWO_DEVIATIONS).erfinv()
    soft = (values + noise).tanh()
    hard = (soft + (soft.sign() - soft).detach()) * torch.where(torch.rand_like(soft) < _FLIPS, -1, 1)
    return torch.where(torch.rand_like(soft) < hard_share, hard, soft)


class Predictor(nn.Module):
    places: Tensor

    def __init__(self, features: int, s: BitsSettings) -> None:
        super().__init__()
        self.settings = s
        self.start = nn.Linear(features, 3 * s.units)
        self.cell = nn.LSTMCell(s.units, s.units)
        self.embedding = nn.Embedding(256, s.units)
        self.head = nn.Linear(s.units, 256)
        self.register_buffer("places", 2 ** torch.arange(8), persistent=False)

    def loss(self, features: Tensor, values: Tensor) -> Tensor:
        """The mean cross-entropy (B,) of the bytes that the signs of `values` spell, each given those before it."""
        truth = ((values > 0).unflatten(1, (-1, 8)) * self.places).sum(-1)
        (x, h, c), losses, dropout = self.start(features).float().chunk(3, 1), [], self.settings.dropout
        for byte in truth.unbind(1):
            h, c = self.cell(x, (h, c))
            losses.append(F.cross_entropy(self.head(F.dropout(h, dropout)).float(), byte, reduction="none"))
            x = F.dropout(self.embedding(byte), dropout)
        return torch.stack(losses).mean(0)

    def sample(self, features: Tensor, draws: Tensor | None) -> Tensor:
        """Bits in ±1, from uniform `draws` (B, bytes). None takes the likeliest byte each time."""
        (x, h, c), spelt = self.start(features).float().chunk(3, 1), []
        for index in range(self.settings.bytes):
            h, c = self.cell(x, (h, c))
            logits = self.head(h).float()
            spelt.append(logits.argmax(1) if draws is None else pick(logits.softmax(1), draws[:, index]))
            x = self.embedding(spelt[-1])
        return torch.where(torch.stack(spelt, 1)[..., None] & self.places > 0, 1.0, -1.0).flatten(1)
