"""A board's figures, ready for a paper."""

import io
import math
from collections.abc import Iterator
from functools import partial
from itertools import accumulate
from operator import and_
from statistics import fmean
from textwrap import fill

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from zoo.leaderboard import statistics
from zoo.leaderboard.board import Board, curves
from zoo.leaderboard.entries import Entry
from zoo.leaderboard.statistics import Estimate, estimate
from zoo.leaderboard.tables import AGGREGATE_NAMES
from zoo.tables import printable

MOST_LINES = 10  # as many as there are colours
_BAND_RESAMPLES = 500
_STYLE = {
    "text.parse_math": False,  # a name may hold dollar signs
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "font.size": 9,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.alpha": 0.25,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.constrained_layout.use": True,
    "legend.frameon": False,
}


def figures(board: Board) -> dict[str, bytes]:
    """PDF and PNG files, by name."""
    files = {}
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        for name, figure in _Drawing(board).all():
            figure.draw_without_rendering()
            figure.set_layout_engine("none")  # laying out is half the cost, so it is done once for both
            for kind in ("pdf", "png"):
                content = io.BytesIO()
                figure.savefig(content, format=kind, dpi=150)
                files[f"{board.suite.name.lower()}-{board.steps}-{name}.{kind}"] = content.getvalue()
    return files


