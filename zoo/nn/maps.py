"""Layers on feature maps (B, H, W, C)."""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_FEW_CHANNELS = 8
Activation = Callable[[Tensor], Tensor]


def unchanged(x: Tensor) -> Tensor:
    return x


def convolve(conv: nn.Conv2d, x: Tensor, activation: Activation = unchanged) -> Tensor:
    """Where the patches of a convolution do not overlap it is one matrix product, which is several times faster."""
    if conv.kernel_size == conv.stride and conv.padding == (0, 0):
        side = conv.stride[0]
        patches = to_patches(x[:, : x.shape[1] // side * side, : x.shape[2] // side * side], side)
        return activation(F.linear(patches, conv.weight.movedim(1, 3).flatten(1), conv.bias))
    return activation(conv(x.movedim(3, 1))).movedim(1, 3)  # compiled code would copy to move first


def deconvolve(conv: nn.ConvTranspose2d, x: Tensor, activation: Activation = unchanged) -> Tensor:
    """The library's kernels are slow on a single pixel, on an image's few channels, and with a bias."""
    (_, outputs, kernel, _), stride, padding = conv.weight.shape, conv.stride[0], int(conv.padding[0])
    if x.shape[1:3] == (1, 1) and not padding:
        y = (x.flatten(1) @ conv.weight.flatten(1)).unflatten(1, (outputs, kernel, kernel)).movedim(1, 3)
    elif outputs < _FEW_CHANNELS and not (kernel % stride or padding):  # a patch of pixels as the channels of one
        weight = to_patches(conv.weight.movedim(1, 3), stride).movedim(3, 1)
        y = from_patches(F.conv_transpose2d(x.movedim(3, 1), weight).movedim(1, 3), stride)
    else:
        y = F.conv_transpose2d(x.movedim(3, 1), conv.weight, None, stride, padding).movedim(1, 3)
    assert conv.bias is not None
    return activation(y.flatten(2) + conv.bias.repeat(y.shape[2]).to(y.dtype)).view(y.shape)  # whole rows vectorise


def to_patches(x: Tensor, side: int) -> Tensor:
    """(..., H, W, C) to (..., H / side, W / side, side² C). Zeros fill the last patches."""
    if side == 1:
        return x
    *lead, height, width, channels = x.shape
    if height % side or width % side:
        x = F.pad(x, (0, 0, 0, -width % side, 0, -height % side))
    return _swap_rows(x.reshape(*lead, math.ceil(height / side), side, math.ceil(width / side), side * channels))


def from_patches(x: Tensor, side: int) -> Tensor:
    if side == 1:
        return x
    *lead, rows, columns, _ = x.shape
    return _swap_rows(x.unflatten(-1, (side, -1))).reshape(*lead, rows * side, columns * side, -1)


def _swap_rows(x: Tensor) -> Tensor:
    """(..., M, N, R) to (..., N, M R). Whole words copy several times faster than bytes."""
    whole = x.dtype == torch.uint8 and x.shape[-1] % 4 == 0 and not torch.compiler.is_exporting()
    words = x.contiguous().view(torch.int32) if whole else x
    swapped = words.transpose(-3, -2).contiguous().flatten(-2)
    return swapped if words is x else swapped.view(torch.uint8)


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
