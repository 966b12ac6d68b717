"""The entries of one suite at one budget, and how they compare."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from zoo.errors import ZooError, unknown
from zoo.leaderboard import statistics
from zoo.leaderboard.entries import Entry
from zoo.leaderboard.statistics import AGGREGATES, Estimate, estimate
from zoo.leaderboard.tasks import SUITE_OF, SUITES, Suite, normalised
from zoo.runs.published import ATARI100K_AGGREGATES, publications

_BARE = ("sac", "rainbow", "a2c", "ppo")


class Standing(NamedTuple):
    label: str
    tasks: tuple[str, ...]
    aggregates: dict[str, Estimate]
    entry: Entry | None = None  # None for a published one
    source: str = ""


class Comparison(NamedTuple):
    entry: Entry
    control: Entry
    tasks: list[str]  # that both have
    improvement: Estimate
    area_ratio: Estimate | None


@dataclass
class Board:
    suite: Suite
    steps: int
    entries: list[Entry]
    control: str | None = None

    @property
    def title(self) -> str:
        return f"{self.suite.name} at {self.steps:,} steps"

    @cached_property
    def standings(self) -> list[Standing]:
        """Those with the same tasks stand together, the widest first. Among them ours are in order of IQM."""
        by_tasks = defaultdict(list)
        for entry in self.entries:
            by_tasks[tuple(entry.runs)].append(entry)
        standings = []
        for tasks in sorted(by_tasks, key=lambda tasks: (-len(tasks), tasks)):
            ours = [self.standing(entry, tasks) for entry in by_tasks[tasks]]
            standings += sorted(ours, key=lambda standing: -float(standing.aggregates["iqm"].value))
            standings += self.published(tasks, by_tasks[tasks])
        return standings

    @staticmethod
    def standing(entry: Entry, tasks: tuple[str, ...]) -> Standing:
        aggregates = {name: estimate(statistic, entry.scores(tasks)) for name, statistic in AGGREGATES.items()}
        return Standing(entry.label, tasks, aggregates, entry, entry.first.source)

    @cached_property
    def comparisons(self) -> list[Comparison]:
        found = []
        for entry in (standing.entry for standing in self.standings if standing.entry):
            control = self._control_of(entry)
            if control and control is not entry and (tasks := [task for task in entry.runs if task in control.runs]):
                improvement = estimate(statistics.improvement, entry.scores(tasks), control.scores(tasks))
                found.append(Comparison(entry, control, tasks, improvement, _area_ratio(entry, control, tasks)))
        return found

    def _control_of(self, entry: Entry) -> Entry | None:
        """The one that the user named, or else the entry's own backbone, or else any bare one."""

        def fit(other: Entry) -> tuple[int, ...]:
            a, b = entry.first, other.first
            shared = len(entry.runs.keys() & other.runs.keys())
            return bool(shared), b.model == a.backbone, b.recipe == a.recipe, not other.variant, shared

        if self.control:
            return max((other for other in self.entries if _named(other, self.control)), key=fit, default=None)
        return max((other for other in self.entries if other.first.model in _BARE), key=fit, default=None)

    def published(self, tasks: tuple[str, ...], beside: list[Entry]) -> list[Standing]:
        """Papers give each task's mean, from which only the mean and the median follow."""
        whole = self.suite.name == "Atari" and len(tasks) == len(self.suite.tasks) and self.steps == 100_000
        models = {entry.first.model.lower() for entry in beside}
        standings = {}
        for name, source, model, scores in publications(self.steps):
            if scores.keys() >= set(tasks) and (model in models or len(tasks) == len(self.suite.tasks)):
                means = [np.array([normalised(task, scores[task])]) for task in tasks]
                aggregates = {key: Estimate(AGGREGATES[key](means)) for key in ("mean", "median")}
                standings[name] = Standing(f"{name} (published)", tasks, aggregates, source=source)
        for name, (source, values) in ATARI100K_AGGREGATES.items() if whole else ():
            aggregates = {key: Estimate(np.array(value)) for key, value in zip(AGGREGATES, values, strict=True)}
            standings[name] = Standing(f"{name} (published)", tasks, aggregates, source=source)
        return sorted(standings.values(), key=lambda standing: -float(standing.aggregates["mean"].value))


def boards_of(entries: list[Entry], control: str | None = None) -> list[Board]:
    if control and not any(_named(entry, control) for entry in entries):
        raise ZooError(f"--control: {unknown('method', control, {entry.first.model for entry in entries})}")
    groups = defaultdict(list)
    for entry in entries:
        if suite := SUITE_OF.get(entry.first.env):
            groups[SUITES.index(suite), entry.first.steps].append(entry)
    return [Board(SUITES[suite], steps, group, control) for (suite, steps), group in sorted(groups.items())]


def curves(entry: Entry, tasks: list[str], at: np.ndarray) -> list[np.ndarray] | None:
    """Normalised scores (steps, runs) on each task, from 0 at step 0. None where a run has no curve."""
    if any(len(run.curve) < 2 for task in tasks for run in entry.runs[task]):
        return None

    def line(task: str, curve: np.ndarray) -> np.ndarray:
        return np.interp(at, np.r_[0, curve[:, 0]], np.r_[0, normalised(task, curve[:, 1])])

    return [np.stack([line(task, np.array(run.curve)) for run in entry.runs[task]], -1) for task in tasks]


def _area_ratio(entry: Entry, control: Entry, tasks: list[str]) -> Estimate | None:
    at = np.linspace(0, entry.first.steps, 101)
    ours, theirs = curves(entry, tasks, at), curves(control, tasks, at)
    if not ours or not theirs:
        return None
    ours, theirs = ([np.trapezoid(task, at, axis=0) for task in each] for each in (ours, theirs))
    least = estimate(statistics.mean, theirs)
    if (least.value if least.low is None else least.low) <= 0:  # a control no better than random gives no ratio
        return None
    return estimate(lambda x, y: statistics.mean(x) / statistics.mean(y), ours, theirs)


def _named(entry: Entry, name: str) -> bool:
    return name.casefold() in (entry.first.model.casefold(), entry.label.casefold())
