"""Gymnasium's observation spaces as the zoo's named images and vectors."""

from collections.abc import Iterator, Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from zoo.envs.base import Arrays
from zoo.errors import ZooError

_MOST_CHANNELS = 4
_LEAST_SIDE = 16  # of an image that is not uint8; a smaller array is taken for a table of numbers
_MOST_VALUES = 4096  # of a table or a one-hot code


class Reader:
    """Nested parts get dotted names, and a lone one is `observation`."""

    def __init__(self, space: gym.Space[Any], owner: str) -> None:
        self._space, self._owner = space, owner
        leaves = list(_leaves(space))
        self._parts = dict(leaves)
        if not leaves or len(self._parts) < len(leaves):
            raise ZooError(f"{owner} declares {space}. It needs at least one part, and a name of its own for each.")
        for name, part in leaves:
            if reason := _unfit(part):
                raise ZooError(f"{owner} declares '{name}' as {part}. {reason}")
        self.images = {name for name, part in leaves if _is_image(part)}

    def __call__(self, obs: Any) -> Arrays:
        values = dict(_values(obs, self._space))
        found = {name: np.shape(value) for name, value in values.items()}
        declared = {name: part.shape for name, part in self._parts.items()}
        if found != declared:
            raise ZooError(f"{self._owner} declares the observations {declared} but returned {found}.")
        return {name: self._read(name, part, np.asarray(values[name])) for name, part in self._parts.items()}

    def _read(self, name: str, part: Any, value: np.ndarray) -> np.ndarray:
        if name in self.images and part.dtype == np.uint8:
            if value.dtype != np.uint8 and not np.array_equal(value, value.round().clip(0, 255)):
                raise ZooError(f"{self._owner} declares '{name}' as uint8, but returned {value.dtype}. Mend either.")
            return channels_last(value.astype(np.uint8))
        if name in self.images:
            low, high = float(part.low.min()), float(part.high.max())
            if not np.isfinite(value).all():
                raise ZooError(f"{self._owner} returned NaN or infinite pixels in '{name}'.")
            return channels_last(((value - low) * (255 / (high - low))).round().clip(0, 255).astype(np.uint8))
        if isinstance(part, Discrete | MultiDiscrete):
            if not part.contains(value.astype(part.dtype)):
                raise ZooError(f"{self._owner} declares '{name}' as {part}, but returned {value}.")
            value = np.asarray(gym.spaces.flatten(part, value.astype(part.dtype)))
        return value.astype(np.float32).reshape(-1)


def channels_last(image: np.ndarray) -> np.ndarray:
    image = np.atleast_3d(image)
    return image.transpose(1, 2, 0) if image.shape[-1] > _MOST_CHANNELS else image


def _leaves(space: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(space, Dict | Tuple):
        for key, part in space.items() if isinstance(space, Dict) else enumerate(space):
            yield from _leaves(part, f"{name}.{key}" if name else str(key))
    else:
        yield name or "observation", space


def _values(obs: Any, space: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """By the names that `obs` itself has, so that a wrong declaration can be shown beside them."""
    inner = getattr(space, "spaces", {})
    if isinstance(obs, Mapping) or (isinstance(obs, tuple | list) and isinstance(space, Tuple)):
        parts = inner if isinstance(inner, Mapping) else dict(enumerate(inner))
        for key, value in obs.items() if isinstance(obs, Mapping) else enumerate(obs):
            yield from _values(value, parts.get(key), f"{name}.{key}" if name else str(key))
    else:
        yield name or "observation", obs


def _is_image(space: Any) -> bool:
    if not isinstance(space, Box) or len(space.shape) not in (2, 3):
        return False
    *sides, channels = channels_last(np.empty(space.shape, bool)).shape
    drawn = space.dtype == np.uint8 or (min(sides) >= _LEAST_SIDE and _has_range(space))
    return channels <= _MOST_CHANNELS and drawn


def _has_range(space: Box) -> bool:
    return space.is_bounded() and 0 < float(space.high.max()) - float(space.low.min()) < 2**24


def _unfit(space: Any) -> str | None:
    if not isinstance(space, Box | Discrete | MultiDiscrete | MultiBinary):
        return "Use Box, Discrete, MultiDiscrete or MultiBinary, or a Dict or Tuple of them; or env.render=true."
    if not (size := gym.spaces.flatdim(space)):
        return "It is empty: leave it out."
    if size <= _MOST_VALUES or _is_image(space) or (isinstance(space, Box) and len(space.shape) == 1):
        return None
    return (
        f"As a vector it would have {size:,} values, and {_MOST_VALUES:,} is the limit. An image needs finite bounds "
        f"and the shape (H, W), (H, W, C) or (C, H, W), with C up to {_MOST_CHANNELS}. env.frames does the stacking."
    )
