"""Feature control (UNREAL, arXiv:1611.05397, section 3.1): each unit of the last convolution pays for being active."""

from typing import cast

from pydantic import PositiveInt
from torch import Generator, Tensor
from torch.optim import Optimizer

from zoo.batch import Batch, Tensors
from zoo.errors import ZooError
from zoo.nn.autoencoder import DecoderSettings
from zoo.nn.compiling import compilable
from zoo.nn.encoder import Encoder
from zoo.nn.layers import MovingAverage
from zoo.objectives._control import Control, ControlSettings
from zoo.objectives.base import Host


class FeatureControlSettings(ControlSettings):
    decoder: DecoderSettings = DecoderSettings(deconvs=((32, 1, 1),))
    refresh_every: PositiveInt = 100  # updates; between them the units that pay are a frozen copy


class FeatureControl(Control):
    Settings = FeatureControlSettings
    settings: FeatureControlSettings

    def __init__(self, host: Host, s: FeatureControlSettings) -> None:
        if not host.spaces.images:
            raise ZooError("feature_control pays for the units of a convolution, and this env has no image.")
        super().__init__(host, s, host.encoder.by_image[host.encoder.image_names[0]].shape)
        self.paying, self.periods = MovingAverage(host.encoder), (s.refresh_every,)

    def rewards(self, batch: Batch) -> Tensor:
        arrived = self.host.augmentation.plain_view(batch.transitions()[1])
        return self._activations(arrived).reshape(*batch.real.shape, -1)

    def step(self, batch: Batch, optimizers: list[Optimizer], generator: Generator, update: int) -> None:
        super().step(batch, optimizers, generator, update)
        if update % self.settings.refresh_every == 0:
            self.paying.follow(1.0)

    @compilable
    def _activations(self, view: Tensors) -> Tensor:
        return cast(Encoder, self.paying.copy).first_map(view).float().clamp(min=0)
