"""SimPLe's video model (Kaiser et al. 2020, arXiv:1903.00374, figure 2): frames and an action to the next frame.

A convolutional encoder and decoder with skip connections. The action gates the bottleneck and every decoder block,
and the bits of `zoo.nn.bits` gate the bottleneck. The noise of training comes from torch's global generator.
"""

import math
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import torch
import torch.nn.functional as F
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from zoo.batch import Tensors
from zoo.nn.autoencoder import Background
from zoo.nn.bits import BitsSettings, Inference, Predictor, discretise
from zoo.nn.compiling import compilable, floats, relu
from zoo.nn.distributions import Scalar
from zoo.nn.layers import dense, silence
from zoo.nn.maps import Film, Positions, convolve, deconvolve, from_patches, to_patches
from zoo.settings import Settings, Share


class VideoSettings(Settings):
    patch: PositiveInt = 4  # the network's pixel is a square of the image's
    background: bool = True  # standardise by the running background; false: each frame by itself
    recurrent: NonNegativeInt = 0  # channels of a state that reads one frame at a time; 0 reads the whole stack
    channels: tuple[PositiveInt, ...] = Field((64, 80), min_length=2)  # at full size, and after each halving
    action_embedding: PositiveInt = 32
    early_action: bool = True  # the action gates the first layer too, where the fine detail is
    bits: BitsSettings = BitsSettings()
    dropout: Share = 0.0
    middle_dropout: Share = 0.0
    output: Literal["change", "softmax"] = "change"  # from the last frame, by squared error; or over 256 levels
    clip: NonNegativeFloat = 4.0  # each value's loss is ignored below this: squared grey levels, or nats
    pixel_weight: PositiveFloat = 20.0
    reward_bins: int = Field(31, ge=2)
    reward_limit: PositiveFloat = 20.0  # larger rewards are clipped
    reward_reads: Literal["map", "means"] = "map"  # the whole bottleneck; or means over space, in which a ball is lost
    reward_by: Literal["mean", "mode"] = "mean"


class Ramps(NamedTuple):
    """Shares that rise in training."""

    hard_bits: Tensor
    predicted_bits: Tensor
    any_bits: Tensor


class Step(NamedTuple):
    frame: Tensor  # (B, H, W, C) uint8
    reward: Tensor
    state: Tensor


class Down(nn.Module):
    def __init__(self, size: tuple[int, int], inputs: int, outputs: int) -> None:
        super().__init__()
        self.positions = Positions(size[0] + size[0] % 2, size[1] + size[1] % 2, inputs)
        self.conv, self.norm = nn.Conv2d(inputs, outputs, 4, 2, 1), nn.LayerNorm(outputs)

    def forward(self, x: Tensor) -> Tensor:
        even = F.pad(x, (0, 0, 0, x.shape[2] % 2, 0, x.shape[1] % 2))
        return self.norm(convolve(self.conv, self.positions(even), relu))


class Up(nn.Module):
    def __init__(self, size: tuple[int, int], inputs: int, outputs: int, action: int) -> None:
        super().__init__()
        self.film, self.conv = Film(action, inputs), nn.ConvTranspose2d(inputs, outputs, 4, 2, 1)
        self.norm, self.positions = nn.LayerNorm(outputs), Positions(*size, outputs)

    def forward(self, x: Tensor, skip: Tensor, action: Tensor) -> Tensor:
        x = deconvolve(self.conv, self.film(x, action), relu)
        return self.positions(self.norm(x[:, : skip.shape[1], : skip.shape[2]] + skip))


