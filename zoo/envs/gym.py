"""Any registered Gymnasium environment with Discrete or bounded Box actions."""

from contextlib import closing
from typing import Any, Self

import gymnasium as gym
import numpy as np
from pydantic import PositiveInt, field_validator

from zoo.envs.base import Arrays, EnvSpec, Outcome, Simulator, from_unit_range, resized
from zoo.envs.gym_observations import Reader
from zoo.errors import ZooError, reason
from zoo.spaces import MEMORY, TASK_REWARD, Spaces

_USUAL_LIMIT = 27_000
_LARGEST_BOUND = 1e18  # beyond it a bound stands for infinity


class GymSpec(EnvSpec):
    name: str = "gym"
    id: str  # `Name-v0`, or `package:Name-v0` to import the package first
    render: bool = False  # observe its rendered frames, and not its own observations
    size: tuple[PositiveInt, PositiveInt] | None = None  # resize images to (height, width)
    frames: PositiveInt = 3
    max_episode_steps: PositiveInt = _USUAL_LIMIT  # so that evaluation ends. This default yields to the env's own
    extras: tuple[str, ...] = ()  # keys of `info` to store as training targets

    @field_validator("size", mode="before")
    @classmethod
    def _one_number_is_a_square(cls, size: Any) -> Any:
        return (size, size) if type(size) is int else size

    @field_validator("extras")
    @classmethod
    def _no_reserved_name(cls, extras: tuple[str, ...]) -> tuple[str, ...]:
        if any(name.startswith(TASK_REWARD) or name == MEMORY for name in extras):
            raise ValueError(f"{MEMORY} and names that start with {TASK_REWARD} are kept for the zoo's own. Rename it")
        return extras

    def simulator(self) -> Simulator:
        return _Gym(self)

    def defining_module(self) -> str:
        with closing(_make(self)) as env:
            return type(env.unwrapped).__module__

    def shareable(self) -> Self:
        return self.model_copy(update={"id": self.id.rpartition(":")[2]})


def _make(spec: GymSpec) -> gym.Env[Any, Any]:
    drawing: dict[str, Any] = {"render_mode": "rgb_array"} if spec.render else {}
    try:
        env = gym.make(spec.id, disable_env_checker=True, **drawing)
    except (gym.error.UnregisteredEnv, ImportError) as error:
        raise ZooError(
            f"env.id={spec.id} cannot be made: {error}\n"
            "The package that registers it must be imported: train with env.id=package:Name-v0, "
            "evaluate with --import package."
        ) from error
    except (gym.error.Error, TypeError, ValueError) as error:
        call = f"gym.make({spec.id!r}{', render_mode=' + repr('rgb_array') if spec.render else ''})"
        raise ZooError(f"{call} fails: {reason(error)}\nRegister the env with the arguments that it needs.") from error
    own_limit = env.spec is not None and env.spec.max_episode_steps is not None
    if own_limit and spec.max_episode_steps == _USUAL_LIMIT:
        return env
    return gym.wrappers.TimeLimit(env, spec.max_episode_steps)


class _Gym(Simulator):
    def __init__(self, spec: GymSpec) -> None:
        self._spec, self._env = spec, _make(spec)
        self._action: Any = self._env.action_space
        discrete = isinstance(self._action, gym.spaces.Discrete)
        if not discrete and not _is_bounded(self._action):
            raise ZooError(f"{spec.id} has the action space {self._action}. Use Discrete, or a Box with finite bounds.")
        self._read = None if spec.render else Reader(self._env.observation_space, spec.id)
        self._images = self._read.images if self._read else {"image"}
        frame = self.reset(0).frame
        seen = {name: x for name, x in frame.items() if name not in spec.extras}
        self.spaces = Spaces.parse(
            {
                "images": {name: x.shape for name, x in seen.items() if name in self._images},
                "vectors": {name: x.size for name, x in seen.items() if name not in self._images},
                "extras": {name: frame[name].shape for name in spec.extras},
                "frames": spec.frames,
                "actions": gym.spaces.flatdim(self._action),
                "discrete": discrete,
            },
            spec.id,
        )

    def reset(self, seed: int) -> Outcome:
        try:
            first = self._env.reset(seed=seed)
        except TypeError as error:
            raise ZooError(f"{self._spec.id} must have reset(self, *, seed, options): {error}") from error
        if not (isinstance(first, tuple) and len(first) == 2 and isinstance(first[1], dict)):
            raise ZooError(f"{self._spec.id}: reset must return (observation, info), as in Gymnasium.")
        return Outcome(self._frame(*first))

    def step(self, action: np.ndarray) -> Outcome:
        obs, reward, terminated, truncated, info = self._env.step(self._control(action))
        if (paid := np.asarray(reward)).size != 1 or paid.dtype.kind not in "biuf":
            raise ZooError(f"{self._spec.id} paid {reward!r}. A reward must be one number.")
        return Outcome(self._frame(obs, info), float(paid.item()), bool(terminated), bool(truncated))

    def close(self) -> None:
        self._env.close()

    def _control(self, action: np.ndarray) -> Any:
        space = self._action
        if self.spaces.discrete:
            return int(space.start) + int(action)
        action, low, high = action.reshape(space.shape), space.low, space.high
        if np.issubdtype(space.dtype, np.floating):
            control = from_unit_range(action, low, high)
        else:  # each whole number gets an equal share of the range
            control = np.floor(from_unit_range(action, low.astype(float), high + 1.0))
        return np.asarray(np.clip(control, low, high), space.dtype)

    def _frame(self, obs: Any, info: dict[str, Any]) -> Arrays:
        frame = self._read(obs) if self._read else {"image": self._rendered()}
        if self._spec.size:
            frame |= {name: resized(frame[name], *self._spec.size) for name in self._images}
        for name in self._spec.extras:
            if name not in info or name in frame:
                raise ZooError(f"env.extras: '{name}' must be a key of `info` ({list(info)}) and of nothing else.")
            frame[name] = np.array(info[name], np.float32)
        return frame

    def _rendered(self) -> np.ndarray:
        try:
            image = np.array(self._env.render())
        except (gym.error.Error, NotImplementedError) as error:
            raise ZooError(f"env.render=true, but {self._spec.id} cannot render: {reason(error)}") from error
        if image.dtype != np.uint8 or image.ndim not in (2, 3):
            raise ZooError(
                f"env.render=true needs uint8 images, and {self._spec.id} renders {image.dtype} {image.shape}."
            )
        return np.atleast_3d(image)


def _is_bounded(space: Any) -> bool:
    if not isinstance(space, gym.spaces.Box) or not space.is_bounded() or not space.low.size:
        return False
    return max(-float(space.low.min()), float(space.high.max())) < _LARGEST_BOUND
