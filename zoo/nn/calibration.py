"""Data-dependent initialisation and calibration (Krähenbühl, Doersch, Donahue and Darrell 2016, arXiv:1511.06856)."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Generator, Tensor, nn

from zoo.batch import Tensors
from zoo.nn.distributions import normal
from zoo.nn.encoder import Encoder

_MEAN = 0.1  # of each channel, in deviations
_LEAST = 1e-6


@torch.no_grad()
def initialise_from_data(encoder: Encoder, obs: Tensors, generator: Generator) -> None:
    """Gaussian weights, scaled layer by layer so that each channel has unit deviation on `obs`."""
    for layer, drive in _drives(encoder, obs):
        weight, bias = layer.parameters()
        weight.copy_(normal(generator, *weight.shape))
        bias.zero_()
        std, mean = torch.std_mean(drive().flatten(0, -2), 0)
        weight.div_(std.clamp(min=_LEAST).view(-1, *[1] * (weight.ndim - 1)))
        bias.copy_(_MEAN - mean / std.clamp(min=_LEAST))


def calibrate(encoder: Encoder, obs: Tensors, generator: Generator) -> None:
    """Rescale the layers so that they all learn at one relative rate, and the features have unit size.

    Under ReLU this multiplies the features by a constant, and changes nothing else. Scaling a layer by s at a
    fixed output divides its rate by s², so the paper's iteration has a closed form.
    """
    for layers, output in _chains(encoder, obs):
        features = output()
        rates = learning_rates(layers, features, normal(generator, *features.shape)).log()
        scales = ((rates - rates.mean()) / 2 - _size(features.detach()).log() / len(layers)).exp()
        with torch.no_grad():
            for layer, own, so_far in zip(layers, scales, scales.cumprod(0), strict=True):
                weight, bias = layer.parameters()
                weight.mul_(own)
                bias.mul_(so_far)


def learning_rates(layers: list[nn.Module], features: Tensor, noise: Tensor) -> Tensor:
    """The size of each layer's gradient under `noise` at the output, over the size of its weights."""
    weights = [layer.get_parameter("weight") for layer in layers]
    gradients = torch.autograd.grad(features, weights, noise)
    return torch.stack([_size(g) / _size(weight.detach()) for g, weight in zip(gradients, weights, strict=True)])


def _size(x: Tensor) -> Tensor:
    return x.square().mean().sqrt().clamp(min=_LEAST)


def _drives(encoder: Encoder, obs: Tensors) -> Iterator[tuple[nn.Module, Callable[[], Tensor]]]:
    for name, stack in encoder.by_image.items():
        for index, conv in enumerate(stack.convs):
            yield conv, partial(stack.drive, obs[name], index)
    if encoder.dense:
        yield encoder.dense[0], lambda: encoder.dense[0](encoder.convolved(obs))


def _chains(encoder: Encoder, obs: Tensors) -> Iterator[tuple[list[nn.Module], Callable[[], Tensor]]]:
    """Runs of layers that feed only each other. A dense layer joins one where it has no other input."""
    joins = bool(encoder.dense) and len(encoder.stacks) == 1 and not encoder.vector_names
    for name, stack in encoder.by_image.items():
        if joins:
            yield [*stack.convs, encoder.dense[0]], lambda: encoder.dense[0](encoder.convolved(obs))
        else:
            yield [*stack.convs], partial(stack, obs[name])
