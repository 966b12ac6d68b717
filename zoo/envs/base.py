"""What the suites share: a spec, a simulator that gives single frames, and the env that stacks them."""

import importlib
from abc import ABC, abstractmethod
from types import ModuleType
from typing import Any, ClassVar, NamedTuple, Self

import gymnasium as gym
import numpy as np
from PIL import Image

from zoo.errors import needs_extra
from zoo.seeding import episode_seed
from zoo.settings import Settings
from zoo.spaces import Spaces

Arrays = dict[str, np.ndarray]


class Outcome(NamedTuple):
    frame: Arrays  # the newest observation and the extras, by name
    reward: float = 0.0
    terminated: bool = False
    truncated: bool = False
    life_lost: bool = False


class Simulator(ABC):
    """A seed and the actions fix an episode. Resuming and filming both rely on that."""

    spaces: Spaces

    @abstractmethod
    def reset(self, seed: int) -> Outcome: ...

    @abstractmethod
    def step(self, action: np.ndarray) -> Outcome: ...

    def prepare(self, action: np.ndarray) -> None:  # noqa: B027
        """The next `step` will have this action. A simulator with a thread of its own may begin it."""

    @abstractmethod
    def close(self) -> None: ...


class EnvSpec(Settings):
    """All that is needed to build an environment again."""

    name: str

    evaluation_episodes: ClassVar[int] = 10

    @property
    def step_unit(self) -> str:
        return "decisions"

    @property
    def steps_per_decision(self) -> int:
        """How much of the `steps` budget one decision spends."""
        return 1

    @property
    def shortest_episode(self) -> int:
        """In decisions. It bounds the rows that a run adds to the replay."""
        return 1

    @property
    def typical_episode(self) -> int:
        """In decisions, for estimates of time alone."""
        return 1000

    @property
    def decisions_per_second(self) -> float:
        """The rate at which a video plays."""
        return 15

    @abstractmethod
    def simulator(self) -> Simulator: ...

    def protocol(self) -> dict[str, Any]:
        """The rules under which a score was made, for the result file."""
        return self.plain() | {"step_unit": self.step_unit}

    def for_video(self) -> Self:
        """The same dynamics, drawn for people."""
        return self

    def for_task(self, task: str) -> Self:
        """The env of one of its `Spaces.other_tasks`."""
        raise NotImplementedError

    def shareable(self) -> Self:
        """This spec without any name that building it would import."""
        return self


class ZooEnv(gym.Env[Any, Any]):
    """Stacked frames, raw rewards and whole games. `info` has `life_lost` and `extras`."""

    def __init__(self, simulator: Simulator, seed: int | None = None) -> None:
        self.simulator = simulator
        self.spaces = spaces = simulator.spaces
        self.render_mode = "rgb_array" if spaces.images else None
        self.metadata = {"render_modes": ["rgb_array"] if spaces.images else []}
        boxes: dict[str, gym.Space[Any]] = {}
        for name, shape in spaces.images.items():
            boxes[name] = gym.spaces.Box(0, 255, (spaces.frames, *shape), np.uint8)
        for name, size in spaces.vectors.items():
            boxes[name] = gym.spaces.Box(-np.inf, np.inf, (spaces.frames, size), np.float32)
        self.observation_space = gym.spaces.Dict(boxes)
        self.action_space = (
            gym.spaces.Discrete(spaces.actions, seed=seed)
            if spaces.discrete
            else gym.spaces.Box(-1, 1, (spaces.actions,), np.float32, seed=seed)
        )
        super().reset(seed=seed)
        self._stacks: Arrays = {}
        self._over = True

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Arrays, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is None:
            seed = episode_seed(int(self.np_random.integers(2**62)), "play")
        outcome = self.simulator.reset(seed % 2**31)
        self._stacks = {}
        for name in self.spaces.frame_shapes:
            frame = outcome.frame[name]
            fill = frame if self.spaces.padding == "repeat" else np.zeros_like(frame)
            self._stacks[name] = np.stack([fill] * self.spaces.frames)
        return self._push(outcome)

    def step(self, action: Any) -> tuple[Arrays, float, bool, bool, dict[str, Any]]:
        if self._over:
            raise gym.error.ResetNeeded("No episode is under way: call env.reset() first.")
        outcome = self.simulator.step(np.asarray(action))
        obs, info = self._push(outcome)
        return obs, outcome.reward, outcome.terminated, outcome.truncated, info

    def render(self) -> Any:
        """The newest frame of the first image, as RGB."""
        for name in self.spaces.images:
            frame = self._stacks[name][-1]
            return frame[..., :3] if frame.shape[-1] >= 3 else frame[..., :1].repeat(3, axis=-1)
        return None

    def close(self) -> None:
        self.simulator.close()

    def _push(self, outcome: Outcome) -> tuple[Arrays, dict[str, Any]]:
        self._over = outcome.terminated or outcome.truncated
        self._stacks = {
            name: np.concatenate([stack[1:], outcome.frame[name][None]]) for name, stack in self._stacks.items()
        }
        extras = {name: outcome.frame[name] for name in self.spaces.extras}
        return dict(self._stacks), {"life_lost": outcome.life_lost, "extras": extras}


def from_unit_range(action: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Map an agent's action in [-1, 1] to the simulator's own bounds, dimension by dimension."""
    return low + (np.clip(action, -1, 1) + 1) / 2 * (high - low)


def resized(image: np.ndarray, height: int, width: int) -> np.ndarray:
    """(H, W, C) by averaging areas."""
    parts = [image] if image.shape[-1] == 3 else image.transpose(2, 0, 1)
    return np.dstack(
        [np.asarray(Image.fromarray(part).resize((width, height), Image.Resampling.BOX)) for part in parts]
    )


def extra(module: str, name: str) -> ModuleType:
    """Import a simulator that comes with one of our extras."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise needs_extra(f"{module} ({error})", name) from error
