"""ViZDoom's TakeCover (Kempka et al. 2016, arXiv:1605.02097): dodge fireballs, for a point at every tic survived."""

import tempfile
from contextlib import chdir
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field, PositiveInt

from zoo.envs.base import EnvSpec, Outcome, Simulator, extra, resized
from zoo.spaces import Spaces

EPISODE_TICS = 2100
_BUTTONS = ([1, 0], [0, 0], [0, 1])  # left, stay, right
_KEPT_ROWS = 400 / 480  # World Models cuts off the floor


class DoomSpec(EnvSpec):
    size: int = Field(64, ge=16, le=480)
    frames: PositiveInt = 3
    action_repeat: int = Field(4, ge=1, le=EPISODE_TICS)
    scalar_action: bool = False  # World Models' form: one number, whose thirds are left, stay and right

    evaluation_episodes: ClassVar[int] = 100

    @property
    def shortest_episode(self) -> int:
        return max(1, 50 // self.action_repeat)

    @property
    def typical_episode(self) -> int:
        return max(1, 700 // self.action_repeat)

    @property
    def decisions_per_second(self) -> float:
        return max(1, round(35 / self.action_repeat))

    def simulator(self) -> Simulator:
        return _Doom(self)

    def protocol(self) -> dict[str, Any]:
        return super().protocol() | {"episode_tics": EPISODE_TICS}

    def for_video(self) -> Self:
        return self.model_copy(update={"size": 240, "frames": 1})


class _Doom(Simulator):
    def __init__(self, spec: DoomSpec) -> None:
        vizdoom = extra("vizdoom", "doom")
        self._spec, self._home = spec, tempfile.TemporaryDirectory()
        self._game = game = vizdoom.DoomGame()
        game.load_config(str(Path(vizdoom.scenarios_path) / "take_cover.cfg"))
        game.set_window_visible(False)
        game.set_screen_format(vizdoom.ScreenFormat.RGB24)
        game.set_screen_resolution(vizdoom.ScreenResolution.RES_160X120)
        game.set_episode_timeout(EPISODE_TICS)
        with chdir(self._home.name):  # the engine writes its settings where it starts
            game.init()
        self.spaces = Spaces(
            images={"image": (spec.size, spec.size, 3)},
            frames=spec.frames,
            actions=1 if spec.scalar_action else len(_BUTTONS),
            discrete=not spec.scalar_action,
        )
        self._frame: dict[str, np.ndarray] = {}

    def reset(self, seed: int) -> Outcome:
        self._game.set_seed(seed)
        self._game.new_episode()
        return Outcome(self._look())

    def step(self, action: np.ndarray) -> Outcome:
        move = np.digitize(action.item(), [-1 / 3, 1 / 3]) if self._spec.scalar_action else action.item()
        reward = self._game.make_action(_BUTTONS[move], self._spec.action_repeat)
        over, dead = self._game.is_episode_finished(), self._game.is_player_dead()
        return Outcome(self._look(), reward, terminated=dead, truncated=over and not dead)

    def close(self) -> None:
        self._game.close()
        self._home.cleanup()

    def _look(self) -> dict[str, np.ndarray]:
        """The engine draws nothing once an episode is over, so its last frame is repeated."""
        if state := self._game.get_state():
            screen = state.screen_buffer
            self._frame = {
                "image": resized(screen[: round(len(screen) * _KEPT_ROWS)], self._spec.size, self._spec.size)
            }
        return self._frame
