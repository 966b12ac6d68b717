"""The checks and timings of the GPU path. Without a GPU they run on the CPU, where nothing is captured.

python benchmarks/gpu.py check [MODEL ...]    # debug runs on both suites: graphs, resume, loading, compilation
python benchmarks/gpu.py time [CASE ...]      # one update in each mode, and the whole loop

The peers are in peers.py.
"""

import argparse
import io
import multiprocessing
import os
import signal
import sys
import tempfile
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout, suppress
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from common import markdown
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.loggers.logger import DummyLogger
from torch.nn.utils import parameters_to_vector

import zoo
from zoo.callbacks import Metrics
from zoo.data.episodes import play
from zoo.errors import Interrupted
from zoo.nn.compiling import compile_marked
from zoo.recipes import resolve
from zoo.runs.machine import Machine
from zoo.runs.rehearsal import Rehearsal
from zoo.runs.run import run
from zoo.train import CONFIGS, choices, compose

CHECKED = {"dmc_cartpole": {"rainbow"}, "atari_pong": {"sac", "navigation"}}  # less the models that each cannot take
# What no model has by default.
OTHERS = (
    "a2c objectives=[vae,bigan,feature_control] vae.as_reward=loss",
    "ppo objectives=[inverse_dynamics] inverse_dynamics.as_reward=progress",
)
TIMED = {
    "curl": "model=curl env=dmc_cheetah recipe=paper",
    "curl-atari": "model=curl env=atari_ms_pacman recipe=paper",
    "dreamer": "model=dreamer env=dmc_cheetah recipe=paper",
    "plan2explore": "model=plan2explore env=dmc_cheetah recipe=paper",
    "curl-fast": "model=curl env=dmc_cheetah",
    "dreamer-fast": "model=dreamer env=dmc_cheetah",
}
TOLERANCE = 0.05  # stale noise or weights put two runs about as far apart as either has come


class Interrupter(DummyLogger):
    def log_metrics(self, metrics: dict[str, float], step: int | None = None) -> None:
        if step >= 200:
            signal.raise_signal(signal.SIGTERM)


def check(model: str, env: str, compiled: bool) -> dict[str, str]:
    """How far the final weights of two runs lie apart, as a share of how far they have moved."""
    torch.backends.cudnn.allow_tf32 = False
    torch._inductor.config.fallback_random = True  # dropout draws as it does eagerly
    usual = f"model={model} env={env} recipe=debug threads=1 video_decisions=0"

    def trained(settings: str, interrupted: bool = False) -> torch.Tensor:
        with tempfile.TemporaryDirectory() as place, redirect_stdout(io.StringIO()):
            experiment, folder, options = resolve(compose(f"{usual} {settings} run_dir='{place}'".split()))
            if interrupted:
                with suppress(Interrupted):
                    run(experiment, folder, options, lambda: [Interrupter()])
                assert not Path(place, "result.json").exists(), "it was not interrupted"
            score = run(experiment, folder, options)["score"]
            agent = zoo.load(place)
        assert score == fmean(episode.score for episode in play(agent, agent.env_spec, 2, 0)), "a CPU scores otherwise"
        start = parameters_to_vector(p.contiguous() for p in experiment.build_method().parameters() if p.requires_grad)
        return (parameters_to_vector(p.contiguous() for p in agent.parameters() if p.requires_grad) - start).detach()

    row = {"Model": f"`{model}`", "Env": f"`{env}`"}
    try:
        plain = trained("compile=false cuda_graphs=false")
        pairs = {"Graphs": (plain, trained("compile=false")), "Resumed": (plain, trained("compile=false", True))}
        if compiled:
            pairs["Compiled, graphs, fp32"] = (
                trained("trainer.precision=32 compile=false cuda_graphs=false"),
                trained("trainer.precision=32 compile=true"),
            )
    except Exception:  # one fault must not hide the others
        print(f"{model} on {env}:", traceback.format_exc(), file=sys.stderr)
        row["Passed"] = "no"
    else:
        gaps = {name: float((a - b).norm() / a.norm()) for name, (a, b) in pairs.items()}
        row |= {name: f"{gap:.1g}" for name, gap in gaps.items()}
        row["Passed"] = "yes" if all(gap < TOLERANCE for gap in gaps.values()) else "no"
    print(row, file=sys.stderr)
    return row


class Lap(Callback):
    """Milliseconds from one update to the next, with all the acting, rendering and sampling between them."""

    FIRST, LAST = 101, 301  # Dreamer collects before every hundredth

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, outputs: Any, *_: Any) -> None:
        if pl_module.updates in (self.FIRST, self.LAST):
            next(iter(outputs["metrics"].values())).item()
            if pl_module.updates == self.FIRST:
                self.since = time.perf_counter()
            else:
                self.milliseconds = 1000 * (time.perf_counter() - self.since) / (self.LAST - self.FIRST)
                trainer.should_stop = True


def measure(ready: Any, alone: Any, settings: str) -> dict[str, str]:
    """The cases compile side by side, and are timed one at a time."""
    try:
        experiment, _, options = resolve(compose([*settings.split(), "threads=1"]))
        machine = Machine.choose(options, 0)
        machine.tune_process()
        eager, compiled = (Rehearsal(experiment, replace(machine, captured=False)) for _ in range(2))
        compiled.compile()
    finally:
        ready.wait()
    row = {"Run": f"`{experiment.model}`, `{experiment.env.name}`, `{experiment.recipe}`"}
    with alone:
        for (name, rehearsal), captured in product(
            {"Eager": eager, "Compiled": compiled}.items(), {False, machine.captured}
        ):
            with rehearsal.method.capturing(captured):
                rehearsal.update(rehearsal.kinds[0], 8)
                start = time.perf_counter()
                rehearsal.update(rehearsal.kinds[0], 12)
                row[name + captured * ", graphs"] = f"{1000 * (time.perf_counter() - start) / 12:.1f}"
        method, lap = experiment.build_method(), Lap()
        compile_marked(method)
        quiet = dict.fromkeys(("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False)
        trainer = Trainer(devices=1, precision=machine.precision, max_epochs=1, callbacks=[Metrics(), lap], **quiet)
        with method.capturing(machine.captured):
            trainer.fit(method, datamodule=experiment.build_data())
    row["Whole loop"] = f"{lap.milliseconds:.1f}"
    print(row, file=sys.stderr)
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", choices=["check", "time"])
    parser.add_argument("names", nargs="*", help=f"models, or of the cases {', '.join(TIMED)}; by default all")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="checks side by side")
    parser.add_argument("--compile", action=argparse.BooleanOptionalAction, default=True, help="check it too")
    given = parser.parse_args()
    known = choices("model", [CONFIGS]) if given.task == "check" else list(TIMED)
    if unknown := set(given.names) - set(known):
        parser.error(f"there is no {unknown.pop()}")
    names, context = given.names or known, multiprocessing.get_context("spawn")
    if given.task == "check":
        jobs = [(model, env) for model in names for env, unfit in CHECKED.items() if model not in unfit]
        jobs += [] if given.names else [(model, "atari_pong") for model in OTHERS]
        with ProcessPoolExecutor(given.jobs, context) as pool:
            rows = list(pool.map(partial(check, compiled=given.compile), *zip(*jobs, strict=True)))
    else:
        with context.Manager() as manager, ProcessPoolExecutor(len(names), context) as pool:
            rows = list(pool.map(partial(measure, manager.Barrier(len(names)), manager.Lock()), map(TIMED.get, names)))
    print(markdown(rows))
    sys.exit(any(row.get("Passed") == "no" for row in rows))
