"""The recurrent core of the A3C papers' agents."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from zoo.nn.compiling import compilable


def lstm_cell(gates: Tensor, c: Tensor) -> Tensor:
    """The next state [c, h], from the four gates before their squashing. It starts out inclined to keep c."""
    i, f, g, o = gates.float().chunk(4, -1)
    c = c * (f + 1).sigmoid() + i.sigmoid() * g.tanh()
    return torch.cat([c, o.sigmoid() * c.tanh()], -1)


class Layer(nn.Module):
    def __init__(self, inputs: int, units: int, span: int) -> None:
        super().__init__()
        # Apart, so that the inputs' part is one product for all time steps.
        self.from_input, self.from_memory = nn.Linear(inputs, 4 * units), nn.Linear(units, 4 * units, bias=False)
        if span:
            self._slow_down(span)

    @torch.no_grad()
    def _slow_down(self, span: int) -> None:
        """Let the cells start with time scales from 1 to `span` rows (Tallec and Ollivier 2018, arXiv:1804.11188)."""
        i, f, _, _ = self.from_input.bias.chunk(4)
        scales = torch.linspace(0, math.log(span), len(f))
        i -= scales
        f += scales - 1  # the cell adds 1

    def forward(self, state: Tensor, inputs: Tensor, first: Tensor) -> Tensor:
        """The states (T, B, 2 units) after each row."""
        learning = torch.is_grad_enabled()  # acting stays eager, since its batches come in every size
        # A start that needs a gradient, as every later state does, saves a second compilation.
        states = [state.clone().requires_grad_(learning)]
        for row in zip(self.from_input(inputs), first, strict=True):
            states.append((self._training_step if learning else self._step)(states[-1], *row))
        return torch.stack(states[1:])

    def _step(self, state: Tensor, drive: Tensor, first: Tensor) -> Tensor:
        c, h = (state * ~first[:, None]).chunk(2, -1)
        return lstm_cell(drive + self.from_memory(h), c)

    @compilable
    def _training_step(self, *row: Tensor) -> Tensor:
        return self._step(*row)


class StackedLSTM(nn.Module):
    """Each layer reads the features and the layer below. The first also reads the reward, and the last the action
    that led to the row (arXiv:1611.03673, figure 2). A state is one vector: [c, h] of each layer.
    """

    def __init__(self, features: int, actions: int, units: Sequence[int], reads_reward: bool, span: int = 0) -> None:
        super().__init__()
        self.reads_reward, self.sizes = reads_reward, [2 * size for size in units]
        inputs = [features + size for size in (int(reads_reward), *units[:-1])]
        inputs[-1] += actions
        self.layers = nn.ModuleList(Layer(*sizes, span) for sizes in zip(inputs, units, strict=True))

    def forward(
        self, state: Tensor, features: Tensor, action: Tensor, reward: Tensor, first: Tensor
    ) -> tuple[Tensor, Tensor]:
        """From the state (B, ...) before rows (T, B): the top layer's outputs, and the state after the last row."""
        below, ends = reward[..., None][..., : self.reads_reward], list[Tensor]()
        for layer, start in zip(self.layers, state.split(self.sizes, -1), strict=True):
            led = [action * ~first[..., None]] if layer is self.layers[-1] else []
            states = layer(start, torch.cat([features, below, *led], -1), first)
            below, ends = states.chunk(2, -1)[1], [*ends, states[-1]]
        return below, torch.cat(ends, -1)
