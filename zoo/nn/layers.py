"""Dense layers, and copies that trail a network."""

import copy
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zoo.nn.compiling import ReLU, relu
from zoo.settings import Settings


def full_precision(x: Tensor) -> torch.autocast:
    return torch.autocast(x.device.type, enabled=False)


def working_dtype(x: Tensor) -> torch.dtype:
    """What a layer would cast `x` to."""
    return torch.get_autocast_dtype(x.device.type) if torch.is_autocast_enabled(x.device.type) else x.dtype


def orthogonal_linear(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.orthogonal_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


def glorot(root: nn.Module) -> None:
    """Initialise as Keras does."""
    for module in root.modules():
        if isinstance(module, nn.Linear | nn.Conv2d | nn.ConvTranspose2d | nn.GRUCell):
            for name, parameter in module.named_parameters():
                fill = nn.init.orthogonal_ if name == "weight_hh" else nn.init.xavier_uniform_
                (nn.init.zeros_ if name.startswith("bias") else fill)(parameter)


class Style(Settings):
    """What follows each hidden layer."""

    layer_norm: bool = True
    activation: Literal["relu", "elu"] = "relu"

    def layers(self, size: int) -> list[nn.Module]:
        norm = [nn.LayerNorm(size)] if self.layer_norm else []
        return [*norm, ReLU() if self.activation == "relu" else nn.ELU()]


def dense(inputs: int, hidden: Sequence[int], outputs: int | None, style: Style = Style()) -> nn.Sequential:  # noqa: B008
    sizes = [inputs, *hidden]
    layers = [layer for shape in pairwise(sizes) for layer in (nn.Linear(*shape), *style.layers(shape[1]))]
    return nn.Sequential(*layers, *([nn.Linear(sizes[-1], outputs)] if outputs else []))


def silence(layer: nn.Module) -> None:
    """Start an output layer at zero: an even policy, or a reward or value of nothing."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)


def follow_all(root: nn.Module) -> None:
    """Make every trailing copy equal to its source."""
    for module in root.modules():
        if isinstance(module, MovingAverage):
            module.follow(1.0)


class MLPs(nn.Module):
    """`members` independent ReLU networks on one input, in one call: (B, in) to (members, B, out).

    A `condition` of that many values is appended to the input of every layer.
    """

    def __init__(self, members: int, sizes: list[int], layer_norm: bool, condition: int = 0) -> None:
        super().__init__()
        self.members, self.layer_norm = members, layer_norm
        shapes = [(inputs + condition, outputs) for inputs, outputs in pairwise(sizes)]
        self.weights = nn.ParameterList(
            torch.stack([nn.init.orthogonal_(torch.empty(shape)) for _ in range(members)]) for shape in shapes
        )
        self.biases = nn.ParameterList(torch.zeros(members, 1, outputs) for _, outputs in shapes)

    def forward(self, x: Tensor, condition: Tensor | None = None) -> Tensor:
        def conditioned(x: Tensor) -> Tensor:
            return x if condition is None else torch.cat([x, condition.to(x.dtype).expand(self.members, -1, -1)], -1)

        x = x.expand(self.members, -1, -1)
        *hidden, (last_weight, last_bias) = zip(self.weights, self.biases, strict=True)
        for weight, bias in hidden:
            x = torch.bmm(conditioned(x), weight) + bias
            x = relu(F.layer_norm(x, x.shape[-1:]) if self.layer_norm else x)
        with full_precision(x):
            return torch.baddbmm(last_bias, conditioned(x.float()), last_weight)


class NoisyLinear(nn.Module):
    """Factorised Gaussian weight noise (Fortunato et al. 2018, arXiv:1706.10295)."""

    def __init__(self, inputs: int, outputs: int, sigma: float) -> None:
        super().__init__()
        self.sizes = [inputs, outputs]
        self.mean = nn.Linear(inputs, outputs)
        self.weight_sigma = nn.Parameter(torch.full((outputs, inputs), sigma / inputs**0.5))
        self.bias_sigma = nn.Parameter(torch.full((outputs,), sigma / outputs**0.5))

    def forward(self, x: Tensor, noise: Tensor | None) -> Tensor:
        """`noise` holds inputs + outputs standard normal draws; None gives the mean."""
        if noise is None:
            return self.mean(x)
        noise_in, noise_out = (noise.sign() * noise.abs().sqrt()).split(self.sizes, -1)
        # Equal to adding sigma * outer(noise_out, noise_in) to the weights, without building that matrix.
        return self.mean(x) + F.linear(x * noise_in, self.weight_sigma, self.bias_sigma) * noise_out


class MovingAverage(nn.Module):
    """A frozen copy that trails a network: a target or a key encoder. Saved agents leave it out."""

    def __init__(self, source: nn.Module) -> None:
        super().__init__()
        self.copy = copy.deepcopy(source).requires_grad_(False)
        self._pairs: tuple[list[Tensor], list[Tensor]] = (list(self.copy.parameters()), list(source.parameters()))
        self._source = (source,)  # in a tuple, so that it is no submodule

    def forward(self, *inputs: object) -> Tensor:
        return self.copy(*inputs)

    @torch.no_grad()
    def follow(self, rate: float) -> None:
        """`rate` is the weight of the source: 1 copies it."""
        if self._pairs[0]:
            torch._foreach_lerp_(*self._pairs, rate)
        for ours, theirs in zip(self.copy.buffers(), self._source[0].buffers(), strict=True):
            ours.copy_(theirs)  # running statistics: both must read their input in the same units
