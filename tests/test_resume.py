"""A run that is stopped, killed, repeated or extended."""

import csv
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from helpers import snapshot
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from zoo.callbacks import Evaluation
from zoo.runs.folder import RunFolder
from zoo.runs.run import read_state

DEBUG = "train recipe=debug video_decisions=0 evaluation.held_out_batches=1"
TOY = f"{DEBUG} env=gym env.id=toys:Seek-v0 steps=120 log_every=20 evaluation.curve_every=40"


def outcome(folder):
    """All that a run leaves, apart from how long it took."""
    folder = Path(folder)
    result = json.loads((folder / "result.json").read_text())
    events = EventAccumulator(str(folder / "tensorboard")).Reload()
    return {
        "weights": (folder / "model.safetensors").read_bytes(),
        "metrics": (folder / "metrics.csv").read_text(),
        "events": {tag: [(e.step, e.value) for e in events.Scalars(tag)] for tag in events.Tags()["scalars"]},
        "result": {key: value for key, value in result.items() if not key.endswith("_seconds")},
    }


def send(number):
    return lambda agent: signal.raise_signal(number)


@pytest.mark.parametrize(
    "command",
    [
        f"{DEBUG} env=dmc_cheetah steps=480 env.action_repeat=8 evaluation.episodes=1 evaluation.curve_episodes=0",
        f"{DEBUG} env=atari_ms_pacman steps=200 env.max_episode_frames=300 env.sticky_actions=0.25",
        f"{TOY} replay_capacity=30",
        f"{DEBUG} env=doom_take_cover steps=120 evaluation.episodes=1 evaluation.curve_episodes=0",
    ],
    ids=["dmcontrol", "atari", "wrapped replay", "doom"],
)
def test_a_run_stopped_by_each_signal_in_turn_equals_an_unbroken_one(cli, at_update, command):
    assert cli(command, "run_dir=whole").code == 0
    stops = [(2, signal.SIGINT), (13, signal.SIGTERM), (24, signal.SIGUSR1), (35, signal.SIGUSR2)]
    for update, number in stops if "toys" in command else stops[1::2]:  # a simulator is slow to start
        at_update(update, send(number))
        stopped = cli(command, "run_dir=broken")
        assert stopped.code == 128 + number
        assert "The same command goes on" in stopped.err
        assert read_state(RunFolder(Path("broken")))["updates"] == update + 1
    assert "Resuming from step" in cli(command, "run_dir=broken").out
    assert outcome("broken") == outcome("whole")


@pytest.mark.parametrize(
    ("settings", "stops"),
    [
        ("model=dreamer", [0, 11]),
        ("model=plan2explore", [5, 21]),  # exploring, and few-shot
        ("model=plan2explore plan2explore.few_shot=0 plan2explore.settling=0.5", [28]),
        ("model=world_models", [2, 7, 12, 14, 27]),  # V, M, C, between two rounds, and C again
        (
            "model=world_models world_models.controller.trains_in=real world_models.controller.trial_share=0.7 "
            "world_models.controller.rollouts=1 world_models.controller.diagonal=false",
            [13, 33, 47],
        ),
        ("model=simple simple.model.dropout=0.1 simple.model.recurrent=4", [2, 7, 10, 14]),  # model, PPO, real play
        ("model=ppo", [1, 4]),
    ],
    ids=lambda value: value.split()[0] if isinstance(value, str) else "",
)
def test_a_run_stopped_in_each_phase_equals_an_unbroken_one(cli, at_update, settings, stops):
    command = f"{TOY} {settings}"
    assert cli(command, "run_dir=whole").code == 0
    for update in stops:
        at_update(update, send(signal.SIGTERM))
        assert cli(command, "run_dir=broken").code == 128 + signal.SIGTERM
    assert cli(command, "run_dir=broken").code == 0
    assert outcome("broken") == outcome("whole")


@pytest.mark.parametrize("model", ["plan2explore", "world_models", "simple"])
def test_a_run_whose_phases_are_shares_of_the_budget_refuses_a_larger_one(cli, model):
    cli(TOY, f"model={model}", "run_dir=run")
    before = snapshot(Path("run"))
    assert "cannot be extended" in cli(TOY.replace("120", "200"), f"model={model}", "run_dir=run").err
    assert snapshot(Path("run")) == before


def test_a_killed_run_equals_an_unbroken_one_and_a_live_one_is_locked(cli):
    command = f"{TOY} steps=240"
    line = [sys.executable, "-c", "import zoo.cli; zoo.cli.main()", *command.split()]
    # Saving at every update, so that the kill is likely to land inside a save.
    with subprocess.Popen([*line, "run_dir=broken", "save_every_seconds=0"], stdout=subprocess.DEVNULL) as process:
        try:
            while len(list(Path("broken/resume").glob("replay-*"))) < 25:
                assert process.poll() is None
                time.sleep(0.01)
            process.send_signal(signal.SIGSTOP)
            assert "Another process is running in broken" in cli(command, "run_dir=broken").err
        finally:
            process.kill()
    assert "Resuming from step" in cli(command, "run_dir=broken").out
    cli(command, "run_dir=whole")
    assert outcome("broken") == outcome("whole")


def test_what_was_logged_after_the_last_save_is_not_there_twice(cli, at_update):
    def crash(agent):
        raise MemoryError

    cli(TOY, "run_dir=whole")
    at_update(5, send(signal.SIGTERM))
    cli(TOY, "run_dir=broken")
    at_update(45, crash)
    assert "MemoryError" in cli(TOY, "run_dir=broken").err
    cli(TOY, "run_dir=broken")
    assert outcome("broken") == outcome("whole")
    with Path("whole/metrics.csv").open() as file:
        assert [int(row["steps"]) for row in csv.DictReader(file)] == [20, 40, 60, 80, 100, 120]


