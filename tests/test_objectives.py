"""Every objective on every backbone, and that each head learns what it is meant to."""

import pytest
import torch
from helpers import DREAMER, ON_WORLD_MODELS, SMALL, SMALL_A2C, SMALL_PPO, corridor, first_batches, fit, same_weights

import zoo
from zoo.analyses.probing import fit_and_test
from zoo.data.episodes import batches_from, pooled, record
from zoo.errors import ZooError
from zoo.methods import Dreamer, LossIsReward, ModelFree, Plan2Explore
from zoo.nn.compiling import compile_marked
from zoo.nn.measures import correlation, explained, f1, quotient
from zoo.objectives import OBJECTIVES
from zoo.runs.weights import save

OFF_POLICY = SMALL | {"batch_size": 4, "n_step": 2, "warmup_decisions": 20}
LATENT = DREAMER | {"batch_size": 2, "length": 6, "warmup_decisions": 20}
HOSTS = {
    "sac": ("sac", OFF_POLICY),
    "rainbow": ("rainbow", OFF_POLICY),
    "ppo": ("ppo", SMALL_PPO | {"envs": 2, "rollout": 16, "batch_size": 32, "epochs": 1}),
    "a2c": ("a2c", SMALL_A2C | {"lstm": []}),
    "a2c+lstm": ("a2c", SMALL_A2C),
    "dreamer": (Dreamer, LATENT),
    "plan2explore": (Plan2Explore, LATENT | {"ensemble": {"hidden": [8]}}),
}
MODEL_FREE = ("sac", "rainbow", "ppo", "a2c", "a2c+lstm")
REFUSED = {
    **{name: dict.fromkeys(MODEL_FREE, "trains a world model's state") for name in ON_WORLD_MODELS},
    "cpc": dict.fromkeys(MODEL_FREE[:-1], "reads a recurrent state"),
    "loop_closure": dict.fromkeys(MODEL_FREE[:-1], "reads a recurrent state"),
    "value_replay": dict.fromkeys(("sac", "rainbow", "dreamer", "plan2explore"), "learns from replay already"),
    **{name: {"plan2explore": "must not see it"} for name in ("reward_prediction", "observation_prediction")},
}
REFUSED["contrastive_reward"]["plan2explore"] = "must not see it"
NO_REWARD = {"curiosity": "its own encoder", "value_replay": "no `errors`", "observation_prediction": "no `errors`"}


def build(host, objectives, data):
    kind, settings = HOSTS[host]
    if host in MODEL_FREE:
        return ModelFree(data.spaces, kind, settings, objectives)
    return kind(data.spaces, settings, objectives)


def data_for(host):
    return corridor(80, "CorridorContinuous" if host in ("sac", "a2c") else "Corridor")


def updated(host, objectives, compiled=False):
    """An agent after two updates on one batch, and the last metrics."""
    data = data_for(host)
    agent = build(host, objectives, data)
    batches, optimizers = first_batches(agent, data), agent.configure_optimizers()
    if compiled:
        compile_marked(agent)
    for _ in range(2):
        metrics = agent.update("explore" if host == "plan2explore" else "learn", batches, optimizers).metrics
    assert all(value.ndim == 0 and value.isfinite() for value in metrics.values())
    return agent, metrics


def encoder_of(agent):
    return agent.backbone.encoder if isinstance(agent, ModelFree) else agent.encoder


@pytest.mark.parametrize("host", HOSTS)
def test_each_pair_trains_the_encoder_or_is_refused_with_a_reason(host):
    bare, _ = updated(host, {})
    for name in OBJECTIVES:
        if reason := REFUSED.get(name, {}).get(host):
            with pytest.raises(ZooError, match=reason):
                updated(host, {name: {}})
        elif name not in bare.objectives:
            agent, metrics = updated(host, {name: {}})
            assert metrics[f"{name}/loss"] > 0
            assert not same_weights(encoder_of(agent), encoder_of(bare)) or name == "curiosity", name


