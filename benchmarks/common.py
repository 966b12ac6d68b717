"""What the benchmarks share: where runs and results lie, how a missing one is made, and tables."""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parent.parent
RESULTS = ROOT / "benchmarks" / "results"  # whole runs
FIGURES = ROOT / "benchmarks" / "figures"  # other measurements
USUAL = "AMD EPYC"


class Case(NamedTuple):
    model: str
    env: str
    variant: str = ""
    settings: str = ""
    steps: int = 100_000
    recipe: str = "fast"

    def name(self, seed: int) -> str:
        return f"{self.model}-{self.env}-{self.recipe}-{self.steps}-seed{seed}-{self.variant}".rstrip("-")

    def folder(self, seed: int) -> Path:
        return ROOT / "runs" / self.name(seed)

    def stored(self, seed: int) -> Path:
        return RESULTS / self.name(seed) / "result.json"

    def results(self, seeds: Iterable[int]) -> list[dict[str, Any]]:
        return [json.loads(path.read_text()) for path in map(self.stored, seeds) if path.exists()]

    def train(self, seed: int) -> None:
        """It goes on from an interrupted run, and a finished one costs nothing."""
        named = {"model": self.model, "env": self.env, "recipe": self.recipe, "steps": self.steps, "seed": seed}
        settings = [f"{key}={value}" for key, value in named.items()] + ["threads=1", f"run_dir='{self.folder(seed)}'"]
        subprocess.run([sys.executable, ROOT / "zoo" / "train.py", *settings, *self.settings.split()], check=True)
        self.stored(seed).parent.mkdir(exist_ok=True)
        shutil.copy(self.folder(seed) / "result.json", self.stored(seed))


def train_missing(cases: Iterable[Case], seeds: Iterable[int], jobs: int) -> None:
    missing = [(case, seed) for seed in seeds for case in cases if not case.stored(seed).exists()]
    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(lambda job: Case.train(*job), missing))


def read_figures(name: str) -> dict[str, Any]:
    path = FIGURES / f"{name}.json"
    return json.loads(path.read_text()) if path.exists() else {}


def add_figures(name: str, new: dict[str, Any]) -> None:
    FIGURES.mkdir(exist_ok=True)
    (FIGURES / f"{name}.json").write_text(json.dumps(read_figures(name) | new, indent=1) + "\n")


def markdown(rows: list[dict[str, str]]) -> str:
    columns = list(dict.fromkeys(name for row in sorted(rows, key=len, reverse=True) for name in row))
    lines = [" | ".join(columns), *(" | ".join(row.get(name, "") for name in columns) for row in rows)]
    return "\n".join([f"| {lines[0]} |", "|" + "---|" * len(columns), *(f"| {line} |" for line in lines[1:])])


def minutes(*tasks: dict[str, float]) -> str:
    """The range over tasks of their seconds by machine. A † marks any machine but the usual one."""
    spans = []
    for usual, mark in ((True, ""), (False, "†")):
        if found := [round(time / 60) for task in tasks for name, time in task.items() if (USUAL in name) == usual]:
            spans.append(" to ".join(map(str, sorted({min(found), max(found)}))) + mark)
    return "; ".join(spans)


def training_time(runs: list[dict[str, Any]]) -> str:
    from zoo.leaderboard.rows import mean_by_machine  # not above, since speed.py times the imports

    return minutes(mean_by_machine((run["hardware"]["processor"], run["train_seconds"]) for run in runs)) + " min"


def heads(runs: list[dict[str, Any]]) -> list[dict[str, str]]:
    """Each objective's measure on held-out episodes, averaged over the runs."""

    def mean(part: str, key: str) -> float | None:
        values = [run[part][key] for run in runs if key in run.get(part, {})]
        return sum(values) / len(values) if values else None

    rows = []
    for key in runs[0]["held_out"]:
        objective, _, measure = key.partition("/")
        if measure.endswith(("accuracy", "f1", "explained", "correlation")):
            chance = mean("held_out", f"{objective}/chance") if measure.endswith(("accuracy", "f1")) else 0
            share = mean("gradient_shares", objective)
            cells = {
                "Head": f"`{key}`",
                "Held out": f"{mean('held_out', key):.3f}",
                "Trivial guess": f"{chance or 0:.3f}",
            }
            rows.append({"Task": f"`{runs[0]['env']}`"} | cells | {"Encoder's gradient": f"{share or 0:.0%}"})
    return rows
