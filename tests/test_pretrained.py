"""Agents by name and from the Hub, adding one, and starting a run from one."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import torch
from helpers import same_weights

import zoo
from zoo.errors import ZooError
from zoo.leaderboard import results
from zoo.recipes import resolve
from zoo.runs import pretrained
from zoo.train import compose

DEBUG = "train recipe=debug video_decisions=0"
DEBUG += " evaluation.episodes=1 evaluation.curve_episodes=0 evaluation.held_out_batches=1"
TOY = f"{DEBUG} env=gym steps=60"
RAINBOW = Path(__file__).parent / "formats/1/rainbow"


@pytest.mark.parametrize("name", pretrained.index())
def test_a_shipped_agent_loads_and_acts(cli, name):
    agent = zoo.load(name)
    env = zoo.make_env(agent.env_spec, seed=0)
    assert agent.act(env.reset()[0]) in env.action_space
    assert name in cli("list").out


@pytest.fixture
def empty_zoo(cli, monkeypatch):
    monkeypatch.setattr(pretrained, "CHECKPOINTS", Path("checkpoints").resolve())
    monkeypatch.setattr(results, "SHIPPED", Path("results").resolve())
    pretrained.CHECKPOINTS.mkdir()
    pretrained.write_index({})


def test_an_added_run_loads_by_name_and_its_entry_is_true(cli, empty_zoo):
    cli(f"{DEBUG} model=curl env=dmc_cartpole seed=3 sac.lr=1e-5 objectives=[inverse_dynamics] run_dir=run")
    assert cli("add run").code == 0
    ((name, entry),) = pretrained.index().items()
    assert (name, entry["seed"], entry["steps"]) == ("curl/dmc_cartpole_swingup", 3, 400)
    assert json.loads(cli("evaluate curl/dmc_cartpole --episodes 1 --json").out)["score"] == entry["score"]
    repeated = resolve(compose(shlex.split(entry["command"])[2:]))[0].settings()
    assert repeated == json.loads(Path("run/result.json").read_text())["settings"]
    assert sorted(path.name for path in Path("results/run").iterdir()) == ["result.json", "video.mp4"]

    assert "--replace" in cli("add run").err
    assert "write model/task" in cli("add run --name ../out").err
    assert f"Did you mean '{name}'" in cli("evaluate curl/dmc_cartpol").err
    file = pretrained.shipped_file(name)
    file.write_bytes(file.read_bytes()[:-1] + b"?")
    assert "does not match its checksum" in cli(f"evaluate {name}").err


def test_a_run_that_others_could_not_repeat_is_not_added(cli, empty_zoo):
    assert "code of your own" in cli(f"add {RAINBOW}").err
    assert "no finished run" in cli("add nowhere").err
    assert not pretrained.index()


class Hub(BaseHTTPRequestHandler):
    """One repository, with one file."""

    content = (RAINBOW / "model.safetensors").read_bytes()

    def do_HEAD(self):
        there = self.path == "/owner/agents/resolve/v1/seek/model.safetensors"
        self.send_response(200 if there else 404)
        headers = {"X-Repo-Commit": "a" * 40, "ETag": '"1"'} if there else {"X-Error-Code": "RepoNotFound"}
        for name, value in (headers | {"Content-Length": str(len(self.content) * there)}).items():
            self.send_header(name, value)
        self.end_headers()
        return there

    def do_GET(self):
        self.wfile.write(self.content * self.do_HEAD())

    def log_message(self, *arguments):
        pass


def test_an_agent_comes_from_a_hub_and_then_from_its_cache(tmp_path):
    code = """if True:
        import sys
        from zoo.runs.sources import locate
        print(locate("hf://owner/agents@v1/seek/model.safetensors"))
        locate("hf://owner/absent")
    """

    def fetch(**more):
        env = {k: v for k, v in os.environ.items() if not k.upper().startswith("HF_") and "proxy" not in k.lower()}
        env |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path)} | more
        return subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)

    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        online = fetch()
        hub.shutdown()
    assert "hf://owner/absent cannot be fetched" in online.stderr
    assert same_weights(zoo.load(online.stdout.strip()), zoo.load(RAINBOW))
    assert fetch(HF_HUB_OFFLINE="1").stdout == online.stdout
    with pytest.raises(ZooError, match="Write hf://owner/repository"):
        zoo.load("hf://owner")


def start(arguments):
    return resolve(compose(f"{TOY} {arguments}".split()[1:]))[0].build_method()


@pytest.mark.parametrize("model", ["curl", "cpc", "dreamer", "world_models", "simple"])
def test_init_from_gives_the_whole_agent_or_its_encoder_alone(cli, model):
    assert cli(f"{TOY} model={model} env.id=toys:Seek-v0 steps=200 run_dir=old").code == 0
    old = zoo.load("old")
    assert same_weights(start(f"model={model} env.id=toys:Seek-v0 seed=1 init_from=old"), old)

    elsewhere = f"model={model} env.id=toys:SeekContinuous-v0 seed=1"
    with pytest.raises(ZooError, match="the actions differ"):
        start(f"{elsewhere} init_from=old")
    if model != "curl":  # whose two backbones have different encoders
        fresh, given = start(elsewhere), start(f"{elsewhere} init_from=old init_part=encoder")
        assert same_weights(given.eye, old.eye)
        eye = {x.data_ptr() for x in given.eye.parameters()}
        rest = {name: x for name, x in given.named_parameters() if x.requires_grad and x.data_ptr() not in eye}
        assert all(torch.equal(x, fresh.get_parameter(name)) for name, x in rest.items())


def test_a_fine_tuned_run_is_tied_to_its_start_and_never_pooled_with_fresh_ones(cli):
    seek = f"{TOY} env.id=toys:Seek-v0"
    cli(f"{seek} run_dir=runs/old")
    assert cli(f"{seek} seed=1 init_from=runs/old run_dir=runs/new").code == 0
    assert not same_weights(zoo.load("runs/new"), zoo.load("runs/old"))
    assert sorted(row["seeds"] for row in json.loads(cli("leaderboard runs --json").out)) == [[0], [1]]

    assert "does not fit" in cli(f"{seek} init_from=runs/old init_part=encoder env.frames=2").err
    assert "init_from is not" in cli(f"{seek} init_part=encoder").err
    shutil.copy("runs/new/model.safetensors", "runs/old")
    assert "init_digest" in cli(f"{seek} seed=1 init_from=runs/old run_dir=runs/new").err
