"""The published scores that a run's own is shown beside."""

import csv
from pathlib import Path
from typing import Any

_SOURCES = {
    "curl": "CURL paper (arXiv:2004.04136)",
    "curl_best": "CURL paper, best of ten checkpoints (arXiv:2004.04136)",
    "curl_rerun": "CURL's final agent over 100 runs (arXiv:2108.13264)",
    "pixel_sac": "Pixel SAC without augmentation, CURL paper (arXiv:2004.04136)",
    "dreamer": "Dreamer, as quoted in the CURL paper (arXiv:2004.04136)",
    "dreamer_v3": "DreamerV3's released curves (github.com/danijar/dreamerv3)",
    "dreamer_v3_paper": "DreamerV3 (arXiv:2301.04104), as quoted in the DIAMOND paper",
    "simple": "SimPLe's five runs, as released with IRIS (github.com/eloialonso/iris)",
    "der": "Data-efficient Rainbow, as quoted in the CURL paper (arXiv:2004.04136)",
}


def published_scores(model: str, env: str, steps: int) -> list[dict[str, Any]]:
    with Path(__file__).with_suffix(".csv").open() as file:
        return [
            {"score": float(row["score"]), "source": _SOURCES[row["source"]]}
            for row in csv.DictReader(file)
            if (row["model"], row["env"], int(row["steps"])) == (model, env, steps)
        ]
