import csv
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from zoo.leaderboard.statistics import AGGREGATES, estimate, improvement, iqm, mean, profile
from zoo.leaderboard.tasks import normalised, spellings, squashed
from zoo.runs.published import ATARI100K_AGGREGATES

PUBLISHED = Path(__file__).parents[2] / "shared" / "published"
needs_published = pytest.mark.skipif(not PUBLISHED.is_dir(), reason="the published runs are not here")
tasks = st.lists(st.lists(st.floats(-2, 5), min_size=2, max_size=6).map(np.array), min_size=1, max_size=4)


def test_the_aggregates_of_a_small_case():
    scores = [np.array([0.0, 0.2, 0.4]), np.array([0.5, 0.7]), np.array([1.0, 2.0, 6.0])]
    found = {name: statistic(scores) for name, statistic in AGGREGATES.items()}
    assert found == pytest.approx({"iqm": 0.65, "mean": 3.8 / 3, "median": 0.6, "optimality_gap": 1 - 4.8 / 8})
    assert profile(scores, np.array([0.2, 1])) == pytest.approx([(1 / 3 + 2) / 3, 2 / 9])
    assert improvement([np.array([1, 3]), np.array([0])], [np.array([1, 2]), np.array([5])]) == (2.5 / 4 + 0) / 2


@given(tasks)
def test_improvement_over_oneself_is_a_half_and_the_two_directions_sum_to_one(scores):
    other = [task[::-1] * 0.5 for task in scores]
    assert improvement(scores, scores) == pytest.approx(0.5)
    assert improvement(scores, other) + improvement(other, scores) == pytest.approx(1)


def test_the_bootstrap_keeps_the_tasks_fixed():
    assert estimate(mean, [np.zeros(3), np.ones(3)]) == (0.5, 0.5, 0.5)


def test_the_interval_has_the_width_that_theory_gives():
    scores = list(np.random.default_rng(1).normal(np.arange(4)[:, None], 2, (4, 100)))
    _, low, high = estimate(mean, scores)
    assert high - low == pytest.approx(2 * 1.96 * 2 / 400**0.5, rel=0.12)


def test_one_run_on_a_task_gives_no_interval():
    assert estimate(iqm, [np.array([1.0]), np.array([2.0, 3.0])]) == (2, None, None)


@cache
def released_runs():
    runs, names = defaultdict(lambda: defaultdict(list)), spellings()
    for row in csv.DictReader((PUBLISHED / "atari100k_runs.csv").read_text().splitlines()):
        task = names[squashed(row["game"])]
        runs[row["method"]][task].append(normalised(task, float(row["score"])))
    return {method: [np.array(each) for _, each in sorted(games.items())] for method, games in runs.items()}


@needs_published
def test_the_published_aggregates_are_reproduced():
    runs, checked = released_runs(), 0
    for row in csv.DictReader((PUBLISHED / "atari100k_aggregates.csv").read_text().splitlines()):
        metric, scores = row["metric"], runs.get(row["method"])
        if row["recomputed_from"] != "runs" or metric == "iqm_of_game_means":
            continue
        if metric in AGGREGATES:
            value, low, high = estimate(AGGREGATES[metric], scores)
            interval = float(row["ci_low"]), float(row["ci_high"])
            assert (low, high) == pytest.approx(interval, abs=0.001 + 0.1 * (high - low)), row
        elif metric.startswith("profile_at_"):
            value = profile(scores, np.array([float(metric.removeprefix("profile_at_"))]))[0]
        else:
            value = improvement(scores, runs[metric.removeprefix("prob_improvement_over_")])
        assert value == pytest.approx(float(row["recomputed"]), abs=1e-4), row
        assert row["agrees"] != "yes" or value == pytest.approx(float(row["published"]), abs=1e-3), row
        checked += 1
    assert checked > 50


@needs_published
def test_the_cited_aggregates_are_those_of_the_released_runs():
    for method, (_, cited) in ATARI100K_AGGREGATES.items():
        assert [each(released_runs()[method]) for each in AGGREGATES.values()] == pytest.approx(cited, abs=5e-4)
