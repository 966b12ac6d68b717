"""World Models' memory (Ha and Schmidhuber 2018, arXiv:1803.10122): an LSTM with a mixture-density output."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from zoo.batch import Tensors
from zoo.nn.compiling import compilable
from zoo.nn.distributions import Scalar, pick
from zoo.nn.layers import glorot
from zoo.nn.lstm import lstm_cell
from zoo.nn.measures import masked_mean
from zoo.settings import Settings


class MDNRNNSettings(Settings):
    units: PositiveInt = 128
    components: PositiveInt = 3  # of each latent's own mixture
    carry: bool = True  # add a learned share of z_t to the means, so that the LSTM need only hold the change
    reward_bins: NonNegativeInt = 31  # 0 for no reward head: each dreamed step then pays 1
    ends: bool = True  # whether it reads an episode's start and predicts its end
    end_weight: PositiveFloat = 1.0  # of the rare true endings, in their loss


class Forecast(NamedTuple):
    logits: Tensor  # (..., K, Z), as are the next two
    means: Tensor
    log_stds: Tensor
    end: Tensor  # (..., 1 or 0): a logit
    reward: Tensor  # (..., bins)

    def sample(self, temperature: float, draw: Tensor, noise: Tensor) -> Tensor:
        """The next z, from a uniform `draw` and a normal `noise` for each latent."""
        component = pick((self.logits / temperature).softmax(-2).transpose(-1, -2), draw)
        mean, log_std = self._of(component, self.means), self._of(component, self.log_stds)
        return mean + log_std.exp() * math.sqrt(temperature) * noise

    def likeliest(self) -> Tensor:
        return self._of(self.logits.argmax(-2), self.means)

    def log_density(self, z: Tensor) -> Tensor:
        scaled = (z[..., None, :] - self.means) * (-self.log_stds).exp()
        each = -0.5 * scaled**2 - self.log_stds - 0.5 * math.log(2 * math.pi)
        return (self.logits.log_softmax(-2) + each).logsumexp(-2)

    @staticmethod
    def _of(component: Tensor, values: Tensor) -> Tensor:
        index = torch.arange(values.shape[-2], device=values.device)[:, None]
        return (values * (component[..., None, :] == index)).sum(-2)


class MDNRNN(nn.Module):
    """A state is one vector [c, h]. After (z_t, a_t) it forecasts row t + 1."""

    def __init__(self, latents: int, actions: int, s: MDNRNNSettings) -> None:
        super().__init__()
        self.settings, self.size, self.scalar = s, 2 * s.units, Scalar(s.reward_bins, limit=1000)
        self.outputs = [3 * s.components * latents, int(s.ends), s.reward_bins]
        self.gates = nn.Linear(latents + actions + s.ends + s.units, 4 * s.units)
        self.head = nn.Linear(s.units, sum(self.outputs))
        self.carry = nn.Parameter(torch.full((s.components, latents), 0.5)) if s.carry else None
        glorot(self)

    def advance(self, state: Tensor, z: Tensor, action: Tensor, first: Tensor) -> Tensor:
        c, h = (state * ~first[..., None]).chunk(2, -1)
        flag = [first[..., None].float()] if self.settings.ends else []
        return lstm_cell(self.gates(torch.cat([z, action, *flag, h], -1)), c)

    def follow(self, z: Tensor, action: Tensor, first: Tensor) -> Tensor:
        """The states (T + 1, B, ...) before and after rows (T, B), from zero. `action` is taken AT its row."""
        # A start that needs a gradient, as every later state does, saves a second compilation.
        states = [z.new_zeros(z.shape[1], self.size).requires_grad_(torch.is_grad_enabled())]
        for row in zip(z, action, first, strict=True):
            states.append(self._training_step(states[-1], *row))
        return torch.stack(states)

    def forecast(self, state: Tensor, z: Tensor) -> Forecast:
        mixture, end, reward = self.head(state[..., self.settings.units :]).float().split(self.outputs, -1)
        logits, means, log_stds = mixture.unflatten(-1, (3, self.settings.components, -1)).unbind(-3)
        return Forecast(
            logits, means if self.carry is None else means + self.carry * z[..., None, :], log_stds, end, reward
        )

    def reward(self, forecast: Forecast) -> Tensor:
        return (
            self.scalar.mean(forecast.reward)
            if self.settings.reward_bins
            else torch.ones_like(forecast.means[..., 0, 0])
        )

    @compilable
    def losses(self, states: Tensor, z: Tensor, reward: Tensor, terminal: Tensor, real: Tensor) -> Tensors:
        """`z` has T + 1 rows. The rest belong to the T transitions, of which those not `real` are left out."""
        s, forecast = self.settings, self.forecast(states, z[:-1])
        losses = {"latent": -forecast.log_density(z[1:]).mean(-1)}
        if s.ends:
            entropy = F.binary_cross_entropy_with_logits(forecast.end[..., 0], terminal.float(), reduction="none")
            losses["end"] = entropy * torch.where(terminal, s.end_weight, 1.0)
        if s.reward_bins:
            losses["reward"] = self.scalar.loss(forecast.reward, reward)
        return {name: masked_mean(loss, real) for name, loss in losses.items()}

    @compilable
    def _training_step(self, *row: Tensor) -> Tensor:
        """Acting calls `advance` itself, since its batches come in every size."""
        return self.advance(*row)
