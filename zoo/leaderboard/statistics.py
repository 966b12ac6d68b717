"""The statistics of Agarwal, Schwarzer, Castro, Courville and Bellemare 2021 (arXiv:2108.13264).

Scores are a list with one array (..., runs) for each task. Tasks may differ in their number of runs, and the leading
axes hold bootstrap resamples.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

Scores = Sequence[np.ndarray]
RESAMPLES = 2000


class Estimate(NamedTuple):
    value: np.ndarray
    low: np.ndarray | None = None  # of the 95% interval
    high: np.ndarray | None = None


def mean(scores: Scores) -> np.ndarray:
    return np.mean([task.mean(-1) for task in scores], 0)


def median(scores: Scores) -> np.ndarray:
    return np.median([task.mean(-1) for task in scores], 0)


def iqm(scores: Scores) -> np.ndarray:
    """The mean of the middle half of all runs."""
    ordered = np.sort(np.concatenate(scores, -1))
    runs = ordered.shape[-1]
    return ordered[..., runs // 4 : runs - runs // 4].mean(-1)


def optimality_gap(scores: Scores) -> np.ndarray:
    return 1 - np.minimum(np.concatenate(scores, -1), 1).mean(-1)


AGGREGATES = {"iqm": iqm, "mean": mean, "median": median, "optimality_gap": optimality_gap}


def profile(scores: Scores, thresholds: np.ndarray) -> np.ndarray:
    """The share of runs above each threshold, with every task weighing the same: (thresholds, ...)."""
    return np.array([mean([task > threshold for task in scores]) for threshold in thresholds])


def improvement(scores: Scores, control: Scores) -> np.ndarray:
    """The chance that a run beats one of the control's on a task drawn at random. A tie counts half."""
    signs = (np.sign(x[..., :, None] - y[..., None, :]) for x, y in zip(scores, control, strict=True))
    return (1 + np.mean([sign.mean((-2, -1)) for sign in signs], 0)) / 2


def estimate(statistic: Callable[..., np.ndarray], *samples: Scores, resamples: int = RESAMPLES) -> Estimate:
    """With a stratified bootstrap: each task's runs are redrawn apart. One run on a task shows no spread, so
    then there is no interval.
    """
    value, runs = statistic(*samples), [task.shape[-1] for scores in samples for task in scores]
    if min(runs) < 2:
        return Estimate(value)
    rng = np.random.default_rng(0)

    def redrawn(scores: Scores, count: int) -> Scores:
        return [task[..., rng.integers(task.shape[-1], size=(count, task.shape[-1]))] for task in scores]

    piece = max(1, 2**22 // max(runs) ** 2)  # `improvement` compares every pair of runs
    counts = [min(piece, resamples - done) for done in range(0, resamples, piece)]
    values = np.concatenate([statistic(*(redrawn(scores, count) for scores in samples)) for count in counts], -1)
    return Estimate(value, *np.percentile(values, [2.5, 97.5], -1))
