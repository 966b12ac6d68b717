"""A variational autoencoder on the agent's encoder (Loss is its own Reward, arXiv:1612.07307, section 3.1)."""

import torch.nn.functional as F
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import Generator, Tensor, nn
from torch.optim import Optimizer

from zoo.batch import Batch, Request, Tensors
from zoo.nn.autoencoder import squared_error
from zoo.nn.canvas import Canvas, CanvasSettings
from zoo.nn.compiling import compilable
from zoo.nn.distributions import Gaussian
from zoo.objectives.base import Encoded, Host, Objective, ObjectiveSettings


class DrawingSettings(ObjectiveSettings):
    """For an objective that encodes a picture and draws it again."""

    batch_size: int = Field(24, ge=2)
    latents: PositiveInt = 64
    canvas: CanvasSettings = CanvasSettings()
    # The head reads features standardised over the batch. Otherwise an encoder without layer norm can die of the
    # gradient that all pictures share, before it notices a small sprite.
    standardise: bool = False

    def read(self, features: Tensor) -> Tensor:
        return F.batch_norm(features.float(), None, None, training=True, eps=1e-8) if self.standardise else features


class VAESettings(DrawingSettings):
    weight: NonNegativeFloat = 0.1


class VAE(Objective):
    Settings = VAESettings
    settings: VAESettings

    def __init__(self, host: Host, s: VAESettings) -> None:
        super().__init__(host, s)
        self.latent = Gaussian(s.latents)
        self.head = nn.Linear(host.encoder.features, self.latent.statistics)
        self.canvas = Canvas(host.spaces, s.latents, s.canvas)
        self.request = Request(s.batch_size, 1)

    def loss(self, batch: Batch, encoded: Encoded, generator: Generator) -> Tensors:
        losses, measures = self._autoencode(batch.observation(0), generator)
        return {"loss": losses.mean()} | measures

    def errors(self, batch: Batch, generator: Generator) -> Tensor:
        return self._autoencode(batch.transitions()[1], generator)[0].view_as(batch.real)

    def step(self, batch: Batch, optimizers: list[Optimizer], generator: Generator, update: int) -> None:
        super().step(batch, optimizers, generator, update)
        self.canvas.observe(batch.observation(0))

    def _autoencode(self, obs: Tensors, generator: Generator) -> tuple[Tensor, Tensors]:
        features = self.embed(self.host.augmentation.plain_view(obs))
        return self._bound(features, self.canvas.target(obs), self.latent.noise(generator, len(features)))

    @compilable
    def _bound(self, features: Tensor, target: Tensors, noise: Tensor) -> tuple[Tensor, Tensors]:
        """Minus the evidence lower bound, for each value of the picture, so that one weight suits every size."""
        mean, std = self.latent.moments(self.head(self.settings.read(features)))
        drawn = self.canvas.decoder(mean + std * noise)
        kl = (0.5 * (mean**2 + std**2 - 1) - std.log()).sum(-1)
        values = sum(x[0].numel() for x in target.values())
        measures = self.canvas.judge(drawn, target) | {"kl": kl.mean().detach()}
        return (0.5 * squared_error(drawn, target, 1) + kl) / values, measures
