"""Advantage actor-critic: A3C (Mnih et al. 2016, arXiv:1602.01783) with its workers in step.

One update is one gradient step on the newest rollout of every env. With an LSTM, the replay keeps the state that
the policy had before each row, so any window can be followed from where it began.
"""

from dataclasses import replace
from typing import Literal

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from torch import Generator, Tensor, nn
from torch.optim import Optimizer

from zoo.batch import Batch, Phase, Request, Tensors
from zoo.errors import ZooError
from zoo.methods.backbone import Forward
from zoo.methods.base import Percept, recall
from zoo.methods.on_policy import OnPolicy, OnPolicySettings, mean_and_deviation
from zoo.nn.compiling import compilable
from zoo.nn.distributions import action_vector
from zoo.nn.encoder import EncoderSettings
from zoo.nn.lstm import StackedLSTM
from zoo.nn.measures import masked_mean
from zoo.nn.optim import RMSProp, adam, descend
from zoo.objectives import Encoded, Host
from zoo.settings import Share
from zoo.spaces import MEMORY, Spaces

_FELT = "felt/"  # an extra: the reward before any bonus, which is what the LSTM read when it acted


class A2CSettings(OnPolicySettings):
    encoder: EncoderSettings = EncoderSettings(convs=((24, 4, 4), (32, 4, 2)), dense=128, dense_norm=True)
    gamma: Share = 0.99
    envs: PositiveInt = 8
    rollout: PositiveInt = 16
    mix: Share = 0.9
    evaluation_temperature: Share = 1.0

    lstm: tuple[PositiveInt, ...] = (128,)  # the units of each layer; none makes it feed-forward
    memory_span: NonNegativeInt = 0  # decisions that the slowest cell remembers at the start; 0 for all a few
    reads_reward: bool = False  # the LSTM is told the last reward, as it is the last action
    optimizer: Literal["adam", "rmsprop"] = "adam"
    lr: PositiveFloat = 5e-4
    eps: PositiveFloat = 1e-5
    replay: PositiveInt = 2000  # decisions of each env that objectives draw from
    warmup: NonNegativeInt = 48  # decisions of each env before the first rollout, so that objectives find windows


class A2C(OnPolicy):
    Settings = A2CSettings
    settings: A2CSettings

    def __init__(self, spaces: Spaces, settings: A2CSettings) -> None:
        super().__init__(spaces, settings)
        s, features = settings, self.encoder.features
        self.lstm = StackedLSTM(features, spaces.actions, s.lstm, s.reads_reward, s.memory_span) if s.lstm else None
        self.head = nn.Linear((features, *s.lstm)[-1], self.family.statistics + 1)  # torch's default is LeCun's
        self.stored_memory = 2 * sum(s.lstm)
        self._latest_moments = self.moments

    def host(self) -> Host:
        return replace(super().host(), state_size=self.head.in_features if self.lstm else None)

    def request(self) -> Request:
        return replace(super().request(), extras=(MEMORY,) if self.lstm else ())

    def replayed(self, decisions: int) -> int:
        s = self.settings
        return min(decisions, s.envs * max(s.replay, 2 * s.rollout))

    def schedule(self, decisions: int, requests: dict[str, Request]) -> list[Phase]:
        s = self.settings
        warmup, size = s.envs * s.warmup, s.envs * s.rollout
        if decisions < warmup + size:
            raise ZooError(f"a2c's first update takes {warmup + size} decisions. Raise steps, or lower a2c.warmup.")
        if (missing := max(request.length for request in requests.values()) - s.rollout - 1) > s.warmup:
            raise ZooError(f"An objective's windows are longer than the first rollout. Raise a2c.warmup to {missing}.")
        learn = Phase("learn", decisions - warmup, (decisions - warmup) // size, requests)
        return [Phase("warm-up", warmup), learn] if warmup else [learn]

    def optimizers(self) -> list[Optimizer]:
        s = self.settings
        return [(adam if s.optimizer == "adam" else RMSProp)(self.parameters(), s.lr, eps=s.eps)]

    def clipped(self, batch: Batch) -> Batch:
        batch = super().clipped(batch)
        return batch._replace(extras=batch.extras | {_FELT: batch.reward})

    def encode(self, batch: Batch, generator: Generator) -> Encoded:
        view = self.view(batch.rows(), generator)
        first = {name: x[: batch.reward.shape[1]] for name, x in view.items()}
        return self.host().follow(self._embed(view), batch)._replace(view=first)

    def remember(self, embeddings: Tensor, batch: Batch) -> Tensor | None:
        if self.lstm is None:
            return None
        reward = batch.extras[_FELT] if _FELT in batch.extras else self.felt(batch.reward)
        action = action_vector(batch.action, self.spaces)
        return self.lstm(batch.extras[MEMORY][0], embeddings, action, reward, batch.first)[0]

    def loss(self, batch: Batch, generator: Generator) -> Forward:
        encoded = self.encode(batch, generator)
        loss, self._latest_moments, metrics = self.actor_critic_loss(encoded.read, batch._replace(obs={}, extras={}))
        return Forward(loss, encoded, metrics)

    @compilable
    def actor_critic_loss(self, read: Tensor, batch: Batch) -> tuple[Tensor, Tensor, Tensors]:
        s, (stats, value) = self.settings, self.outputs(read)
        returns = self.returns(batch, value.detach(), s.mix)
        advantage = (returns - value[:-1]) / self.moments[1]
        terms = {
            "policy": -self.log_prob(stats[:-1], batch.action[1:]) * advantage.detach(),
            "critic": advantage.square(),
            "entropy": self.family.entropy(stats[:-1]),
            "value": returns,
        }
        means = {name: masked_mean(term, batch.real) for name, term in terms.items()}
        loss = means["policy"] + s.value_weight * means["critic"] - s.entropy * means["entropy"]
        return loss, mean_and_deviation(returns, batch.real), {f"a2c/{k}": x.detach() for k, x in means.items()}

    def step(self, features: Tensor, optimizers: list[Optimizer], generator: Generator, update: int) -> Tensors:
        descend(optimizers, self.settings.max_grad_norm)
        if self.settings.normalise_values:
            self.rescale(self._latest_moments, 0.01)
        return {}

    def policy(self, percept: Percept, memory: Tensors, behaviour: str, generator: Generator) -> Tensor:
        read = self.features(percept.obs)
        if self.lstm:
            state, previous = recall(memory, percept.first, {MEMORY: self.stored_memory, "action": self.spaces.actions})
            reward = self.felt(percept.reward) * ~percept.first
            (read,), memory[MEMORY] = self.lstm(state, read[None], previous[None], reward[None], percept.first[None])
        noise = self.family.noise(generator, len(read))
        action = self.sample(self.outputs(read)[0], noise, self.temperature(behaviour))
        if self.lstm:
            memory["action"] = action_vector(action, self.spaces)
        return action

    @compilable
    def _embed(self, view: Tensors) -> Tensor:
        return self.encoder(view)
