"""UNREAL's auxiliary control (Jaderberg et al. 2017, arXiv:1611.05397, section 3.1).

A map of pseudo-rewards is a set of tasks, and a dueling head learns Q for each by n-step Q-learning. Their
policies never act: they only shape the features.
"""

import math
from abc import ABC, abstractmethod

import torch
from pydantic import PositiveInt
from torch import Generator, Tensor, nn
from torch.optim import Optimizer

from zoo.batch import Batch, Tensors
from zoo.nn.autoencoder import DecoderSettings, ImageDecoder
from zoo.nn.compiling import compilable
from zoo.nn.distributions import action_vector
from zoo.nn.layers import dense
from zoo.nn.measures import Running, correlation, masked_mean
from zoo.nn.returns import lambda_returns
from zoo.objectives.base import Encoded, HeadSettings, Host, Objective
from zoo.settings import Share


class ControlSettings(HeadSettings):
    batch_size: PositiveInt = 6  # sequences
    steps: PositiveInt = 3  # in each
    gamma: Share = 0.9
    decoder: DecoderSettings = DecoderSettings(deconvs=((16, 2, 2),))
    # Rewards are scaled so that Q averages 1, and the loss is a mean over the map: one weight then suits every env.
    # False: raw rewards, and a sum.
    normalise: bool = True


class Control(Objective, ABC):
    settings: ControlSettings

    def __init__(self, host: Host, s: ControlSettings, shape: tuple[int, int, int]) -> None:
        super().__init__(host, s)
        self.tasks = math.prod(shape)
        outputs = (*shape[:2], shape[2] * (1 + host.spaces.actions))
        width = (host.read_size, *s.hidden)[-1]
        self.head = nn.Sequential(
            dense(host.read_size, s.hidden, None, s.style), ImageDecoder(width, outputs, s.decoder)
        )
        self.typical = Running(torch.tensor(1.0))
        self.request = host.sequences(s.batch_size, s.steps + 1)
        self._latest = torch.tensor(1.0)

    @abstractmethod
    def rewards(self, batch: Batch) -> Tensor:
        """For each transition: (T - 1, B, tasks)."""

    def loss(self, batch: Batch, encoded: Encoded, generator: Generator) -> Tensors:
        rewards = self.rewards(batch)
        self._latest = masked_mean(rewards.mean(-1), batch.real)
        errors, fit = self._q_learning(self.host.read(self.embed_rows(batch), batch), rewards, batch._replace(obs={}))
        return {"loss": masked_mean(errors, batch.real), "correlation": fit}

    def errors(self, batch: Batch, generator: Generator) -> Tensor:
        read = self.host.read(self.embed_rows(batch), batch)
        return self._q_learning(read, self.rewards(batch), batch._replace(obs={}))[0]

    def step(self, batch: Batch, optimizers: list[Optimizer], generator: Generator, update: int) -> None:
        super().step(batch, optimizers, generator, update)
        self.typical.observe(self._latest)

    @compilable
    def _q_learning(self, read: Tensor, rewards: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        s, spaces = self.settings, self.host.spaces
        maps = self.head(read.flatten(0, 1)).float().reshape(*batch.reward.shape, self.tasks, -1)
        value, advantage = maps[..., 0], maps[..., 1:]
        if spaces.discrete:
            advantage = advantage - advantage.mean(-1, keepdim=True)
        # For continuous actions Q is linear in each, so its maximum lies at a corner of their box.
        best = (value + (advantage.amax(-1) if spaces.discrete else advantage.abs().sum(-1))).detach()
        q = value[:-1] + (advantage[:-1] * action_vector(batch.action[1:], spaces)[:, :, None]).sum(-1)

        if s.normalise:
            rewards = rewards * ((1 - 0.99 * s.gamma) / self.typical.mean.clamp(min=1e-6))
        discount, mix = s.gamma * ~batch.terminal[1:, :, None], (~batch.last[1:, :, None]).float()
        errors = 0.5 * (q - lambda_returns(rewards, discount, best[1:], mix)).square()
        earned = lambda_returns(rewards, discount, torch.zeros_like(rewards), mix)[0]  # with no guess of its own
        fit = correlation(q[0].detach(), earned, batch.real[0, :, None])
        return errors.mean(-1) if s.normalise else errors.sum(-1), fit
