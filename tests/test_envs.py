"""The simulators follow their protocols."""

import os
import subprocess
import sys
from contextlib import closing

import gymnasium as gym
import numpy as np
import pytest
from helpers import NEEDS_BOX2D, toy_data

import zoo
from zoo.data import Atari100kDataModule, DMControlDataModule
from zoo.data.collector import Collector
from zoo.data.replay import Replay
from zoo.envs import env_spec
from zoo.errors import ZooError
from zoo.names import ATARI_GAMES, DMC_SIBLINGS, DMC_TASKS
from zoo.seeding import episode_seed


def roll(spec, seed, decisions):
    with closing(zoo.make_env(spec, seed=seed)) as env:
        obs, info = env.reset()
        steps = [(obs, 0.0, False, False, info)]
        while len(steps) <= decisions and not any(steps[-1][2:4]):
            steps.append(env.step(env.action_space.sample()))
        assert all(step[0] in env.observation_space for step in steps)
    return steps


def pixels(steps):
    return np.array([step[0]["image"] for step in steps])


def test_there_are_26_games():
    assert len(set(ATARI_GAMES)) == 26


@pytest.mark.parametrize("game", ATARI_GAMES)
def test_every_game_plays(game):
    frames = pixels(roll(f"atari_{game}", 0, 100))[:, -1]
    assert frames.shape[1:] == (64, 64, 1)
    assert frames.std(0).any()


def test_the_names_cover_the_control_suite():
    roll("dmc_cartpole", 0, 0)  # chooses the GL back end before dm_control is imported
    from dm_control import suite

    assert set(DMC_TASKS.values()) == {task for task in suite.ALL_TASKS if task[0] != "lqr"}


@pytest.mark.parametrize(
    ("task", "decisions"),
    [("cartpole", 12_500), ("cheetah", 25_000), ("cup", 25_000), ("reacher", 25_000), ("walker", 50_000)],
)
def test_dmcontrol_budgets_count_simulator_steps(task, decisions):
    assert DMControlDataModule(task).budget == decisions
    assert pixels(roll(f"dmc_{task}", 0, 3)).std(0).any()


def test_atari_budgets_count_decisions():
    assert Atari100kDataModule("pong").budget == 100_000


