"""The leaderboard as rows of plain values, which JSON and CSV give as they are."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean, stdev
from typing import Any

from zoo.leaderboard.board import Board
from zoo.leaderboard.entries import Entry
from zoo.leaderboard.statistics import AGGREGATES, Estimate
from zoo.runs.published import published_scores

Row = dict[str, Any]


def score_rows(entries: list[Entry]) -> list[Row]:
    rows = []
    for entry in entries:
        for task, runs in entry.runs.items():
            first, scores = runs[0], [run.score for run in runs]
            published = published_scores(first.model, task, first.steps, first.conditions)
            rows.append(
                {
                    "model": first.model,
                    "env": task,
                    "recipe": first.recipe,
                    "backbone": first.backbone,
                    "steps": first.steps,
                    "label": entry.label,
                    "variant": entry.variant,
                    "source": first.source,
                    "seeds": [run.seed for run in runs],
                    "missing_seeds": entry.missing_seeds(task),
                    "scores": scores,
                    "mean": fmean(scores),
                    "standard_error": stdev(scores) / len(scores) ** 0.5 if len(scores) > 1 else None,
                    "train_seconds": mean_by_machine((run.machine, run.seconds) for run in runs),
                    "code": sorted({run.code for run in runs} - {""}),
                    "published": published if first.recipe else [],
                }
            )
    return sorted(rows, key=lambda row: (row["env"], row["steps"], -row["mean"]))


def mean_by_machine(times: Iterable[tuple[str, float | None]]) -> dict[str, float]:
    """Times from different machines are never averaged."""
    each = defaultdict(list)
    for machine, seconds in times:
        if seconds is not None:
            each[machine].append(seconds)
    return {machine: fmean(each[machine]) for machine in sorted(each)}


def aggregate_rows(board: Board) -> list[Row]:
    return [
        {
            "suite": board.suite.name,
            "steps": board.steps,
            "label": standing.label,
            "published": standing.entry is None,
            "source": standing.source,
            "tasks": list(standing.tasks),
            "whole_suite": len(standing.tasks) == len(board.suite.tasks),
            "runs": standing.entry and len(standing.entry.all_runs),
            **{k: v for name in AGGREGATES for k, v in _spread(name, standing.aggregates.get(name)).items()},
        }
        for standing in board.standings
    ]


def comparison_rows(board: Board) -> list[Row]:
    return [
        {"suite": board.suite.name, "steps": board.steps, "label": c.entry.label, "control": c.control.label}
        | {"tasks": c.tasks, **_spread("improvement", c.improvement), **_spread("area_ratio", c.area_ratio)}
        for c in board.comparisons
    ]


def _spread(name: str, estimate: Estimate | None) -> Row:
    values = [None if value is None else float(value) for value in estimate or (None, None, None)]
    return dict(zip((name, f"{name}_low", f"{name}_high"), values, strict=True))
