"""What the VAE and the BiGAN objectives draw, and how their drawing is judged."""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from zoo.batch import Tensors
from zoo.nn.autoencoder import Decoder, DecoderSettings, Units
from zoo.nn.measures import share
from zoo.settings import Settings
from zoo.spaces import Spaces


class CanvasSettings(Settings):
    whole_stack: bool = False  # false: the newest frame alone
    patch: PositiveInt = 4  # see `Units`, whose standardised units are used
    decoder: DecoderSettings = DecoderSettings(deconvs=((32, 2, 2), (32, 1, 1)))


class Canvas(nn.Module):
    """A stack is drawn as one frame of many channels."""

    def __init__(self, spaces: Spaces, latents: int, s: CanvasSettings) -> None:
        super().__init__()
        self.frames = spaces.frames if s.whole_stack else 1
        self.spaces = Spaces(
            images={name: (*shape[:2], self.frames * shape[2]) for name, shape in spaces.images.items()},
            vectors={name: self.frames * size for name, size in spaces.vectors.items()},
            actions=spaces.actions,
            discrete=spaces.discrete,
        )
        self.units = Units(self.spaces, s.patch, standardised=True, offset=0.5)
        self.decoder = Decoder(self.spaces, self.units, latents, s.decoder)

    def flat(self, obs: Tensors) -> Tensors:
        return {name: x[:, -self.frames :].movedim(1, -2).flatten(-2) for name, x in obs.items()}

    def target(self, obs: Tensors) -> Tensors:
        return self.units(self.units.fold(self.flat(obs)))

    def observe(self, obs: Tensors) -> None:
        self.units.observe({name: x[:, None] for name, x in self.flat(obs).items()})

    @torch.no_grad()
    def judge(self, drawn: Tensors, target: Tensors) -> Tensors:
        """The mean squared error with pixels in [0, 1], and that of always drawing the mean frame."""
        unit = {name: scale / 255 for name, (_, scale) in self.units.scales().items()}

        def error(drawn: Tensors) -> Tensor:
            errors = [((drawn[name] - x) * unit.get(name, 1)).square().mean() for name, x in target.items()]
            return share(torch.stack(errors))

        return {"error": error(drawn), "chance": error({name: x.new_zeros(()) for name, x in target.items()})}
