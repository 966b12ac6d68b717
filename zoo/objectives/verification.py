"""Dynamics verification (Loss is its own Reward, arXiv:1612.07307, section 3.1).

which_frame: one frame of a stack is swapped for a frame from a nearby time outside it, and the head says which.
real_or_fake: half of the successors end in such a frame, and the head says whether a transition is real.
"""

from typing import Literal

import torch
import torch.nn.functional as F
from pydantic import PositiveInt
from torch import Generator, Tensor

from zoo.batch import Batch, Request, Tensors
from zoo.errors import ZooError
from zoo.nn.compiling import compilable
from zoo.nn.distributions import action_vector
from zoo.nn.layers import dense
from zoo.nn.measures import masked_mean, share
from zoo.objectives.base import Encoded, HeadSettings, Host, Objective


class VerificationSettings(HeadSettings):
    form: Literal["auto", "which_frame", "real_or_fake"] = "auto"  # auto: which_frame where frames are stacked
    with_action: bool = False  # real_or_fake: the head is told the action too
    reach: PositiveInt = 1  # a wrong frame comes from so many stacks on either side


class Verification(Objective):
    Settings = VerificationSettings
    settings: VerificationSettings

    def __init__(self, host: Host, s: VerificationSettings) -> None:
        super().__init__(host, s)
        frames, features = host.spaces.frames, host.encoder.features
        self.which = frames > 1 and not s.with_action if s.form == "auto" else s.form == "which_frame"
        if self.which and frames == 1:
            raise ZooError("verification.form=which_frame needs a stack. Raise env.frames, or use real_or_fake.")
        if self.which and s.with_action:
            raise ZooError("verification.with_action belongs to verification.form=real_or_fake.")
        if not self.which and not s.hidden:
            raise ZooError("real_or_fake compares two observations, which takes a verification.hidden layer.")
        self.classes = frames if self.which else 2
        inputs = features if self.which else 2 * features + s.with_action * host.spaces.actions
        self.head = dense(inputs, s.hidden, self.classes, s.style)

        # Stacks that do not overlap, and hold no padding. The middle one is the sample.
        self._middle = (s.reach + 1) * frames - 1
        around = [self._middle + side * frames * k for side in (-1, 1) for k in range(1, s.reach + 1)]
        before = () if self.which else (self._middle - 1,)
        self.request = Request(s.batch_size, max(around) + 1, "whole", observed=(*around, *before, self._middle))

    def loss(self, batch: Batch, encoded: Encoded, generator: Generator) -> Tensors:
        size, others, frames = batch.reward.shape[1], 2 * self.settings.reach, self.host.spaces.frames
        stack, frame, truth = (_choose(n, size, generator) for n in (others, frames, self.classes))
        each = torch.arange(size, device=truth.device)
        wrong = {name: x[stack, each, frame] for name, x in batch.obs.items()}
        losses, hits, fair = self._verify(
            batch.observation(-2), batch.action[self._middle], batch.observation(-1), wrong, truth, generator
        )
        chance = losses.new_full((), 1 / self.classes)
        return {"loss": masked_mean(losses, fair), "accuracy": share(hits, fair), "chance": chance}

    def errors(self, batch: Batch, generator: Generator) -> Tensor:
        """which_frame swaps in the frame that has just left the stack. real_or_fake judges the real transition."""
        before, after = batch.transitions()
        truth = _choose(self.classes if self.which else 1, batch.real.numel(), generator)
        left = {name: x[:, 0] for name, x in before.items()}
        losses, _, fair = self._verify(before, batch.action[1:].flatten(0, 1), after, left, truth, generator)
        return (losses * fair if self.which else losses).view_as(batch.real)

    def _verify(
        self, before: Tensors, action: Tensor, after: Tensors, wrong: Tensors, truth: Tensor, generator: Generator
    ) -> tuple[Tensor, ...]:
        """`truth` is the place of the swap, or 1 for a fake. A swap that changes nothing is not fair."""
        each, swapped, fair = torch.arange(len(truth), device=truth.device), {}, torch.zeros_like(truth).bool()
        place = truth if self.which else torch.full_like(truth, -1)
        for name, stacks in after.items():
            right = stacks[each, place]
            fair |= (right != wrong[name]).flatten(1).any(1)
            new = wrong[name] if self.which else torch.stack([right, wrong[name]])[truth, each]
            swapped[name] = stacks.index_put((each, place), new)
        shown = swapped if self.which else {name: torch.cat([before[name], x]) for name, x in swapped.items()}
        return *self._classify(self.embed(self.host.view(shown, generator)), action, truth), fair

    @compilable
    def _classify(self, features: Tensor, action: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
        if not self.which:
            told = [action_vector(action, self.host.spaces)] * self.settings.with_action
            features = torch.cat([*features.chunk(2), *told], 1)
        logits = self.head(features).float()
        return F.cross_entropy(logits, truth, reduction="none"), logits.argmax(1) == truth


def _choose(among: int, size: int, generator: Generator) -> Tensor:
    return torch.randint(among, (size,), generator=generator, device=generator.device)
