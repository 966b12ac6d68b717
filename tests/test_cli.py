"""The command line, as users meet it."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import imageio.v3 as imageio
import pytest
import yaml

import zoo
from zoo.files import BUNDLED
from zoo.runs.published import published_scores

TOY = "train recipe=debug env=gym env.id=toys:Seek-v0 steps=60"


def test_the_script_trains_on_a_headless_machine_and_leaves_all_its_outputs(cli):
    env = {k: v for k, v in os.environ.items() if k not in ("MUJOCO_GL", "PYOPENGL_PLATFORM", "DISPLAY")}
    script = Path(zoo.__file__).with_name("train.py")
    done = subprocess.run(
        [sys.executable, script, "model=curl", "env=dmc_cartpole", "recipe=debug"],
        env=env,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    for words in ("400 simulator steps", "It will take about", "100%", "Score", "contrastive/accuracy", "zoo.load("):
        assert words in done.stdout

    folder = Path("runs/curl-dmc_cartpole_swingup-debug-400-seed0")
    assert [path.name for path in Path().iterdir()] == ["runs"]
    assert imageio.imread(folder / "curve.png").std() > 5
    assert imageio.imread(folder / "video.mp4").shape == (30, 240, 240, 3)
    text = (folder / "result.json").read_text()
    result = json.loads(text)
    assert (result["env"], result["steps"], result["decisions"]) == ("dmc_cartpole_swingup", 400, 50)
    assert result["score"] == pytest.approx(sum(result["returns"]) / 2) == result["curve"][-1]["score"]
    assert result["protocol"]["action_repeat"] == 8
    assert str(Path.cwd()) not in text
    assert json.loads(cli(f"evaluate {folder} --episodes 2 --json").out)["returns"] == result["returns"]


def test_no_name_in_the_package_shadows_a_module_when_the_script_is_run():
    names = {path.stem for path in Path(zoo.__file__).parent.iterdir()} - {"__pycache__"}
    assert not names & sys.stdlib_module_names


def test_help_and_list_need_no_torch():
    code = "import sys, zoo.cli; sys.argv[1:] = ['list']; zoo.cli.main();"
    code += "assert not {'torch', 'pydantic'} & {*sys.modules}"
    listing = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert {"curl", "paper", "contrastive", "dmc_cheetah", "atari_kung_fu_master"} <= set(listing.split())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("model=crul", "Unknown model 'crul'. Did you mean 'curl'?"),
        ("model=CURL", "Did you mean 'curl'?"),
        ("modle=curl", "Did you mean 'model'?"),
        ("env=cheetah", "Did you mean 'dmc_cheetah'?"),
        ("env=atari_mspacman", "Did you mean 'atari_ms_pacman'?"),
        ("env=ALE/Pong-v5", "Did you mean 'atari_pong'?"),
        ("-m env=dmc_cheetah,dmc_cartpol", "Did you mean 'dmc_cartpole'?"),
        ("recipe=papers", "Did you mean 'paper'?"),
        ("objectives=[contrastiv]", "Did you mean 'contrastive'?"),
        ("objectives=[no_such_package:Mine]", "cannot be imported"),
        ("objectives=[json:JSONDecoder]", "is no objective"),
        ("objectives=contrastive", "objectives=contrastive: "),
        ("step=100", "Did you mean 'steps'?"),
        ("batch_size=8", "Did you mean 'rainbow.batch_size'?"),
        ("model.batch_size=8", "Did you mean 'rainbow.batch_size'?"),
        ("rainbow.encoder.conv=[]", "Did you mean 'rainbow.encoder.convs'?"),
        ("trainer.acelerator=cpu", "Did you mean 'trainer.accelerator'?"),
        ("env.sise=[8,8]", "Did you mean 'env.size'?"),
        ("sac.lr=0.1", "this run has no sac"),
        ("model=sac", "sac cannot take this env's discrete actions. Use rainbow."),
        ("steps=-5", "steps=-5: "),
        ("steps=100k", "steps=100k: "),
        ("steps=true", "steps=True: should be a number"),
        ("steps=3", "Raise steps"),
        ("seed=0,1", "-m"),
        ("rainbow=3", "rainbow"),
        ("rainbow.lr=nan", "rainbow.lr=nan: "),
        ("rainbow.gamma=1.5", "rainbow.gamma=1.5: "),
        ("rainbow.augmentation.pixels=30 env.size=null", "too many for 24x24"),
        ("env.size=[7,7]", "too small"),
        ("replay_capacity=3", "replay_capacity must be at least"),
        ("trainer.accelerator=tpu", "'cpu'"),
        ("logger._target_=no_such_package.Logger", "The logger cannot be made"),
        ("curl", "Write key=value"),
    ],
)
def test_a_mistake_gets_a_few_lines_and_nothing_is_written(cli, arguments, message):
    refused = cli(f"{TOY} {arguments}")
    assert refused.code == 1
    assert message in refused.err
    assert len(refused.err.splitlines()) <= 5
    assert not list(Path().iterdir())


def test_gym_without_an_id_is_refused(cli):
    assert "env.id" in cli("train env=gym").err


@pytest.mark.parametrize("recipe", [path.stem for path in (BUNDLED / "configs/recipe").iterdir()])
@pytest.mark.parametrize(
    ("model", "env"),
    [("curl", "dmc_cheetah"), ("sac", "dmc_cartpole"), ("curl", "atari_pong"), ("rainbow", "atari_hero")],
)
def test_every_recipe_builds_and_updates(cli, recipe, model, env):
    small = f"{'sac' if env.startswith('dmc') else 'rainbow'}.batch_size=2"
    done = cli(f"train model={model} env={env} recipe={recipe} dry_run=true steps=4000 {small}")
    assert done.code == 0
    assert "It will take about" in done.out
    assert not list(Path().iterdir())


def test_the_command_line_wins_over_the_recipe(cli):
    printed = yaml.safe_load(cli(f"{TOY} dry_run=true rainbow.hidden=7").out.partition("\n\n")[0])
    assert (printed["steps"], printed["rainbow"]["hidden"], printed["rainbow"]["batch_size"]) == (60, 7, 8)


def test_a_relative_run_dir_is_read_from_the_launch_folder_even_if_hydra_moves(cli, tmp_path):
    cli(f"{TOY} run_dir=out/mine hydra.job.chdir=true hydra.run.dir=elsewhere")
    assert (tmp_path / "out/mine/result.json").exists()


def test_any_lightning_logger_gets_the_metrics(cli):
    cli(f"{TOY} logger._target_=pytorch_lightning.loggers.CSVLogger logger.save_dir=logs")
    with next(Path("logs").rglob("metrics.csv")).open() as file:
        assert any(row["evaluation/return"] and row["step"] == "60" for row in csv.DictReader(file))


def test_evaluate_films_and_refuses_bad_options(cli):
    cli(f"{TOY} run_dir=run")
    assert "over 30 episodes" in cli("evaluate run --episodes 30 --video out.mp4").out
    assert len(imageio.imread("out.mp4")) == 3
    assert "at least 1" in cli("evaluate run --episodes 0").err
    assert ".mp4" in cli("evaluate run --video nowhere/out.mp4").err
    assert "no agent at" in cli("evaluate nowhere").err


def test_published_scores_stand_only_beside_their_own_budget_and_task():
    assert published_scores("curl", "dmc_cheetah_run", 100_000, {})[0]["score"] == 299
    assert round(published_scores("curl", "atari_kung_fu_master", 100_000, {})[0]["score"]) == 8156
    assert not published_scores("curl", "dmc_cheetah_run", 50_000, {})
    assert not published_scores("curl", "dmc_cheetah_run", 100_000, {"env.distractors": True})
