"""Each world model learns a toy's dynamics from pixels, and its agent reaches the optimum by dreaming alone."""

import numpy as np
import pytest
from helpers import MODEL_BASED, SMALL_PPO, fit, random_play, small_model_based, toy_data

import zoo
from zoo.callbacks import Evaluation
from zoo.methods import Dreamer, ModelFree, WorldModels

ENVS = ["toys:Slide-v0", "toys:SlideContinuous-v0"]


def learn(method, env, settings=None, steps=600):
    data, evaluation = toy_data(env, steps), Evaluation(episodes=10, held_out_decisions=0)
    agent = small_model_based(method, data, settings)
    fit(agent, data, evaluation)
    return agent, evaluation


@pytest.mark.parametrize("env", ENVS)
@pytest.mark.parametrize("method", MODEL_BASED)
def test_the_optimum_is_reached_and_predictions_follow_the_actions(method, env):
    agent, evaluation = learn(method, env, steps=700 if method is Dreamer else 600)
    assert evaluation.score > 0.8
    errors = agent.held_out_metrics(random_play(agent, env), 0)  # its own play soon stands still
    assert 2 * errors["open_loop/model"] < min(errors["open_loop/last_frame"], errors["open_loop/shuffled_actions"])

    real = zoo.make_env({"name": "gym", "id": env, "frames": 1}, seed=0)
    moves = [-1, 1, 1, -1, -1, 1]
    actions = [move + 1 if agent.spaces.discrete else np.array([move], np.float32) for move in moves]
    observations = [real.reset()[0]] + [real.step(action)[0] for action in actions]
    frames, rewards = agent.imagine(observations[:2], actions)
    assert rewards.shape == (5,)

    def place(image):
        return np.sign(np.round((image[8:, :, 0].mean(0).argmax() - 7.5) / 5))

    assert [place(frame) for frame in frames["observation"]] == [place(o["observation"][-1]) for o in observations[2:]]


@pytest.mark.parametrize("env", ENVS)
def test_the_first_dreamers_returns_and_actor_reach_it_too(env):
    first = {"arrival_reward": True, "squashed": True, "gradient": "dynamics", "normalise_returns": False, "entropy": 0}
    settings = {"behaviour": first, "cross_episodes": False, "exploration": {"start": 0.3, "end": 0.3}}
    assert learn(Dreamer, env, settings)[1].score > 0.8


def test_categorical_latents_and_two_hot_heads_reach_it_too():
    settings = {"rssm": {"classes": 4}, "reward_bins": 255, "reward_weight": 10, "behaviour": {"bins": 255}}
    assert learn(Dreamer, ENVS[0], settings)[1].score > 0.8


def test_a_controller_evolves_in_the_real_env_within_the_budget():
    controller = {"trains_in": "real", "population": 8, "rollouts": 2}
    agent, evaluation = learn(WorldModels, ENVS[1], {"controller": controller, "memory": {"updates": 1}}, steps=5000)
    assert evaluation.score > 0.7
    assert agent.trainer.datamodule.collector.decisions == 5000


@pytest.mark.parametrize("env", ["toys:Seek-v0", "toys:SeekContinuous-v0"])
def test_ppo_reaches_the_optimum(env):
    data, evaluation = toy_data(env, 4000), Evaluation(episodes=40)
    fit(ModelFree(data.spaces, "ppo", SMALL_PPO | {"rollout": 16}), data, evaluation)
    assert evaluation.score > 0.9


@pytest.mark.parametrize(("ending", "value"), [("", 1 / (1 - 0.8)), ("Terminal", 2.62)])
def test_ppos_values_bootstrap_through_a_time_limit_and_stop_at_a_terminal_state(ending, value):
    # 2.62 is the mean of the discounted returns from the five steps.
    data = toy_data(f"toys:Treadmill{ending}-v0", 6000)
    agent = ModelFree(data.spaces, "ppo", SMALL_PPO | {"rollout": 16, "lr": 1e-2, "mix": 1})
    fit(agent, data)
    assert agent.backbone.outputs(agent.encode({"observation": np.ones((1, 1))}))[1].item() == pytest.approx(
        value, abs=0.5
    )
