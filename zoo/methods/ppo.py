"""Proximal policy optimisation (Schulman et al. 2017, arXiv:1707.06347), with GAE (arXiv:1506.02438).

One update is one iteration: several epochs of clipped steps on the newest rollout.
"""

from collections.abc import Iterator
from functools import partial

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Generator, Tensor, nn
from torch.optim import Optimizer

from zoo.batch import Batch, Phase, Request, Tensors
from zoo.errors import ZooError
from zoo.methods.backbone import Backbone, BackboneSettings, Forward
from zoo.methods.base import Percept
from zoo.nn.compiling import compilable
from zoo.nn.distributions import BoundedGaussian, Categorical, Family, one_hot
from zoo.nn.encoder import EncoderSettings
from zoo.nn.layers import Style, dense, full_precision, silence
from zoo.nn.optim import adam, descend
from zoo.nn.returns import lambda_returns
from zoo.objectives import Encoded
from zoo.settings import Share
from zoo.spaces import Spaces


class PPOSettings(BackboneSettings):
    encoder: EncoderSettings = EncoderSettings(convs=((24, 4, 4), (32, 4, 2), (32, 3, 2)))
    augment: bool = False
    batch_size: int = Field(256, ge=2)
    gamma: Share = 0.97
    clip_rewards: bool = False

    envs: PositiveInt = 8
    rollout: PositiveInt = 64  # decisions of each env in an iteration
    epochs: PositiveInt = 3
    hidden: PositiveInt = 128
    layer_norm: bool = True
    mix: Share = 0.95  # GAE's λ
    clip: PositiveFloat = 0.2
    value_weight: NonNegativeFloat = 0.5  # on the plain squared error
    normalise_values: bool = True  # the critic works in units of the returns' running deviation
    entropy: NonNegativeFloat = 0.01
    lr: PositiveFloat = 5e-4
    adam_betas: tuple[Share, Share] = (0.9, 0.999)
    adam_eps: PositiveFloat = 1e-5
    max_grad_norm: PositiveFloat = 0.5
    evaluation_temperature: Share = 0.5  # scales the noise of the policy; 0 takes its mode


