"""Real launchers, processes and signals."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from helpers import snapshot

from zoo.names import ATARI100K, DMCONTROL
from zoo.runs.folder import RunFolder
from zoo.sweeps.tickets import Job
from zoo.train import compose

TOY = "train recipe=debug env=gym steps=100 video_decisions=0 log_every=10"
ZOO = [sys.executable, "-c", "from zoo.cli import main; main()"]


def states(cli, folder="runs"):
    return json.loads(cli(f"status {folder} --json").out or "[]")


def wait_until(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


@pytest.fixture
def under_way(cli):
    """Starts a sweep, and returns once so many of its runs are in the middle of training."""
    started = []

    def start(arguments, runs):
        Path("stall").touch()
        command = [*ZOO, *f"{TOY} env.id=toys:Stalling-v0 {arguments}".split()]
        started.append(sweep := psutil.Popen(command, start_new_session=True))
        wait_until(lambda: sum(s["state"] == "running" and s["steps_done"] > 0 for s in states(cli)) == runs)
        return sweep

    yield start
    for sweep in started:
        if sweep.poll() is None:
            os.killpg(sweep.pid, signal.SIGKILL)


def test_failures_stop_nothing_and_a_second_sweep_does_only_what_is_missing(cli):
    Path("crash").touch()
    command = f"{TOY} launcher=local model=sac,rainbow env.id=toys:Crashing-v0,toys:Seek-v0 run_dir=out"
    first = cli(command)
    assert (first.code, "1 done, 3 failed" in first.err) == (1, True)
    shown = cli("status out").out
    assert "sac cannot take this env's discrete actions" in shown
    assert "killed by SIGKILL" in shown

    (done,) = [Path(s["folder"]) for s in states(cli, "out") if s["state"] == "done"]
    before = snapshot(done)
    Path("crash").unlink()
    second = cli(command.replace("sac,", "").replace("launcher=local", "-m"))
    assert (second.code, "2 runs, 1 of them to start" in second.out) == (0, True)
    assert snapshot(done) == before
    assert "0 of them to start" in cli(command.replace("sac,", "")).out
    assert not Path("runs").exists()

    Path("out").rename("moved")
    assert sorted(s["state"] for s in states(cli, "moved")) == ["done", "done", "failed", "failed"]
    assert len(json.loads(cli("leaderboard moved --json").out)) == 2


def test_ctrl_c_saves_every_run_of_a_local_sweep(cli, under_way):
    sweep = under_way("launcher=local hydra.launcher.n_jobs=2 seed=0,1,2", runs=2)
    os.killpg(sweep.pid, signal.SIGINT)
    assert sweep.wait(60) == 130
    wait_until(lambda: [s["state"] for s in states(cli)] == ["interrupted", "interrupted", "waiting"])
    assert all(RunFolder(Path(s["folder"])).state.exists() for s in states(cli)[:2])
    assert "interrupted " in cli("status").out
    Job(compose([*TOY.split()[1:], "env.id=toys:Stalling-v0"]), Path.cwd(), "runs").queue()
    assert len(states(cli)) == 3


def test_a_preempted_job_saves_and_is_requeued(cli, under_way):
    """submitit's local executor has the handler and the requeueing of its Slurm one."""
    sweep = under_way("-m hydra/launcher=submitit_local", runs=1)
    (job,) = [each for each in sweep.children(recursive=True) if "submitit.core._submit" in each.cmdline()]
    job.send_signal(signal.SIGTERM)  # Slurm sends both
    job.send_signal(signal.SIGUSR2)
    wait_until(lambda: not job.is_running())
    Path("stall").unlink()
    assert sweep.wait(180) == 0
    assert [s["state"] for s in states(cli)] == ["done"]
    assert "Resuming from step" in next(Path("runs/.sweep").glob("*.log")).read_text()
    assert "Requeued job" in next(Path("runs/.sweep/.submitit").glob("*/*.out")).read_text()


