"""Pixel control (UNREAL, arXiv:1611.05397, section 3.1): each cell of the image pays for how much it changes."""

from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor

from zoo.batch import Batch
from zoo.errors import TooSmallError, ZooError
from zoo.nn.compiling import compilable, floats
from zoo.objectives._control import Control, ControlSettings
from zoo.objectives.base import Host


class PixelControlSettings(ControlSettings):
    cell: PositiveInt = 8  # pixels on a side
    border: NonNegativeInt = 0  # pixels that are left out at each edge


class PixelControl(Control):
    Settings = PixelControlSettings
    settings: PixelControlSettings

    def __init__(self, host: Host, s: PixelControlSettings) -> None:
        if not host.spaces.images:
            raise ZooError("pixel_control pays for changing an image, and this env has none.")
        self.image = host.encoder.image_names[0]
        self.grid = [(side - 2 * s.border) // s.cell for side in host.spaces.images[self.image][:2]]
        if min(self.grid) < 1:
            raise TooSmallError("No cell fits into the image. Lower pixel_control.cell or pixel_control.border.")
        super().__init__(host, s, (self.grid[0], self.grid[1], 1))

    def rewards(self, batch: Batch) -> Tensor:
        return self._changes(batch.obs[self.image][:, :, -1])

    @compilable
    def _changes(self, frames: Tensor) -> Tensor:
        """The mean absolute change in each cell, with pixels in [0, 1]."""
        cell, border, (rows, columns) = self.settings.cell, self.settings.border, self.grid
        x = floats(frames[:, :, border : border + rows * cell, border : border + columns * cell])
        change = (x[1:] - x[:-1]).abs().reshape(len(x) - 1, -1, rows, cell, x.shape[3] * x.shape[4]).mean(3)
        return change.unflatten(-1, (columns, -1)).mean(-1).flatten(2) / 255
