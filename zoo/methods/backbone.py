"""What a model-free learner offers, so that objectives can be put on it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar, Literal, NamedTuple

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Generator, Tensor, nn
from torch.optim import Optimizer

from zoo.batch import Batch, Phase, Request, Tensors
from zoo.methods.base import Percept, warm_up_then_learn
from zoo.nn.augment import Augmentation
from zoo.nn.encoder import Encoder, EncoderSettings
from zoo.objectives import Encoded, Host
from zoo.settings import Settings, Share
from zoo.spaces import Spaces


class BackboneSettings(Settings):
    encoder: EncoderSettings
    augment: bool = True  # whether the RL loss sees random views
    augmentation: Augmentation = Augmentation()
    gamma: Share = 0.97
    clip_rewards: bool  # to [-1, 1], for the learner alone
    extrinsic_weight: NonNegativeFloat = 1.0  # on the env's reward, for the learner alone; 0 leaves only the bonuses


class OffPolicySettings(BackboneSettings):
    batch_size: int = Field(ge=2)
    target_encoder: bool = False  # false: targets read the online encoder, which saves a pass (DrQ-v2)
    n_step: PositiveInt
    warmup_decisions: PositiveInt  # before the first update; half the budget at most
    warmup_behaviour: Literal["random", "explore"] = "random"
    updates_per_decision: PositiveFloat


class Forward(NamedTuple):
    loss: Tensor  # what trains the encoder
    encoded: Encoded
    metrics: Tensors
    errors: Tensor | None = None  # (B,), for prioritised replay


class Backbone(nn.Module, ABC):
    Settings: ClassVar[type[BackboneSettings]]
    discrete: ClassVar[bool | None]  # the kind of action that it needs; None for either
    heads: ClassVar[tuple[str, ...]]  # the names of its policy and value heads
    stored_memory = 0

    def __init__(self, spaces: Spaces, settings: BackboneSettings) -> None:
        super().__init__()
        self.spaces, self.settings = spaces, settings
        images = {name: settings.augmentation.output_shape(shape) for name, shape in spaces.images.items()}
        self.encoder = Encoder(images, spaces.vectors, spaces.frames, settings.encoder)

    def host(self) -> Host:
        return Host(self.spaces, self.encoder, None, self.settings.augmentation, self.settings.augment)

    @property
    def num_envs(self) -> int:
        return 1

    @property
    def periods(self) -> tuple[int, ...]:
        """Of all that `step` does only at every so-many-th update."""
        return ()

    def replayed(self, decisions: int) -> int:
        return decisions

    def felt(self, reward: Tensor) -> Tensor:
        """The env's reward as the learner takes it."""
        s = self.settings
        reward = reward.clamp(-1, 1) if s.clip_rewards else reward
        return reward if s.extrinsic_weight == 1 else s.extrinsic_weight * reward

    def clipped(self, batch: Batch) -> Batch:
        return batch._replace(reward=self.felt(batch.reward))

    def minibatches(self, batch: Batch, generator: Generator) -> Iterator[Batch]:
        """The batch of each gradient step in one update."""
        yield batch

    def view(self, obs: Tensors, generator: Generator) -> Tensors:
        """An observation as the RL loss sees it."""
        return self.settings.augmentation.view(obs, generator, self.settings.augment)

    def encode(self, batch: Batch, generator: Generator) -> Encoded:
        """What `loss` would hand to the objectives."""
        view = self.view(batch.observation(0), generator)
        return Encoded(view, self.encoder(view))

    def features(self, obs: Tensors) -> Tensor:
        return self.encoder(self.settings.augmentation.plain_view(obs))

    @abstractmethod
    def request(self) -> Request: ...

    @abstractmethod
    def schedule(self, decisions: int, requests: dict[str, Request]) -> list[Phase]: ...

    @abstractmethod
    def optimizers(self) -> list[Optimizer]: ...

    @abstractmethod
    def loss(self, batch: Batch, generator: Generator) -> Forward: ...

    @abstractmethod
    def step(self, features: Tensor, optimizers: list[Optimizer], generator: Generator, update: int) -> Tensors:
        """Apply the gradients of `loss` and of the objectives, then do the rest of the update."""

    @abstractmethod
    def policy(self, percept: Percept, memory: Tensors, behaviour: str, generator: Generator) -> Tensor: ...


class OffPolicy(Backbone):
    settings: OffPolicySettings

    def host(self) -> Host:
        return replace(super().host(), n_step=self.settings.n_step)

    def request(self) -> Request:
        return Request(self.settings.batch_size, self.settings.n_step + 1, observed=(0, -1))

    def schedule(self, decisions: int, requests: dict[str, Request]) -> list[Phase]:
        s = self.settings
        return warm_up_then_learn(decisions, s.warmup_decisions, s.updates_per_decision, requests, s.warmup_behaviour)
