"""A variational autoencoder of single frames (Kingma and Welling 2014, arXiv:1312.6114)."""

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Generator, Tensor, nn

from zoo.batch import Tensors
from zoo.nn.autoencoder import Decoder, DecoderSettings, Embedder, EmbedderSettings, squared_error
from zoo.nn.compiling import compilable
from zoo.nn.distributions import normal
from zoo.nn.layers import glorot
from zoo.settings import Settings
from zoo.spaces import Spaces

_WIDEST = 4.0  # a log-variance far above the prior's; one wild frame could otherwise wreck the optimiser's moments


class VAESettings(Settings):
    encoder: EmbedderSettings = EmbedderSettings()
    decoder: DecoderSettings = DecoderSettings()
    latents: PositiveInt = 32
    free_nats: NonNegativeFloat = 0.5  # for each latent; the floor is on a frame's sum
    # Each frame's error counts through its logarithm, times this, so that rare wild frames cannot drown out small
    # things in the quiet ones. None: the plain sum of squares.
    log_error_weight: PositiveFloat | None = 200.0


class VAE(nn.Module):
    def __init__(self, spaces: Spaces, s: VAESettings) -> None:
        super().__init__()
        self.settings = s
        self.encoder = Embedder(spaces, s.encoder)
        self.head = nn.Linear(self.encoder.features, 2 * s.latents)
        self.decoder = Decoder(spaces, self.encoder.units, s.latents, s.decoder)
        glorot(self)

    def encode(self, obs: Tensors, generator: Generator | None) -> Tensor:
        """A sample of z for stacks (B, S, ...), or without a generator its mean."""
        return _sample(self._moments(self.encoder.units.fold(obs)), generator)

    @torch.no_grad()
    def encode_rows(self, obs: Tensors, generator: Generator | None) -> Tensor:
        """The same for windows (T, B, S, ...), in a batch's fixed shape."""
        rows = next(iter(obs.values())).shape[:2]
        moments = self._batch_moments(self.encoder.units.fold({name: x.flatten(0, 1) for name, x in obs.items()}))
        return _sample(moments, generator).unflatten(0, rows)

    def decode(self, z: Tensor) -> Tensors:
        return self.encoder.units.restore(self.decoder(z))

    def losses(self, obs: Tensors, generator: Generator) -> Tensors:
        self.encoder.units.observe(obs)
        noise = normal(generator, len(next(iter(obs.values()))), self.settings.latents)
        return self._losses(self.encoder.units.fold(obs), noise)

    @compilable
    def _losses(self, folded: Tensors, noise: Tensor) -> Tensors:
        s, (mean, log_variance) = self.settings, self._moments(folded)
        newest = self.encoder.units({name: x[:, -1] for name, x in folded.items()})
        error = squared_error(self.decoder(mean + (log_variance / 2).exp() * noise), newest, 1)
        if s.log_error_weight:
            error = s.log_error_weight * error.log1p()
        kl = 0.5 * (mean**2 + log_variance.exp() - 1 - log_variance).sum(-1)
        return {"reconstruction": error.mean(), "kl": kl.clamp(min=s.free_nats * s.latents).mean()}

    @compilable
    def _batch_moments(self, folded: Tensors) -> tuple[Tensor, ...]:
        return self._moments(folded)

    def _moments(self, folded: Tensors) -> tuple[Tensor, ...]:
        mean, log_variance = self.head(self.encoder.embed(folded)).float().chunk(2, -1)
        return mean, log_variance.clamp(max=_WIDEST)


def _sample(moments: tuple[Tensor, ...], generator: Generator | None) -> Tensor:
    mean, log_variance = moments
    return mean if generator is None else mean + (log_variance / 2).exp() * normal(generator, *mean.shape)
