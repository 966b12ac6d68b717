"""The published scores that ours are shown beside."""

import csv
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

_SOURCES = {
    "curl": ("CURL", "CURL paper (arXiv:2004.04136)"),
    "curl_best": ("CURL, best checkpoint", "CURL paper, best of ten checkpoints (arXiv:2004.04136)"),
    "curl_rerun": ("CURL", "CURL's final agent over 100 runs (arXiv:2108.13264)"),
    "pixel_sac": ("Pixel SAC", "Pixel SAC without augmentation, CURL paper (arXiv:2004.04136)"),
    "dreamer": ("Dreamer", "Dreamer, as quoted in the CURL paper (arXiv:2004.04136)"),
    "dreamer_v3": ("DreamerV3", "DreamerV3's released curves (github.com/danijar/dreamerv3)"),
    "dreamer_v3_paper": ("DreamerV3", "DreamerV3 (arXiv:2301.04104), as quoted in the DIAMOND paper"),
    "simple": ("SimPLe", "SimPLe's five runs, as released with IRIS (github.com/eloialonso/iris)"),
    "der": ("DER", "Data-efficient Rainbow, as quoted in the CURL paper (arXiv:2004.04136)"),
}
_RERUN = "100 runs a game (arXiv:2108.13264), as released with IRIS (github.com/eloialonso/iris)"
# IQM, mean, median and optimality gap of the released runs.
ATARI100K_AGGREGATES = {
    "CURL": (_RERUN, (0.113, 0.261, 0.092, 0.768)),
    "DrQ(eps)": (_RERUN, (0.280, 0.465, 0.313, 0.631)),
    "SPR": (_RERUN, (0.337, 0.616, 0.396, 0.577)),
    "SimPLe": (_SOURCES["simple"][1], (0.130, 0.332, 0.134, 0.729)),
    "IRIS": ("its five released runs (github.com/eloialonso/iris)", (0.501, 1.046, 0.289, 0.512)),
    "DIAMOND": ("its five released runs (github.com/eloialonso/diamond)", (0.641, 1.459, 0.373, 0.480)),
}


class Publication(NamedTuple):
    name: str
    source: str
    model: str  # ours, beside which it stands
    scores: dict[str, float]  # by task


@cache
def publications(steps: int) -> list[Publication]:
    scores: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    with Path(__file__).with_suffix(".csv").open() as file:
        for row in csv.DictReader(file):
            if int(row["steps"]) == steps:
                scores[row["source"], row["model"]][row["env"]] = float(row["score"])
    return [Publication(*_SOURCES[source], model, each) for (source, model), each in scores.items()]


def published_scores(model: str, env: str, steps: int, settings: dict[str, Any]) -> list[dict[str, Any]]:
    """`settings` has dotted keys."""
    if settings.get("env.distractors"):  # another task than the papers'
        return []
    found = [each for each in publications(steps) if each.model == model and env in each.scores]
    return [{"score": each.scores[env], "name": each.name, "source": each.source} for each in found]
