"""ViZDoom (Kempka et al. 2016, arXiv:1605.02097).

TakeCover: dodge fireballs, for a point at every tic survived. MyWayHome: find the vest in a maze, for one point.
"""

import tempfile
from abc import abstractmethod
from contextlib import chdir
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from zoo.envs.base import Arrays, EnvSpec, Outcome, Simulator, extra, resized
from zoo.envs.loops import closes_loop
from zoo.spaces import Spaces

EPISODE_TICS = 2100
_EXTRAS: dict[str, tuple[int, ...]] = {"depth": (4, 16), "position": (2,), "loop": ()}
_HORIZON = slice(24, 96)  # the rows of the depth buffer that show more than floor and ceiling

Extra = Literal["depth", "position", "loop"]


class DoomSpec(EnvSpec):
    size: int = Field(64, ge=16, le=480)
    frames: PositiveInt = 3
    grey: bool = False
    action_repeat: int = Field(4, ge=1, le=EPISODE_TICS)
    extras: tuple[Extra, ...] = ()
    loop_distance: PositiveFloat = 64.0  # map units; a loop comes back this near, after going twice as far

    evaluation_episodes: ClassVar[int] = 100
    buttons: ClassVar[tuple[list[int], ...]]  # of each action
    kept_rows: ClassVar[float] = 1.0

    @property
    def decisions_per_second(self) -> float:
        return max(1, round(35 / self.action_repeat))

    @property
    def continuous(self) -> bool:
        return False

    @abstractmethod
    def terminated(self, game: Any, reward: float) -> bool: ...

    def simulator(self) -> Simulator:
        return _Doom(self)

    def protocol(self) -> dict[str, Any]:
        return super().protocol() | {"episode_tics": EPISODE_TICS}

    def for_video(self) -> Self:
        return self.model_copy(update={"size": 240, "frames": 1, "grey": False, "extras": ()})


class TakeCoverSpec(DoomSpec):
    scalar_action: bool = False  # World Models' form: one number, whose thirds are left, stay and right

    buttons = ([1, 0], [0, 0], [0, 1])
    kept_rows = 400 / 480  # World Models cuts off the floor

    @property
    def shortest_episode(self) -> int:
        return max(1, 50 // self.action_repeat)

    @property
    def typical_episode(self) -> int:
        return max(1, 700 // self.action_repeat)

    @property
    def continuous(self) -> bool:
        return self.scalar_action

    def terminated(self, game: Any, reward: float) -> bool:
        return game.is_player_dead()


class MyWayHomeSpec(DoomSpec):
    extras: tuple[Extra, ...] = ("depth", "position", "loop")

    buttons = ([0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1])  # wait, turn left, turn right, go forward

    @property
    def typical_episode(self) -> int:
        return EPISODE_TICS // self.action_repeat

    def terminated(self, game: Any, reward: float) -> bool:
        return reward > 0


class _Doom(Simulator):
    def __init__(self, spec: DoomSpec) -> None:
        vizdoom = extra("vizdoom", "doom")
        self._spec, self._home = spec, tempfile.TemporaryDirectory()
        self._game = game = vizdoom.DoomGame()
        game.load_config(str(Path(vizdoom.scenarios_path) / f"{spec.name.removeprefix('doom_')}.cfg"))
        game.set_window_visible(False)
        game.set_screen_format(vizdoom.ScreenFormat.GRAY8 if spec.grey else vizdoom.ScreenFormat.RGB24)
        game.set_screen_resolution(vizdoom.ScreenResolution.RES_160X120)
        game.set_episode_timeout(EPISODE_TICS)
        game.set_living_reward(max(0, game.get_living_reward()))  # as in ICM: time costs nothing
        game.set_depth_buffer_enabled("depth" in spec.extras)
        game.set_available_game_variables([vizdoom.GameVariable.POSITION_X, vizdoom.GameVariable.POSITION_Y])
        with chdir(self._home.name):  # the engine writes its settings where it starts
            game.init()
        self.spaces = Spaces(
            images={"image": (spec.size, spec.size, 1 if spec.grey else 3)},
            extras={name: _EXTRAS[name] for name in spec.extras},
            frames=spec.frames,
            actions=1 if spec.continuous else len(spec.buttons),
            discrete=not spec.continuous,
        )
        self._frame: Arrays = {}
        self._path, self._steps = np.zeros((EPISODE_TICS + 1, 2), np.float32), 0

    def reset(self, seed: int) -> Outcome:
        self._game.set_seed(seed)
        self._game.new_episode()
        self._steps = 0
        return Outcome(self._look())

    def step(self, action: np.ndarray) -> Outcome:
        spec = self._spec
        move = np.digitize(action.item(), [-1 / 3, 1 / 3]) if spec.continuous else action.item()
        reward = self._game.make_action(spec.buttons[move], spec.action_repeat)
        self._steps += 1
        over, terminated = self._game.is_episode_finished(), spec.terminated(self._game, reward)
        return Outcome(self._look(), reward, terminated, truncated=over and not terminated)

    def close(self) -> None:
        self._game.close()
        self._home.cleanup()

    def _look(self) -> Arrays:
        """The engine draws nothing once an episode is over, so its last frame is repeated."""
        if state := self._game.get_state():
            spec, screen = self._spec, np.atleast_3d(state.screen_buffer)
            self._path[self._steps] = state.game_variables
            self._frame = {
                "image": resized(screen[: round(len(screen) * spec.kept_rows)], spec.size, spec.size),
                "position": self._path[self._steps].copy(),
            }
            if "depth" in spec.extras:
                depth = state.depth_buffer[_HORIZON, :, None].astype(np.float32)
                self._frame["depth"] = resized(depth, *_EXTRAS["depth"])[..., 0]
            if "loop" in spec.extras:
                closed = closes_loop(self._path[: self._steps + 1], spec.loop_distance, 2 * spec.loop_distance)
                self._frame["loop"] = np.array(closed, np.float32)
        return self._frame
