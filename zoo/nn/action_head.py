"""Guessing actions from their effects, as inverse dynamics and ICM both do."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zoo.batch import Tensors
from zoo.nn.layers import Style, dense
from zoo.nn.measures import Frequencies, explained, share
from zoo.spaces import Spaces


class ActionHead(nn.Module):
    """From features (N, F), `count` actions (N, count, ...): by class, or by regression through a tanh."""

    def __init__(self, spaces: Spaces, features: int, hidden: Sequence[int], count: int, style: Style) -> None:
        super().__init__()
        self.count, self.discrete = count, spaces.discrete
        self.layers = dense(features, hidden, count * spaces.actions, style)
        self.frequencies = Frequencies(spaces.actions)

    def forward(self, features: Tensor, action: Tensor, mask: Tensor) -> tuple[Tensor, Tensors]:
        """The losses (N, count), and the measures over the samples in `mask` (N,)."""
        outputs, mask = self.layers(features).float().unflatten(-1, (self.count, -1)), mask[:, None]
        if not self.discrete:
            guess, action = outputs.tanh(), action.clamp(-1, 1)
            return (guess - action).square().mean(-1), {"explained": explained(guess, action, mask[..., None])}
        measures = {
            "accuracy": share(outputs.argmax(-1) == action, mask),
            "chance": share(self.frequencies.commonest == action, mask),
        }
        return F.cross_entropy(outputs.transpose(1, 2), action, reduction="none"), measures

    @torch.no_grad()
    def observe(self, action: Tensor) -> None:
        if self.discrete:
            self.frequencies.observe(action)
