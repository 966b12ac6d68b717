"""Tiny environments whose right answers are known. Every method's tests share them."""

import itertools
import os
import signal
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete


class Seek(gym.Env):
    """Two moves along a track, towards a goal that is drawn at one end. The pay comes a step later.

    The optimum is 1. Random play gets 0, and so does any agent that cannot see or cannot look ahead.
    """

    observation_space = Box(0, 255, (24, 24, 1), np.uint8)

    def __init__(self, continuous=False):
        self.continuous = continuous
        self.action_space = Box(0, 10, (1,), np.float32) if continuous else Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.goal, self.position, self.moves = self.np_random.choice([-1, 1]), 0.0, 0
        self.scenery = self.np_random.integers(0, 256, (2, 6), np.uint8).repeat(4, 0).repeat(4, 1)
        return self.draw(), {}

    def step(self, action):
        self.moves += 1
        if not (over := self.moves == 3):
            self.position += float(action[0]) / 5 - 1 if self.continuous else action - 1
        return self.draw(), over * self.goal * self.position / 2, over, False, {}

    def draw(self):
        image = np.zeros((24, 24), np.uint8)
        image[:4, slice(0, 8) if self.goal < 0 else slice(16, 24)] = 255
        left = round(10 + 4 * self.position)
        image[6:10, left : left + 4] = 255
        image[12:15, : 6 * self.moves] = 255
        image[16:] = self.scenery // 2  # no use for the task, but it tells episodes apart
        return image[..., None]


class Slide(gym.Env):
    """A bar on a track pays for being near the marked end. It moves at once, and episodes end by the clock.

    Random play gets about 0 and the optimum is 1. A model whose actions are off by a row cannot predict it.
    """

    observation_space = Box(0, 255, (16, 16, 1), np.uint8)
    STEPS = 20

    def __init__(self, continuous=False):
        self.continuous = continuous
        self.action_space = Box(-1, 1, (1,), np.float32) if continuous else Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.goal, self.position, self.time = self.np_random.choice([-1, 1]), 0.0, 0
        return self.draw(), {}

    def step(self, action):
        self.time += 1
        self.position = np.clip(self.position + (float(action[0]) if self.continuous else action - 1), -1, 1)
        return self.draw(), self.goal * self.position / self.STEPS, False, self.time == self.STEPS, {}

    def draw(self):
        image = np.zeros((16, 16), np.uint8)
        image[:4, slice(0, 8) if self.goal < 0 else slice(8, 16)] = 255
        image[4:] = 255 * np.exp(-(((np.arange(16) - 7.5 - 5 * self.position) / 3) ** 2))
        return image[..., None]


class Corridor(gym.Env):
    """A bar walks along six places above a clock, and every self-supervised task has an answer.

    Leaving the left end costs 1, and leaving the right end pays 1. With a `trapdoor` that also throws the bar to a
    random place, which is the only surprise there is. `loop` says that the left end has been visited.
    """

    observation_space = Box(0, 255, (16, 16, 1), np.uint8)
    STEPS = 32

    def __init__(self, continuous=False, trapdoor=False):
        self.continuous, self.trapdoor = continuous, trapdoor
        self.action_space = Box(-1, 1, (1,), np.float32) if continuous else Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.time, self.returned = self.np_random.integers(1, 5), 0, False
        return self.draw(), self.info()

    def step(self, action):
        reward = float(self.place > 4.5) - float(self.place < 0.5)
        self.time += 1
        self.place = np.clip(self.place + (float(action[0]) if self.continuous else action - 1), 0, 5)
        if self.trapdoor and reward > 0:
            self.place = self.np_random.integers(6)
        self.returned |= reward < 0
        return self.draw(), reward, False, self.time == self.STEPS, self.info()

    def info(self):
        return {"depth": 1 + np.abs(np.arange(16) - 3 * self.place) * np.ones((4, 1)), "loop": self.returned}

    def draw(self):
        image = np.zeros((16, 16), np.uint8)
        image[:12] = 255 * np.exp(-(((np.arange(16) - 1 - 2.6 * self.place) / 1.5) ** 2))
        image[12:, self.time % 16] = 0 if self.trapdoor else 255
        return image[..., None]


