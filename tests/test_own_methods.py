"""`model=package:Class`, on the manual's DQN."""

import json
import re
import signal
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from helpers import DOCS, examples, experiment, same_weights

import zoo
from zoo.errors import ZooError
from zoo.runs import weights
from zoo.runs.fingerprint import fingerprint
from zoo.runs.machine import Machine

TOY = "env=gym env.id=toys:Seek-v0 env.frames=1 video_decisions=0 evaluation.curve_episodes=0"
BRIEF = f"train model=mine:DQN {TOY} recipe=debug steps=100"
MORE = """

class Replayable(DQN):
    capturable = True


class Dreamer(zoo.methods.Dreamer):
    pass


class Composed(ModelFree):
    own_objectives = ("mine:NextReward",)


class Unfinished(zoo.methods.Method):
    pass
"""


@pytest.fixture(autouse=True)
def package(tmp_path, monkeypatch):
    path = tmp_path / "mine.py"
    path.write_text("\n".join(["import zoo.methods", *examples("extending.md")[:2], MORE]))
    monkeypatch.syspath_prepend(tmp_path)
    yield path
    sys.modules.pop("mine", None)


def result(folder):
    return json.loads(Path(folder, "result.json").read_text())


def test_the_manuals_dqn_learns(cli):
    quick = "dqn.gamma=0.9 dqn.n_step=1 dqn.warmup_decisions=400 dqn.updates_per_decision=1 dqn.augmentation.pixels=1"
    assert cli(f"train model=mine:DQN {TOY} steps=1000 {quick} evaluation.episodes=40").code == 0
    (folder,) = Path("runs").iterdir()
    assert folder.name.startswith("DQN-")
    assert result(folder)["score"] > 0.9
    assert "DQN (dqn, fast" in cli("leaderboard runs").out


def test_the_manuals_command_resumes_exactly(cli, at_update):
    line = re.search(r"^zoo (train model=my_package.*)$", (DOCS / "extending.md").read_text(), re.MULTILINE)[1]
    line = line.replace('"', "").replace("my_package", "mine") + " recipe=debug steps=60 video_decisions=0"
    line += " env.max_episode_frames=200 evaluation.episodes=1"
    assert cli(line, "run_dir=whole").code == 0
    at_update(7, lambda _: signal.raise_signal(signal.SIGTERM))
    assert [cli(line, "run_dir=broken").code for _ in range(2)] == [143, 0]
    assert same_weights(zoo.load("whole"), zoo.load("broken"))
    assert result("whole")["published"] == []
    assert "needs code of your own" in cli("add whole").err


def test_its_agent_loads_only_once_the_user_has_imported_it(cli):
    cli(f"{BRIEF} run_dir=run")
    del sys.modules["mine"]
    with pytest.raises(ZooError, match=r"'mine:DQN'.*--import"):
        zoo.load("run")
    assert "mine" not in sys.modules
    assert "no method of your own" in cli("probe run --import mine").err
    assert json.loads(cli("evaluate run --import mine --episodes 2 --json").out)["score"] == result("run")["score"]


def test_a_subclass_has_its_parents_presets_and_is_not_taken_for_it(tmp_path):
    mine, ours = (experiment(model, "atari_pong", "fast") for model in ("mine:Dreamer", "dreamer"))
    assert (mine.env, mine.backbone_settings, mine.changed) == (ours.env, ours.backbone_settings, {})
    weights.save(mine.build_method(), mine.env, tmp_path / "agent.safetensors")
    assert type(zoo.load(tmp_path / "agent.safetensors")) is sys.modules["mine"].Dreamer


def test_its_own_objectives_are_loaded_with_it(cli):
    assert cli(BRIEF.replace("DQN", "Composed"), "run_dir=run").code == 0
    assert list(zoo.load("run").parts) == ["NextReward"]


def test_its_code_is_in_the_fingerprint(package):
    mine = experiment("mine:DQN", "atari_pong", "debug")
    before = fingerprint(mine)
    package.write_text(package.read_text().replace("0.05", "0.5"))
    assert fingerprint(mine) != before


@pytest.mark.parametrize(("model", "captured"), [("mine:DQN", False), ("mine:Replayable", True), ("curl", True)])
def test_graphs_replay_it_only_if_it_allows_them(cli, monkeypatch, model, captured):
    choose, seen = Machine.choose, []

    def rehearse(experiment, machine):
        seen.append(machine.captured)
        raise ZooError("far enough")

    monkeypatch.setattr(Machine, "choose", lambda *given: replace(choose(*given), captured=True))
    monkeypatch.setattr("zoo.runs.run.Rehearsal", rehearse)
    cli(BRIEF.replace("mine:DQN", model))
    assert seen == [captured]


def test_it_sweeps_beside_ours(cli):
    done = cli(BRIEF.replace("mine:DQN", "rainbow,mine:DQN"), "-m", "dry_run=true")
    assert done.code == 0
    assert "2 runs" in done.out


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("absent:DQN", "cannot be imported: No module named 'absent'"),
        ("mine:QLearner", "subclass of zoo.methods.Method"),
        ("mine:Unfinished", "must still define core, eye, features"),
        ("mine:", "package.module:Class"),
        ("mine:DQN", "dqn cannot take this env's continuous actions. Use another model."),
    ],
)
def test_a_bad_method_is_refused_with_the_cause(cli, model, message):
    done = cli(f"train model={model} env=gym env.id=toys:SeekContinuous-v0")
    assert done.code == 1
    assert message in done.err
    assert not Path("runs").exists()
