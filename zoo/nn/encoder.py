"""From an observation to features: a stack of convolutions for each image, with the vectors appended."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Literal

import torch
import torch.nn.functional as F
from pydantic import Field, NonNegativeInt, PositiveInt
from torch import Tensor, nn

from zoo.batch import Tensors
from zoo.errors import TooSmallError
from zoo.nn.compiling import ReLU, as_laid_out, floats
from zoo.nn.layers import working_dtype
from zoo.nn.maps import convolve
from zoo.settings import Settings

_ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "relu": ReLU,
    "elu": nn.ELU,
    "leaky_relu": partial(nn.LeakyReLU, 0.2),
}


class EncoderSettings(Settings):
    convs: tuple[tuple[PositiveInt, PositiveInt, PositiveInt], ...] = Field(min_length=1)  # channels, kernel, stride
    centre: bool = True  # pixels in [-0.5, 0.5] rather than [0, 1]
    differences: bool = True  # read the last frame and the changes between frames, so that motion stands out
    init: Literal["orthogonal", "delta_orthogonal", "uniform"] = "orthogonal"
    padded: bool = False
    activation: Literal["relu", "elu", "leaky_relu"] = "relu"
    dense: NonNegativeInt = 0  # units of a last layer on all that the convolutions and vectors give; 0 for none
    dense_norm: bool = False  # layer norm in it


class Encoder(nn.Module):
    def __init__(
        self,
        images: Mapping[str, tuple[int, int, int]],
        vectors: Mapping[str, int],
        frames: int,
        settings: EncoderSettings,
    ) -> None:
        super().__init__()
        self.settings = settings
        self.image_names, self.vector_names = sorted(images), sorted(vectors)
        stacks = [ConvStack(frames, images[name], settings) for name in self.image_names]
        self.stacks, self.by_image = nn.ModuleList(stacks), dict(zip(self.image_names, stacks, strict=True))
        self.features = sum(stack.features for stack in stacks) + frames * sum(vectors.values())
        self.dense = nn.Sequential()  # its first layer is the linear one
        if size := settings.dense:
            norm = [nn.LayerNorm(size)] if settings.dense_norm else []
            self.dense.extend([nn.Linear(self.features, size), *norm, _ACTIVATIONS[settings.activation]()])
            self.features = size

    def forward(self, obs: Tensors) -> Tensor:
        return self.dense(self.convolved(obs))

    def first_map(self, obs: Tensors) -> Tensor:
        """What the convolutions make of the first image: (B, H', W', C')."""
        return self.stacks[0](obs[self.image_names[0]])

    def convolved(self, obs: Tensors) -> Tensor:
        parts = [stack(obs[name]).flatten(1) for name, stack in zip(self.image_names, self.stacks, strict=True)]
        parts += [obs[name].flatten(1) for name in self.vector_names]
        return torch.cat(parts, 1) if len(parts) > 1 else parts[0]


class ConvStack(nn.Module):
    """Convolutions: uint8 (B, S, H, W, C) to a feature map (B, H', W', C')."""

    def __init__(self, frames: int, shape: tuple[int, int, int], settings: EncoderSettings) -> None:
        super().__init__()
        height, width, channels = shape[0], shape[1], frames * shape[2]
        convs = []
        for out, kernel, stride in settings.convs:
            pad = settings.padded * (kernel - 1) // 2
            convs.append(_initialise(nn.Conv2d(channels, out, kernel, stride, pad), settings.init))
            height, width = ((side + 2 * pad - kernel) // stride + 1 for side in (height, width))
            channels = out
            if min(height, width) < 1:
                raise TooSmallError(
                    f"{shape[0]}x{shape[1]} images are too small for encoder.convs={settings.plain()['convs']}. "
                    "Raise env.size, or use fewer or smaller convolutions."
                )
        self.convs, self.first, self.rest = convs, convs[0], nn.ModuleList(convs[1:])
        self.offset = 0.5 if settings.centre else 0.0
        self.shape, self.features = (height, width, channels), height * width * channels
        self.differences, self.activation = settings.differences, _ACTIVATIONS[settings.activation]()

    def forward(self, pixels: Tensor) -> Tensor:
        return self._through(pixels, len(self.convs))

    def drive(self, pixels: Tensor, layer: int) -> Tensor:
        """That layer's output before its activation."""
        if layer == 0:
            return self._first_layer(pixels).movedim(1, 3)
        return convolve(self.convs[layer], self._through(pixels, layer))

    def _through(self, pixels: Tensor, layers: int) -> Tensor:
        # Channels last is the order in memory, so flattening copies nothing. Compiled code would copy to move first.
        x = self.activation(self._first_layer(pixels)).movedim(1, 3)
        for conv in self.convs[1:layers]:
            x = convolve(conv, x, self.activation)
        return x

    def _first_layer(self, pixels: Tensor) -> Tensor:
        """`self.first` on the scaled frames as channels, without rearranging pixels where that can be avoided."""
        batch, frames, height, width, channels = pixels.shape
        kernel, stride = self.first.kernel_size[0], self.first.stride[0]
        weight = self.first.weight.unflatten(1, (frames, channels))
        if self.differences:  # differencing is linear, so it is done to the kernel and costs nothing
            changes, last = weight[:, :-1], weight[:, -1:]
            weight = torch.cat([torch.zeros_like(last), changes], 1) + torch.cat([-changes, last], 1)
        if kernel == stride == 1:
            x = pixels.permute(0, 2, 3, 1, 4).flatten(3)
            return F.linear(x * (1 / 255) - self.offset, weight.flatten(1), self.first.bias).movedim(3, 1)
        if kernel % stride or any(self.first.padding):
            x = pixels.permute(0, 2, 3, 1, 4).flatten(3).permute(0, 3, 1, 2)
            return F.conv2d(
                x * (1 / 255) - self.offset, weight.flatten(1, 2), self.first.bias, stride, self.first.padding
            )
        # Read `stride` neighbouring pixels as the channels of one, and the frames as depth. The bytes are then
        # a channels-last volume as they lie, and only the small kernel is rearranged and scaled.
        x = floats(pixels[:, :, :, : width - width % stride], minus=255 * self.offset)  # no patch reaches the rest
        x = x.reshape(batch, frames, height, width // stride, stride * channels)
        weight = (weight / 255).unflatten(-1, (-1, stride)).permute(0, 1, 3, 4, 5, 2).flatten(4).contiguous()
        x = as_laid_out(x.to(working_dtype(x)).movedim(4, 1))  # cast first: a later cast would be laid out anew
        return F.conv3d(x, weight.movedim(4, 1), self.first.bias, stride=(1, stride, 1)).squeeze(2)


def _initialise(conv: nn.Conv2d, init: str) -> nn.Conv2d:
    if init != "uniform":
        weight, centre = torch.zeros_like(conv.weight), conv.kernel_size[0] // 2
        nn.init.orthogonal_(weight if init == "orthogonal" else weight[:, :, centre, centre], gain=2**0.5)
        conv.weight, conv.bias = nn.Parameter(weight), nn.Parameter(torch.zeros(conv.out_channels))
    conv.weight = nn.Parameter(conv.weight.detach().contiguous(memory_format=torch.channels_last))
    return conv