def test_a_dmcontrol_episode_is_1000_steps_with_summed_rewards_and_ends_by_the_clock():
    def idle(repeat):
        with closing(zoo.make_env({"name": "dmc_cartpole_balance", "action_repeat": repeat})) as env:
            env.reset(seed=0)
            steps = [env.step(np.zeros(1)) for _ in range(-(-1000 // repeat))]
            with pytest.raises(gym.error.ResetNeeded):
                env.step(np.zeros(1))
        assert [step[2:4] for step in steps[-2:]] == [(False, False), (False, True)]
        return sum(step[1] for step in steps)

    assert 500 < idle(50) == pytest.approx(idle(300))


def test_actions_are_rescaled_to_each_dimensions_own_bounds():
    with closing(zoo.make_env("dmc_quadruped_walk")) as env:
        env.reset()
        inner = env.simulator._env
        for action, bound in [(1, inner.action_spec().maximum), (-1, inner.action_spec().minimum)]:
            env.step(np.full(12, action))
            assert inner.physics.data.ctrl == pytest.approx(bound)
        assert len(set(bound)) > 1


def test_small_shadows_barely_change_the_picture():
    small, full = (pixels(roll({"name": "dmc_cheetah", "small_shadows": on}, 0, 2)) for on in (True, False))
    assert 0 < np.abs(small.astype(int) - full).mean() < 3


def test_depth_is_an_extra_and_no_observation():
    obs, *_, info = roll({"name": "dmc_cheetah", "extras": ["depth"]}, 0, 1)[-1]
    assert list(obs) == ["image"]
    assert 0.5 < info["extras"]["depth"].min() < 5 < info["extras"]["depth"].max() <= 20


@pytest.mark.parametrize("domain", DMC_SIBLINGS)
def test_a_sibling_tasks_reward_is_what_that_task_would_have_paid(domain):
    task, *others = DMC_SIBLINGS[domain]
    with closing(zoo.make_env({"name": f"dmc_{domain}_{task}", "other_tasks": others, "action_repeat": 1})) as env:
        env.reset(seed=0)
        extras, physics = env.step(env.action_space.high / 2)[4]["extras"], env.simulator._env.physics
        for other in others:
            with closing(zoo.make_env(f"dmc_{domain}_{other}")) as sibling:
                real = sibling.simulator._env
                assert np.array_equal(real.physics.model.geom_size, physics.model.geom_size)
                real.physics.set_state(physics.get_state())
                real.physics.set_control(physics.control())
                real.physics.forward()
                assert extras[f"reward/{other}"] == pytest.approx(real.task.get_reward(real.physics), abs=1e-6)


def test_supersampling_averages_a_larger_picture():
    small, large = (
        roll({"name": "dmc_cartpole"} | size, 0, 0)[0][0]["image"][0] for size in ({"size": 32, "supersample": 2}, {})
    )
    assert np.abs(small - large.reshape(32, 2, 32, 2, 3).mean((1, 3))).max() <= 1


def test_take_cover_pays_for_each_tic_until_death_and_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    steps = roll("doom_take_cover", 0, 1000)
    assert {step[1] for step in steps[1:-1]} == {4}
    assert steps[-1][2:4] == (True, False)
    assert not list(tmp_path.iterdir())


def test_take_covers_scalar_action_is_its_three_moves():
    def after(action, **spec):
        with closing(zoo.make_env({"name": "doom_take_cover"} | spec)) as env:
            env.reset(seed=0)
            return [env.step(action) for _ in range(5)][-1][0]["image"].tobytes()

    moves = [after(move) for move in range(3)]
    assert len(set(moves)) == 3
    assert [after([value], scalar_action=True) for value in (-0.4, 0.3, 0.4)] == moves


def test_an_observation_can_show_the_action_that_led_to_it():
    env = zoo.make_env({"name": "dmc_reacher", "observation": "state", "frames": 2, "shows_action": True})
    assert env.reset()[0]["action"].tolist() == [[0, 0], [0, 0]]
    env.step([0.5, -0.25])
    assert env.step([3, 0])[0]["action"].tolist() == [[0.5, -0.25], [1, 0]]
    assert not env.reset()[0]["action"].any()
    env.close()


def test_distractors_move_behind_the_task_and_change_nothing_else():
    spec = {"name": "dmc_cheetah", "frames": 1}
    plain, distracted, again, other = (
        roll(spec | {"distractors": distractors}, seed, 8)
        for distractors, seed in ((False, 1), (True, 1), (True, 1), (True, 2))
    )
    assert [step[1] for step in plain] == [step[1] for step in distracted]
    assert np.array_equal(pixels(distracted), pixels(again))
    plain, distracted, other = (pixels(steps)[:, 0].astype(int) for steps in (plain, distracted, other))
    sky = np.s_[:, :12]
    assert abs(np.diff(distracted[sky], axis=0)).mean() > 2 + abs(np.diff(plain[sky], axis=0)).mean()
    assert abs(distracted[sky] - other[sky]).mean() > 10
    body = distracted.max(-1) > 128
    assert body.any((1, 2)).all()
    assert np.median(abs(distracted - plain)[body]) < 3


@NEEDS_BOX2D
def test_car_racing_pays_as_gymnasiums_does():
    theirs, ours = gym.make("CarRacing-v3"), zoo.make_env("car_racing")
    theirs.reset(seed=3), ours.reset(seed=3)
    expected = sum(theirs.step(np.array([0, 1, 0], np.float32))[1] for _ in range(40))
    assert sum(ours.step([0, 1, -0.5])[1] for _ in range(10)) == pytest.approx(expected)
    assert expected > 0


@pytest.mark.parametrize(
    ("name", "module", "extra"), [("car_racing", "Box2D", "car"), ("doom_take_cover", "vizdoom", "doom")]
)
def test_a_missing_extra_is_named_with_its_install_command(name, module, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ZooError, match=rf'pip install -e ".\[{extra}\]"'):
        zoo.make_env(name)


def test_a_repeated_atari_action_plays_the_same_game_and_is_paid_for():
    held, plain = (zoo.make_env({"name": "atari_ms_pacman", "frames": 1, "action_repeat": n}) for n in (3, 1))
    held.reset(seed=0), plain.reset(seed=0)
    total = 0
    for action in [2, 3, 3, 4] * 15:
        obs, reward, *_ = held.step(action)
        steps = [plain.step(action) for _ in range(3)]
        assert np.array_equal(obs["image"], steps[-1][0]["image"])
        assert reward == sum(step[1] for step in steps)
        total += reward
    assert total > 0
    assert env_spec({"name": "atari_pong", "action_repeat": 3}).steps_per_decision == 3


def test_emulators_that_work_side_by_side_play_the_same_games(monkeypatch):
    def rows(threads):
        monkeypatch.setattr("torch.get_num_threads", lambda: threads)
        envs = [zoo.make_env({"name": "atari_pong", "action_repeat": 2, "max_episode_frames": 200}) for _ in range(2)]
        Collector(envs, replay := Replay(envs[0].spaces, 99, 2), None, 0).collect_until(120, "random")
        envs[0].simulator.prepare(np.array(0))
        envs[0].close()
        return replay.columns

    np.testing.assert_equal(rows(2), rows(1))


def test_my_way_home_supplies_depth_position_and_loops():
    env = zoo.make_env("doom_my_way_home", seed=0)
    extras = [env.reset()[1]["extras"]]
    for action in [3] * 30 + [1] * 13 + [3] * 30:  # there, round, and back
        extras.append(env.step(action)[4]["extras"])
    env.close()
    depth, position, loop = (np.stack([each[name] for each in extras]) for name in ("depth", "position", "loop"))
    assert depth.shape[1:] == (4, 16)
    assert depth[30, :, 6:10].mean() < depth[0, :, 6:10].mean()  # a wall has come nearer
    assert np.ptp(position, axis=0).max() > 64
    assert not loop[:10].any()


def test_an_atari_episode_is_a_whole_game_with_raw_rewards():
    steps = roll("atari_ms_pacman", 0, 5000)
    assert sum(info["life_lost"] for *_, info in steps) == 3
    assert steps[-1][2:4] == (True, False)
    assert max(step[1] for step in steps) >= 10
    assert not steps[0][0]["image"][:-1].any(), "a first stack is padded with zeros"


def test_atari_skips_four_frames_and_has_a_minimal_action_set_and_no_sticky_actions():
    steps = roll({"name": "atari_pong", "max_episode_frames": 400}, 0, 5000)
    assert (400 - 30) // 4 <= len(steps) - 1 <= 400 // 4
    assert steps[-1][2:4] == (False, True)
    assert zoo.make_env("atari_pong").action_space.n == 6
    recorded = {"frameskip": 4, "sticky_actions": 0, "noop_max": 30, "max_episode_frames": 108_000}
    assert recorded.items() <= env_spec("atari_pong").protocol().items()


@pytest.mark.parametrize(
    "name",
    [
        "atari_ms_pacman",
        "atari_kung_fu_master",
        "dmc_reacher",
        "doom_take_cover",
        pytest.param("car_racing", marks=NEEDS_BOX2D),
    ],
)
def test_a_seed_and_the_actions_fix_an_episode_whatever_came_before(name):
    def episode(env, seed):
        env.action_space.seed(0)
        env.reset(seed=seed)
        return pixels(
            [env.step(env.action_space.sample()) for _ in range(120 if name.startswith(("atari", "dmc")) else 20)]
        )

    with closing(zoo.make_env(name)) as env:
        first, other, again = episode(env, 1), episode(env, 2), episode(env, 1)
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("name", ["atari_ms_pacman", "dmc_cartpole", "doom_take_cover"])
def test_a_video_shows_the_episode_that_was_scored(name):
    spec = env_spec(name)
    assert [step[1] for step in roll(spec, 3, 100)] == [step[1] for step in roll(spec.for_video(), 3, 100)]


def test_evaluation_never_uses_a_training_seed():
    def seeds(purpose):
        return [episode_seed(seed, purpose, index) for seed in range(20) for index in range(50)]

    assert max(seeds("train")) < min(seeds("score") + seeds("curve") + seeds("held out"))


def test_a_resized_image_is_height_by_width():
    obs, *_ = roll({"name": "gym", "id": "toys:Counter-v0", "size": [24, 48], "frames": 2}, 0, 1)[-1]
    assert obs["camera"].shape == (2, 24, 48, 3)
    assert obs["camera"][:, 5, 40, 0].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("env_id", "message"),
    [
        ("toys:Liar-v0", "declares .*'observation'.* but returned .*'camera'.*'state'"),
        ("toys:Unbounded-v0", "finite bounds"),
        ("toys:Seeek-v0", "Did you mean: `Seek`"),
        ("no_such_package:Seek-v0", "no_such_package"),
    ],
)
def test_an_unfit_env_is_refused_with_the_reason(env_id, message):
    with pytest.raises(ZooError, match=message):
        toy_data(env_id, 100).spaces  # noqa: B018


def in_a_fresh_process(code, **variables):
    env = {k: v for k, v in os.environ.items() if k not in ("MUJOCO_GL", "PYOPENGL_PLATFORM", "DISPLAY")}
    return subprocess.run([sys.executable, "-c", code], env=env | variables, capture_output=True, text=True)


def test_rendering_needs_no_variable_and_torchs_compiler_still_loads_after_it():
    done = in_a_fresh_process(
        "import zoo; env = zoo.make_env('dmc_cheetah'); env.reset();"
        "import torch; torch.optim.Adam([torch.zeros(1)]).step(); torch.utils._triton.has_triton_package();"
        "print(env.reset()[0]['image'].std() > 10)"
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "True\n", "")


def test_without_opengl_the_error_gives_the_install_command():
    done = in_a_fresh_process("import zoo; zoo.make_env('dmc_cheetah')", MUJOCO_GL="off")
    assert "Unset MUJOCO_GL=off" in done.stderr
    assert "apt-get install libegl1" in done.stderr
