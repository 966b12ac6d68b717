"""The long learning checks: each method at 100k steps with the default recipe, as its page in docs/ reports it.

python benchmarks/scores.py dreamer            # the tables, from benchmarks/results/
python benchmarks/scores.py dreamer --train    # first make the runs that are missing there; it may be interrupted
python benchmarks/scores.py random             # what uniformly random actions score
"""

import argparse
import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from statistics import fmean, stdev
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parent.parent
RESULTS = ROOT / "benchmarks" / "results"
CHEETAH, CARTPOLE, PACMAN = "dmc_cheetah_run", "dmc_cartpole_swingup", "atari_ms_pacman"


class Case(NamedTuple):
    env: str
    variant: str = ""
    settings: str = ""


CASES = {
    "curl": [Case(CHEETAH), Case(CARTPOLE), Case(PACMAN), Case("atari_kung_fu_master")],
    "dreamer": [Case(CHEETAH), Case(CARTPOLE), Case(PACMAN)],
    "plan2explore": [
        *(
            Case(env, variant, settings)
            for env in (CARTPOLE, CHEETAH)
            for variant, settings in {
                "": "",
                "random": "plan2explore.explorer=random",
                "few-shot": "plan2explore.few_shot=0.2",
            }.items()
        ),
        Case("dmc_walker_walk", "three-tasks", "env.other_tasks=[stand,run]"),
    ],
    "world_models": [Case(CARTPOLE), Case(PACMAN), Case("doom_take_cover"), Case("car_racing")],
    "simple": [Case(CARTPOLE), Case(PACMAN)],
}


def seeds(model: str) -> tuple[int, ...]:
    return (0, 1, 2) if model == "curl" else (0, 1)


def stored(model: str, case: Case, seed: int) -> Path:
    name = f"{model}-{case.env}-fast-100000-seed{seed}-{case.variant}".rstrip("-")
    return RESULTS / name / "result.json"


def train(model: str, case: Case, seed: int) -> None:
    target = stored(model, case, seed)
    folder = ROOT / "runs" / target.parent.name
    settings = [f"model={model}", f"env={case.env}", f"seed={seed}", "threads=1", f"run_dir='{folder}'"]
    subprocess.run([sys.executable, ROOT / "zoo" / "train.py", *settings, *case.settings.split()], check=True)
    target.parent.mkdir(exist_ok=True)
    shutil.copy(folder / "result.json", target)


def score_cells(model: str, scores: dict[int, float]) -> dict[str, str]:
    values = list(scores.values())
    spread = f" ± {stdev(values) / len(values) ** 0.5:.0f}" if len(values) > 1 else ""
    return {
        f"Seeds {', '.join(map(str, seeds(model)))}": ", ".join(
            f"{scores[seed]:.0f}" if seed in scores else "not run" for seed in seeds(model)
        ),
        "Mean ± s.e.": f"**{fmean(values):.0f}**{spread}" if values else "",
    }


def run_cells(runs: list[dict[str, Any]]) -> dict[str, str]:
    held_out = {name: fmean(run["held_out"][name] for run in runs) for name in runs[0]["held_out"]}
    cells = {"Published": f"{runs[0]['published'][0]['score']:.0f}"} if runs[0]["published"] else {}
    if "contrastive/accuracy" in held_out:
        cells["Held-out accuracy"] = f"{held_out['contrastive/accuracy']:.0%}"
    if "open_loop/model" in held_out:
        cells["Prediction error"] = f"{held_out['open_loop/model'] / held_out['open_loop/last_frame']:.3f}"
        cells["Actions shuffled"] = f"{held_out['open_loop/shuffled_actions'] / held_out['open_loop/last_frame']:.3f}"
    return cells | {
        "Training": f"{fmean(run['train_seconds'] for run in runs) / 60:.0f} min",
        "Of which curve": f"{fmean(run['curve_seconds'] / run['train_seconds'] for run in runs):.0%}",
        "Scoring": f"{fmean(run['evaluation_seconds'] for run in runs):.0f} s",
    }


def table(model: str) -> str:
    rows = []
    for case in CASES[model]:
        paths = (stored(model, case, seed) for seed in seeds(model))
        runs = [json.loads(path.read_text()) for path in paths if path.exists()]
        task = {"Task": f"`{case.env}`" + (f", {case.variant}" if case.variant else "")}
        scores = score_cells(model, {run["seed"]: run["score"] for run in runs})
        rows.append(task | scores | (run_cells(runs) if runs else {}))
        for other in runs[0].get("other_tasks", {}) if runs else ():
            scores = score_cells(model, {run["seed"]: run["other_tasks"][other]["score"] for run in runs})
            rows.append({"Task": f"`{other}`, from the same runs"} | scores)
    columns = list(max(rows, key=len))
    lines = [" | ".join(columns), *(" | ".join(row.get(name, "") for name in columns) for row in rows)]
    return "\n".join([f"| {lines[0]} |", "|" + "---|" * len(columns), *(f"| {line} |" for line in lines[1:])])


def random_scores(episodes: int = 30) -> str:
    import zoo

    lines = []
    for spec in ({"name": CARTPOLE, "action_repeat": 4, "size": 16}, {"name": PACMAN}, {"name": "doom_take_cover"}):
        returns = []
        with closing(zoo.make_env(spec, seed=0)) as env:
            for _ in range(episodes):
                env.reset()
                steps = [env.step(env.action_space.sample())]
                while not any(steps[-1][2:4]):
                    steps.append(env.step(env.action_space.sample()))
                returns.append(sum(step[1] for step in steps))
        lines.append(f"{spec['name']}: {fmean(returns):.0f} ± {stdev(returns) / episodes**0.5:.0f}")
    return "\n".join(lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", choices=[*CASES, "random"])
    parser.add_argument("--train", action="store_true", help="train in runs/. Delete a result to have it made again")
    parser.add_argument("--jobs", type=int, default=2, help="runs at a time, each on one thread")
    arguments = parser.parse_args()
    model = arguments.model
    if arguments.train and model in CASES:
        missing = [(c, seed) for seed in seeds(model) for c in CASES[model] if not stored(model, c, seed).exists()]
        with ThreadPoolExecutor(arguments.jobs) as pool:
            list(pool.map(lambda job: train(model, *job), missing))
    print(random_scores() if model == "random" else table(model))
