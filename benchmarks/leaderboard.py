"""How long `zoo leaderboard` and `zoo status` take on many run folders, start-up included.

python benchmarks/leaderboard.py [--runs 5000]

The folders are copies of one shipped result, with made-up names and scores, in a temporary folder.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from itertools import count, islice, product
from pathlib import Path

from common import Case, markdown

from zoo.names import ATARI100K

SEEDS = 10
COMMANDS = ("leaderboard runs", "leaderboard runs --json", "leaderboard runs --out out", "status runs")


def make_folders(root: Path, runs: int) -> None:
    (result,), rng = Case("curl", "atari_ms_pacman").results([0]), random.Random(0)
    models = (f"method{number}" if number else "rainbow" for number in count())
    for model, env, seed in islice(((m, *rest) for m in models for rest in product(ATARI100K, range(SEEDS))), runs):
        (folder := root / f"{model}-{env}-{seed}").mkdir(parents=True)
        made_up = {"model": model, "env": env, "seed": seed, "score": rng.uniform(0, 3000)}
        (folder / "result.json").write_text(json.dumps(result | made_up, indent=1))


def seconds(command: str, place: str) -> float:
    start = time.perf_counter()
    subprocess.run(
        [Path(sys.executable).with_name("zoo"), *command.split()], cwd=place, check=True, capture_output=True
    )
    return time.perf_counter() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=5000)
    with tempfile.TemporaryDirectory() as place:
        make_folders(Path(place, "runs"), parser.parse_args().runs)
        print(markdown([{"Command": f"`zoo {line}`", "Seconds": f"{seconds(line, place):.1f}"} for line in COMMANDS]))
