"""A moving background that has nothing to do with the task: coloured cells that wander at random."""

import numpy as np

_CELLS = 24
_BRIGHTEST = 128  # darker than the bodies, which would otherwise be lost in a small frame
_RADIUS = 0.06  # like all lengths here, as a share of the picture's side
_SPEED, _TURNING = 0.006, 0.02  # in one simulator step: the usual distance, and how much of a velocity is forgotten


class Distractors:
    def __init__(self, size: int, steps_per_frame: int, seed: int) -> None:
        self._rng = np.random.default_rng(seed)
        self._grid = (np.arange(size) + 0.5) / size
        self._speed, self._kept = _SPEED * steps_per_frame, (1 - _TURNING) ** steps_per_frame
        self._colours = self._rng.uniform(0, _BRIGHTEST, (_CELLS, 3))
        self._places, self._velocities = self._rng.uniform(0, 1, (_CELLS, 2)), self._rng.normal(size=(_CELLS, 2))

    def behind(self, image: np.ndarray) -> np.ndarray:
        """Move on by one frame, and show through where `image` is black."""
        kicks = self._rng.normal(size=(_CELLS, 2))
        self._velocities = self._kept * self._velocities + (1 - self._kept**2) ** 0.5 * kicks
        self._places += self._speed * self._velocities
        # A Gaussian about each centre is a column times a row. The picture wraps around at its edges.
        distances = (self._grid - self._places[..., None] + 0.5) % 1 - 0.5
        down, across = np.exp(-0.5 * (distances / _RADIUS) ** 2).transpose(1, 0, 2)
        tinted = (across[..., None] * self._colours[:, None]).reshape(_CELLS, -1)
        cells = (down.T @ tinted).reshape(image.shape) / (down.T @ across)[..., None]
        return np.where(image.any(-1, keepdims=True), image, cells.astype(np.uint8))
