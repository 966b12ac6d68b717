"""Dreamer's actor and critic, which learn on states that a world model imagines (arXiv:1912.01603, section 3)."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Generator, Tensor, nn
from torch.optim import Optimizer

from zoo.batch import Tensors
from zoo.nn.compiling import compilable
from zoo.nn.distributions import BoundedGaussian, Categorical, Family, Scalar, WideGaussian, squashed_gaussian
from zoo.nn.layers import MovingAverage, Style, dense, glorot, silence
from zoo.nn.optim import adam, frozen
from zoo.nn.returns import lambda_returns
from zoo.nn.rssm import RSSM
from zoo.settings import Rate, Settings, Share
from zoo.spaces import Spaces

_MODE_SAMPLES = 100
_RANGE_RATE = 0.01


class BehaviourSettings(Settings):
    actor: tuple[PositiveInt, ...] = (160, 160)
    critic: tuple[PositiveInt, ...] = (160, 160)
    bins: PositiveInt = 47  # of the critic; 1 makes it Gaussian
    squashed: bool = False  # V1's tanh of a wide Gaussian, rather than V3's bounded one
    gradient: Literal["auto", "dynamics", "reinforce"] = "auto"  # auto: REINFORCE for discrete actions
    horizon: int = Field(15, ge=2)
    mix: Share = 0.95  # λ
    arrival_reward: bool = False  # V1: a state's value includes the reward for arriving there
    normalise_returns: bool = True  # by the range from their 5th to their 95th percentile, where that passes 1
    entropy: NonNegativeFloat = 1e-3
    target_rate: Rate = 1.0  # below 1, returns bootstrap from a critic that trails at this rate
    actor_lr: PositiveFloat = 3e-4
    critic_lr: PositiveFloat = 3e-4


class Dream(NamedTuple):
    states: Tensor  # (H + 1, B, F); the first is real
    actions: Tensor  # (H, B, A), as the model took them
    samples: Tensor  # the same before they were bounded
    stats: Tensor  # the actor's outputs


# The rewards and the discounts (H, B) on arriving at a dream's states.
Judge = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]


class Behaviour(nn.Module):
    return_range: Tensor

    def __init__(self, spaces: Spaces, features: int, s: BehaviourSettings, style: Style) -> None:
        super().__init__()
        self.settings, self.discrete = s, spaces.discrete
        self.reinforce = spaces.discrete if s.gradient == "auto" else s.gradient == "reinforce"
        self.family: Family = (
            Categorical(1, spaces.actions, unimix=0.01 * self.reinforce)
            if spaces.discrete
            else (WideGaussian if s.squashed else BoundedGaussian)(spaces.actions)
        )
        self.value = Scalar(s.bins)
        self.actor = dense(features, s.actor, self.family.statistics, style)
        self.critic = dense(features, s.critic, s.bins, style)
        glorot(self)
        if s.bins > 1:
            silence(self.critic[-1])
        if not s.squashed:
            silence(self.actor[-1])
        self.target = MovingAverage(self.critic) if s.target_rate < 1 else None
        self.register_buffer("return_range", torch.zeros(()))

    def optimizers(self, eps: float) -> list[Optimizer]:
        s = self.settings
        return [
            adam(self.actor.parameters(), s.actor_lr, eps=eps),
            adam(self.critic.parameters(), s.critic_lr, eps=eps),
        ]

    def act(self, state: Tensor, sampling: bool, generator: Generator) -> Tensor:
        stats, family = self.actor(state), self.family
        if sampling or not isinstance(family, WideGaussian):
            return self._bounded(family.sample(stats, family.noise(generator, len(state)) if sampling else None))
        # The mode of a squashed Gaussian has no closed form.
        mean, std = family.moments(stats)
        actions, density = squashed_gaussian(mean, std.log(), family.noise(generator, _MODE_SAMPLES, len(state)))
        return actions.take_along_dim(density.argmax(0)[None, :, None], 0)[0]

    def backward(self, model: RSSM, judge: Judge, start: Tensor, alive: Tensor, generator: Generator) -> Tensors:
        """Imagine from the states `start` (B, F), and leave the gradients of the actor and the critic.

        The weights of `model` and `judge` must be frozen: the actor's gradient may pass through them.
        """
        s = self.settings
        with torch.set_grad_enabled(not self.reinforce), frozen(list(self.critic.parameters())):
            dream = self._imagine(model, start, generator)
            reward, discount = judge(dream.states[1:], dream.actions)
            returns, values, weight = self.returns(dream.states, reward, discount, alive)
        if s.normalise_returns:
            ordered = returns.detach().flatten().sort().values
            self.return_range.lerp_(ordered[-1 - len(ordered) // 20] - ordered[len(ordered) // 20], _RANGE_RATE)
        losses = self._losses(dream, returns, values, weight)
        (losses["actor"] + losses["critic"]).backward()
        if self.target is not None:
            self.target.follow(s.target_rate)
        return losses | {"reward": reward.mean()}

    @compilable
    def returns(self, states: Tensor, reward: Tensor, discount: Tensor, alive: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The λ-returns of the states that are scored, their values, and the chance of reaching each."""
        if self.settings.arrival_reward:  # the real state is left out, and the last one only bootstraps
            states, reward, discount = states[1:], reward[:-1], discount[:-1]
        values = self.value.mean((self.target or self.critic)(states))
        weight = torch.cat([alive[None], discount[:-1]]).cumprod(0).detach()
        return lambda_returns(reward, discount, values[1:], self.settings.mix), values[:-1].detach(), weight

    @compilable
    def _losses(self, dream: Dream, returns: Tensor, values: Tensor, weight: Tensor) -> Tensors:
        s, scored = self.settings, slice(-len(returns), None)
        states = dream.states[:-1][scored].detach()
        advantage = (returns - values) / self.return_range.clamp(min=1)
        stats = self.actor(states) if self.reinforce else dream.stats[scored]
        gain = self.family.log_prob(stats, dream.samples[scored]) * advantage if self.reinforce else advantage
        entropy = self.family.entropy(stats)
        return {
            "actor": -(weight * (gain + s.entropy * entropy)).mean(),
            "critic": (weight * self.value.loss(self.critic(states), returns.detach())).mean(),
            "entropy": entropy.mean().detach(),
            "value": values.mean(),
        }

    def _imagine(self, model: RSSM, start: Tensor, generator: Generator) -> Dream:
        shape = (self.settings.horizon, len(start))
        noise = zip(self.family.noise(generator, *shape), model.latent.noise(generator, *shape), strict=True)
        # A start that needs a gradient, as every later state does, saves a second compilation.
        state, steps = start.detach().requires_grad_(not self.reinforce), []
        for draws in noise:
            steps.append(self._step(model, state, *draws))
            state = steps[-1][0]
        states, actions, samples, stats = zip(*steps, strict=True)
        return Dream(*map(torch.stack, ((start, *states), actions, samples, stats)))

    @compilable
    def _step(self, model: RSSM, state: Tensor, action_noise: Tensor, latent_noise: Tensor) -> tuple[Tensor, ...]:
        stats = self.actor(state.detach())  # as in the paper: the actor's input passes no gradient back in time
        sample = self.family.sample(stats, action_noise)
        action = self._bounded(sample)
        return model.imagine(state, action, latent_noise), action, sample.detach(), stats

    def _bounded(self, sample: Tensor) -> Tensor:
        if self.discrete:
            return sample
        return sample.tanh() if self.settings.squashed else sample / sample.abs().clamp(min=1).detach()
