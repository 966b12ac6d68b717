"""`zoo export`, checked as a user would: with onnxruntime and a real env."""

from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from helpers import examples, experiment

import zoo
from zoo.methods import ModelFree
from zoo.runs.weights import save

SEEK, CONTINUOUS = "toys:Seek-v0", "toys:SeekContinuous-v0"


def untrained(model, env_id, **settings):
    made = experiment(model, "gym", "debug", env={"name": "gym", "id": env_id}, **settings)
    agent = made.build_method()
    for weight in agent.parameters():  # last layers may start at zero, which would hide all before them
        weight.data += 0.1 * torch.randn(weight.shape, generator=torch.Generator().manual_seed(0))
    save(agent, made.env, Path("agent.safetensors"))
    return zoo.load("agent.safetensors")


@pytest.mark.parametrize(
    ("model", "env_id"),
    [
        ("rainbow", "toys:Counter-v0"),
        ("world_models", SEEK),
        ("dreamer", SEEK),
        ("plan2explore", CONTINUOUS),
        ("simple", CONTINUOUS),
    ],
)
def test_a_policy_that_draws_noise_is_exported_and_draws_its_own(cli, model, env_id):
    untrained(model, env_id)
    done = cli("export agent.safetensors --batch 3")
    assert (done.code, done.err) == (0, "")
    assert not [each.name for each in onnxruntime.InferenceSession("policy.onnx").get_inputs() if "noise" in each.name]
    assert str(Path(zoo.__file__).parent).encode() not in Path("policy.onnx").read_bytes()


@pytest.mark.parametrize(("model", "settings"), [("curl", {}), ("cpc", {"a2c": {"evaluation_temperature": 0}})])
def test_the_manuals_loop_plays_as_the_agent_does(cli, model, settings):
    agent = untrained(model, "toys:CorridorContinuous-v0", **settings)
    assert cli("export agent.safetensors").code == 0
    exec(examples("pretrained.md")[1], names := {})
    env, reward, actions = zoo.make_env(agent.env_spec, seed=0), 0.0, []
    for _ in range(2):
        obs, _ = env.reset()
        agent.reset()
        for step in range(6):
            actions.append(names["act"](obs, reward, first=step == 0))
            assert actions[-1] == pytest.approx(agent.act(obs, reward), abs=1e-4)
            obs, reward, *_ = env.step(actions[-1])
    assert np.ptp(actions) > 1e-3


def test_a_file_that_acts_otherwise_is_not_written(cli, monkeypatch):
    untrained("sac", CONTINUOUS)
    policy = ModelFree.policy
    monkeypatch.setattr(ModelFree, "policy", lambda *args: policy(*args) + 0.1 * torch.onnx.is_in_onnx_export())
    assert "onnxruntime differs" in cli("export agent.safetensors").err
    assert not Path("policy.onnx").exists()


def test_export_replaces_no_file_unasked(cli):
    Path("policy.onnx").write_text("mine")
    assert "--replace" in cli("export nothing").err
    assert ".onnx" in cli("export nothing agent.safetensors").err
    assert Path("policy.onnx").read_text() == "mine"
