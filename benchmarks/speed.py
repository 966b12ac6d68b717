"""Where the time of a real run goes, and how near its updates come to the machine's matrix rate. Use an idle machine.

python benchmarks/speed.py                                # every method on both suites, at 10,000 steps
python benchmarks/speed.py curl dreamer --envs dmc_cheetah --settings recipe=paper steps=3000

Shares are of the training time, with one point of the curve, as usual in 10,000 steps.
Start-up and the final scoring stand apart, in seconds.
"""

import argparse
import re
import resource
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from functools import wraps
from itertools import product
from typing import Any

from common import markdown

MODELS = ("curl", "unreal", "loss_is_reward", "icm", "dreamer", "plan2explore", "world_models", "simple")
COUNTS = r"(simple|world_models)\.\w+\.(updates|iterations|generations)"
PARTS = ("simulator", "rendering", "acting", "sampling", "update", "evaluation", "logging", "saving", "other")


class Stopwatch:
    """Charges each moment to the innermost part that is running. Evaluation keeps all that it calls."""

    def __init__(self) -> None:
        self.seconds: Counter[str] = Counter()
        self._running, self._since = ["other"], time.perf_counter()

    def watch(self, part: str, owner: type, name: str) -> None:
        function = getattr(owner, name)

        @wraps(function)  # Lightning reads the signatures of its hooks
        def timed(*arguments: Any, **named: Any) -> Any:
            self.read()
            self._running.append("evaluation" if "evaluation" in self._running else part)
            try:
                return function(*arguments, **named)
            finally:
                self.read()
                self._running.pop()

        setattr(owner, name, timed)

    def read(self) -> Counter[str]:
        now = time.perf_counter()
        self.seconds[self._running[-1]] += now - self._since
        self._since = now
        return self.seconds.copy()


def operations(experiment: Any) -> int:
    """The floating-point operations of a run's products and convolutions, from two eager updates of each kind."""
    from torch.utils.flop_counter import FlopCounterMode

    from zoo.runs.machine import Machine
    from zoo.runs.rehearsal import Rehearsal

    rehearsal, each = Rehearsal(experiment, Machine("cpu", "32-true", False, 1)), {}
    for phase in rehearsal.kinds:
        with FlopCounterMode(display=False) as counter:
            rehearsal.update(phase, 2)
        each[phase.name] = counter.get_total_flops() // 2
    return sum(phase.updates * each.get(phase.name, 0) for phase in rehearsal.phases)


def matrix_rate(precision: str) -> float:
    import torch

    x, times = torch.randn(1024, 1024, dtype=torch.bfloat16 if "bf16" in precision else torch.float32), []
    for _ in range(20):
        start = time.perf_counter()
        x @ x
        times.append(time.perf_counter() - start)
    return 2 * len(x) ** 3 / min(times)


def shortened(settings: list[str]) -> list[str]:
    """SimPLe and World Models update as often whatever the budget. Cut that as the steps are cut from 100,000."""
    from zoo.recipes import resolve
    from zoo.settings import flatten
    from zoo.train import compose

    experiment = resolve(compose(settings))[0]
    counts = {key: n for key, n in flatten(experiment.settings()).items() if re.fullmatch(COUNTS, key)}
    return [*(f"{key}={max(1, n * experiment.steps // 100_000)}" for key, n in counts.items()), *settings]


def measure(settings: list[str]) -> dict[str, str]:
    began = time.perf_counter()
    from zoo.startup import preload

    preload()
    from zoo.callbacks import Evaluation, Metrics, Predictions
    from zoo.callbacks.saving import Saving
    from zoo.data.samplers import Prioritised, Sampler
    from zoo.envs import ZooEnv, dmc
    from zoo.methods.base import Method, Player
    from zoo.recipes import resolve
    from zoo.runs.run import run
    from zoo.train import compose

    watch, marks = Stopwatch(), []
    for part, owner, *names in (
        ("simulator", ZooEnv, "step", "reset"),
        ("rendering", dmc._DMControl, "_frame"),
        ("acting", Player, "__call__"),
        ("sampling", Sampler, "sample"),
        ("sampling", Prioritised, "reprioritise"),
        ("update", Method, "training_step"),
        *(("evaluation", each, "on_train_batch_end") for each in (Evaluation, Predictions)),
        ("logging", Metrics, "on_train_batch_end"),
        ("saving", Saving, "on_train_batch_end"),
    ):
        for name in names:
            watch.watch(part, owner, name)
    Method.on_train_start = Method.on_train_end = lambda _: marks.append((time.perf_counter(), watch.read()))

    with tempfile.TemporaryDirectory() as place, redirect_stdout(sys.stderr):
        experiment, folder, options = resolve(compose([*shortened(settings), f"run_dir='{place}'"]))
        result = run(experiment, folder, options)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    (start, before), (end, after) = marks
    seconds, ceiling = after - before, matrix_rate(result["hardware"]["precision"])
    rate = operations(experiment) / seconds["update"]
    return {
        "Run": f"`{experiment.model}`, `{experiment.env.name}`",
        "Start-up": f"{start - began:.0f} s",
        "Training": f"{end - start:.0f} s",
        **{part.capitalize(): f"{seconds[part] / (end - start):.0%}" for part in PARTS},
        "Scoring": f"{result['evaluation_seconds']:.0f} s",
        "Memory": f"{peak:.1f} GB",
        "Update, GFLOP/s": f"{rate / 1e9:.0f} of {ceiling / 1e9:.0f}: **{rate / ceiling:.0%}**",
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--envs", nargs="+", default=["dmc_cheetah", "atari_ms_pacman"])
    parser.add_argument("--settings", nargs="+", default=[], metavar="KEY=VALUE")
    given = parser.parse_args()
    usual = ["steps=10000", "threads=1", "compile=true", "trainer.accelerator=cpu", "evaluation.curve_every=5000"]
    lines = [[f"model={m}", f"env={env}", *usual, *given.settings] for m, env in product(given.models, given.envs)]
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:  # a process each, for its peak memory
        print(markdown(list(pool.map(measure, lines))))
