"""Dreamer's representation loss (Hafner et al. 2020, arXiv:1912.01603, equation 10).

Each posterior state predicts its own observation, as the mean of a unit Gaussian.
"""

from pydantic import NonNegativeFloat, PositiveFloat
from torch import Generator, Tensor

from zoo.batch import Batch, Tensors
from zoo.nn.autoencoder import Decoder, DecoderSettings, Embedder, squared_error
from zoo.nn.compiling import compilable
from zoo.nn.layers import glorot
from zoo.objectives.base import Encoded, Host, Objective, ObjectiveSettings


class ReconstructionSettings(ObjectiveSettings):
    decoder: DecoderSettings = DecoderSettings()
    image_weight: NonNegativeFloat = 0.03  # a standardised image has thousands of values of unit variance
    lr: PositiveFloat = 1e-3
    shapes_state: bool = True  # false: the decoder only shows what the state holds


class Reconstruction(Objective):
    Settings = ReconstructionSettings
    settings: ReconstructionSettings

    def __init__(self, host: Host, settings: ReconstructionSettings) -> None:
        super().__init__(host, settings)
        model = host.need_world("reconstruction", settings)
        assert isinstance(host.encoder, Embedder)
        self.decoder = Decoder(host.spaces, host.encoder.units, model.features, settings.decoder)
        glorot(self.decoder)
        self._embedder = (host.encoder,)  # in a tuple, so that its weights are not counted as ours

    def loss(self, batch: Batch, encoded: Encoded, generator: Generator) -> Tensors:
        assert encoded.states is not None
        states = encoded.states if self.settings.shapes_state else encoded.states.detach()
        frames = {name: stacks[:, :, -1].flatten(0, 1) for name, stacks in batch.obs.items()}
        return {"loss": self._error(states.flatten(0, 1), self._embedder[0].units.fold(frames))}

    def decode(self, states: Tensor) -> Tensors:
        """States (B, F) as frames, in the env's own units."""
        return self._embedder[0].units.restore(self.decoder(states))

    @compilable
    def _error(self, states: Tensor, frames: Tensors) -> Tensor:
        errors = squared_error(self.decoder(states), self._embedder[0].units(frames), self.settings.image_weight)
        return 0.5 * errors.mean()