class VideoModel(nn.Module):
    """Stacks are uint8 (B, S, H, W, C). Actions are vectors."""

    def __init__(self, shape: tuple[int, int, int], frames: int, actions: int, s: VideoSettings) -> None:
        super().__init__()
        self.settings, self.shape = s, shape
        sizes = [(math.ceil(shape[0] / s.patch), math.ceil(shape[1] / s.patch))]
        for _ in s.channels[1:]:
            sizes.append((math.ceil(sizes[-1][0] / 2), math.ceil(sizes[-1][1] / 2)))
        values, (top, *_, bottom), action = s.patch**2 * shape[2], s.channels, s.action_embedding
        levels = list(zip(sizes, pairwise(s.channels), strict=False))

        self.background = Background((*sizes[0], values)) if s.background else None
        self.gates = nn.Conv2d(s.recurrent + values, 2 * s.recurrent, 3, padding=1) if s.recurrent else None
        self.action = nn.Linear(actions, action)
        inputs = s.recurrent + values if s.recurrent else frames * values
        self.first = nn.Sequential(nn.Linear(inputs, top), Positions(*sizes[0], top))
        self.early_film = Film(action, top) if s.early_action else None
        self.downs = nn.ModuleList(Down(size, upper, lower) for size, (upper, lower) in levels)
        self.action_film, self.bits_film = Film(action, bottom), Film(8 * s.bits.bytes, bottom)
        self.inference = Inference((*sizes[0], values), top, action, s.bits)
        self.predictor = Predictor(math.prod(sizes[-1]) * bottom, s.bits)
        self.middle: Any = nn.ModuleList(nn.Conv2d(bottom, bottom, 3, padding=1) for _ in range(2))
        self.middle_norm = nn.LayerNorm(bottom)
        self.ups = nn.ModuleList(Up(size, lower, upper, action) for size, (upper, lower) in reversed(levels))
        self.pixels = nn.Linear(top, values * (256 if s.output == "softmax" else 1))
        read = math.prod(sizes[-1]) * bottom if s.reward_reads == "map" else bottom + top
        self.reward_head, self.scalar = dense(read, [128], s.reward_bins), Scalar(s.reward_bins, s.reward_limit)
        silence(self.pixels)
        self.to(memory_format=torch.channels_last)

    def observe(self, frames: Tensor) -> None:
        if self.background is not None:
            self.background.observe(self._fold(frames))

    def begin(self, stack: Tensor) -> Tensor:
        """The recurrent state, once it has read all but the newest frame."""
        frames = self._standardise(self._fold(stack[:, :-1])) if self.gates else self._fold(stack[:, :0])
        state = torch.zeros(len(stack), *frames.shape[2:4], self.settings.recurrent, device=stack.device)
        for frame in frames.unbind(1):
            state = self._remember(state, frame)
        return state

    def simulate(self, stack: Tensor, state: Tensor, action: Tensor, draws: Tensor | None) -> Step:
        """`draws` (B, bytes) are uniform. None takes the likeliest bits."""
        return self._unfolded(self._simulate(self._fold(stack), state, action, draws))

    def learn(
        self, stack: Tensor, state: Tensor, action: Tensor, frame: Tensor, reward: Tensor, ramps: Ramps
    ) -> tuple[Step, Tensors]:
        """A prediction whose bits have seen the true `frame`, and its losses (B,)."""
        step, losses = self._learn(self._fold(stack), state, action, self._fold(frame), reward, ramps)
        return self._unfolded(step), losses

    @compilable
    def _simulate(self, stack: Tensor, state: Tensor, action: Tensor, draws: Tensor | None) -> Step:
        frames, action = self._standardise(stack), self.action(action)
        x, skips = self._encode(frames, state, action, training=False)
        x = self.bits_film(x, self.predictor.sample(x.flatten(1), draws))
        return self._step(stack, frames, state, *self._decode(x, skips, action, training=False))

    @compilable
    def _learn(
        self, stack: Tensor, state: Tensor, action: Tensor, frame: Tensor, reward: Tensor, ramps: Ramps
    ) -> tuple[Step, Tensors]:
        s, frames, action = self.settings, self._standardise(stack), self.action(action)
        x, skips = self._encode(frames, state, action, training=True)
        values = self.inference(torch.cat([frames[:, -1], self._standardise(frame)], -1), action)
        losses = {"bits": self.predictor.loss(x.flatten(1), values)}

        with torch.no_grad():
            predicted = self.predictor.sample(x.detach().flatten(1), torch.rand_like(values[:, : s.bits.bytes]))
        bits = torch.where(
            torch.rand_like(values) < ramps.predicted_bits, predicted, discretise(values, ramps.hard_bits)
        )
        told = torch.rand_like(reward) < ramps.any_bits
        x = torch.where(told[:, None, None, None], self.bits_film(x, bits), x)

        pixels, reward_logits = self._decode(x, skips, action, training=True)
        losses["pixels"] = s.pixel_weight * self.pixel_losses(stack[:, -1], pixels, frame).mean((1, 2, 3))
        losses["reward"] = self.scalar.loss(reward_logits, reward)
        return self._step(stack, frames, state, pixels.detach(), reward_logits.detach()), losses

    def pixel_losses(self, last: Tensor, pixels: Tensor, frame: Tensor) -> Tensor:
        """Each value is clipped by itself, so that a well-known background cannot drown out a ball."""
        if self.settings.output == "softmax":
            logs = pixels.float().unflatten(-1, (-1, 256)).log_softmax(-1)
            return relu(-logs.gather(-1, frame[..., None].long())[..., 0] - self.settings.clip)
        return relu((self._changed(last, pixels) - floats(frame)).square() - self.settings.clip) / self._unit() ** 2

    def _encode(self, frames: Tensor, state: Tensor, action: Tensor, training: bool) -> tuple[Tensor, list[Tensor]]:
        earlier = [state] if self.gates else (frames[:, 1:] - frames[:, :-1]).unbind(1)  # motion stands out so
        x, skips = self.first(torch.cat([*earlier, frames[:, -1]], -1)), []
        x = x if self.early_film is None else self.early_film(x, action)
        for down in self.downs:
            skips.append(x)
            x = down(F.dropout(x, self.settings.dropout, training))
        return self.action_film(x, action), skips

    def _decode(self, x: Tensor, skips: list[Tensor], action: Tensor, training: bool) -> tuple[Tensor, Tensor]:
        s, summary = self.settings, x.mean((1, 2))
        x = convolve(self.middle[0], F.dropout(x, s.middle_dropout, training), relu)
        x = self.middle_norm(x + convolve(self.middle[1], F.dropout(x, s.middle_dropout, training), relu))
        middle = x
        for up, skip in zip(self.ups, reversed(skips), strict=True):
            x = up(F.dropout(x, s.dropout, training), skip, action)
        read = middle.flatten(1) if s.reward_reads == "map" else torch.cat([summary, x.mean((1, 2))], 1)
        return self.pixels(x), self.reward_head(read)

    def _step(self, stack: Tensor, frames: Tensor, state: Tensor, pixels: Tensor, reward_logits: Tensor) -> Step:
        s = self.settings
        if s.output == "softmax":
            frame = pixels.unflatten(-1, (-1, 256)).argmax(-1)
        else:
            frame = self._changed(stack[:, -1], pixels).round().clamp(0, 255)
        reward = (self.scalar.mean if s.reward_by == "mean" else self.scalar.mode)(reward_logits)
        return Step(frame.byte(), reward, self._remember(state, frames[:, -1]))

    def _remember(self, state: Tensor, frame: Tensor) -> Tensor:
        if self.gates is None:
            return state
        gate, new = convolve(self.gates, torch.cat([state, frame], -1)).float().chunk(2, -1)
        return torch.lerp(new.tanh(), state, gate.sigmoid())

    def _changed(self, last: Tensor, pixels: Tensor) -> Tensor:
        return floats(last) + self._unit() * pixels.float()

    def _unit(self) -> Tensor | float:
        return 64.0 if self.background is None else self.background.variance.sqrt()

    def _standardise(self, folded: Tensor) -> Tensor:
        x = floats(folded)
        if self.background is not None:
            return (x - self.background.mean) * (1 / self._unit())
        std, mean = torch.std_mean(x, (-3, -2), correction=0, keepdim=True)
        return (x - mean) / std.clamp(min=(x.shape[-3] * x.shape[-2]) ** -0.5)

    def _fold(self, frames: Tensor) -> Tensor:
        return to_patches(frames, self.settings.patch)

    def _unfolded(self, step: Step) -> Step:
        return step._replace(frame=from_patches(step.frame, self.settings.patch)[:, : self.shape[0], : self.shape[1]])
