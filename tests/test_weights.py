"""Saved agents: they load whole, act as they did, fit a checkpoint, and cannot run code."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
import yaml
from helpers import TOYS, fit, small, toy_data
from helpers import experiment as build

import zoo
from zoo.errors import ZooError
from zoo.methods import CURL
from zoo.runs.weights import save
from zoo.settings import flatten

FORMATS = Path(__file__).parent / "formats"
LARGER = ("unreal", "loss_is_reward", "icm", "cpc", "dreamer", "plan2explore", "world_models", "simple")


@pytest.fixture(params=TOYS)
def saved(request, tmp_path):
    data = toy_data(TOYS[request.param], 40)
    agent = small(CURL, data)
    fit(agent, data)
    save(agent, data.env_spec, tmp_path / "agent.safetensors")
    return agent, tmp_path / "agent.safetensors"


def edit_header(path, edit):
    with safetensors.safe_open(path, "pt") as file:
        ((key, text),) = file.metadata().items()
    edit(header := json.loads(text))
    path.write_bytes(safetensors.torch.save(safetensors.torch.load(path.read_bytes()), {key: json.dumps(header)}))


def test_a_loaded_agent_acts_and_encodes_as_the_trained_one(saved):
    agent, loaded = saved[0], zoo.load(saved[1])
    env = zoo.make_env(loaded.env_spec, seed=0)
    observations = [env.reset()[0] for _ in range(6)]
    batch = {"observation": np.stack([obs["observation"] for obs in observations])}
    assert np.array_equal(loaded.act(batch), agent.act(batch))
    assert torch.equal(loaded.encode(batch), agent.encode(batch))
    assert loaded.act(observations[2]) in env.action_space
    torch.testing.assert_close(loaded.encode(observations[2]), loaded.encode(batch)[2])


def test_a_wrong_observation_is_told_the_right_shape(saved):
    image = np.zeros((1, 24, 24, 1), np.uint8)
    for obs in (image, {"image": image}, {"observation": image[0]}, {"observation": image / 255}):
        with pytest.raises(ZooError, match=r"'observation': \(1, 24, 24, 1\)"):
            saved[0].act(obs)


def test_a_truncated_foreign_or_newer_file_is_refused(saved, tmp_path):
    path, other = saved[1], tmp_path / "other.safetensors"
    other.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(ZooError, match="damaged"):
        zoo.load(other)
    safetensors.torch.save_file({"x": torch.ones(1)}, other)
    with pytest.raises(ZooError, match="not written by efficient-rl-zoo"):
        zoo.load(other)
    edit_header(path, lambda header: header.update(format=2))
    with pytest.raises(ZooError, match="Upgrade"):
        zoo.load(path)


def test_no_name_in_a_file_is_imported(saved, tmp_path, monkeypatch):
    def plant(header):
        header["arguments"]["objectives"]["planted:Objective"] = {}
        header["env"]["id"] = "planted:" + header["env"]["id"]

    (tmp_path / "planted.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    edit_header(saved[1], plant)
    zoo.make_env(zoo.load(saved[1]).env_spec)
    edit_header(saved[1], lambda header: header.update(method="planted.Method"))
    with pytest.raises(ZooError):
        zoo.load(saved[1])
    assert "planted" not in sys.modules


@pytest.mark.parametrize("env", ["dmc_cheetah", "atari_battle_zone"])  # the game with the most actions
@pytest.mark.parametrize(("model", "megabytes"), [("curl", 2), *((name, 3) for name in LARGER)])
def test_a_fast_agent_fits_a_shipped_checkpoint(model, megabytes, env, tmp_path):
    experiment, path = build(model, env, "fast"), tmp_path / "half.safetensors"
    agent = experiment.build_method()
    save(agent, experiment.env, path, half=True)
    assert path.stat().st_size < megabytes * 2**20
    obs, _ = zoo.make_env(experiment.env, seed=0).reset()
    torch.testing.assert_close(zoo.load(path).encode(obs), agent.encode(obs), atol=0.01, rtol=0)


@pytest.mark.parametrize(
    ("env", "shapes", "settings"),
    [
        ("dmc_cartpole", [(50, 39_200), (2, 51, 1024), (2, 1024, 1024), (50, 50)], (512, 1, 1e-3, 1000)),
        ("dmc_cheetah", [(50, 39_200), (2, 56, 1024), (1, 1024, 12), (50, 50)], (512, 1, 2e-4, 1000)),
        ("atari_ms_pacman", [(64, 32, 5, 5), (256, 576), (9 * 51, 256), (128, 128)], (32, 20, 1e-4, 1600)),
    ],
)
def test_the_paper_curl_has_the_papers_shapes_and_settings(env, shapes, settings):
    agent = build("curl", env, "paper").build_method()
    s = agent.backbone.settings
    assert set(shapes) <= {weight.shape for weight in agent.parameters()}
    assert (s.batch_size, s.n_step, s.lr, s.warmup_decisions) == settings
    assert (s.gamma, s.updates_per_decision) == (0.99, 1)


@pytest.mark.parametrize("folder", sorted(FORMATS.glob("*/*/")), ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_run_folder_of_each_released_format_opens_and_goes_on(cli, folder):
    """tests/formats/README.md says how these were made. They are never made again."""
    shutil.copytree(folder, "run")
    stored = json.loads(Path("run/result.json").read_text())
    replayed = json.loads(cli(f"evaluate run --json --import toys --episodes {len(stored['returns'])}").out)
    assert replayed["returns"] == pytest.approx(stored["returns"], abs=1e-3)
    settings = flatten(yaml.safe_load(Path("run/config.yaml").read_text())["settings"])
    settings |= {"model": settings.pop("model.name"), "env": settings.pop("env.name")}
    command = "train run_dir=run " + " ".join(
        f"{key}={json.dumps(value).replace(' ', '')}" for key, value in settings.items()
    )
    command = command.replace('"', "")
    assert "already finished" in cli(command).out
    if not zoo.load("run").extendable:
        Path("run/result.json").unlink()
        assert f"Resuming from step {stored['steps']}" in cli(command).out
        return
    assert f"Resuming from step {stored['steps']}" in cli(command, f"steps={stored['steps'] + 20}").out
    assert json.loads(Path("run/result.json").read_text())["extended_from"] == [stored["steps"]]