class Recall(gym.Env):
    """A cue is shown once. Two blank steps later, naming it pays 1 and the other answer costs 1."""

    observation_space, action_space = Box(-1, 1, (1,), np.float32), Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.time = self.np_random.integers(2), 0
        return np.float32([2 * self.cue - 1]), {}

    def step(self, action):
        self.time += 1
        over = self.time == 3
        return np.zeros(1, np.float32), over * (1.0 if action == self.cue else -1.0), over, False, {}


class Treadmill(gym.Env):
    """Pays 1 at every step, and ends at the fifth: by the clock, or for real. Nothing shows the time."""

    observation_space = Box(-1, 1, (1,), np.float32)

    def __init__(self, continuous=False, terminates=False):
        self.action_space = Box(-1, 1, (1,), np.float32) if continuous else Discrete(2)
        self.terminates = terminates

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return np.ones(1, np.float32), {}

    def step(self, action):
        self.time += 1
        over = self.time == 5
        return np.ones(1, np.float32), 1.0, over and self.terminates, over and not self.terminates, {}


class Counter(gym.Env):
    """Shows its time and the last action, in a wide image and a vector. Episodes last 3 to 8 steps."""

    observation_space = Dict(camera=Box(0, 255, (16, 32, 3), np.uint8), state=Box(0, 2**31, (3,), np.float32))
    action_space = Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time, self.length = 0, self.np_random.integers(3, 9)
        self.episode = self.np_random.integers(1, 2**20)
        return self.observe(0), {"position": [0, 0]}

    def step(self, action):
        self.time += 1
        over = self.time == self.length
        return self.observe(action), 10.0 * self.time, False, over, {"position": [self.time, -self.time]}

    def observe(self, action):
        return {
            "camera": np.full((16, 32, 3), self.time + 1, np.uint8),
            "state": np.array([self.episode, self.time, action], np.float32),
        }


class Unrepeatable(Counter):
    """Ignores its seed, as an env with a real robot or a server behind it does."""

    seeds = itertools.count()

    def reset(self, *, seed=None, options=None):
        obs, info = super().reset(seed=next(self.seeds))
        self.length = 1000
        return obs, info


class Liar(Counter):
    observation_space = Box(0, 255, (16, 32, 3), np.uint8)


class Unbounded(Counter):
    action_space = Box(-np.inf, np.inf, (1,), np.float32)


class Stalling(Seek):
    """It dawdles while a file named `stall` exists, so that a test can catch its run in the middle."""

    def step(self, action):
        if Path("stall").exists() and any(Path().glob("*/*/metrics.csv")):
            time.sleep(0.1)
        return super().step(action)


class Crashing(Seek):
    def step(self, action):
        if Path("crash").exists():
            os.kill(os.getpid(), signal.SIGKILL)
        return super().step(action)


gym.register("Stalling-v0", Stalling)
gym.register("Crashing-v0", Crashing)
gym.register("Seek-v0", Seek)
gym.register("SeekContinuous-v0", Seek, kwargs={"continuous": True})
gym.register("Slide-v0", Slide)
gym.register("SlideContinuous-v0", Slide, kwargs={"continuous": True})
for continuous, terminates in itertools.product([False, True], repeat=2):
    name = f"Treadmill{'Continuous' * continuous}{'Terminal' * terminates}-v0"
    gym.register(name, Treadmill, kwargs={"continuous": continuous, "terminates": terminates})
gym.register("CorridorContinuous-v0", Corridor, kwargs={"continuous": True})
gym.register("Trapdoor-v0", Corridor, kwargs={"trapdoor": True})
for env in (Corridor, Recall, Counter, Liar, Unbounded):
    gym.register(f"{env.__name__}-v0", env)
gym.register("Unrepeatable-v0", Unrepeatable, max_episode_steps=70)
