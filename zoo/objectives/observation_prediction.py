"""Observation prediction: a world model of one step, at a coarse scale. Only its gradient is used.

From the features, draw the newest frame and its last change. With the actions that follow, also draw how it will have
changed by the end of the window, and predict each reward. An off-policy backbone's n-step windows hold all of that,
so there it costs no pass through the encoder.
"""

import torch
import torch.nn.functional as F
from pydantic import NonNegativeFloat, PositiveInt
from torch import Generator, Tensor, nn

from zoo.batch import Batch, Request, Tensors
from zoo.nn.compiling import compilable, floats
from zoo.nn.distributions import action_vector
from zoo.nn.layers import dense, silence
from zoo.nn.measures import centred, explained, masked_mean
from zoo.objectives.base import Encoded, HeadSettings, Host, Objective


class ObservationPredictionSettings(HeadSettings):
    hidden: tuple[PositiveInt, ...] = (256,)  # the network that reads actions has its last layer twice
    cells: PositiveInt = 16  # on the shorter side of an image, at least
    motion_weight: NonNegativeFloat = 0.5
    future_weight: NonNegativeFloat = 1.0
    reward_weight: NonNegativeFloat = 0.3
    steps: PositiveInt = 3  # this and batch_size only where the backbone has no n-step windows to share


class ObservationPrediction(Objective):
    Settings = ObservationPredictionSettings
    settings: ObservationPredictionSettings

    def __init__(self, host: Host, s: ObservationPredictionSettings) -> None:
        super().__init__(host, s)
        host.need_reward("observation_prediction")
        spaces, steps = host.spaces, host.n_step or s.steps
        self.request = None if host.n_step else Request(s.batch_size, steps + 1, observed=(0, -1))
        blank = {name: torch.zeros(1, 1, *shape) for name, shape in spaces.frame_shapes.items()}
        values = self._coarse(blank).shape[-1]
        with torch.no_grad():
            latent = self._latent(torch.zeros(1, host.encoder.features)).shape[-1]
        self.present = dense(latent, s.hidden, min(spaces.frames, 2) * values, s.style)
        self.future = dense(latent + steps * spaces.actions, s.hidden + s.hidden[-1:], values + steps, s.style)
        silence(self.present[-1])
        silence(self.future[-1])

    def loss(self, batch: Batch, encoded: Encoded, generator: Generator) -> Tensors:
        features = self.embed(self.host.view(batch.observation(0), generator)) if self.request else encoded.features
        # The targets are never shifted, so the features must undo the shift of their view.
        now = {name: x[0, :, -2:] for name, x in batch.obs.items()}
        later = {name: x[-1, :, -1:] for name, x in batch.obs.items()}
        return self._predict(features, now, later, batch.action[1:], batch.reward[1:], batch.valid[1:])

    @compilable
    def _predict(
        self, features: Tensor, now: Tensors, later: Tensors, action: Tensor, reward: Tensor, valid: Tensor
    ) -> Tensors:
        s, latent, stack = self.settings, self._latent(features).float(), self._coarse(now)
        actions = (action_vector(action, self.host.spaces) * valid[..., None]).transpose(0, 1).flatten(1)
        drawn = self.present(latent).float().view_as(stack)
        change, rewards = self.future(torch.cat([latent, actions], 1)).float().split([stack.shape[2], len(reward)], 1)
        frame, every = stack[:, -1], torch.ones_like(valid[0, :, None])
        terms = {
            "frame": (1.0, drawn[:, -1], frame, every),
            "future": (s.future_weight, change, self._coarse(later)[:, 0] - frame, valid[-1, :, None]),
            "reward": (s.reward_weight, rewards, reward.T, valid.T),
        }
        if stack.shape[1] > 1:
            terms["motion"] = (s.motion_weight, drawn[:, 0], frame - stack[:, 0], every)
        scalars = {"loss": latent.new_zeros(())}
        for name, (weight, guess, truth, mask) in terms.items():
            target = _standardised(truth, mask := mask.expand_as(truth))
            scalars["loss"] = scalars["loss"] + weight * masked_mean((guess - target).square(), mask)
            scalars[f"{name}_explained"] = explained(guess, target, mask)
        return scalars

    def _latent(self, features: Tensor) -> Tensor:
        """What the critic reads."""
        return (self.host.projection or nn.Identity())(features)

    def _coarse(self, stacks: Tensors) -> Tensor:
        """(B, S, values): the images in grey cells. An env without images gives its vectors."""
        parts = [stacks[name] for name in self.host.encoder.vector_names if not self.host.spaces.images]
        for name in self.host.encoder.image_names:
            height, width, channels = self.host.spaces.images[name]
            cell = max(1, min(height, width) // self.settings.cells)
            parts.append(F.avg_pool2d(floats(stacks[name]).flatten(3), (cell, cell * channels)).flatten(2))
        return torch.cat(parts, 2)


def _standardised(x: Tensor, mask: Tensor) -> Tensor:
    """Over the batch, with one scale for all values, so that those which never change count for nothing."""
    x = centred(x, mask)
    return x * (masked_mean(x.square(), mask) + 1e-6).rsqrt()
