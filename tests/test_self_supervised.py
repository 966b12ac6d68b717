"""a2c, and the methods that are built from a backbone and objectives."""

import json
from pathlib import Path
from statistics import fmean

import numpy as np
import pytest
import torch
from helpers import SMALL_A2C, corridor, experiment, first_batches, fit, same_weights, toy_data
from pytorch_lightning import Callback

import zoo
from zoo.analyses.probing import fit_and_test
from zoo.batch import Request, Split
from zoo.data.episodes import play, record
from zoo.data.samplers import make_sampler
from zoo.envs.loops import closes_loop
from zoo.methods import CPC, ICM, UNREAL, LossIsReward, ModelFree, Navigation
from zoo.nn.calibration import calibrate, initialise_from_data, learning_rates
from zoo.nn.encoder import Encoder, EncoderSettings
from zoo.nn.optim import RMSProp
from zoo.spaces import MEMORY

FEED_FORWARD = SMALL_A2C | {"lstm": []}


def score(agent, data):
    fit(agent, data)
    return fmean(episode.score for episode in play(agent, data.env_spec, 20, 0))


@pytest.mark.parametrize(
    ("method", "env", "options"),
    [
        (ModelFree, "CorridorContinuous", None),
        (UNREAL, "Corridor", None),
        (LossIsReward, "Corridor", {"mode": "pretrain", "epochs": 2, "batch_size": 32}),
        (Navigation, "Corridor", None),
        (CPC, "Corridor", None),
    ],
)
def test_the_return_rises(method, env, options):
    """Random play gets 0, and the optimum is about 29."""
    data = corridor(2000, env)
    assert score(method(data.spaces, "a2c", SMALL_A2C, **({"options": options} if options else {})), data) > 22


def test_only_the_lstm_recalls_a_cue():
    def recalled(lstm):
        data = toy_data("toys:Recall-v0", 2500)
        return score(ModelFree(data.spaces, "a2c", SMALL_A2C | {"lstm": lstm}), data)

    assert recalled([16]) > 0.85 > 0.5 > recalled([])


@pytest.mark.parametrize("objectives", [{"curiosity": {"eta": 1}}, {"inverse_dynamics": {"as_reward": "loss"}}])
def test_a_bonus_alone_leads_to_the_one_surprise(objectives):
    """The env's reward, which the learner never gets, marks the trapdoor. Random play gets less than 0."""
    data = corridor(4000, "Trapdoor")
    objectives = {name: settings | {"lr": 5e-3, "as_reward_scale": 1} for name, settings in objectives.items()}
    assert score(ModelFree(data.spaces, "a2c", FEED_FORWARD | {"extrinsic_weight": 0}, objectives), data) > 4


def test_without_extrinsic_weight_the_envs_reward_reaches_nothing():
    def updated(scale):
        data = corridor(100)
        agent = ICM(data.spaces, "a2c", SMALL_A2C | {"extrinsic_weight": 0, "reads_reward": True})
        batches = first_batches(agent, data)
        batches["backbone"].reward.add_(scale)
        agent.update("learn", batches, agent.configure_optimizers())
        return agent

    assert same_weights(updated(0), updated(5))


def test_a_replayed_window_has_the_states_that_the_policy_had():
    """Across episode ends and two layers, with the reward read and a bonus added."""
    data = corridor(600)
    agent = ICM(data.spaces, "a2c", SMALL_A2C | {"lstm": [8, 16], "reads_reward": True}, {"curiosity": {"eta": 9}})
    data.attach(agent)
    batches = [tick.batches["backbone"] for tick in data.ticks() if tick.batches]
    assert any(batch.first[1:-1].any() for batch in batches)
    for batch in batches:
        rewarded = agent.objectives.with_bonus(agent.backbone.clipped(batch), {})
        states = agent.backbone.encode(rewarded, None).states
        goes_on = ~batch.last[:-1]
        torch.testing.assert_close(states[:-1][goes_on], batch.extras[MEMORY][1:, :, -16:][goes_on])


def test_a2c_keeps_only_its_recent_play():
    data = corridor(10**9)
    data.attach(ModelFree(data.spaces, "a2c", SMALL_A2C))
    assert data.replay.capacity < 5000


