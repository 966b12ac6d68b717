"""The two ends of a latent world model: observations to an embedding, and a state back to the newest frame."""

import math

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from zoo.batch import Tensors
from zoo.nn.compiling import floats, relu
from zoo.nn.distributions import symexp, symlog
from zoo.nn.encoder import Encoder, EncoderSettings
from zoo.nn.layers import dense
from zoo.nn.maps import Activation, deconvolve, from_patches, to_patches, unchanged
from zoo.nn.measures import Running
from zoo.settings import Settings
from zoo.spaces import Spaces

_SLOWEST_RATE = 0.003  # of the running statistics
_LEAST_VARIANCE = 4.0  # in squared grey levels, so that a still scene's noise is not blown up


class Background(Running):
    """The running mean of each pixel, and one variance for the whole image."""

    variance: Tensor

    def __init__(self, shape: tuple[int, int, int]) -> None:
        super().__init__(torch.full(shape, 127.5), _SLOWEST_RATE)
        self.register_buffer("variance", torch.tensor(64.0**2))

    @torch.no_grad()
    def observe(self, frames: Tensor) -> None:
        frames = frames.float()
        super().observe(frames.mean(0))
        self.variance.lerp_((frames - self.mean).square().mean().clamp(min=_LEAST_VARIANCE), self.newest_share)


class Units(nn.Module):
    """The layout and the units in which a model reads and predicts observations. Vectors go through symlog.

    Images are cut into square patches, each a pixel of many channels, so that all later work is on long rows.
    They are x / 255 - `offset`, or else `standardised`: what differs from the background, at unit variance. A small
    network then spends nothing on the scenery, and one loss weight suits a thin pole and a whole maze.
    """

    def __init__(self, spaces: Spaces, patch: int, standardised: bool, offset: float) -> None:
        super().__init__()
        self.sizes, self.patch, self.offset = dict(sorted(spaces.images.items())), patch, offset
        self.shapes = {
            name: (math.ceil(height / patch), math.ceil(width / patch), patch**2 * channels)
            for name, (height, width, channels) in self.sizes.items()
        }
        self._backgrounds = {name: Background(shape) for name, shape in self.shapes.items() if standardised}
        self.backgrounds = nn.ModuleList(self._backgrounds.values())

    def fold(self, obs: Tensors) -> Tensors:
        """Cut images (..., H, W, C) into patches. Do it outside compiled code, where it is one quick copy."""
        return {name: to_patches(x, self.patch) if name in self.sizes else x for name, x in obs.items()}

    def observe(self, obs: Tensors) -> None:
        """Follow the statistics of stacks (B, S, ...)."""
        for name, background in self._backgrounds.items():
            background.observe(to_patches(obs[name][:, -1], self.patch))

    def forward(self, folded: Tensors) -> Tensors:
        scaled = {name: (floats(folded[name]) - zero) * (1 / unit) for name, (zero, unit) in self.scales().items()}
        return {name: scaled[name] if name in scaled else symlog(x) for name, x in folded.items()}

    def as_pixels(self, folded: Tensors) -> Tensors:
        """In these units, for an `Encoder`, which divides images by 255."""
        return {name: 255 * x if name in self.sizes else x for name, x in self(folded).items()}

    def restore(self, values: Tensors) -> Tensors:
        """Back to the env's own layout, units and types."""
        frames = {name: symexp(x.float()) for name, x in values.items() if name not in self.sizes}
        for name, (zero, unit) in self.scales().items():
            pixels = (values[name].float() * unit + zero).round().clamp(0, 255).byte()
            frames[name] = from_patches(pixels, self.patch)[..., : self.sizes[name][0], : self.sizes[name][1], :]
        return frames

    def scales(self) -> dict[str, tuple[Tensor | float, Tensor | float]]:
        """The zero and the unit of each image, in grey levels."""
        if not self.backgrounds:
            return dict.fromkeys(self.sizes, (255 * self.offset, 255.0))
        return {name: (b.mean, b.variance.sqrt()) for name, b in self._backgrounds.items()}


