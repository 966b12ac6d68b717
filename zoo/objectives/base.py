"""The plug-in interface: an objective declares its data, and gives a loss, a reward bonus, or both."""

from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple, Protocol

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Generator, Tensor, nn
from torch.optim import Optimizer

from zoo.batch import Batch, Request, Tensors
from zoo.errors import ZooError
from zoo.nn.augment import Augmentation
from zoo.nn.compiling import compilable
from zoo.nn.encoder import Encoder
from zoo.nn.layers import Style
from zoo.nn.optim import adam, descend
from zoo.nn.rssm import RSSM
from zoo.settings import Settings
from zoo.spaces import MEMORY, Spaces


class Encoded(NamedTuple):
    """What the backbone made of its batch, so that no objective need encode it again."""

    view: Tensors  # the first observation, as the backbone saw it
    features: Tensor  # (B, F) of that view. All have gradients
    states: Tensor | None = None  # (T, B, state_size): a world model's posterior, or an LSTM's output, at every row
    embeddings: Tensor | None = None  # (T, B, F): the features of every row, where the backbone has them

    @property
    def read(self) -> Tensor:
        """What the policy reads at every row: its recurrent state, or else the features."""
        read = self.embeddings if self.states is None else self.states
        assert read is not None
        return read


class Critic(Protocol):
    """An on-policy backbone."""

    def remember(self, embeddings: Tensor, batch: Batch) -> Tensor | None: ...
    def value_errors(self, read: Tensor, batch: Batch) -> tuple[Tensor, Tensors]: ...


@dataclass(frozen=True)
class Host:
    """What a backbone lends to its objectives. Its weights stay the backbone's."""

    spaces: Spaces
    encoder: Encoder
    projection: nn.Module | None  # the critic's small layer on the features, where there is one
    augmentation: Augmentation
    augments: bool  # whether the backbone's own loss sees random views
    state_size: int | None = None  # of a world model's state or an LSTM's output, where there is one
    critic: Critic | None = None
    shows_reward: bool = True
    world: RSSM | None = None
    n_step: int | None = None  # the actions in each window of an off-policy backbone

    @property
    def has_lstm(self) -> bool:
        return self.critic is not None and self.state_size is not None

    @property
    def read_size(self) -> int:
        """Of what `read` gives."""
        return (self.has_lstm and self.state_size) or self.encoder.features

    def need_world(self, name: str, settings: ObjectiveSettings) -> RSSM:
        """For an objective that trains a world model through `encoded.states`."""
        if self.world is None:
            raise ZooError(f"{name} trains a world model's state, and this method has none. Use model=dreamer.")
        if settings.separate_encoder_lr:
            raise ZooError(f"{name} trains the whole model, so it cannot take a separate_encoder_lr.")
        if settings.as_reward != "none":
            raise ZooError(f"{name}.as_reward would need the posterior before the update. Use vae.as_reward.")
        return self.world

    def need_reward(self, name: str) -> None:
        if not self.shows_reward:
            raise ZooError(f"{name} would let the reward into a model that must not see it. Use dreamer.")

    def encode(self, obs: Tensors) -> Tensor:
        return self.encoder(self.augmentation.plain_view(obs))

    def view(self, obs: Tensors, generator: Generator) -> Tensors:
        """As the backbone's own loss would see it."""
        return self.augmentation.view(obs, generator, self.augments)

    def sequences(self, size: int, length: int) -> Request:
        """Windows for `read`. With an LSTM each comes with the state that the policy had there."""
        return Request(size, length, extras=(MEMORY,) * self.has_lstm)

    def follow(self, embeddings: Tensor, batch: Batch) -> Encoded:
        """From the features (T B, F) of `batch.rows()`."""
        embeddings = embeddings.unflatten(0, batch.reward.shape)
        states = self.critic.remember(embeddings, batch) if self.critic else None
        return Encoded(batch.observation(0), embeddings[0], states, embeddings)

    def read(self, embeddings: Tensor, batch: Batch) -> Tensor:
        """`Encoded.read` (T, B, `read_size`) for a batch of an objective's own."""
        return self.follow(embeddings, batch).read