class PPO(Backbone):
    Settings = PPOSettings
    settings: PPOSettings
    discrete = None
    moments: Tensor

    def __init__(self, spaces: Spaces, settings: PPOSettings) -> None:
        super().__init__(spaces, settings)
        self.family: Family = Categorical(1, spaces.actions) if spaces.discrete else BoundedGaussian(spaces.actions)
        self.trunk = dense(self.encoder.features, [settings.hidden], None, Style(layer_norm=settings.layer_norm))
        self.head = nn.Linear(settings.hidden, self.family.statistics + 1)
        silence(self.head)
        self.register_buffer("moments", torch.tensor([0.0, 1.0]))  # the returns' mean and deviation

    @property
    def num_envs(self) -> int:
        return self.settings.envs

    def request(self) -> Request:
        return Request(self.settings.envs, self.settings.rollout + 1, "newest")

    def schedule(self, decisions: int, requests: dict[str, Request]) -> list[Phase]:
        size = self.settings.envs * self.settings.rollout
        if decisions < size:
            raise ZooError(f"One iteration of ppo takes {size} decisions. Raise steps, or lower ppo.rollout.")
        return [Phase("learn", decisions, decisions // size, requests)]

    def optimizers(self) -> list[Optimizer]:
        s = self.settings
        return [adam([{"params": self.parameters(), "betas": s.adam_betas}], s.lr, eps=s.adam_eps)]

    def minibatches(self, batch: Batch, generator: Generator) -> Iterator[Batch]:
        """Shuffled transitions, as windows of two rows. Their extras hold what the policy made of them at first."""
        targets, real = (
            self._targets(batch, learning=torch.is_grad_enabled()),
            ~batch.last[:-1],
        )  # an episode's end does not lead to the next one's start
        size = min(self.settings.batch_size, real.numel())
        for _ in range(self.settings.epochs):
            order = torch.randperm(real.numel(), generator=generator, device=generator.device)
            for chosen in order[: len(order) // size * size].view(-1, size):
                pairs = torch.stack([chosen, chosen + real.shape[1]])
                windows = batch._replace(weight=batch.reward).map(partial(_take, pairs))
                extras = windows.extras | {name: _take(chosen, x) for name, x in targets.items()}
                yield windows._replace(weight=_take(chosen, real).float(), extras=extras)

    def loss(self, batch: Batch, generator: Generator) -> Forward:
        obs = self.view(batch.observation(0), generator)
        loss, features, metrics = self.clipped_loss(obs, batch._replace(obs={}))
        return Forward(loss, Encoded(obs, features), metrics)

    @compilable
    def clipped_loss(self, obs: Tensors, batch: Batch) -> tuple[Tensor, Tensor, Tensors]:
        s, features = self.settings, self.encoder(obs)
        old_log_prob, advantage, returns = (batch.extras[name] for name in ("log_prob", "advantage", "return"))
        stats, value = self._outputs(features)
        ratio = (self._log_prob(stats, batch.action[1]) - old_log_prob).exp()
        terms = {
            "policy": -torch.minimum(ratio * advantage, ratio.clamp(1 - s.clip, 1 + s.clip) * advantage),
            "critic": ((value - returns) / self.moments[1]).square(),
            "entropy": self.family.entropy(stats),
            "value": returns,
        }
        means = {name: (batch.weight * term).mean() for name, term in terms.items()}
        loss = means["policy"] + s.value_weight * means["critic"] - s.entropy * means["entropy"]
        return loss, features, {f"ppo/{name}": mean.detach() for name, mean in means.items()}

    def step(self, features: Tensor, optimizers: list[Optimizer], generator: Generator, update: int) -> Tensors:
        descend(optimizers, self.settings.max_grad_norm)
        return {}

    def policy(self, percept: Percept, memory: Tensors, behaviour: str, generator: Generator) -> Tensor:
        temperature = self.settings.evaluation_temperature if behaviour == "evaluate" else 1.0
        return self.choose(percept.obs, self.family.noise(generator, len(percept.first)), temperature)

    def choose(self, obs: Tensors, noise: Tensor, temperature: float = 1.0) -> Tensor:
        stats, _ = self._outputs(self.features(obs))
        if not self.spaces.discrete:
            return self.family.sample(stats, temperature * noise)
        return (self.family.sample(stats / temperature, noise) if temperature else stats).argmax(-1)

    @torch.no_grad()
    def _targets(self, batch: Batch, learning: bool) -> Tensors:
        """For each transition (T - 1, B). The policy has not changed since it acted, so nothing was stored."""
        s = self.settings
        outputs = self._assess({name: x.flatten(0, 1) for name, x in batch.obs.items()})
        stats, value = (x.unflatten(0, batch.reward.shape) for x in outputs)
        # At an episode's end the sum stops. A time limit still bootstraps from the last frame.
        discount, mix = s.gamma * ~batch.terminal[1:], s.mix * ~batch.last[1:]
        returns = lambda_returns(batch.reward[1:], discount, value[1:], mix)
        real = ~batch.last[:-1]
        if s.normalise_values and learning:
            self._rescale(torch.stack(_moments(returns, real)))
        mean, std = _moments(advantage := returns - value[:-1], real)
        log_prob = self._log_prob(stats[:-1], batch.action[1:])
        return {"log_prob": log_prob, "advantage": (advantage - mean) / std, "return": returns}

    def _rescale(self, moments: Tensor) -> None:
        """Move the critic's units, and leave its predictions as they are (PopArt, arXiv:1602.07714)."""
        (old_mean, old_std), (mean, std) = self.moments.clone(), self.moments.lerp_(moments, 0.1)
        self.head.weight[-1] *= old_std / std
        self.head.bias[-1] = (self.head.bias[-1] * old_std + old_mean - mean) / std

    @compilable
    def _assess(self, obs: Tensors) -> tuple[Tensor, Tensor]:
        return self._outputs(self.features(obs))

    def _outputs(self, features: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.trunk(features)
        with full_precision(hidden):
            outputs = self.head(hidden.float())
        return outputs[..., :-1], self.moments[0] + self.moments[1] * outputs[..., -1]

    def _log_prob(self, stats: Tensor, action: Tensor) -> Tensor:
        return self.family.log_prob(stats, one_hot(action, self.spaces.actions) if self.spaces.discrete else action)


def _take(index: Tensor, rows: Tensor) -> Tensor:
    """From (T, B, ...), counted flat."""
    return rows.flatten(0, 1).index_select(0, index.flatten()).unflatten(0, index.shape)


def _moments(x: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    count = mask.sum().clamp(min=1)
    mean = (x * mask).sum() / count
    return mean, (((x - mean) * mask).square().sum() / count).sqrt() + 1e-3
