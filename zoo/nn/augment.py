"""Random views of frame stacks (B, S, H, W, C). All frames of a sample move together; pixels stay uint8."""

from typing import Literal

import torch
from pydantic import NonNegativeInt
from torch import Generator, Tensor

from zoo.batch import Tensors
from zoo.errors import TooSmallError
from zoo.settings import Settings


class Augmentation(Settings):
    """shift: repeat the edges `pixels` wide, and crop back to the old size (DrQ).
    crop: cut `pixels` from each side on average; the plain view is the centre (CURL on DMControl).
    crop_shift: cut `pixels` in all, then shift by as many (CURL on Atari).
    """

    kind: Literal["shift", "crop", "crop_shift"] = "shift"
    pixels: NonNegativeInt = 2

    def output_shape(self, shape: tuple[int, int, int]) -> tuple[int, int, int]:
        height, width, channels = shape
        if 2 * self.pixels >= min(height, width):
            raise TooSmallError(f"augmentation.pixels={self.pixels} is too many for {height}x{width} images.")
        cut = 2 * self.pixels if self.kind == "crop" else 0
        return height - cut, width - cut, channels

    def random(self, obs: Tensors, generator: Generator) -> Tensors:
        return {name: self._random(x, generator) if x.ndim == 5 else x for name, x in obs.items()}

    def view(self, obs: Tensors, generator: Generator, random: bool) -> Tensors:
        return self.random(obs, generator) if random else self.plain_view(obs)

    def plain_view(self, obs: Tensors) -> Tensors:
        if self.kind != "crop" or not self.pixels:
            return obs
        inner = slice(self.pixels, -self.pixels)
        return {name: x[:, :, inner, inner] if x.ndim == 5 else x for name, x in obs.items()}

    def _random(self, x: Tensor, generator: Generator) -> Tensor:
        height, width, p = x.shape[2], x.shape[3], self.pixels
        if self.kind == "crop":
            return random_crop(x, height - 2 * p, width - 2 * p, generator)
        if self.kind == "crop_shift":
            x = random_crop(x, height - p, width - p, generator)
        return random_crop(repeat_edges(x, p), height, width, generator)


def repeat_edges(x: Tensor, pixels: int) -> Tensor:
    channels = x.shape[-1]
    rows = x.flatten(-2)  # whole rows copy many times faster than pixels do, as in F.pad
    rows = torch.cat([rows[..., :channels]] * pixels + [rows] + [rows[..., -channels:]] * pixels, -1)
    rows = torch.cat([rows[:, :, :1]] * pixels + [rows] + [rows[:, :, -1:]] * pixels, 2)
    return rows.unflatten(-1, (-1, channels))


def random_crop(x: Tensor, height: int, width: int, generator: Generator) -> Tensor:
    x = x.contiguous()
    batch, frames, full_height, full_width, channels = x.shape
    row, frame = full_width * channels, full_height * full_width * channels
    top = torch.randint(full_height - height + 1, (batch,), generator=generator, device=x.device)
    left = torch.randint(full_width - width + 1, (batch,), generator=generator, device=x.device)
    start = torch.arange(batch, device=x.device) * (frames * frame) + top * row + left * channels
    # A view of the crop that starts at every byte, so that one selection copies whole rows.
    span = (frames - 1) * frame + (height - 1) * row + width * channels
    crops = x.as_strided((x.numel() - span + 1, frames, height, width * channels), (1, frame, row, 1))
    return crops.index_select(0, start).unflatten(-1, (width, channels))