class ObjectiveSettings(Settings):
    weight: NonNegativeFloat = 1.0
    lr: PositiveFloat = 1e-3
    adam_eps: PositiveFloat = 1e-8
    # None adds the loss to the backbone's. A rate gives it a step of its own afterwards, with its own Adam
    # on the shared encoder.
    separate_encoder_lr: PositiveFloat | None = None
    # Pay each transition its own loss, or how far that has lately fallen, as an intrinsic reward.
    as_reward: Literal["none", "loss", "progress"] = "none"
    as_reward_scale: NonNegativeFloat = 0.01  # for one running deviation of that


class HeadSettings(ObjectiveSettings):
    """For a small network on the features, with a batch of its own."""

    weight: NonNegativeFloat = 0.1
    batch_size: int = Field(16, ge=2)
    hidden: tuple[PositiveInt, ...] = (64,)
    style: Style = Style()


class Objective(nn.Module):
    """Override `loss`, `bonus` or both. Raise ZooError in the constructor on a host where it has no meaning."""

    Settings: ClassVar[type[ObjectiveSettings]] = ObjectiveSettings
    request: Request | None = None  # a batch of its own; None shares the backbone's
    test_request: Request | None = None  # for held-out episodes, where `request` would flatter it
    extras: tuple[str, ...] = ()  # those that the backbone's batch must bring
    gives_bonus: bool = False  # true makes the backbone's batch hold every observation, for `bonus`
    periods: tuple[int, ...] = ()  # of all that `step` does only where `update % period == 0`
    # True lets CUDA graphs replay an objective of your own, without its Python. It must then keep its state in
    # buffers, change them in place, read no tensor's value, and depend on `update` only through `periods`.
    capturable: ClassVar[bool] = False
    needs_plain_reward: ClassVar[bool] = False  # true refuses the company of any bonus

    def __init__(self, host: Host, settings: ObjectiveSettings) -> None:
        super().__init__()
        self.host, self.settings = host, settings

    def loss(self, batch: Batch, encoded: Encoded, generator: Generator) -> Tensors:
        """Scalars to log, such as an accuracy. The one named `loss`, if any, is minimised.

        A pair is a numerator and a denominator (`zoo.nn.measures`). Running statistics change in `step`, not here.
        """
        return {}

    def bonus(self, batch: Batch, generator: Generator) -> Tensor:
        """An intrinsic reward (T - 1, B) for each transition of the backbone's batch."""
        raise NotImplementedError

    def errors(self, batch: Batch, generator: Generator) -> Tensor:
        """The loss (T - 1, B) of each transition of the backbone's batch, for `as_reward`."""
        raise NotImplementedError

    def optimizers(self) -> list[Optimizer]:
        groups: list[dict[str, object]] = []
        if own := [parameter for parameter in self.parameters() if parameter.requires_grad]:
            groups.append({"params": own})
        if self.settings.separate_encoder_lr:
            shared = nn.ModuleList(filter(None, [self.host.encoder, self.host.projection]))
            groups.append({"params": list(shared.parameters()), "lr": self.settings.separate_encoder_lr})
        return [adam(groups, self.settings.lr, eps=self.settings.adam_eps)] if groups else []

    def step(self, batch: Batch, optimizers: list[Optimizer], generator: Generator, update: int) -> None:
        """Called after the backward pass. The place for a momentum copy or an opposing update."""
        descend(optimizers)

    def need_states(self, name: str) -> int:
        """The size of the host's recurrent state, for an objective that reads `encoded.states`."""
        if self.host.state_size is None:
            raise ZooError(f"{name} reads a recurrent state, and this backbone has none. Use a2c with an lstm.")
        if self.settings.separate_encoder_lr:
            raise ZooError(f"{name} trains the recurrent state too, so it cannot take a separate_encoder_lr.")
        if self.settings.as_reward != "none" and not self.host.has_lstm:
            raise ZooError(f"{name}.as_reward needs the state before the update, which only a2c's lstm gives.")
        return self.host.state_size

    def need_extra(self, name: str, extra: str, sources: str) -> None:
        if extra not in self.host.spaces.extras:
            raise ZooError(f"{name} learns from the simulator's '{extra}', which this env does not supply. {sources}")
        self.extras = (*self.extras, extra)

    @compilable
    def embed(self, view: Tensors) -> Tensor:
        return self.host.encoder(view)

    def embed_rows(self, batch: Batch) -> Tensor:
        """The features (T B, F) of every row's plain view."""
        return self.embed(self.host.augmentation.plain_view(batch.rows()))