def test_a_run_stopped_while_it_is_scored_is_only_scored_again(cli, monkeypatch):
    cli(TOY, "run_dir=whole")
    with monkeypatch.context() as patch:
        patch.setattr(Evaluation, "on_fit_end", lambda *_: signal.raise_signal(signal.SIGTERM))
        assert cli(TOY, "run_dir=broken").code == 128 + signal.SIGTERM
    assert "is not finished" in cli("evaluate broken").err
    assert cli(TOY, "run_dir=broken").code == 0
    assert outcome("broken") == outcome("whole")


def test_an_env_that_cannot_be_restored_starts_a_new_episode_and_the_run_says_so(cli, at_update):
    command = f"{DEBUG} env=gym env.id=toys:Unrepeatable-v0 steps=60 run_dir=run"
    at_update(5, send(signal.SIGTERM))
    cli(command)
    assert "the env could not be restored" in cli(command).out
    assert outcome("run")["result"]["decisions"] == 60


def test_the_same_command_finds_its_finished_run_and_changes_nothing(cli, tmp_path):
    first = cli(TOY).out
    before = snapshot(tmp_path)
    again = cli(TOY).out
    assert "already finished" in again
    assert first.endswith(again.partition("\n")[2])
    assert snapshot(tmp_path) == before
    cli(TOY, "rainbow.lr=1e-2")
    assert len(list(Path("runs").iterdir())) == 2


def test_a_larger_budget_goes_on_and_keeps_the_earlier_result(cli, at_update):
    cli(TOY, "run_dir=run")
    earlier, weights = outcome("run"), Path("run/model.safetensors").read_bytes()
    at_update(0, lambda agent: pytest.fail("It started again."))
    assert "Extended   from 120 steps" in cli(TOY, "run_dir=run", "steps=200").out
    result = outcome("run")["result"]
    assert (result["decisions"], result["extended"], earlier["result"]["extended"]) == (200, True, False)
    assert outcome("run")["metrics"].splitlines()[:6] == earlier["metrics"].splitlines()[:6]
    assert Path("run/earlier/120/model.safetensors").read_bytes() == weights
    assert json.loads(Path("run/earlier/120/result.json").read_text())["returns"] == earlier["result"]["returns"]
    assert "run/earlier/120/result.json" in cli(TOY, "run_dir=run").out


def test_other_changed_settings_are_refused_by_name(cli, tmp_path):
    cli(TOY, "run_dir=run")
    before = snapshot(tmp_path)
    for change in ["seed=1", "rainbow.lr=0.5", "steps=100", "env.frames=1", "contrastive.weight=3.0"]:
        refused = cli(TOY, "run_dir=run", change)
        assert refused.code == 1
        assert f"{change.partition('=')[0]}: " in refused.err
        assert f"{change.partition('=')[2]} now" in refused.err
    assert "model.name: curl there, rainbow now" in cli(TOY, "run_dir=run", "model=rainbow").err
    assert snapshot(tmp_path) == before


def test_a_folder_of_other_files_is_not_overwritten(cli):
    Path("metrics.csv").write_text("mine")
    assert "Use a new run_dir" in cli(TOY, "run_dir=.").err
    assert Path("metrics.csv").read_text() == "mine"


def test_an_old_score_is_never_passed_off_as_the_edited_codes(cli, at_update, monkeypatch, tmp_path):
    source = tmp_path / "edited.py"
    source.write_text("from zoo.objectives import Objective\nclass Mine(Objective):\n    size = 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    command = f"{TOY} objectives=[edited:Mine]"
    assert "Warning" not in cli(command, "run_dir=done").out
    at_update(5, send(signal.SIGTERM))
    cli(command, "run_dir=half")

    source.write_text(source.read_text() + "# a comment changes nothing\n")
    assert "Warning" not in cli(command, "run_dir=done").out
    source.write_text(source.read_text().replace("size = 1", "size = 2"))
    assert "NOT the present code's score: it has changed since the run" in cli(command, "run_dir=done").out
    resumed = cli(command, "run_dir=half").out
    assert "The code has changed since that save" in resumed
    assert "NOT the present code's score: it changed during the run" in resumed
    assert outcome("half")["result"]["code"].startswith(outcome("done")["result"]["code"] + "+")


@pytest.mark.parametrize(
    ("env", "poison", "named"),
    [("Seek", "backbone.target_head", "q/loss"), ("SeekContinuous", "objectives", "contrastive/loss")],
)
def test_a_nan_stops_the_run_names_the_quantity_and_keeps_the_last_good_save(cli, at_update, env, poison, named):
    command = f"{TOY} env.id=toys:{env}-v0 save_every_seconds=0 run_dir=run"
    at_update(7, lambda agent: next(agent.get_submodule(poison).parameters()).data.fill_(torch.nan))
    stopped = cli(command)
    assert stopped.code == 1
    assert f"{named} became NaN or infinite at step" in stopped.err
    state = read_state(RunFolder(Path("run")))
    assert state["updates"] == 7
    assert all(weight.isfinite().all() for weight in state["state_dict"].values())


@pytest.mark.parametrize("name", ["resume/state.ckpt", "config.yaml"])
def test_a_damaged_file_is_named(cli, at_update, name):
    at_update(5, send(signal.SIGTERM))
    cli(TOY, "run_dir=run")
    Path("run", name).write_bytes(b"\x80{[torn")
    assert f"run/{name} is damaged" in cli(TOY, "run_dir=run").err
