"""Layers on feature maps (B, H, W, C)."""

import torch
from torch import Tensor, nn


def convolve(conv: nn.Module, x: Tensor) -> Tensor:
    return conv(x.movedim(3, 1)).movedim(1, 3)


class Film(nn.Module):
    """A vector gates and shifts each channel."""

    def __init__(self, inputs: int, channels: int) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, 2 * channels)

    def forward(self, x: Tensor, condition: Tensor) -> Tensor:
        gate, shift = self.linear(condition)[:, None, None].chunk(2, -1)
        return x * gate.sigmoid() + shift


class Positions(nn.Module):
    """Adds sinusoids of the row and the column."""

    signal: Tensor

    def __init__(self, height: int, width: int, channels: int) -> None:
        super().__init__()
        rates = torch.logspace(0, -4, -(-channels // 4))
        places = torch.meshgrid(torch.arange(height), torch.arange(width), indexing="ij")
        waves = [wave(place[..., None] * rates) for place in places for wave in (torch.sin, torch.cos)]
        self.register_buffer("signal", torch.cat(waves, -1)[..., :channels].contiguous(), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.signal.to(x.dtype)
