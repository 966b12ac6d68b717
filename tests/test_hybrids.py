"""The objectives that train a world model without its decoder."""

import math

import pytest
import torch
from helpers import DECODER, DREAMER, ON_WORLD_MODELS, experiment, first_batches, fit, random_play, toy_data

from zoo.callbacks import Evaluation
from zoo.errors import ZooError
from zoo.methods import ContrastiveDreamer, Dreamer, Plan2Explore
from zoo.methods.dreamer import SEQUENCES
from zoo.nn.compiling import compile_marked
from zoo.nn.measures import quotient
from zoo.objectives import Encoded

SLIDE = "toys:SlideContinuous-v0"
VIEWER = {"reconstruction": {"decoder": DECODER, "shapes_state": False}}


def explored(objectives):
    """Plan2Explore's model never sees the reward, so all that its state holds comes from the objectives."""
    data, evaluation = toy_data(SLIDE, 850), Evaluation(episodes=10, held_out_decisions=0)
    agent = Plan2Explore(data.spaces, DREAMER | {"explorer": "random"}, VIEWER | objectives)
    fit(agent, data, evaluation)
    return agent, evaluation.score


# Unshifted: in this toy a shifted key looks like a neighbouring state, which holds the accuracy near 0.13.
ALONE = {"contrastive_state": {"shift": 0}, "contrastive_dynamics": {"shift": 0}, "verified_dynamics": {"weight": 30}}


@pytest.mark.parametrize("name", ALONE)
def test_it_alone_gives_a_state_in_which_the_task_is_solved(name):
    agent, score = explored({name: {"lr": 5e-3} | ALONE[name]})
    assert score > 0.7
    measures = agent.held_out_metrics(random_play(agent, SLIDE), 0)  # its own play soon stands still
    accuracies = [quotient(value) for key, value in measures.items() if key.endswith("accuracy")]
    assert min(accuracies) > measures[f"{name}/chance"] + 0.1


def test_without_any_of_them_it_is_not():
    assert explored({})[1] < 0.5


def filtered(objectives):
    data = toy_data(SLIDE, 420)
    agent = Dreamer(data.spaces, DREAMER, VIEWER | objectives)
    for parameter in agent.objectives.parameters():
        torch.nn.init.normal_(parameter, std=0.1, generator=torch.Generator().manual_seed(0))
    batch = first_batches(agent, data)[SEQUENCES]
    embeddings, (states, _) = agent._filter(batch.obs, batch.action, batch.first, torch.Generator().manual_seed(0))
    return agent, batch, Encoded(batch.observation(0), embeddings[0], states, embeddings)


def test_the_query_of_the_dynamics_has_not_seen_the_frame_that_it_picks():
    agent, batch, encoded = filtered({"contrastive_dynamics": {}})
    loss = agent.objectives["contrastive_dynamics"].loss(batch, encoded, torch.Generator())["loss"]
    (gradient,) = torch.autograd.grad(loss, encoded.embeddings)
    assert gradient.flatten(1).any(1).tolist() == [True, True, True, False]


def test_the_verifier_is_not_shown_the_next_state():
    agent, batch, encoded = filtered({"verified_dynamics": {}})
    loss = agent.objectives["verified_dynamics"].loss(batch, encoded, torch.Generator())["loss"]
    (gradient,) = torch.autograd.grad(loss, encoded.states)
    assert gradient.flatten(1).any(1).tolist() == [True, True, True, False]


def test_equal_rewards_count_once_and_the_right_one_is_learned():
    agent, batch, encoded = filtered({"contrastive_reward": {}})
    head, place = agent.objectives["contrastive_reward"], torch.arange(64).clamp(max=3).view(4, 16)
    batch, encoded = batch._replace(reward=place.float()), encoded._replace(states=torch.eye(36)[place])
    optimizer = torch.optim.Adam(head.parameters(), 0.03)
    for _ in range(100):
        optimizer.zero_grad()
        (measures := head.loss(batch, encoded, None))["loss"].backward()
        optimizer.step()
    assert (quotient(measures["accuracy"]), measures["chance"]) == (1, 61 / 64)
    assert 0 <= measures["loss"] < 0.1 * math.log(4)  # with its 60 equals as negatives it could not fall below ln 61


def test_the_contrastive_dreamers_decoder_is_a_viewer_unless_the_user_says_otherwise():
    def shapes(agent):
        return agent.objectives["reconstruction"].settings.shapes_state

    plain, decoding = (
        experiment("contrastive_dreamer", "gym", "fast", env={"name": "gym", "id": SLIDE}, **more)
        for more in ({}, {"reconstruction": {"shapes_state": True}})
    )
    assert (shapes(plain.build_method()), shapes(ContrastiveDreamer(plain.spaces))) == (False, False)
    assert shapes(decoding.build_method())
    assert "reconstruction.shapes_state" in decoding.changed.keys() - plain.changed.keys()


@pytest.mark.parametrize("recipe", ["fast", "paper"])
def test_a_hybrid_has_dreamers_settings(recipe):
    dreamer, hybrid = (experiment(model, "atari_pong", recipe) for model in ("dreamer", "verified_dreamer"))
    assert (hybrid.backbone_settings, hybrid.env) == (dreamer.backbone_settings, dreamer.env)


@pytest.mark.parametrize("name", ON_WORLD_MODELS)
def test_what_needs_the_state_before_the_update_is_refused(name):
    for setting, value in {"as_reward": "loss", "separate_encoder_lr": 1e-3}.items():
        with pytest.raises(ZooError, match=setting):
            Dreamer(toy_data(SLIDE, 420).spaces, DREAMER, {name: {setting: value}})


def test_they_trace_without_a_graph_break(monkeypatch):
    agent, batch, encoded = filtered({name: {} for name in ON_WORLD_MODELS[1:]})

    def measures():
        return agent._heads().held_out(batch, {}, encoded, torch.Generator().manual_seed(0))

    eager, real = measures(), torch.compile
    monkeypatch.setattr(torch, "compile", lambda function, **options: real(function, backend="eager", **options))
    compile_marked(agent)
    torch.testing.assert_close(measures(), eager)