def test_slurm_is_asked_for_the_missing_runs_as_one_array(cli, monkeypatch):
    Path("bin").mkdir()
    for name in ("srun", "sbatch"):
        Path("bin", name).write_text('#!/bin/sh\ncp "$1" asked.sh; echo "no partition" >&2; exit 1')
        Path("bin", name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').resolve()}{os.pathsep}{os.environ['PATH']}")
    refused = cli(f"{TOY} env.id=toys:Seek-v0 launcher=slurm seed=0,1,2 threads=3")
    assert (refused.code, "no partition" in refused.err) == (1, True)
    assert all(part in Path("asked.sh").read_text() for part in ("--array=0-2", "--signal=USR2@", "--cpus-per-task=3"))
    assert [s["state"] for s in states(cli)] == ["waiting"] * 3


def isolated(*command):
    """Ray contacts outside addresses, so it starts only where loopback is the one interface."""
    script = 'ip link set lo up && [ "$(ip -o link show up | wc -l)" = 1 ] && exec "$@"'
    return ["unshare", "--map-root-user", "--net", "sh", "-c", script, "sh", *command]


def test_a_sweep_runs_on_a_ray_cluster(cli):
    if not shutil.which("unshare") or subprocess.run(isolated("true")).returncode:
        pytest.skip("needs a network namespace")
    env = {k: v for k, v in os.environ.items() if k != "RAY_ADDRESS"} | {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    command = f"{TOY} env.id=toys:Seek-v0 launcher=ray model=sac,rainbow".split()
    done = subprocess.run(isolated(*ZOO, *command), env=env, capture_output=True, text=True, timeout=400)
    assert "1 done, 1 failed" in done.stderr, done.stderr
    assert json.loads(next(Path("runs").glob("*/result.json")).read_text())["hardware"]["threads"] == 1


@pytest.mark.parametrize(("name", "tasks"), [("atari100k", ATARI100K), ("dmc500k", DMCONTROL)])
def test_a_benchmark_expands_to_its_suite(cli, name, tasks):
    lines = cli(f"train benchmark={name} dry_run=true").out.splitlines()[1:]
    assert [word.removeprefix("env=") for line in lines for word in line.split() if "env=" in word] == list(tasks)
    assert not list(Path().iterdir())


def test_a_benchmark_sets_the_budget_unless_the_user_does():
    more = [[], ["steps=7"], ["recipe=debug"]]
    assert [compose(["benchmark=dmc500k", *each])["steps"] for each in more] == [500_000, 7, 400]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("launcher=slrum", "Did you mean 'slurm'?"),
        ("benchmark=atari", "Did you mean 'atari100k'?"),
        ("benchmark=dmc100k,dmc500k", "a sweep has one benchmark"),
        ("launcher=slurm seed=0,1 rainbow.lrr=1", "Did you mean 'rainbow.lr'?"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_queued(cli, arguments, message):
    refused = cli(f"{TOY} env.id=toys:Seek-v0 {arguments}")
    assert (refused.code, message in refused.err) == (1, True)
    assert not list(Path().iterdir())


def test_the_status_of_single_runs(cli, at_update):
    def run(seed):
        return cli(f"{TOY} env.id=toys:Seek-v0 seed={seed} run_dir=runs/{seed}")

    run(0), run(3)
    at_update(10, lambda agent: signal.raise_signal(signal.SIGTERM))
    run(1)
    at_update(10, lambda agent: next(agent.parameters()).data.fill_(float("nan")))
    run(2)
    Path("runs/3/result.json").write_text("{")
    found = states(cli)
    assert [s["state"] for s in found] == ["done", "interrupted", "failed", "failed"]
    assert "NaN" in found[2]["why"]
    assert "result.json is damaged" in found[3]["why"]
    assert re.search(r"done +interrupted \d0% +failed \[1\] +failed \[2\]", cli("status").out)
    with RunFolder(Path("runs/1")).locked():
        assert states(cli)[1]["state"] == "running"
    Path("runs/2/error.txt").write_text("")
    assert "disk" in states(cli)[2]["why"]
    assert run(2).code == 0
    assert not Path("runs/2/error.txt").exists()
