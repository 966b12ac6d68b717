"""Proximal policy optimisation (Schulman et al. 2017, arXiv:1707.06347), with GAE (arXiv:1506.02438).

One update is one iteration: several epochs of clipped steps on the newest rollout.
"""

from collections.abc import Iterator
from functools import partial

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Generator, Tensor, nn
from torch.optim import Optimizer

from zoo.batch import Batch, Phase, Request, Tensors
from zoo.errors import ZooError
from zoo.methods.backbone import Forward
from zoo.methods.base import Percept
from zoo.methods.on_policy import OnPolicy, OnPolicySettings, mean_and_deviation
from zoo.nn.compiling import compilable
from zoo.nn.encoder import EncoderSettings
from zoo.nn.layers import Style, dense, silence
from zoo.nn.optim import adam, descend
from zoo.objectives import Encoded
from zoo.settings import Share
from zoo.spaces import Spaces


class PPOSettings(OnPolicySettings):
    encoder: EncoderSettings = EncoderSettings(convs=((24, 4, 4), (32, 4, 2), (32, 3, 2)))
    envs: PositiveInt = 8
    rollout: PositiveInt = 64
    evaluation_temperature: Share = 0.5

    batch_size: int = Field(256, ge=2)
    epochs: PositiveInt = 3
    hidden: PositiveInt = 128
    layer_norm: bool = True
    clip: PositiveFloat = 0.2
    lr: PositiveFloat = 5e-4
    adam_betas: tuple[Share, Share] = (0.9, 0.999)
    adam_eps: PositiveFloat = 1e-5


class PPO(OnPolicy):
    Settings = PPOSettings
    settings: PPOSettings

    def __init__(self, spaces: Spaces, settings: PPOSettings) -> None:
        super().__init__(spaces, settings)
        self.trunk = dense(self.encoder.features, [settings.hidden], None, Style(layer_norm=settings.layer_norm))
        self.head = nn.Linear(settings.hidden, self.family.statistics + 1)
        silence(self.head)

    def schedule(self, decisions: int, requests: dict[str, Request]) -> list[Phase]:
        size = self.settings.envs * self.settings.rollout
        if decisions < size:
            raise ZooError(f"One iteration of ppo takes {size} decisions. Raise steps, or lower ppo.rollout.")
        if (longest := max(request.length for request in requests.values())) > self.settings.rollout + 1:
            raise ZooError(f"An objective learns from windows of {longest} rows. Raise ppo.rollout to {longest - 1}.")
        return [Phase("learn", decisions, decisions // size, requests)]

    def optimizers(self) -> list[Optimizer]:
        s = self.settings
        return [adam([{"params": self.parameters(), "betas": s.adam_betas}], s.lr, eps=s.adam_eps)]

    def minibatches(self, batch: Batch, generator: Generator) -> Iterator[Batch]:
        """Shuffled transitions, as windows of two rows. Their extras hold what the policy made of them at first."""
        targets, real = self._targets(batch, learning=torch.is_grad_enabled()), batch.real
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
        stats, value = self.outputs(features)
        ratio = (self.log_prob(stats, batch.action[1]) - old_log_prob).exp()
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
        noise = self.family.noise(generator, len(percept.first))
        return self.choose(percept.obs, noise, self.temperature(behaviour))

    def choose(self, obs: Tensors, noise: Tensor, temperature: float = 1.0) -> Tensor:
        return self.sample(self.outputs(self.features(obs))[0], noise, temperature)

    def outputs(self, hidden: Tensor) -> tuple[Tensor, Tensor]:
        return super().outputs(self.trunk(hidden))

    @torch.no_grad()
    def _targets(self, batch: Batch, learning: bool) -> Tensors:
        """For each transition (T - 1, B). The policy has not changed since it acted, so nothing was stored."""
        stats, value = (x.unflatten(0, batch.reward.shape) for x in self._assess(batch.rows()))
        returns = self.returns(batch, value, self.settings.mix)
        if self.settings.normalise_values and learning:
            self.rescale(mean_and_deviation(returns, batch.real), 0.1)
        mean, std = mean_and_deviation(advantage := returns - value[:-1], batch.real)
        log_prob = self.log_prob(stats[:-1], batch.action[1:])
        return {"log_prob": log_prob, "advantage": (advantage - mean) / std, "return": returns}

    @compilable
    def _assess(self, obs: Tensors) -> tuple[Tensor, Tensor]:
        return self.outputs(self.features(obs))


def _take(index: Tensor, rows: Tensor) -> Tensor:
    """From (T, B, ...), counted flat."""
    return rows.flatten(0, 1).index_select(0, index.flatten()).unflatten(0, index.shape)
