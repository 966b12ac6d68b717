"""The manual's examples run."""

import json
import re
import subprocess
import sys
from pathlib import Path

from helpers import DOCS, examples, same_weights

import zoo

BRIEF = "train recipe=debug video_decisions=0 evaluation.episodes=1 env.action_repeat=50 steps=2000"


def test_the_readmes_leaderboard_is_current():
    done = subprocess.run([sys.executable, DOCS.parent / "benchmarks" / "readme.py", "--check"], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def test_an_objective_of_your_own(cli, tmp_path, monkeypatch):
    (tmp_path / "my_package.py").write_text(examples("extending.md")[0])
    monkeypatch.syspath_prepend(tmp_path)
    command = re.search(r"^zoo (train .*my_package.*)$", (DOCS / "extending.md").read_text(), re.MULTILINE)[1]
    assert cli(command.replace('"', ""), *BRIEF.split()[1:], "evaluation.curve_episodes=0", "run_dir=run").code == 0
    assert json.loads(Path("run/result.json").read_text())["held_out"]["NextReward/loss"] > 0

    from my_package import NextReward

    assert not zoo.load("run").parts
    assert zoo.load("run", objectives=[NextReward]).parts["NextReward"].head[0].out_features == 64


def test_your_own_trainer(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(
        examples("extending.md")[2]
        .replace("100_000", "80")
        .replace("Evaluation()", "Evaluation(1, held_out_decisions=0)"),
        names := {},
    )
    assert names["agent"].updates == 5
    assert 0 < names["evaluation"].score < 1000
    assert same_weights(names["again"], names["agent"])


def test_a_pretrained_agent_plays_well():
    exec(examples("pretrained.md")[0], names := {})
    assert names["score"] > 100  # random actions score 14


def test_using_an_agent(cli):
    cli(f"{BRIEF} evaluation.curve_episodes=0 run_dir=runs/curl-dmc_cheetah_run-fast-100000-seed0")
    exec(examples("runs.md")[0], names := {})
    assert names["features"].shape == (names["agent"].backbone.encoder.features,)


def test_imagining(cli):
    cli(f"{BRIEF} model=dreamer evaluation.curve_every=9999 run_dir=runs/dreamer-dmc_cheetah_run-fast-100000-seed0")
    exec(examples("predictions.md")[0], names := {})
    assert (names["frames"]["image"].shape, names["rewards"].shape) == ((15, 32, 32, 3), (15,))
