"""The recurrent state-space model (Hafner et al. 2019, arXiv:1811.04551).

A state is one vector [z, h]: a sampled latent, and the recurrent memory from which its prior is read.
"""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from pydantic import NonNegativeInt, PositiveInt
from torch import Generator, Tensor, nn

from zoo.nn.compiling import compilable
from zoo.nn.distributions import Categorical, Family, Gaussian
from zoo.nn.layers import Style, dense
from zoo.settings import Settings


class RSSMSettings(Settings):
    recurrent: PositiveInt = 192
    hidden: PositiveInt = 192
    latents: PositiveInt = 32
    classes: NonNegativeInt = 0  # of each latent; 0 makes it Gaussian


class Filtered(NamedTuple):
    states: Tensor  # (T, B, F)
    posterior: Tensor  # the statistics of z, given the row's observation


class GRU(nn.GRUCell):
    """Torch's cell, written out: its CUDA kernel rounds the state to bf16, and cannot be fused."""

    def forward(self, x: Tensor, h: Tensor) -> Tensor:  # type: ignore[override]
        x_reset, x_keep, x_new = F.linear(x, self.weight_ih, self.bias_ih).float().chunk(3, -1)
        h_reset, h_keep, h_new = F.linear(h, self.weight_hh, self.bias_hh).float().chunk(3, -1)
        return torch.lerp((x_new + (x_reset + h_reset).sigmoid() * h_new).tanh(), h, (x_keep + h_keep).sigmoid())


class NormalisedGRU(nn.Module):
    """DreamerV2's cell: one layer-normed map, with a bias towards keeping the state."""

    def __init__(self, inputs: int, size: int) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs + size, 3 * size, bias=False)
        self.norm = nn.LayerNorm(3 * size)

    def forward(self, x: Tensor, h: Tensor) -> Tensor:
        reset, new, update = self.norm(self.linear(torch.cat([x, h], -1)).float()).chunk(3, -1)
        return torch.lerp(h, (reset.sigmoid() * new).tanh(), (update - 1).sigmoid())


class RSSM(nn.Module):
    def __init__(self, embedding: int, actions: int, s: RSSMSettings, style: Style) -> None:
        super().__init__()
        self.latent: Family = Categorical(s.latents, s.classes, unimix=0.01) if s.classes else Gaussian(s.latents)
        self.sizes = [self.latent.size, s.recurrent]
        self.features = sum(self.sizes)
        self.inputs = dense(self.latent.size + actions, [s.hidden], None, style)
        self.cell = (NormalisedGRU if style.layer_norm else GRU)(s.hidden, s.recurrent)
        self.prior_head = dense(s.recurrent, [s.hidden], self.latent.statistics, style)
        # The posterior's first layer in two parts, so that the embedding's is one product for all time steps.
        self.from_embedding = nn.Linear(embedding, s.hidden)
        self.from_memory = nn.Linear(s.recurrent, s.hidden, bias=False)
        self.posterior_head = nn.Sequential(*style.layers(s.hidden), nn.Linear(s.hidden, self.latent.statistics))

    def memory(self, state: Tensor) -> Tensor:
        return state[..., self.sizes[0] :]

    def prior(self, state: Tensor) -> Tensor:
        return self.prior_head(self.memory(state))

    def filter(self, embedding: Tensor, action: Tensor, first: Tensor, generator: Generator | None) -> Filtered:
        """Follow windows (T, B) from the zero state. Without a generator each latent is its mode."""
        noise = [None] * len(first) if generator is None else self.latent.noise(generator, *first.shape)
        # A start that needs a gradient, as every later state does, saves a second compilation.
        state = action.new_zeros(first.shape[1], self.features).requires_grad_(embedding.requires_grad)
        steps = []
        for row in zip(self.from_embedding(embedding), action, first, noise, strict=True):
            state, posterior = self._training_step(state, *row)
            steps.append((state, posterior))
        return Filtered(*map(torch.stack, zip(*steps, strict=True)))

    def observe(
        self, state: Tensor, evidence: Tensor, action: Tensor, first: Tensor, noise: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """`action` led to the observation, and `evidence` is its `from_embedding`."""
        kept = ~first[:, None]
        h = self._advance(state * kept, action * kept)
        posterior = self.posterior_head(self.from_memory(h) + evidence)
        return torch.cat([self.latent.sample(posterior, noise), h], -1), posterior

    def imagine(self, state: Tensor, action: Tensor, noise: Tensor | None) -> Tensor:
        h = self._advance(state, action)
        return torch.cat([self.latent.sample(self.prior_head(h), noise), h], -1)

    @compilable
    def _training_step(self, *row: Any) -> tuple[Tensor, Tensor]:
        """Acting calls `observe` itself, since its batches come in every size."""
        return self.observe(*row)

    def _advance(self, state: Tensor, action: Tensor) -> Tensor:
        z, h = state.split(self.sizes, -1)
        return self.cell(self.inputs(torch.cat([z, action], -1)).float(), h).float()
