"""Plays in real environments and writes what happens to the replay."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch

from zoo.batch import Arrays, Player
from zoo.data.replay import FRAME, Replay
from zoo.envs import ZooEnv
from zoo.errors import NotFiniteError
from zoo.seeding import derive, episode_seed
from zoo.spaces import MEMORY


class _Stream:
    """One environment, and all that is needed to bring another to the same state."""

    def __init__(self, env: ZooEnv) -> None:
        self.env = env
        self.episodes = 0  # begun so far
        self.actions: list[np.ndarray] = []  # of the current episode
        self.obs: Arrays = {}
        self.reward = self.score = 0.0
        self.over = True

    def begin(self, seed: int) -> dict[str, Any]:
        self.obs, info = self.env.reset(seed=seed)
        self.actions, self.reward, self.score, self.over = [], 0.0, 0.0, False
        return self._row(info, action=0, terminal=False)

    def step(self, action: np.ndarray) -> dict[str, Any]:
        self.obs, self.reward, terminated, truncated, info = self.env.step(action)
        self.actions.append(action)
        self.score += self.reward
        self.over = terminated or truncated
        return self._row(info, action, terminal=terminated or info["life_lost"])

    def _row(self, info: dict[str, Any], action: Any, terminal: bool) -> dict[str, Any]:
        frames = {name: stack[-1] for name, stack in self.obs.items()} | info["extras"]
        floats = {"reward": self.reward} | {k: x.sum() for k, x in frames.items() if x.dtype != np.uint8}
        for name, value in floats.items():
            if not math.isfinite(value):
                raise NotFiniteError(f"The environment's {name}", f"at decision {len(self.actions)} of an episode")
        row = {"action": action, "reward": self.reward, "age": len(self.actions), "last": self.over}
        return row | {"terminal": terminal} | {FRAME + name: frame for name, frame in frames.items()}


class Collector:
    """All environments write a row at each step. One whose episode has ended writes the next one's first."""

    def __init__(self, envs: list[ZooEnv], replay: Replay, player: Player, seed: int, purpose: str = "train") -> None:
        self.replay, self.player = replay, player
        self._streams = [_Stream(env) for env in envs]
        self._seed, self._purpose = seed, purpose
        self.decisions = 0
        self.scores: list[float] = []  # of the finished episodes, raw
        self.restarts: list[int] = []  # the decisions at which an episode could not be restored

    def collect_until(self, decisions: int, behaviour: str) -> None:
        """Come as near to that count as whole steps allow, and never pass it."""
        streams = self._streams
        while self.decisions < decisions:
            playing = sum(not stream.over for stream in streams)
            if self.decisions + playing > decisions:
                return
            actions = self._choose(behaviour) if playing else []
            prepare((stream.env, action) for stream, action in zip(streams, actions, strict=False) if not stream.over)
            rows = []
            for index, stream in enumerate(streams):
                if stream.over:
                    stream.episodes += 1
                    rows.append(stream.begin(self._episode_seed(index)))
                else:
                    rows.append(stream.step(actions[index]))
                    if stream.over:
                        self.scores.append(stream.score)
            if MEMORY in self.replay.spaces.extras:
                states = self.player.recalled(MEMORY)
                for index, row in enumerate(rows):
                    row[FRAME + MEMORY] = 0 if states is None else states[index]
            self.replay.add(rows)
            self.decisions += playing

    def state_dict(self) -> dict[str, Any]:
        return {
            "decisions": self.decisions,
            "scores": torch.tensor(self.scores, dtype=torch.float64),
            "restarts": self.restarts,
            "player": self.player.state_dict(),
            "streams": [
                {
                    "episodes": stream.episodes,
                    "actions": torch.from_numpy(np.array(stream.actions)),
                    "obs": {name: torch.from_numpy(stack) for name, stack in stream.obs.items()},
                    "score": stream.score,
                    "over": stream.over,
                }
                for stream in self._streams
            ],
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore each simulator by seeding its episode and playing the same actions. The replay comes first."""
        self.decisions, self.scores, self.restarts = state["decisions"], state["scores"].tolist(), state["restarts"]
        self.player.load_state_dict(state["player"])
        for index, (stream, saved) in enumerate(zip(self._streams, state["streams"], strict=True)):
            stream.episodes = saved["episodes"]
            if saved["episodes"] and not saved["over"] and not self._replay_episode(index, saved):
                self.restarts.append(self.decisions)
                stream.over = True
                self.replay.cut_episode(index)
            if stream.over:  # the policy still sees it once, beside the other streams
                stream.obs = {name: stack.numpy() for name, stack in saved["obs"].items()}

    def _replay_episode(self, index: int, saved: dict[str, Any]) -> bool:
        stream = self._streams[index]
        stream.begin(self._episode_seed(index))
        for action in saved["actions"].numpy():
            stream.step(action)
            if stream.over:
                return False
        same = all(np.array_equal(stream.obs[name], stack.numpy()) for name, stack in saved["obs"].items())
        return same and stream.score == saved["score"]

    def _episode_seed(self, index: int) -> int:
        return episode_seed(self._seed, self._purpose, index, self._streams[index].episodes)

    def _choose(self, behaviour: str) -> Any:
        streams, spaces = self._streams, self.replay.spaces
        if behaviour == "random":
            rng = np.random.default_rng(derive(self._seed, self._purpose, "random", self.replay.written))
            if spaces.discrete:
                return rng.integers(spaces.actions, size=len(streams))
            return rng.uniform(-1, 1, (len(streams), spaces.actions)).astype(np.float32)
        actions = self.player(
            stack_observations([stream.obs for stream in streams]),
            np.array([stream.reward for stream in streams], np.float32),
            np.array([not stream.actions for stream in streams]),
            behaviour,
        )
        if not np.isfinite(actions).all():
            raise NotFiniteError("The policy's action", f"at decision {self.decisions}")
        return actions


def prepare(steps: Iterable[tuple[ZooEnv, np.ndarray]]) -> None:
    """Let simulators work side by side, unless the run is to keep to one core."""
    for env, action in steps if torch.get_num_threads() > 1 else ():
        env.simulator.prepare(np.asarray(action))


def stack_observations(observations: list[Arrays]) -> Arrays:
    return {name: np.stack([obs[name] for obs in observations]) for name in observations[0]}