@pytest.mark.parametrize(
    ("method", "arguments", "at"),
    [(UNREAL, {"objectives": {"feature_control": {"refresh_every": 3}}}, 7)]
    + [
        (LossIsReward, {"options": {"mode": "both", "init": "data", "share": 0.5, "epochs": 2}}, at)
        for at in (2, 7, 11)
    ]
    + [(ICM, {"objectives": {"depth": {"as_reward": "progress"}, "bigan": {}, "cpc": {}}}, 5)],
)
def test_it_resumes_exactly_in_every_phase(method, arguments, at, tmp_path):
    class Midway(Callback):
        def on_train_batch_end(self, trainer, agent, *_):
            if agent.updates == at and not (tmp_path / "midway.ckpt").exists():
                trainer.save_checkpoint(tmp_path / "midway.ckpt")

    data = [corridor(400) for _ in range(2)]
    whole, resumed = (method(each.spaces, "a2c", SMALL_A2C | {"optimizer": "rmsprop"}, **arguments) for each in data)
    fit(whole, data[0], Midway())
    fit(resumed, data[1], ckpt_path=tmp_path / "midway.ckpt")
    assert resumed.updates > at
    assert same_weights(whole, resumed)


def test_rmsprop_has_its_epsilon_inside_the_root():
    weight = torch.nn.Parameter(torch.zeros(1))
    weight.grad = torch.tensor([2.0])
    RMSProp([weight], lr=1, eps=0.12).step()
    assert weight.item() == pytest.approx(-2 / (0.01 * 4 + 0.12) ** 0.5)


def test_pretraining_counts_its_steps_and_leaves_the_heads_alone():
    class Watch(Callback):
        def on_train_batch_end(self, trainer, agent, outputs, tick, _):
            if tick.phase == "transfer":
                assert data.collector.decisions == pytest.approx(200, abs=4)
                assert same_weights(agent.backbone.head, fresh.backbone.head)
                assert not same_weights(agent.backbone.encoder, fresh.backbone.encoder)
                self.tasks = {name: x.clone() for name, x in agent.objectives.state_dict().items()}

    data, watch = corridor(1000), Watch()
    options = {"mode": "pretrain", "epochs": 1}
    agent, fresh = (LossIsReward(data.spaces, "a2c", FEED_FORWARD, options=options) for _ in range(2))
    fit(agent, data, watch)
    assert data.collector.decisions == pytest.approx(1000, abs=4)
    torch.testing.assert_close(dict(agent.objectives.state_dict()), watch.tasks, rtol=0, atol=0)


def test_transferring_the_convolutions_renews_the_dense_layer():
    data = corridor(1000)
    options = {"mode": "pretrain", "transfer": "convolutions", "calibrate": False}
    agent, twin = (LossIsReward(data.spaces, "a2c", FEED_FORWARD, options=options) for _ in range(2))
    agent.update("transfer", first_batches(agent, data), [])
    assert same_weights(agent.backbone.encoder.stacks, twin.backbone.encoder.stacks)
    assert not same_weights(agent.backbone.encoder.dense, twin.backbone.encoder.dense)


def test_held_out_episodes_are_never_trained_on_and_skewed_draws_are_half_zero():
    data = toy_data("toys:Counter-v0", 1)
    replay = record(ModelFree(data.spaces, "a2c", SMALL_A2C), data.env_spec, 300, 0, "train", "random")

    def episodes(held_out):
        batch = make_sampler(replay, Request(2000, 2, "whole", split=Split(4, held_out))).sample(
            np.random.default_rng(0)
        )
        return set(batch.obs["state"][..., 0].flatten().tolist())

    assert not episodes(True) & episodes(False)
    assert len(episodes(False)) / len(episodes(True)) == pytest.approx(3, abs=0.4)

    data = corridor(1)
    replay = record(ModelFree(data.spaces, "a2c", SMALL_A2C), data.env_spec, 300, 0, "train", "random")
    reward = make_sampler(replay, Request(2000, 2, "skewed")).sample(np.random.default_rng(0)).reward[-1]
    assert (reward == 0).float().mean() == pytest.approx(0.5, abs=0.04)


@pytest.fixture
def encoder_and_obs():
    torch.manual_seed(0)
    settings = EncoderSettings(convs=((8, 4, 2), (8, 3, 1)), dense=16)
    return Encoder({"image": (16, 16, 1)}, {}, 2, settings), {"image": torch.randint(256, (64, 2, 16, 16, 1)).byte()}