@pytest.mark.parametrize("host", ["rainbow", "a2c+lstm"])
def test_with_weight_0_the_run_is_the_backbones_own(host):
    fitting = [name for name in OBJECTIVES if host not in REFUSED.get(name, {}) and name != "value_replay"]
    agent, _ = updated(host, {name: {"weight": 0} for name in fitting})
    assert same_weights(agent.backbone, updated(host, {})[0].backbone)


@pytest.mark.parametrize("kind", ["loss", "progress"])
@pytest.mark.parametrize("host", ["sac", "a2c+lstm"])
def test_any_loss_can_be_paid_as_a_reward(host, kind):
    fitting = [name for name in OBJECTIVES if host not in REFUSED.get(name, {})]
    for name in set(fitting) & set(NO_REWARD):
        with pytest.raises(ZooError, match=NO_REWARD[name]):
            updated(host, {name: {"as_reward": kind}})
    paying = [name for name in fitting if name not in NO_REWARD]
    _, metrics = updated(host, {name: {"as_reward": kind} for name in paying})
    bonuses = torch.stack([metrics[f"{name}/bonus"] for name in paying])
    assert (bonuses >= 0).all()
    assert (bonuses > 0).sum() >= len(paying) - 3 * (kind == "progress")  # one step need not lower every loss


def test_progress_is_zero_for_a_model_that_has_not_changed():
    data = data_for("a2c+lstm")
    agent = build("a2c+lstm", {name: {"as_reward": "progress"} for name in ("vae", "verification", "cpc")}, data)
    batch = first_batches(agent, data)["backbone"]
    assert torch.equal(agent.objectives.with_bonus(batch, {}).reward, batch.reward)


def test_value_replay_is_refused_beside_a_bonus():
    with pytest.raises(ZooError, match="without the bonus"):
        updated("a2c", {"value_replay": {}, "curiosity": {}})


def test_the_objectives_trace_without_a_graph_break(monkeypatch):
    real = torch.compile
    monkeypatch.setattr(torch, "compile", lambda function, **options: real(function, backend="eager", **options))
    objectives = {name: {} for name in OBJECTIVES if name not in (*ON_WORLD_MODELS, "contrastive", "value_replay")}
    torch.testing.assert_close(updated("a2c+lstm", objectives, True)[1], updated("a2c+lstm", objectives)[1])


def test_an_agent_with_every_objective_loads_whole(tmp_path):
    names = OBJECTIVES.keys() - {*ON_WORLD_MODELS, "value_replay"}
    agent, _ = updated("a2c+lstm", {name: {} for name in names} | {"contrastive": {"as_reward": "progress"}})
    save(agent, data_for("a2c+lstm").env_spec, tmp_path / "agent.safetensors")
    loaded = zoo.load(tmp_path / "agent.safetensors").state_dict()
    assert all(torch.equal(x, loaded[name]) for name, x in agent.state_dict().items() if ".copy." not in name)


CANVAS = {"latents": 8, "canvas": {"patch": 8, "decoder": {"deconvs": [[32, 2, 2]]}}}


