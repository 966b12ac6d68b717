"""The long learning check: CURL at 100k steps on four tasks and three seeds, beside the published scores.

python benchmarks/scores.py            # the table, from benchmarks/results/
python benchmarks/scores.py --train    # train first, which takes about 3 core-hours and may be interrupted
"""

import argparse
import json
import shutil
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path
from statistics import fmean, stdev

ROOT = Path(__file__).resolve().parent.parent
RESULTS = ROOT / "benchmarks" / "results"
ENVS = ("dmc_cheetah_run", "dmc_cartpole_swingup", "atari_ms_pacman", "atari_kung_fu_master")
SEEDS = (0, 1, 2)


def train(seed: int, env: str) -> None:
    name = f"curl-{env}-fast-100000-seed{seed}"
    folder = ROOT / "runs" / name
    settings = ["model=curl", f"env={env}", f"seed={seed}", "threads=1", f"run_dir='{folder}'"]
    subprocess.run([sys.executable, ROOT / "zoo" / "train.py", *settings], check=True)
    (RESULTS / name).mkdir(exist_ok=True)
    shutil.copy(folder / "result.json", RESULTS / name)


def table() -> str:
    by_env = defaultdict(list)
    for path in sorted(RESULTS.glob("curl-*/result.json")):
        result = json.loads(path.read_text())
        by_env[result["env"]].append(result)
    lines = [
        "| Task | Seeds 0, 1, 2 | Mean ± s.e. | Published | Held-out accuracy | Training | Of which curve | Scoring |",
        "|---|---|---|---|---|---|---|---|",
    ]
    for env in ENVS:
        runs = by_env[env]
        if len(runs) < 2:
            sys.exit(f"{env} has too few results. Run with --train.")
        by_seed = {run["seed"]: run["score"] for run in runs}
        scores = list(by_seed.values())
        cells = [
            f"`{env}`",
            ", ".join(f"{by_seed[seed]:.0f}" if seed in by_seed else "not run" for seed in SEEDS),
            f"**{fmean(scores):.0f}** ± {stdev(scores) / len(scores) ** 0.5:.0f}",
            f"{runs[0]['published'][0]['score']:.0f}",
            f"{fmean(run['held_out']['contrastive/accuracy'] for run in runs):.0%}",
            f"{fmean(run['train_seconds'] for run in runs) / 60:.0f} min",
            f"{fmean(run['curve_seconds'] / run['train_seconds'] for run in runs):.0%}",
            f"{fmean(run['evaluation_seconds'] for run in runs):.0f} s",
        ]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--train", action="store_true", help="train in runs/, and replace the stored results")
    parser.add_argument("--jobs", type=int, default=2, help="runs at a time, each on one thread")
    arguments = parser.parse_args()
    if arguments.train:
        with ThreadPoolExecutor(arguments.jobs) as pool:
            list(pool.map(lambda job: train(*job), product(SEEDS, ENVS)))
    print(table())