def test_calibration_evens_the_layers_rates_and_only_scales_the_features(encoder_and_obs):
    encoder, obs = encoder_and_obs
    layers = [encoder.stacks[0].first, encoder.stacks[0].rest[0], encoder.dense[0]]
    with torch.no_grad():
        layers[0].weight *= 30
        layers[1].bias += 1
    before = encoder(obs)
    calibrate(encoder, obs, torch.Generator().manual_seed(0))
    after = encoder(obs)
    torch.testing.assert_close(after / after.norm(), before / before.norm())
    drive = encoder.dense[0](encoder.convolved(obs))
    rates = learning_rates(layers, drive, torch.randn(drive.shape, generator=torch.Generator().manual_seed(0)))
    torch.testing.assert_close(rates, rates.mean().expand(3), rtol=1e-3, atol=0)
    assert drive.square().mean().item() == pytest.approx(1, abs=1e-3)


def test_data_dependent_initialisation_gives_each_channel_unit_deviation(encoder_and_obs):
    encoder, obs = encoder_and_obs
    initialise_from_data(encoder, obs, torch.Generator().manual_seed(0))
    stack = encoder.stacks[0]
    for drive in (stack.drive(obs["image"], 0), stack.drive(obs["image"], 1), encoder.dense[0](encoder.convolved(obs))):
        std, mean = torch.std_mean(drive.flatten(0, -2), 0)
        assert torch.allclose(std, torch.tensor(1.0), atol=1e-3)
        assert torch.allclose(mean, torch.tensor(0.1), atol=1e-3)


@pytest.mark.parametrize(
    ("path", "labels"),
    [([0, 0, 0], [0, 0, 0]), ([0, 1, 2, 3], [0] * 4), ([0, 1.5, 0], [0] * 3), ([0, 1.5, 3, 1.5, 0.5], [0, 0, 0, 0, 1])],
)
def test_a_loop_comes_back_after_going_away(path, labels):
    points = np.stack([path, np.zeros(len(path))], 1)
    assert [closes_loop(points[: n + 1], 1, 2) for n in range(len(path))] == labels


@pytest.mark.parametrize(
    ("model", "env"),
    [
        ("unreal", "dmc_cartpole env.action_repeat=10"),
        ("loss_is_reward", "atari_pong"),
        ("icm", "atari_pong"),
        ("navigation", "doom_my_way_home"),
        ("cpc", "dmc_cartpole env.action_repeat=10"),
    ],
)
def test_a_debug_run_loads_and_repeats_its_score(model, env, cli):
    brief = "evaluation.curve_episodes=0 evaluation.episodes=1 evaluation.held_out_batches=2"
    run = cli(f"train model={model} env={env} recipe=debug run_dir=run video_decisions=0 {brief}")
    assert run.code == 0, run.err
    assert ("of the encoder's gradient" in run.out) == (model != "icm")  # which has an encoder of its own
    result = json.loads(Path("run/result.json").read_text())
    assert sum(result["gradient_shares"].values()) == pytest.approx(1)
    assert json.loads(cli("evaluate run --episodes 1 --json").out)["returns"] == result["returns"]


@pytest.mark.parametrize("recipe", ["fast", "paper"])
@pytest.mark.parametrize("model", ["a2c", "unreal", "loss_is_reward", "icm", "navigation", "cpc"])
def test_each_recipe_builds_on_both_suites(model, recipe):
    for env in ("dmc_cheetah_run", "atari_ms_pacman")[: 1 if model == "navigation" else 2]:
        built = experiment(model, env, recipe)
        shared = recipe == "fast" and model in ("unreal", "loss_is_reward", "icm")
        assert built.backbone == (("sac" if "dmc" in env else "rainbow") if shared else "a2c")
        assert ("value_replay" in built.objectives) == ((model, recipe) == ("unreal", "paper"))
        assert sum(phase.decisions for phase in built.build_method().schedule(100_000)) == 100_000