@pytest.mark.parametrize(
    ("task", "settings", "env", "frames", "measure", "least"),
    [
        ("reward_prediction", {}, "Corridor", 1, "f1", 0.95),
        ("reward_prediction", {"rows": 3, "draw": "skewed"}, "Corridor", 1, "f1", 0.95),
        ("reward_prediction", {}, "CorridorContinuous", 2, "explained", 0.6),
        ("inverse_dynamics", {}, "Corridor", 3, "accuracy", 0.75),
        ("inverse_dynamics", {}, "CorridorContinuous", 1, "explained", 0.6),
        ("verification", {}, "Corridor", 3, "accuracy", 0.75),
        ("verification", {"form": "real_or_fake"}, "Corridor", 2, "accuracy", 0.7),
        ("verification", {"with_action": True}, "Trapdoor", 1, "accuracy", 0.7),
        ("pixel_control", {"cell": 4, "gamma": 0.5}, "Corridor", 1, "correlation", 0.6),
        ("feature_control", {"refresh_every": 10_000, "gamma": 0.5}, "Corridor", 1, "correlation", 0.5),
        ("observation_prediction", {"hidden": [64], "steps": 1}, "Corridor", 1, "reward_explained", 0.5),
        ("observation_prediction", {"hidden": [64], "steps": 1}, "Corridor", 2, "future_explained", 0.5),
        ("vae", CANVAS, "Corridor", 2, "error", 0.5),
        (
            "bigan",
            CANVAS | {"latents": 4, "lr": 2e-3, "discriminator": {"convs": [[32, 2, 2]], "dense": 32}},
            "Corridor",
            1,
            "error",
            0.1,
        ),
    ],
)
def test_a_head_learns_its_task_from_random_play(task, settings, env, frames, measure, least):
    """An error is judged by how far it falls below the mean frame's."""
    data = corridor(1, env, frames)
    options = {"tasks": [task], "mode": "pretrain", "batch_size": 32, "lr": 1e-3 if task == "bigan" else 5e-3}
    student = LossIsReward(data.spaces, "a2c", SMALL_A2C | {"lstm": []}, {task: {"lr": 5e-3} | settings}, 0, options)
    train, test = (record(student, data.env_spec, 640, 0, purpose, "random") for purpose in ("train", "held out"))
    figures = fit_and_test(student, train, test, epochs=30 if task == "bigan" else 8)
    value = figures[f"{task}/{measure}"]
    assert (1 - value / figures[f"{task}/chance"] if measure == "error" else value) > least, figures
    assert figures.get(f"{task}/chance", 0) < 0.55


def test_the_heads_on_a_rollout_beat_their_trivial_guesses():
    data = corridor(6000, frames=1)
    fast = {"lr": 5e-3, "weight": 1}
    objectives = {"depth": fast, "loop_closure": fast, "cpc": fast | {"horizons": 3}, "curiosity": fast | {"eta": 0}}
    agent = ModelFree(data.spaces, "a2c", SMALL_A2C | {"extrinsic_weight": 0, "entropy": 1}, objectives)
    fit(agent, data)
    replay = record(agent, data.env_spec, 1000, 0, "held out")
    figures = pooled(agent.held_out_metrics, batches_from(replay, agent.held_out_requests(), 0, agent.device), 30)
    for name in ("depth/encoder_accuracy", "depth/state_accuracy", "curiosity/accuracy"):
        assert figures[name] > figures[name.split("/")[0] + "/chance"] + 0.3, figures
    assert figures["loop_closure/f1"] > figures["loop_closure/chance"] + 0.15, figures
    assert figures["cpc/nearest_accuracy"] > 8 * figures["cpc/chance"], figures
    assert figures["curiosity/forward_explained"] > 0.5


def test_depth_by_regression():
    data = corridor(2000, frames=1)
    depth = {"target": "regression", "reads": "encoder", "lr": 5e-3, "weight": 3}
    agent = ModelFree(data.spaces, "a2c", SMALL_A2C | {"lstm": [], "entropy": 1}, {"depth": depth})
    fit(agent, data)
    batches = batches_from(record(agent, data.env_spec, 300, 0, "held out"), agent.held_out_requests(), 0, agent.device)
    assert pooled(agent.held_out_metrics, batches, 10)["depth/encoder_explained"] > 0.8


def test_pixel_control_pays_the_mean_change_of_each_cell():
    data = data_for("a2c")
    agent = build("a2c", {"pixel_control": {"cell": 4, "border": 2}}, data)
    batch = first_batches(agent, data)["pixel_control"]
    frames = batch.obs["observation"].zero_()[:, :, -1]
    frames[1, 0, 2:6, 6:8], frames[1, 0, :2] = 255, 255  # half of the second cell, and the border
    rewards = agent.parts["pixel_control"].rewards(batch)
    assert rewards[:, 0].tolist() == [[0, 0.5] + [0] * 7] * 2 + [[0] * 9]
    assert not rewards[:, 1:].any()


