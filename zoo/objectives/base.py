"""The plug-in interface: an objective declares its data, and gives a loss, a reward bonus, or both."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from pydantic import NonNegativeFloat, PositiveFloat
from torch import Generator, Tensor, nn
from torch.optim import Optimizer

from zoo.batch import Batch, Request, Tensors
from zoo.nn.augment import Augmentation
from zoo.nn.encoder import Encoder
from zoo.nn.optim import adam, descend
from zoo.settings import Settings
from zoo.spaces import Spaces


@dataclass(frozen=True)
class Host:
    """What a backbone lends to its objectives. Its weights stay the backbone's."""

    spaces: Spaces
    encoder: Encoder
    projection: nn.Module | None  # the critic's small layer on the features, where there is one
    augmentation: Augmentation
    augments: bool  # whether the backbone's own loss sees random views
    state_size: int | None = None  # of a world model's state, where there is one

    def encode(self, obs: Tensors) -> Tensor:
        return self.encoder(self.augmentation.plain_view(obs))


class Encoded(NamedTuple):
    """The first observation of the backbone's batch, so that no objective need encode it again."""

    view: Tensors  # as the backbone saw it
    features: Tensor  # (B, F), with gradient
    states: Tensor | None = None  # (T, B, state_size): a world model's posterior at every row, with gradient


class ObjectiveSettings(Settings):
    weight: NonNegativeFloat = 1.0
    lr: PositiveFloat = 1e-3
    adam_eps: PositiveFloat = 1e-8
    # None adds the loss to the backbone's. A rate gives it a step of its own afterwards, with its own Adam
    # on the shared encoder.
    separate_encoder_lr: PositiveFloat | None = None


class Objective(nn.Module):
    """Override `loss`, `bonus` or both. Raise ZooError in the constructor on a host where it has no meaning."""

    Settings: ClassVar[type[ObjectiveSettings]] = ObjectiveSettings
    request: Request | None = None  # a batch of its own; None shares the backbone's
    gives_bonus: bool = False  # true makes the backbone's batch hold every observation, for `bonus`

    def __init__(self, host: Host, settings: ObjectiveSettings) -> None:
        super().__init__()
        self.host, self.settings = host, settings

    def loss(self, batch: Batch, encoded: Encoded, generator: Generator) -> Tensors:
        """Scalars to log, such as an accuracy. The one named `loss`, if any, is minimised."""
        return {}

    def bonus(self, batch: Batch, generator: Generator) -> Tensor:
        """An intrinsic reward (T - 1, B) for each transition of the backbone's batch."""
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