@pytest.mark.parametrize(
    "settings",
    [
        "model=unreal pixel_control.batch_size=2 value_replay.batch_size=2",
        "model=loss_is_reward objectives=[vae,bigan] loss_is_reward.batch_size=4",
        "model=icm",
        "model=cpc",
        "model=navigation env=doom_my_way_home",
    ],
)
def test_the_paper_recipe_updates(settings, cli):
    run = cli(f"train recipe=paper dry_run=true a2c.envs=1 {'' if 'env=' in settings else 'env=atari_pong'} {settings}")
    assert run.code == 0, run.err


def student_of_pong(task, decisions):
    setup = experiment("loss_is_reward", "atari_pong", "paper", loss_is_reward={"tasks": [task]})
    student = setup.build_method()
    return student, record(student, setup.env, decisions, 0, "train", "random")


def test_the_paper_recipe_learns_from_pongs_few_moving_pixels():
    student, replay = student_of_pong("verification", 400)
    assert fit_and_test(student, replay, replay, epochs=20)["verification/accuracy"] > 0.5  # chance is a quarter


@pytest.mark.parametrize("task", ["vae", "bigan"])
def test_the_paper_recipes_drawing_sends_the_encoder_no_gradient_that_all_pictures_share(task):
    student, replay = student_of_pong(task, 60)
    batch, seen = make_sampler(replay, Request(8, 1)).sample(np.random.default_rng(0)), []
    student.backbone.encoder.register_forward_hook(lambda module, inputs, features: seen.append(features))
    (gradient,) = torch.autograd.grad(student.parts[task].loss(batch, None, torch.Generator())["loss"], seen)
    assert gradient.mean(0).norm() < 1e-3 * gradient.norm()


def test_the_papers_networks():
    unreal = experiment("unreal", "atari_ms_pacman", "paper").build_method()
    assert unreal.backbone.lstm.layers[0].from_input.in_features == 256 + 1 + 9
    decoder = unreal.parts["pixel_control"].head[1]
    assert (decoder.grid, decoder.shape) == ((9, 9, 32), (20, 20, 1 + 9))
    icm = experiment("icm", "atari_ms_pacman", "paper").build_method()
    assert icm.backbone.encoder.features == icm.parts["curiosity"].encoder.features == 288


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ("model=navigation env=atari_pong", "Atari has none"),
        ("model=sac objectives=[depth]", "env.extras=[depth]"),
        ("model=cpc model.backbone=sac", "Use a2c with an lstm"),
        ("model=cpc a2c.rollout=2", "Lengthen the rollout"),
        ("model=curl loss_is_reward.mode=pretrain", "has no loss_is_reward"),
        ("model=loss_is_reward loss_is_reward.tasks=[vea]", "Did you mean 'vae'"),
        ("model=loss_is_reward env.frames=1 verification.form=which_frame", "needs a stack"),
    ],
)
def test_a_senseless_run_is_refused_before_anything_is_written(settings, reason, cli):
    run = cli(f"train recipe=debug run_dir=run {settings}")
    assert (run.code, reason in run.err, Path("run").exists()) == (1, True, False), run.err


def test_the_analyses_of_a_saved_agent(cli, monkeypatch):
    toy = "env=gym env.id=toys:Corridor-v0 a2c.lr=5e-3 a2c.gamma=0.8 a2c.envs=4"
    assert cli(f"train model=a2c recipe=debug {toy} steps=2000 video_decisions=0 run_dir=run").code == 0
    trained = zoo.load("run")

    (found,) = json.loads(cli("probe run --tasks inverse_dynamics --decisions 300 --epochs 2 --json").out)
    assert (found["measure"], found["relative"]) == ("accuracy", found["frozen"] / found["end_to_end"])
    assert "Did you mean 'vae'" in cli("probe run --tasks vea").err

    class Stop(Exception):
        pass

    def look(self, tick):
        assert same_weights(self.backbone.encoder, trained.backbone.encoder)
        assert same_weights(self.backbone.lstm, trained.backbone.lstm)
        assert not same_weights(self.backbone.head, trained.backbone.head)
        raise Stop

    with monkeypatch.context() as patch:
        patch.setattr(ModelFree, "training_step", look)
        with pytest.raises(Stop):
            cli("decapitate run --steps 600")
    assert "Recovery" in cli("decapitate run --steps 600").out
    assert json.loads(Path("run/decapitated/result.json").read_text())["model"] == "a2c-decapitated"
    assert same_weights(zoo.load("run"), trained)
