"""Atari100k (Kaiser et al. 2020, arXiv:1903.00374) on ale-py's preprocessing in C++."""

from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field, PositiveInt

from zoo.envs.base import EnvSpec, Outcome, Simulator
from zoo.settings import Share
from zoo.spaces import Spaces

# The protocol, in ale-py's own words. It is both passed to the emulator and recorded in the result.
_EMULATOR: dict[str, Any] = {
    "frameskip": 4,
    "maxpool": True,
    "noop_max": 30,
    "full_action_space": False,
    "use_fire_reset": False,
    "reward_clipping": False,  # scores are raw; the learner clips
    "episodic_life": False,  # true would restart the whole game at the first lost life
}


class AtariSpec(EnvSpec):
    size: int = Field(64, ge=16, le=512)
    height: int | None = Field(None, ge=16, le=512)  # None: `size`, which is the width
    grey: bool = True
    frames: PositiveInt = 4
    action_repeat: int = Field(1, ge=1, le=16)  # steps of the protocol, of 4 frames each, that one decision lasts
    sticky_actions: Share = 0.0
    max_episode_frames: int = Field(108_000, ge=64, lt=2**31)
    life_loss_is_terminal: bool = True  # for the learner alone: the game goes on

    evaluation_episodes: ClassVar[int] = 100

    @property
    def step_unit(self) -> str:
        return "decisions" if self.action_repeat == 1 else "steps of 4 frames"

    @property
    def steps_per_decision(self) -> int:
        return self.action_repeat

    @property
    def shortest_episode(self) -> int:
        return max(1, min(50, self.max_episode_frames // 8) // self.action_repeat)

    @property
    def typical_episode(self) -> int:
        return super().typical_episode // self.action_repeat

    @property
    def decisions_per_second(self) -> float:
        return max(1, round(super().decisions_per_second / self.action_repeat))

    def simulator(self) -> Simulator:
        return _Atari(self)

    def protocol(self) -> dict[str, Any]:
        return super().protocol() | _EMULATOR

    def for_video(self) -> Self:
        return self.model_copy(update={"size": 320, "height": None, "grey": False, "frames": 1})


class _Atari(Simulator):
    def __init__(self, spec: AtariSpec) -> None:
        from ale_py.vector_env import AtariVectorEnv

        self._spec = spec
        self._ale = AtariVectorEnv(
            spec.name.removeprefix("atari_"),
            num_envs=1,
            num_threads=1,
            img_height=spec.height or spec.size,
            img_width=spec.size,
            grayscale=spec.grey,
            stack_num=1,
            repeat_action_probability=spec.sticky_actions,
            max_num_frames_per_episode=spec.max_episode_frames,
            **_EMULATOR,
        )
        self.spaces = Spaces(
            images={"image": (spec.height or spec.size, spec.size, 1 if spec.grey else 3)},
            frames=spec.frames,
            padding="zero",
            actions=len(self._ale.ale.get_action_set()),
            discrete=True,
        )
        self._lives, self._sent = 0, False

    def reset(self, seed: int) -> Outcome:
        screen, info = self._ale.reset(seed=seed)
        self._lives = int(info["lives"][0])
        return Outcome({"image": screen.reshape(self.spaces.images["image"])})

    def prepare(self, action: np.ndarray) -> None:
        if not self._sent:
            self._ale.send(action.reshape(1))
            self._sent = True

    def step(self, action: np.ndarray) -> Outcome:
        total = 0.0
        for _ in range(self._spec.action_repeat):
            self.prepare(action)
            self._sent = False
            screen, reward, terminated, truncated, info = self._ale.recv()
            total += float(reward[0])
            if terminated[0] or truncated[0]:
                break
        before, self._lives = self._lives, int(info["lives"][0])
        return Outcome(
            {"image": screen.reshape(self.spaces.images["image"])},
            total,
            bool(terminated[0]),
            bool(truncated[0]),
            life_lost=self._spec.life_loss_is_terminal and self._lives < before,
        )

    def close(self) -> None:
        if self._sent:  # a stop came between `prepare` and `step`
            self._ale.recv()
        self._ale.close()
