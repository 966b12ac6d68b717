"""The README's leaderboard, from benchmarks/results/. A test fails when it is out of date.

python benchmarks/readme.py            # rewrite it
python benchmarks/readme.py --check
"""

import argparse
import re
import sys
from statistics import fmean
from typing import Any

from common import ROOT, markdown, minutes, read_figures

from zoo.leaderboard.report import Report
from zoo.runs.published import published_scores

README, STEPS = ROOT / "README.md", 100_000
TASKS = {
    "dmc_cheetah_run": "Cheetah run",
    "dmc_cartpole_swingup": "Cartpole swingup",
    "atari_ms_pacman": "Ms Pacman",
    "atari_kung_fu_master": "Kung Fu Master",
}
PAGES = {"sac": "curl", "rainbow": "curl", "contrastive_dreamer": "hybrids", "verified_dreamer": "hybrids"}
PUBLISHED = {"curl": "CURL", "dreamer": "DreamerV3", "simple": "SimPLe"}


def cell(row: dict[str, Any]) -> str:
    spread = "" if row["standard_error"] is None else f" ± {row['standard_error']:.0f}"
    return f"**{row['mean']:.0f}**{spread} ({len(row['seeds'])})"


def table() -> str:
    usual = [
        row
        for row in Report().rows("scores")
        if row["env"] in TASKS and (row["recipe"], row["steps"], row["variant"]) == ("fast", STEPS, {})
    ]
    lines = []
    for model in sorted({row["model"] for row in usual}):
        rows = [row for row in usual if row["model"] == model]
        lines.append(
            {"Model": f"[`{model}`](docs/{PAGES.get(model, model)}.md)"}
            | dict.fromkeys(TASKS.values(), "")
            | {TASKS[row["env"]]: cell(row) for row in rows}
            | {"Minutes on one core": minutes(*(row["train_seconds"] for row in rows))}
        )
    random = read_figures("random")
    lines.append({"Model": "random actions"} | {title: f"{fmean(random[env]):.0f}" for env, title in TASKS.items()})
    for model, name in PUBLISHED.items():
        found = {title: published_scores(model, env, STEPS, {}) for env, title in TASKS.items()}
        cells = {title: f"{each['score']:.0f}" for title in found for each in found[title] if each["name"] == name}
        lines.append({"Model": f"*{name}, as published*"} | cells)
    return markdown(lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--check", action="store_true", help="change nothing, and fail if it is out of date")
    old = README.read_text()
    start, stop = re.search(r"^\| Model \|.*?\|$(?=\n\n)", old, re.MULTILINE | re.DOTALL).span()
    new = old[:start] + table() + old[stop:]
    if not parser.parse_args().check:
        README.write_text(new)
    elif new != old:
        sys.exit("The README's leaderboard is out of date. Run python benchmarks/readme.py")
