"""Gymnasium's CarRacing, seen and driven as in World Models (arXiv:1803.10122)."""

import math
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field, PositiveInt

from zoo.envs.base import EnvSpec, Outcome, Simulator, extra, resized
from zoo.spaces import Spaces

EPISODE_STEPS = 1000
_KEPT_ROWS = 84  # of 96: the dashboard is cut off


class CarRacingSpec(EnvSpec):
    size: int = Field(64, ge=16, le=480)
    frames: PositiveInt = 3
    action_repeat: int = Field(4, ge=1, le=EPISODE_STEPS)

    evaluation_episodes: ClassVar[int] = 100

    @property
    def shortest_episode(self) -> int:
        return max(1, 100 // self.action_repeat)

    @property
    def typical_episode(self) -> int:
        return math.ceil(EPISODE_STEPS / self.action_repeat)

    @property
    def decisions_per_second(self) -> float:
        return math.ceil(50 / self.action_repeat)

    def simulator(self) -> Simulator:
        return _CarRacing(self)

    def protocol(self) -> dict[str, Any]:
        return super().protocol() | {"episode_steps": EPISODE_STEPS, "version": "CarRacing-v3"}

    def for_video(self) -> Self:
        return self.model_copy(update={"size": 240, "frames": 1})


class _CarRacing(Simulator):
    def __init__(self, spec: CarRacingSpec) -> None:
        extra("Box2D", "car")
        extra("pygame", "car")
        from gymnasium.envs.box2d import CarRacing

        self._spec, self._steps = spec, 0
        self._env: Any = CarRacing()
        # Drawing is nearly all of a step's cost, so it is done only for the frames that the agent sees.
        self._draw = self._env._render
        vars(self._env)["_render"] = lambda mode: None
        self.spaces = Spaces(images={"image": (spec.size, spec.size, 3)}, frames=spec.frames, actions=3, discrete=False)

    def reset(self, seed: int) -> Outcome:
        self._env.reset(seed=seed)
        self._steps = 0
        return Outcome(self._look())

    def step(self, action: np.ndarray) -> Outcome:
        steer, gas, brake = np.clip(action, -1, 1)
        control, total = np.array([steer, (gas + 1) / 2, max(brake, 0)]), 0.0
        for _ in range(min(self._spec.action_repeat, EPISODE_STEPS - self._steps)):
            _, reward, terminated, _, _ = self._env.step(control)
            total, self._steps = total + reward, self._steps + 1
            if terminated:
                break
        return Outcome(self._look(), total, terminated, truncated=self._steps == EPISODE_STEPS and not terminated)

    def close(self) -> None:
        self._env.close()

    def _look(self) -> dict[str, np.ndarray]:
        return {"image": resized(self._draw("state_pixels")[:_KEPT_ROWS], self._spec.size, self._spec.size)}
