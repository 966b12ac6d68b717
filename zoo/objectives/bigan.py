"""BiGAN (Donahue, Krähenbühl and Darrell 2017, arXiv:1605.09782), as in Loss is its own Reward.

The agent's encoder E maps a picture to a code, and a generator G a code to a picture. A discriminator D, with an
encoder of its own, tells (x, E(x)) from (G(z), z). E and G learn to fool it, and so become each other's inverse.
"""

import torch
import torch.nn.functional as F
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Generator, Tensor, nn
from torch.optim import Optimizer

from zoo.batch import Batch, Request, Tensors
from zoo.nn.canvas import Canvas
from zoo.nn.compiling import compilable
from zoo.nn.distributions import normal
from zoo.nn.encoder import Encoder, EncoderSettings
from zoo.nn.optim import frozen, limit_gains
from zoo.objectives.base import Encoded, Host, Objective
from zoo.objectives.vae import DrawingSettings


class BiGANSettings(DrawingSettings):
    weight: NonNegativeFloat = 0.03
    lr: PositiveFloat = 1e-3
    # Two handicaps, without which the discriminator wins outright and the generator runs away.
    noise: NonNegativeFloat = 0.3  # on all that it reads, in deviations
    largest_gain: PositiveFloat = 0.6  # of each of its layers
    # It reads the canvas's patches.
    discriminator: EncoderSettings = EncoderSettings(
        convs=((32, 1, 1), (32, 2, 2)), centre=False, differences=False, activation="leaky_relu", dense=256
    )


class Discriminator(nn.Module):
    def __init__(self, canvas: Canvas, s: BiGANSettings) -> None:
        super().__init__()
        self.encoder = Encoder(canvas.units.shapes, canvas.spaces.vectors, 1, s.discriminator)
        size = self.encoder.features
        self.code = nn.Sequential(nn.Linear(s.latents, size), nn.LeakyReLU(0.2))
        self.match, self.apart = nn.Linear(size, s.latents), nn.Linear(2 * size, 1)

    @compilable
    def forward(self, picture: Tensors, code: Tensor) -> Tensor:
        """The logit (B,) that the picture is real. A product judges the pair (arXiv:1802.05637): a layer on the two
        side by side takes thousands of updates to notice that they belong together.
        """
        features = self.encoder({name: (255 * x if x.ndim == 4 else x)[:, None] for name, x in picture.items()})
        apart = self.apart(torch.cat([features, self.code(code)], 1)).float().squeeze(1)
        return apart + (self.match(features) * code).sum(1)


class BiGAN(Objective):
    Settings = BiGANSettings
    settings: BiGANSettings

    def __init__(self, host: Host, s: BiGANSettings) -> None:
        super().__init__(host, s)
        self.head = nn.Linear(host.encoder.features, s.latents)
        self.canvas = Canvas(host.spaces, s.latents, s.canvas)
        self.discriminator = Discriminator(self.canvas, s)
        self.request = Request(s.batch_size, 1)

    def loss(self, batch: Batch, encoded: Encoded, generator: Generator) -> Tensors:
        """The sum of two opposed losses, each of which reaches its own player alone."""
        real, code = self._encode(batch.observation(0))
        z = normal(generator, *code.shape)
        fake = self.canvas.decoder(z)
        pictures = {name: torch.cat([x, fake[name].float()]) for name, x in real.items()}
        codes, sign = torch.cat([code, z]), torch.cat([torch.ones_like(z[:, 0]), -torch.ones_like(z[:, 0])])
        pictures = {name: x + self.settings.noise * normal(generator, *x.shape) for name, x in pictures.items()}
        codes = codes + self.settings.noise * normal(generator, *codes.shape)
        with frozen([p for p in self.discriminator.parameters() if p.requires_grad]):
            fooling = 2 * F.softplus(sign * self.discriminator(pictures, codes)).mean()
        logits = self.discriminator({name: x.detach() for name, x in pictures.items()}, codes.detach())
        telling = 2 * F.softplus(-sign * logits).mean()
        with torch.no_grad():
            measures = self.canvas.judge(self.canvas.decoder(code), real)
        return {"loss": fooling + telling, "fooling": fooling, "telling": telling} | measures

    def errors(self, batch: Batch, generator: Generator) -> Tensor:
        """The encoder's own loss."""
        return F.softplus(self.discriminator(*self._encode(batch.transitions()[1]))).view_as(batch.real)

    def optimizers(self) -> list[Optimizer]:
        optimizers = super().optimizers()
        optimizers[0].param_groups[0]["betas"] = (0.5, 0.999)  # momentum makes opposed players circle
        return optimizers

    def step(self, batch: Batch, optimizers: list[Optimizer], generator: Generator, update: int) -> None:
        super().step(batch, optimizers, generator, update)
        limit_gains(self.discriminator, self.settings.largest_gain)
        self.canvas.observe(batch.observation(0))

    def _encode(self, obs: Tensors) -> tuple[Tensors, Tensor]:
        features = self.settings.read(self.embed(self.host.augmentation.plain_view(obs)))
        return self.canvas.target(obs), self.head(features).float()