class EmbedderSettings(EncoderSettings):
    patch: PositiveInt = 8  # see `Units`
    standardise: bool = True
    convs: tuple[tuple[PositiveInt, PositiveInt, PositiveInt], ...] = Field(((64, 1, 1), (256, 4, 4)), min_length=1)
    differences: bool = False


class Embedder(Encoder):
    """An encoder that reads observations in its `units`."""

    def __init__(self, spaces: Spaces, settings: EmbedderSettings) -> None:
        units = Units(spaces, settings.patch, settings.standardise, 0.5 * settings.centre)
        super().__init__(units.shapes, spaces.vectors, spaces.frames, settings.model_copy(update={"centre": False}))
        self.units = units

    def forward(self, obs: Tensors) -> Tensor:
        return self.embed(self.units.fold(obs))

    def first_map(self, obs: Tensors) -> Tensor:
        return super().first_map(self.units.as_pixels(self.units.fold(obs)))

    def embed(self, folded: Tensors) -> Tensor:
        return super().forward(self.units.as_pixels(folded))


class DecoderSettings(Settings):
    # Transposed convolutions: input channels, kernel, stride. A linear layer makes the grid that they start from.
    deconvs: tuple[tuple[PositiveInt, PositiveInt, PositiveInt], ...] = Field(((256, 4, 4), (64, 1, 1)), min_length=1)
    grid_relu: bool = True
    sigmoid: bool = False  # on the pixels
    vector_hidden: PositiveInt = 128


class Decoder(nn.Module):
    """States (B, F) to one frame of each observation, in the layout and the units of `units`."""

    def __init__(self, spaces: Spaces, units: Units, features: int, settings: DecoderSettings) -> None:
        super().__init__()
        self.names = [*units.shapes, *sorted(spaces.vectors)]
        self.heads = nn.ModuleList(
            ImageDecoder(features, units.shapes[name], settings)
            if name in units.shapes
            else dense(features, [settings.vector_hidden] * 2, spaces.vectors[name])
            for name in self.names
        )

    def forward(self, state: Tensor) -> Tensors:
        return {name: head(state) for name, head in zip(self.names, self.heads, strict=True)}


class ImageDecoder(nn.Module):
    def __init__(self, features: int, shape: tuple[int, int, int], settings: DecoderSettings) -> None:
        super().__init__()
        self.shape, self.settings = shape, settings
        height, width, channels = shape
        layers: list[nn.Module] = []
        for inputs, kernel, stride in reversed(settings.deconvs):
            layers.insert(0, Upsample(inputs, channels, kernel, stride))
            height, width = (max(1, math.ceil((side - kernel) / stride) + 1) for side in (height, width))
            channels = inputs
        self.grid = (height, width, channels)
        self.linear, self.layers = nn.Linear(features, math.prod(self.grid)), nn.ModuleList(layers)

    def forward(self, state: Tensor) -> Tensor:
        x = (relu if self.settings.grid_relu else unchanged)(self.linear(state)).unflatten(-1, self.grid)
        for index, layer in enumerate(self.layers, 1):
            x = layer(x, relu if index < len(self.layers) else unchanged)
        x = x[:, : self.shape[0], : self.shape[1]]
        return x.sigmoid() if self.settings.sigmoid else x


class Upsample(nn.Module):
    """A transposed convolution on (B, H, W, C). Where its patches do not overlap it is one matrix product, which
    is several times faster, and each place in the patch has a bias of its own.
    """

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int) -> None:
        super().__init__()
        self.stride = stride
        self.layer = (
            nn.Linear(inputs, kernel**2 * outputs)
            if kernel == stride
            else nn.ConvTranspose2d(inputs, outputs, kernel, stride)
        )

    def forward(self, x: Tensor, activation: Activation = unchanged) -> Tensor:
        if isinstance(self.layer, nn.ConvTranspose2d):
            return deconvolve(self.layer, x, activation)
        return from_patches(activation(self.layer(x)), self.stride)


def squared_error(predicted: Tensors, target: Tensors, image_weight: float) -> Tensor:
    """Summed over all the values of each frame: (B,)."""
    errors = [
        (x.float() - target[name]).square().flatten(1).sum(1) * (image_weight if x.ndim == 4 else 1)
        for name, x in predicted.items()
    ]
    return torch.stack(errors).sum(0)