@pytest.mark.parametrize("host", ["sac", "rainbow"])
def test_observation_prediction_shares_the_backbones_window_and_reads_nothing_past_an_episode(host):
    data = data_for(host)
    agent = build(host, {"observation_prediction": {}}, data)
    part, batches = agent.parts["observation_prediction"], first_batches(agent, data)
    assert list(batches) == ["backbone"]
    agent.update("learn", batches, agent.configure_optimizers())  # its outputs start at zero
    batch, generator = batches["backbone"], torch.Generator()
    batch.valid[-1, 0] = False
    encoded = agent.backbone.encode(batch, generator)
    expected = part.loss(batch, encoded, generator)
    batch.action[-1, 0], batch.reward[-1, 0] = 1 - batch.action[-1, 0].abs(), 50
    batch.obs["observation"][-1, 0] = 255
    torch.testing.assert_close(part.loss(batch, encoded, generator), expected)
    batch.obs["observation"][-1, batch.valid[-1]] = 255
    assert part.loss(batch, encoded, generator)["future_explained"][0] != expected["future_explained"][0]


def test_verification_leaves_the_batch_as_it_was():
    data = data_for("a2c")
    agent = build("a2c", {"verification": {}}, data)
    batches = first_batches(agent, data)
    before = batches["verification"].obs["observation"].clone()
    agent.update("learn", batches, agent.configure_optimizers())
    assert torch.equal(batches["verification"].obs["observation"], before)


def test_cpc_pairs_no_rows_across_an_episodes_start_or_a_shared_frame():
    data = data_for("a2c+lstm")
    part = build("a2c+lstm", {"cpc": {"horizons": 2}}, data).parts["cpc"]
    first = torch.tensor([1, 0, 0, 0, 1, 0, 0], dtype=torch.bool)[:, None]
    *_, valid = part._info_nce(torch.zeros(7, 1, 32), torch.zeros(7, 1, 32), first, 1)
    assert valid[:, 0].int().tolist() == [[1, 1], [1, 0], [0, 0], [0, 0], [1, 0]]  # 2 and 3 rows ahead


@pytest.mark.parametrize("trains", [False, True])
def test_the_forward_loss_reaches_curiositys_features_only_if_asked(trains):
    data = data_for("a2c")
    agent = build("a2c", {"curiosity": {"beta": 1, "forward_trains_features": trains}}, data)
    part, batch = agent.parts["curiosity"], first_batches(agent, data)["curiosity"]
    part.loss(batch, None, None)["loss"].backward()
    assert any(p.grad.any() for p in part.encoder.parameters()) == trains


@pytest.mark.parametrize("host", ["rainbow", "ppo", "a2c+lstm"])
def test_gradient_shares_follow_the_weights_and_change_nothing(host):
    def norms(weight):
        data = data_for(host)
        agent, twin = (build(host, {"vae": {"weight": weight}, "curiosity": {}}, data) for _ in range(2))
        found = agent.encoder_gradients(first_batches(agent, data), 0)
        assert same_weights(agent, twin)
        assert all(p.grad is None for p in agent.parameters())
        return found

    one, two = norms(1), norms(2)
    assert (one["vae"] > 0, one["curiosity"], one["backbone"]) == (True, 0, two["backbone"])
    torch.testing.assert_close(two["vae"], 2 * one["vae"])


def test_the_measures_give_a_constant_guess_its_due():
    truth = torch.tensor([0, 0, 1, 2, 1])
    scores = f1(torch.tensor([1, 0, 1, 1, 0]), truth, 1)
    assert [quotient(x) for x in scores.values()] == pytest.approx([1 / 3, 1 / 2])
    values, everywhere = torch.tensor([[1.0, 10], [3, 30], [2, 20]]), torch.ones(3, 1)
    assert quotient(explained(values.mean(0), values)) == 0
    assert quotient(explained(values, torch.zeros(3, 2))) == 0  # as in a batch without a reward
    assert quotient(correlation(values.mean(0).expand(3, 2), values, everywhere)) == 0
    assert quotient(correlation(2 * values, values, everywhere)) == pytest.approx(1)
