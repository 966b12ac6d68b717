"""The leaderboard as one HTML file that needs nothing else."""

import base64
from collections import defaultdict
from itertools import cycle
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from zoo.leaderboard.entries import Entry
from zoo.tables import Table

_VIDEO_BYTES = 20 * 10**6  # in all
_COLOURS = (
    "#1f77b4",
    "#ff7f0e",
    "#2ca02c",
    "#d62728",
    "#9467bd",
    "#8c564b",
    "#e377c2",
    "#7f7f7f",
    "#bcbd22",
    "#17becf",
)
_DASHES = ("", "6 3", "2 3")


def page(entries: list[Entry], tables: list[Table], pictures: dict[str, bytes], notes: list[str]) -> str:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters["base64"] = lambda content: base64.b64encode(content).decode()
    videos, unseen = _videos(entries)
    content = {"tables": tables, "pictures": pictures, "notes": notes, "videos": videos, "unseen": unseen}
    return templates.get_template("page.html").render(charts=_charts(entries), **content)


def _charts(entries: list[Entry]) -> list[dict[str, Any]]:
    """For each task and budget, the mean curves, as shares of the chart's width and height."""
    strokes = cycle((colour, dashes) for dashes in _DASHES for colour in _COLOURS)
    stroke_of = dict(zip(dict.fromkeys(entry.label for entry in entries), strokes, strict=False))
    by_task = defaultdict(list)
    for entry in entries:
        for task in entry.runs:
            if curve := entry.curve(task):
                by_task[task, entry.first.steps].append((entry.label, *curve))
    charts = []
    for (task, budget), curves in sorted(by_task.items()):
        low = min(0, *((mean - error).min() for _, _, mean, error in curves))
        high = max((mean + error).max() for _, _, mean, error in curves)
        high += high == low
        lines = []
        for label, steps, mean, error in curves:
            heights = (np.array([mean, mean + error, mean - error]) - low) / (high - low)
            middle, upper, lower = (_points(steps / budget, ys) for ys in heights)
            lines.append({"label": label, "stroke": stroke_of[label], "mean": middle, "band": upper + lower[::-1]})
        charts.append({"task": task, "budget": budget, "low": low, "high": high, "lines": lines})
    return charts


def _points(xs: np.ndarray, ys: np.ndarray) -> list[str]:
    return [f"{x:.3f},{1 - y:.3f}" for x, y in zip(xs, ys, strict=True)]


def _videos(entries: list[Entry]) -> tuple[list[dict[str, Any]], int]:
    """The lowest seed's, never the best one's. Also how many were too much for the page."""
    videos, room, unseen = [], _VIDEO_BYTES, 0
    for entry in entries:
        for runs in entry.runs.values():
            if filmed := next(((run, run.video) for run in runs if run.video and run.video.is_file()), None):
                run, path = filmed
                if (size := path.stat().st_size) > room:
                    unseen += 1
                    continue
                room -= size
                videos.append({"label": entry.label, "task": run.env, "seed": run.seed, "content": path.read_bytes()})
    return sorted(videos, key=lambda video: video["task"]), unseen
