"""What Gymnasium allows either trains, or is refused at the start with the cause."""

import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Sequence, Text, Tuple

import zoo
from zoo.files import BUNDLED
from zoo.recipes import resolve
from zoo.train import compose

MODELS = sorted(path.stem for path in (BUNDLED / "configs/model").iterdir())
MODELS = [model for model in MODELS if model not in ("navigation", "sac", "rainbow")]  # each needs a special env
MODELS.remove("dreamer")  # its hybrids run all of it
TRAIN = "train recipe=debug env=gym env.id=Any-v0 steps=200"
TRAIN += " evaluation.episodes=1 evaluation.held_out_batches=1 video_decisions=2 run_dir=run"
TWO, UNIT = Discrete(2), Box(-1, 1, (1,))


def image(*shape):
    return Box(0, 255, shape, np.uint8)


class Anything(gym.Env):
    """It returns samples of its space, and insists on valid actions."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(self, sees, does, length, render_mode=None):
        self.observation_space, self.action_space, self.length, self.render_mode = sees, does, length, render_mode

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        self.time = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        assert action in self.action_space
        self.time += 1
        return self.observation_space.sample(), np.float32(self.time % 3 - 1), self.time == self.length, False, {}

    def render(self):
        return np.full((400, 600, 3), self.time, np.uint8)


@pytest.fixture
def register():
    yield lambda sees, does=TWO, length=20: gym.register("Any-v0", lambda **kw: Anything(sees, does, length, **kw))
    gym.registry.pop("Any-v0", None)


CASES = {
    "odd image": (image(3, 37, 21), Box(np.float32([[0, -5]]), np.float32([[1, 9]])), 20, ""),
    "dictionary": (
        Dict(a=image(16, 16), b=Box(0, 1, (20, 30, 4)), c=Dict(d=Discrete(3, start=2), e=Box(-np.inf, np.inf, (2,)))),
        Discrete(3, start=-1),
        20,
        "",
    ),
    "vector": (Box(-1, 1, (4,), np.float64), UNIT, 20, ""),
    "one step": (image(24, 24, 1), TWO, 1, ""),
    "endless and tiny": (image(3, 5, 1), Discrete(1), None, "env.max_episode_steps=30"),
    "rendered": (Text(3), Box(0, 3, (2,), np.int64), 20, "env.render=true"),
}


REFUSED = {
    ("curl", "vector"): "Use model=sac or rainbow",
    ("unreal", "vector"): "this env has none",
    ("simple", "vector"): "simple predicts one image",
    ("simple", "dictionary"): "simple predicts one image",
    ("loss_is_reward", "one step"): "No episode so far holds a window",
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("model", MODELS)
def test_every_method_acts_and_updates_or_says_why_not(cli, register, model, case):
    register(*CASES[case][:3])
    done = cli(f"{TRAIN} model={model} {CASES[case][3]} dry_run=true")
    if cause := REFUSED.get((model, case)):
        assert (done.code, cause in done.err) == (1, True)
    else:
        assert (done.code, done.err) == (0, "")


@pytest.mark.parametrize(
    ("case", "model"), list(zip(CASES, ["simple", "dreamer", "icm", "world_models", "unreal", "ppo"], strict=True))
)
def test_a_whole_run_gives_an_agent_that_acts(cli, register, model, case):
    register(*CASES[case][:3])
    done = cli(f"{TRAIN} model={model} {CASES[case][3]}")
    assert (done.code, done.err) == (0, "")
    assert json.loads(Path("run/result.json").read_text())["decisions"] == 200
    agent = zoo.load("run")
    env = zoo.make_env(agent.env_spec, seed=0)
    assert agent.act(env.reset()[0]) in env.action_space


@pytest.mark.parametrize(
    ("sees", "more", "shapes"),
    [
        (image(3, 40, 30), "", {"observation": (40, 30, 3)}),
        (image(480, 640, 3), "", {"observation": (64, 88, 3)}),
        (image(480, 640, 3), "env.size=null", {"observation": (480, 640, 3)}),
        (image(2, 2), "", {"observation": (64, 64, 1)}),
        (Box(0, 1, (3, 3)), "", {"observation": (9,)}),
        (Tuple([MultiDiscrete([2, 3]), MultiBinary(4)]), "", {"0": (5,), "1": (4,)}),
        (UNIT, "env.render=true", {"image": (64, 96, 3)}),
    ],
)
def test_what_the_agent_sees(register, sees, more, shapes):
    register(sees)
    assert resolve(compose(f"env=gym env.id=Any-v0 model=rainbow {more}".split()))[0].spaces.frame_shapes == shapes


def test_a_float_image_is_scaled_by_its_bounds(register, monkeypatch):
    register(space := Box(-1, 1, (16, 16)))
    monkeypatch.setattr(space, "sample", lambda: np.float32([-1, 0.5, 1, 7] * 64).reshape(16, 16))
    obs, _ = zoo.make_env({"name": "gym", "id": "Any-v0"}).reset()
    assert obs["observation"][-1, 0, :4, 0].tolist() == [0, 191, 255, 255]


@pytest.mark.parametrize(
    ("sees", "does", "cause"),
    [
        (Sequence(TWO), TWO, "env.render=true"),
        (Dict(), TWO, "at least one part"),
        (image(4, 84, 84, 3), TWO, "env.frames does the stacking"),
        (Box(-np.inf, np.inf, (84, 84, 3)), TWO, "An image needs finite bounds"),
        (UNIT, MultiDiscrete([2, 2]), "Use Discrete, or a Box"),
        (UNIT, Box(-3e38, 3e38, (1,)), "finite bounds"),
    ],
)
def test_the_rest_is_refused_before_anything_is_written(cli, register, sees, does, cause):
    register(sees, does)
    refused = cli(TRAIN)
    assert (refused.code, cause in refused.err) == (1, True)
    assert not list(Path().iterdir())


@pytest.mark.parametrize("model", ["sac", "dreamer"])
def test_dmcontrols_state_baseline_sees_no_image_and_stands_apart(cli, model):
    done = cli(f"train model={model} env=dmc_cartpole env.observation=state recipe=debug run_dir=run")
    assert (done.code, done.err) == (0, "")
    spaces = zoo.load("run").spaces
    assert (spaces.images, sum(spaces.vectors.values())) == ({}, 5)
    assert "env.observation=state" in cli("leaderboard run").out
