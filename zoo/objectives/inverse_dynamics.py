"""Inverse dynamics (Loss is its own Reward, arXiv:1612.07307, section 3.1).

Which actions were taken between the frames of a stack? The action after the stack is never asked for: that would
only imitate the policy. Where a stack is one frame, the head reads two observations side by side.
"""

import torch
from torch import Generator, Tensor
from torch.optim import Optimizer

from zoo.batch import Batch, Request, Tensors
from zoo.nn.action_head import ActionHead
from zoo.nn.compiling import compilable
from zoo.objectives.base import Encoded, HeadSettings, Host, Objective


class InverseDynamics(Objective):
    Settings = HeadSettings
    settings: HeadSettings

    def __init__(self, host: Host, s: HeadSettings) -> None:
        super().__init__(host, s)
        self.paired, length = host.spaces.frames == 1, max(2, host.spaces.frames)
        self.head = ActionHead(host.spaces, (1 + self.paired) * host.encoder.features, s.hidden, length - 1, s.style)
        self.request = Request(s.batch_size, length, "whole", observed=(0, 1) if self.paired else (-1,))

    def loss(self, batch: Batch, encoded: Encoded, generator: Generator) -> Tensors:
        features = self.embed(self.host.view(batch.rows(), generator))
        losses, measures = self._guess(features.chunk(1 + self.paired), batch.action[1:].transpose(0, 1))
        return {"loss": losses.mean()} | measures

    def errors(self, batch: Batch, generator: Generator) -> Tensor:
        """Of a transition's own action, which is the newest in its stack."""
        features, size = self.embed_rows(batch), batch.reward.shape[1]
        action = torch.stack([batch.action[1:].flatten(0, 1)] * self.head.count, 1)
        losses, _ = self._guess((features[:-size], features[size:])[not self.paired :], action)
        return losses[:, -1].view_as(batch.real)

    def step(self, batch: Batch, optimizers: list[Optimizer], generator: Generator, update: int) -> None:
        super().step(batch, optimizers, generator, update)
        self.head.observe(batch.action[1:])

    @compilable
    def _guess(self, features: tuple[Tensor, ...], action: Tensor) -> tuple[Tensor, Tensors]:
        return self.head(torch.cat(features, 1), action, action.new_ones(len(action), dtype=torch.bool))
