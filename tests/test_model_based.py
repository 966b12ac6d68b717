"""The world models' contracts: the papers' sizes, what may reach what, and what users call."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import (
    BRIEF,
    MODEL_BASED,
    NEEDS_BOX2D,
    batches_by_phase,
    experiment,
    same_weights,
    small_model_based,
    toy_data,
)
from PIL import Image

import zoo
from zoo.errors import ZooError
from zoo.methods import Dreamer, Plan2Explore, SimPLe, WorldModels
from zoo.nn.compiling import compile_marked

MODELS = [method.name for method in MODEL_BASED]
DEBUG = (
    "recipe=debug video_decisions=0 evaluation.curve_every=10000 evaluation.episodes=1 evaluation.held_out_batches=1"
)
SLIDE = "toys:SlideContinuous-v0"


def prepared(method, settings=None, env=SLIDE):
    data = toy_data(env, 60)
    agent = small_model_based(method, data, BRIEF[method] | (settings or {}))
    return agent, batches_by_phase(agent, data)


def count(module):
    return sum(parameter.numel() for parameter in module.parameters())


@pytest.mark.parametrize(
    ("env", "counts"),
    [
        pytest.param("car_racing", (4_348_547, 422_368, 867), marks=NEEDS_BOX2D),
        ("doom_take_cover", (4_446_915, 1_678_785, 1_088)),
    ],
)
def test_world_models_has_the_papers_parameter_counts(env, counts):
    agent = experiment("world_models", env, "paper").build_method()
    assert (count(agent.vision), count(agent.memory), agent.controller.numel()) == counts


@pytest.mark.parametrize(("model", "features"), [("dreamer", 230), ("plan2explore", 460)])
def test_the_paper_dreamer_has_the_papers_shapes_and_schedule(model, features):
    agent = experiment(model, "dmc_cheetah", "paper").build_method()
    assert (agent.encoder.features, agent.rssm.features) == (1024, features)
    assert agent.objectives["reconstruction"].decoder.heads[0].grid == (1, 1, 1024)
    warmup, learn = agent.schedule(500_000)
    assert (warmup.decisions, learn.updates * learn.chunk / learn.decisions) == (2500, 100)


def test_the_paper_simple_has_the_papers_sizes_and_loop():
    agent = experiment("simple", "atari_pong", "paper").build_method()
    assert agent.spaces.images == {"image": (105, 80, 3)}
    sizes = [tuple(up.positions.signal.shape) for up in agent.model.ups]
    assert sizes == [(4, 3, 768), (7, 5, 768), (14, 10, 768), (27, 20, 384), (53, 40, 192), (105, 80, 96)]
    phases = agent.schedule(102_400)
    assert [phase.decisions for phase in phases if phase.name == "collect"] == [6400] * 16
    assert sum(phase.updates for phase in phases if phase.name == "model") == 375_000
    assert sum(phase.updates for phase in phases if phase.name == "policy") * 16 * 50 == 16_000_000


# benchmarks/gpu.py checks every method on both suites.
@pytest.mark.parametrize(
    ("model", "env"), list(zip(MODELS, ["dmc_cartpole env.action_repeat=20", "atari_pong"] * 2, strict=True))
)
def test_a_debug_run_leaves_a_prediction_and_an_agent_that_repeats_its_score(cli, model, env):
    steps = 1000 if env.startswith("dmc") else 100
    assert cli(f"train model={model} env={env} steps={steps} {DEBUG} run_dir=run").code == 0
    result = json.loads(Path("run/result.json").read_text())
    assert json.loads(cli("evaluate run --json --episodes 1").out)["returns"] == result["returns"]
    assert Image.open("run/prediction.png").size == (20 * 34, 6 * 34)


@pytest.mark.parametrize(
    "settings",
    [
        "dreamer env=dmc_cheetah dreamer.batch_size=1 dreamer.length=2",
        "plan2explore env=atari_pong plan2explore.batch_size=1 plan2explore.length=2",
        "world_models env=doom_take_cover world_models.vision.batch_size=1 world_models.memory.batch_size=1 "
        "world_models.memory.length=2 world_models.controller.horizon=2 world_models.controller.rollouts=1 "
        "world_models.controller.population=4",
        "simple env=atari_pong simple.model.channels=[8,8,8,8,8,8,8] simple.model.batch_size=1 simple.model.targets=1 "
        "simple.model.recurrent=4 simple.ppo.envs=1 simple.ppo.rollout=2 steps=320",
        "ppo env=atari_pong ppo.rollout=2",
    ],
    ids=lambda settings: settings.split()[0],
)
def test_the_paper_recipe_updates(cli, settings):
    assert "It will take about" in cli(f"train recipe=paper dry_run=true model={settings}").out


@pytest.mark.parametrize("method", MODEL_BASED)
def test_images_of_any_shape_and_vectors_are_predicted_or_refused(cli, method):
    done = cli(f"train model={method.name} {DEBUG} env=gym env.id=toys:Counter-v0 env.size=[18,30] run_dir=run")
    if method is SimPLe:
        assert "simple predicts one image" in done.err
        return
    agent = zoo.load("run")
    obs, _ = zoo.make_env({"name": "gym", "id": "toys:Counter-v0", "size": [18, 30]}).reset()
    frames, _ = agent.imagine([obs], [0, 1])
    assert {name: (x.shape, x.dtype) for name, x in frames.items()} == {
        "camera": ((2, 18, 30, 3), np.uint8),
        "state": ((2, 3), np.float32),
    }


@pytest.mark.parametrize("method", MODEL_BASED)
def test_imagine_samples_by_its_seed_and_refuses_bad_input(method):
    agent, batches = prepared(method)
    optimizers = agent.configure_optimizers()
    for phase in [*batches] * 10:
        agent.update(phase, batches[phase], optimizers)
    obs, actions = zoo.make_env({"name": "gym", "id": SLIDE, "frames": 1}).reset()[0], [np.ones(1)] * 8

    def rewards(seed):
        return agent.imagine([obs], actions, seed).rewards.tolist()

    assert rewards(None) == rewards(None)
    assert rewards(1) == rewards(1) != rewards(2)
    for observations, wrong in [([], actions), (obs, actions), ([obs, obs], actions[:1])]:
        with pytest.raises(ZooError, match="a list of observations"):
            agent.imagine(observations, wrong)
    for wrong in ([0], [np.ones(2)], [np.array([np.nan])], [["left"]]):
        with pytest.raises(ZooError, match="must be 1 finite numbers"):
            agent.imagine([obs], wrong)


@pytest.mark.parametrize("method", [Dreamer, WorldModels])
def test_a_recurrent_agent_forgets_at_an_episodes_start(method):
    agent, _ = prepared(method)
    for tensor in agent.state_dict().values():
        if tensor.is_floating_point() and not tensor.any():
            tensor.normal_(std=0.1, generator=torch.Generator().manual_seed(0))

    def second_action(brightness, first):
        player, frames = agent.player(0), np.full((2, 1, 1, 16, 16, 1), 100, np.uint8)
        frames[0] = brightness
        player({"observation": frames[0]}, np.zeros(1, np.float32), np.array([True]), "evaluate")
        return player({"observation": frames[1]}, np.zeros(1, np.float32), np.array([first]), "evaluate").item()

    assert second_action(0, first=True) == second_action(255, first=True)
    assert second_action(0, first=False) != second_action(255, first=False)


def test_a_sequence_that_crosses_an_episodes_end_starts_afresh():
    rssm, generator = prepared(Dreamer)[0].rssm, torch.Generator().manual_seed(0)
    embedding, action = torch.randn(6, 1, 32, generator=generator), torch.randn(6, 1, 1, generator=generator)
    first = torch.tensor([0, 0, 0, 1, 0, 0], dtype=torch.bool)[:, None]
    alone = rssm.filter(embedding[3:], torch.cat([0 * action[:1], action[4:]]), first[:3], None)
    torch.testing.assert_close(rssm.filter(embedding, action, first, None).states[3:], alone.states)


@pytest.mark.parametrize(("phase", "leaks"), [("explore", False), ("few-shot", True)])
def test_no_task_reward_reaches_the_model_or_the_explorer_until_few_shot(phase, leaks):
    def trained(reward):
        agent, batches = prepared(Plan2Explore, {"max_grad_norm": 1e-3})  # so that a shared clip would show
        batches[phase]["sequences"].reward.fill_(reward)
        optimizers = agent.configure_optimizers()
        for _ in range(3):
            agent.update(phase, batches[phase], optimizers)
        return agent

    poor, rich = trained(0), trained(100)
    assert not same_weights(poor.task, rich.task)
    for part in ("encoder", "rssm", "objectives", "continuation"):
        assert same_weights(getattr(poor, part), getattr(rich, part)) != leaks
    assert same_weights(poor.explorer, rich.explorer)
    assert same_weights(poor.ensemble, rich.ensemble)


def test_settling_trains_the_tasks_behaviour_alone_and_takes_no_step():
    (agent, batches), (before, _) = (prepared(Plan2Explore, {"few_shot": 0, "settling": 0.5}) for _ in range(2))
    _, explore, settle = agent.schedule(1000)
    assert (settle.name, settle.decisions, settle.updates) == ("settle", 0, explore.updates // 2)
    assert not agent.extendable
    agent.update("settle", batches["settle"], agent.configure_optimizers())
    changed = [name for name, x in agent.state_dict().items() if not torch.equal(x, before.state_dict()[name])]
    assert all(name.startswith("task.behaviour.") for name in changed)
    assert {name.split(".")[2] for name in changed} >= {"actor", "critic"}
    assert prepared(Plan2Explore, {"settling": 0.5})[0].schedule(1000)[-1].name == "few-shot"


def test_the_ensemble_trains_no_other_part():
    def trained(explorer):
        agent, _ = prepared(Plan2Explore, {"explorer": explorer, "max_grad_norm": 1e9})
        agent.update("explore", prepared(Dreamer)[1]["learn"], agent.configure_optimizers())
        return agent

    curious, control = trained("disagreement"), trained("random")
    assert same_weights(curious.encoder, control.encoder)
    assert same_weights(curious.rssm, control.rssm)
    assert not same_weights(curious.ensemble, control.ensemble)


def test_one_exploration_run_serves_three_tasks(cli):
    command = f"train model=plan2explore env=dmc_walker env.action_repeat=20 steps=1000 {DEBUG}"
    assert cli(command, "env.other_tasks=[stand,run]", "plan2explore.few_shot=0", "run_dir=run").code == 0
    result = json.loads(Path("run/result.json").read_text())
    assert list(result["other_tasks"]) == ["dmc_walker_stand", "dmc_walker_run"]
    again = json.loads(cli("evaluate run --task run --episodes 1 --json").out)
    assert (again["env"], again["returns"]) == ("dmc_walker_run", result["other_tasks"]["dmc_walker_run"]["returns"])
    assert "Its other tasks are: stand, run" in cli("evaluate run --task fly").err
    assert "['stand', 'run']" in cli(command, "env.other_tasks=[swingup]").err

    # The other tasks only read: without them the same run takes place.
    cli(command, "plan2explore.few_shot=0", "evaluation.held_out_decisions=0", "run_dir=alone")
    assert same_weights(zoo.load("alone").explorer, zoo.load("run").explorer)


def test_simples_ramps_end_within_the_first_round_at_any_budget():
    for updates in (30, 3000):
        agent = small_model_based(SimPLe, toy_data(SLIDE, 60), {"model": {"updates": updates}})
        assert agent.ramps()[1] < 1e-3
        agent.fitted.fill_(3 * updates)
        assert torch.stack([*agent.ramps()[0], agent.ramps()[1]]).tolist() == pytest.approx([1, 0.5, 0.8, 1])


def test_simple_clips_each_pixels_loss_by_itself():
    model = small_model_based(SimPLe, toy_data(SLIDE, 60), {"model": {"clip": 10}}).model
    last, pixels = torch.full((3,), 100, dtype=torch.uint8), torch.zeros(3, requires_grad=True)
    model.pixel_losses(last, pixels, torch.tensor([100, 103, 104], dtype=torch.uint8)).sum().backward()
    assert (pixels.grad != 0).tolist() == [False, False, True]  # 3² is under the clip of 10, and 4² over it


def test_phases_that_take_no_real_step_are_logged_too(cli):
    cli("train model=world_models recipe=debug env=gym env.id=toys:Seek-v0 video_decisions=0 run_dir=run")
    rows = [row for row in csv.DictReader(Path("run/metrics.csv").read_text().splitlines()) if row["memory/latent"]]
    assert [int(row["updates"]) for row in rows] == [*range(6, 11), *range(21, 26)]


@pytest.mark.parametrize("method", MODEL_BASED)
def test_the_traced_updates_have_no_graph_break_and_equal_the_eager_ones(method, monkeypatch):
    real = torch.compile
    monkeypatch.setattr(torch, "compile", lambda function, **options: real(function, backend="aot_eager", **options))
    torch.compiler.reset()
    (eager, batches), (traced, _) = prepared(method), prepared(method)
    compile_marked(traced)
    for phase in batches.keys() - {"few-shot"}:
        expected, got = (a.update(phase, batches[phase], a.configure_optimizers()).metrics for a in (eager, traced))
        torch.testing.assert_close(got, expected, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("model", ["dreamer", "plan2explore", "ppo"])
def test_another_objective_trains_beside_the_methods_own(cli, model):
    assert (
        cli(
            f"train model={model} objectives=[contrastive] env=gym env.id=toys:Seek-v0 steps=100 {DEBUG} run_dir=run"
        ).code
        == 0
    )
    assert "contrastive/accuracy" in Path("run/metrics.csv").read_text()
    if model != "ppo":
        agent = zoo.load("run")
        assert same_weights(agent.objectives["contrastive"].key.copy[0].units, agent.encoder.units)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("model=simple objectives=[contrastive]", "simple takes no objectives"),
        ("model=curl objectives=[reconstruction]", "trains a world model's state"),
        ("model=dreamer reconstruction.separate_encoder_lr=1", "cannot take a separate_encoder_lr"),
        ("model=dreamer model.backbone=sac", "takes no backbone"),
        ("model=plan2explore dreamer.lr=1", "this run has no dreamer"),
        ("model=plan2explore env.extras=[reward/x]", "kept for the zoo"),
        ("model=world_models steps=8", "Raise steps"),
        ("model=simple steps=6", "Raise steps"),
        ("model=ppo steps=6", "Raise steps"),
    ],
)
def test_a_senseless_run_is_refused_with_the_reason(cli, settings, message):
    assert message in cli(f"train recipe=debug env=gym env.id=toys:Seek-v0 {settings}").err
    assert not list(Path().iterdir())
