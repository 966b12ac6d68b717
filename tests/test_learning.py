"""Each method reaches a known optimum from pixels, in seconds."""

from statistics import fmean

import pytest
import torch
from helpers import TOYS, fit, small, toy_data

from zoo.callbacks import Evaluation
from zoo.methods import CURL, Fusion, ModelFree

QUICK = {
    "rainbow": {"lr": 2e-3, "gamma": 0.9, "value_limit": 2, "atoms": 21, "target_every": 1, "target_tau": 0.1},
    "sac": {"lr": 2e-3, "gamma": 0.9, "alpha_start": 0.02},
}


def learn(method, backbone, settings=None, precision="32-true", seed=0, held_out=0, steps=700, **arguments):
    data, evaluation = toy_data(TOYS[backbone], steps, seed), Evaluation(episodes=40, held_out_decisions=held_out)
    fit(small(method, data, QUICK[backbone] | (settings or {}), **arguments), data, evaluation, precision=precision)
    return evaluation


@pytest.mark.parametrize("backbone", TOYS)
@pytest.mark.parametrize(("method", "precision"), [(ModelFree, "32-true"), (CURL, "bf16-mixed"), (Fusion, "32-true")])
def test_the_optimum_is_reached(method, backbone, precision):
    assert learn(method, backbone, precision=precision, steps=850).score > 0.9


@pytest.mark.parametrize("backbone", TOYS)
def test_the_task_cannot_be_solved_without_bootstrapping(backbone):
    # Such an agent's moves are arbitrary, so one seed may be lucky.
    assert fmean(learn(ModelFree, backbone, {"gamma": 0}, seed=seed).score for seed in range(3)) < 0.7


def test_the_contrastive_head_matches_views_of_unseen_episodes_only_when_trained():
    def accuracy(weight):
        evaluation = learn(CURL, "rainbow", held_out=600, objectives={"contrastive": {"weight": weight}})
        return evaluation.held_out["contrastive/accuracy"]

    assert accuracy(0) + 0.2 < accuracy(1) > 0.6  # chance is 1/32


@pytest.mark.parametrize("backbone", TOYS)
@pytest.mark.parametrize(("ending", "value"), [("", 1 / (1 - 0.8)), ("Terminal", 1 / (1 - 0.8 * 0.8))])
def test_values_bootstrap_through_a_time_limit_and_stop_at_a_terminal_state(backbone, ending, value):
    data = toy_data(f"toys:Treadmill{'Continuous' * (backbone == 'sac')}{ending}-v0", 600)
    quick = {
        "sac": {"critic_tau": 0.3, "encoder_tau": 0.3, "alpha_start": 1e-4},
        "rainbow": {"target_tau": 0.3, "target_every": 1, "priority_exponent": 0, "layer_norm": False},
    }
    agent = small(ModelFree, data, {"gamma": 0.8, "lr": 5e-3} | quick[backbone])
    fit(agent, data)
    net, features = agent.backbone, torch.ones(1, 1)
    q = net.q(net.projection(features), 0 * features) if backbone == "sac" else net._values(net.head(features, None))
    assert q.mean().item() == pytest.approx(value, abs=0.5)