class _Drawing:
    """A figure cannot carry a footnote for each line, so it shows the entries on the tasks that they all have."""

    def __init__(self, board: Board) -> None:
        self.board, self.unit = board, board.suite.unit
        ours = [standing.entry for standing in board.standings if standing.entry]

        def having(tasks: frozenset[str]) -> list[Entry]:
            return [entry for entry in ours if entry.runs.keys() >= tasks][:MOST_LINES]

        # The tasks that fill the most cells, so that neither one late run nor one idle method empties the figure.
        sets = [frozenset(entry.runs) for entry in ours]
        candidates = dict.fromkeys([*sets, *accumulate(sets, and_)])
        best = max(candidates, key=lambda tasks: (len(tasks) * len(having(tasks)), len(tasks)))
        self.tasks, self.shown = sorted(best), having(best)
        left_out = f", {len(self.shown)} of {len(ours)} methods" if len(self.shown) < len(ours) else ""
        named = f"\n{', '.join(self.tasks)}" if len(best) <= 3 else ""
        self.title = f"{board.title}, {len(best)} of {len(board.suite.tasks)} tasks{left_out}{named}"
        self.colours = {entry.label: f"C{index}" for index, entry in enumerate(self.shown)}

    def all(self) -> Iterator[tuple[str, Figure]]:
        drawn = {
            "aggregates": self.aggregates(),
            "profiles": self.profiles(),
            "improvement": self.improvement(),
            "steps": self.against_steps(),
            "compute": self.against_compute(),
            "tasks": self.each_task(),
        }
        return ((name, figure) for name, figure in drawn.items() if figure)

    def aggregates(self) -> Figure:
        standings = [self.board.standing(entry, tuple(self.tasks)) for entry in self.shown]
        standings += self.board.published(tuple(self.tasks), self.shown)
        figure = Figure((10, 1.4 + 0.32 * len(standings)))
        for axes, (name, title) in zip(figure.subplots(1, 4, sharey=True), AGGREGATE_NAMES.items(), strict=True):
            self._intervals(axes, [(s.label, s.aggregates.get(name)) for s in standings])
            axes.set_title(title)
        figure.suptitle(self.title)
        figure.supxlabel(self.unit, fontsize="medium")
        return figure

    def improvement(self) -> Figure | None:
        comparisons = [c for c in self.board.comparisons if c.entry.label in self.colours]
        if not comparisons:
            return None
        figure = Figure((7, 1.1 + 0.45 * len(comparisons)))
        axes = figure.subplots()
        self._intervals(axes, [(c.entry.label, c.improvement) for c in comparisons])
        labels = [f"{_name(c.entry.label)}\nover {_name(c.control.label)}; tasks: {len(c.tasks)}" for c in comparisons]
        axes.set(yticklabels=labels, xlim=(-0.03, 1.03), xlabel="probability of improvement", title=self.board.title)
        axes.axvline(0.5, color="grey", linestyle=":")
        return figure

    def profiles(self) -> Figure:
        scores = {entry.label: entry.scores(self.tasks) for entry in self.shown}
        pooled = np.concatenate([task for each in scores.values() for task in each])
        at = np.linspace(min(0, pooled.min()), max(np.percentile(pooled, 97), 0.05) * 1.1, 80)
        axes = self._axes(xlabel=f"threshold: {self.unit}", ylabel="share of runs above it", ylim=(-0.02, 1.02))
        for label, each in scores.items():
            profile = estimate(partial(statistics.profile, thresholds=at), each, resamples=_BAND_RESAMPLES)
            self._band(axes, label, at, profile)
        return self._with_legend(axes)

    def against_steps(self) -> Figure | None:
        at = np.linspace(0, self.board.steps, 21)
        axes = self._axes(xlabel="steps", ylabel=f"IQM of {self.unit}")
        for entry in self.shown:
            if lines := curves(entry, self.tasks, at):
                self._band(axes, entry.label, at, estimate(statistics.iqm, lines, resamples=_BAND_RESAMPLES))
        return self._with_legend(axes) if axes.lines else None

    def against_compute(self) -> Figure | None:
        runs = {entry.label: [run for task in self.tasks for run in entry.runs[task]] for entry in self.shown}
        machines = {run.machine for each in runs.values() for run in each} - {""}
        on = printable(machines.pop()) if len(machines) == 1 else "hardware differs"
        axes = self._axes(xlabel=f"minutes of training in a run ({on})", ylabel=f"IQM of {self.unit}")
        for entry in self.shown:
            if entry.first.seconds is not None:
                minutes, colour = fmean(run.seconds or 0 for run in runs[entry.label]) / 60, self.colours[entry.label]
                value, low, high = estimate(statistics.iqm, entry.scores(self.tasks))
                axes.plot(minutes, value, "o", color=colour, label=_name(entry.label))
                if low is not None and high is not None:
                    axes.vlines(minutes, low, high, color=colour)
        axes.set_xlim(0, axes.get_xlim()[1] * 1.05)
        return self._with_legend(axes) if axes.lines else None

    def each_task(self) -> Figure | None:
        entries = [entry for entry in self.shown if entry.first.curve]
        if not (tasks := sorted({task for entry in entries for task in entry.runs})):
            return None
        columns = min(len(tasks), 3 if len(tasks) <= 6 else 5)
        rows = math.ceil(len(tasks) / columns)
        figure = Figure((max(6.5, 2.6 * columns), 2.1 * rows + 0.7 + 0.1 * len(entries)))
        for index, task in enumerate(tasks):
            axes = figure.add_subplot(rows, columns, index + 1, title=task)
            axes.locator_params(nbins=3)
            for entry in entries:
                if curve := entry.curve(task):
                    steps, mean, error = curve
                    self._band(axes, entry.label, steps, Estimate(mean, mean - error, mean + error))
        figure.suptitle(f"{self.board.title}: return against steps, mean ± s.e.")
        return self._with_legend(*figure.axes)

    def _axes(self, **labels: object) -> Axes:
        return Figure((6.5, 3.8 + 0.1 * len(self.shown))).add_subplot(title=self.title, **labels)

    def _band(self, axes: Axes, label: str, at: np.ndarray, line: Estimate) -> None:
        axes.plot(at, line.value, color=self.colours[label], label=_name(label))
        if line.low is not None and line.high is not None:
            axes.fill_between(at, line.low, line.high, color=self.colours[label], alpha=0.18, linewidth=0)

    def _intervals(self, axes: Axes, lines: list[tuple[str, Estimate | None]]) -> None:
        """Published figures are hollow and grey."""
        for place, (label, found) in enumerate(lines):
            colour = self.colours.get(label)
            if found and found.low is not None and found.high is not None:
                axes.hlines(place, found.low, found.high, color=colour, alpha=0.45, linewidth=9)
            if found:
                axes.plot(found.value, place, "o", color=colour or "grey", markerfacecolor=colour or "white")
        axes.set_yticks(range(len(lines)), [_name(label) for label, _ in lines])
        axes.set_ylim(len(lines) - 0.4, -0.6)
        axes.locator_params("x", nbins=4)

    @staticmethod
    def _with_legend(*panels: Axes) -> Figure:
        lines = {str(line.get_label()): line for axes in panels for line in axes.lines}
        figure = panels[0].figure
        assert isinstance(figure, Figure)
        figure.legend(lines.values(), lines, loc="outside lower center", ncols=2, fontsize="small")
        return figure


def _name(label: str) -> str:
    return fill(printable(label), 48)
