"""Any registered Gymnasium environment whose observations are images, vectors or a dictionary of them."""

from collections.abc import Mapping
from contextlib import closing
from typing import Any, Self

import gymnasium as gym
import numpy as np
from pydantic import PositiveInt, field_validator

from zoo.envs.base import Arrays, EnvSpec, Outcome, Simulator, from_unit_range, resized
from zoo.errors import ZooError
from zoo.spaces import MEMORY, TASK_REWARD, Spaces


class GymSpec(EnvSpec):
    name: str = "gym"
    id: str  # `Name-v0`, or `package:Name-v0` to import the package first
    size: tuple[PositiveInt, PositiveInt] | None = None  # resize images to (height, width)
    frames: PositiveInt = 3
    max_episode_steps: PositiveInt = 27_000  # for an env with no limit of its own, so that evaluation ends
    extras: tuple[str, ...] = ()  # keys of `info` to store as training targets

    @field_validator("extras")
    @classmethod
    def _no_reserved_name(cls, extras: tuple[str, ...]) -> tuple[str, ...]:
        if any(name.startswith(TASK_REWARD) or name == MEMORY for name in extras):
            raise ValueError(f"{MEMORY} and names that start with {TASK_REWARD} are kept for the zoo's own. Rename it")
        return extras

    def simulator(self) -> Simulator:
        return _Gym(self)

    def defining_module(self) -> str:
        with closing(gym.make(self.id, disable_env_checker=True)) as env:
            return type(env.unwrapped).__module__

    def shareable(self) -> Self:
        return self.model_copy(update={"id": self.id.rpartition(":")[2]})


class _Gym(Simulator):
    def __init__(self, spec: GymSpec) -> None:
        self._spec = spec
        try:
            env = gym.make(spec.id, disable_env_checker=True)
        except (gym.error.Error, ImportError) as error:
            raise ZooError(
                f"env.id={spec.id} cannot be made: {error}\n"
                "The package that registers it must be imported: train with env.id=package:Name-v0, "
                "evaluate with --import package."
            ) from error
        limited = env.spec is not None and env.spec.max_episode_steps is not None
        self._env = env if limited else gym.wrappers.TimeLimit(env, spec.max_episode_steps)

        self._action = action = env.action_space
        if isinstance(action, gym.spaces.Discrete):
            actions = int(action.n)
        elif isinstance(action, gym.spaces.Box) and action.is_bounded():
            actions = action.low.size
        else:
            raise ZooError(f"{spec.id} has the action space {action}. Use Discrete, or a Box with finite bounds.")

        declared = env.observation_space
        self._boxes = dict(declared.spaces) if isinstance(declared, gym.spaces.Dict) else {"observation": declared}
        for name, box in self._boxes.items():
            if not isinstance(box, gym.spaces.Box) or not (len(box.shape) <= 1 or _is_image(box)):
                raise ZooError(
                    f"{spec.id} declares '{name}' as {box}. Use uint8 images of shape (H, W), (H, W, C) or "
                    "(C, H, W) with C up to 4, flat Box vectors, or a Dict of those."
                )
        frame = self.reset(0).frame
        self.spaces = Spaces.parse(
            {
                "images": {name: frame[name].shape for name, box in self._boxes.items() if _is_image(box)},
                "vectors": {name: frame[name].size for name, box in self._boxes.items() if not _is_image(box)},
                "extras": {name: frame[name].shape for name in spec.extras},
                "frames": spec.frames,
                "actions": actions,
                "discrete": isinstance(action, gym.spaces.Discrete),
            },
            spec.id,
        )

    def reset(self, seed: int) -> Outcome:
        return Outcome(self._frame(*self._env.reset(seed=seed)))

    def step(self, action: np.ndarray) -> Outcome:
        space: Any = self._action
        if self.spaces.discrete:
            control: Any = int(space.start) + int(action)
        else:
            control = from_unit_range(action.reshape(space.shape), space.low, space.high).astype(space.dtype)
        obs, reward, terminated, truncated, info = self._env.step(control)
        return Outcome(self._frame(obs, info), float(reward), bool(terminated), bool(truncated))

    def close(self) -> None:
        self._env.close()

    def _frame(self, obs: Any, info: dict[str, Any]) -> Arrays:
        parts = obs if isinstance(obs, Mapping) else {"observation": obs}
        found = {name: np.shape(value) for name, value in parts.items()}
        declared = {name: box.shape for name, box in self._boxes.items()}
        if found != declared:
            raise ZooError(f"{self._spec.id} declares the observations {declared} but returned {found}.")
        frame = {
            name: self._image(np.array(parts[name], np.uint8))
            if _is_image(box)
            else np.array(parts[name], np.float32).reshape(-1)
            for name, box in self._boxes.items()
        }
        for name in self._spec.extras:
            if name not in info or name in frame:
                raise ZooError(f"env.extras: '{name}' must be a key of `info` ({list(info)}) and of nothing else.")
            frame[name] = np.array(info[name], np.float32)
        return frame

    def _image(self, image: np.ndarray) -> np.ndarray:
        image = np.atleast_3d(image)
        if image.shape[-1] > 4:
            image = image.transpose(1, 2, 0)
        return image if self._spec.size is None else resized(image, *self._spec.size)


def _is_image(box: gym.Space[Any]) -> bool:
    shape = box.shape or ()
    return box.dtype == np.uint8 and (len(shape) == 2 or (len(shape) == 3 and min(shape[0], shape[2]) <= 4))
