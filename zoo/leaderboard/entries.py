"""Runs sorted into entries: one method, with one budget and one set of conditions, on the tasks of one suite."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from zoo.leaderboard.results import Run
from zoo.leaderboard.tasks import SUITE_OF, normalised
from zoo.runs.older import meant

_KEYS_NAMED = 3  # in a label


@dataclass
class Entry:
    runs: dict[str, list[Run]] = field(default_factory=dict)  # by task, in order of seed
    label: str = ""
    variant: dict[str, Any] = field(default_factory=dict)  # what sets it apart from the recipe, or from its namesakes

    @property
    def first(self) -> Run:
        return next(iter(self.runs.values()))[0]

    @property
    def all_runs(self) -> list[Run]:
        return [run for runs in self.runs.values() for run in runs]

    def missing_seeds(self, task: str) -> list[int | str]:
        """Those that it has on other tasks."""
        return sorted({run.seed for run in self.all_runs} - {run.seed for run in self.runs[task]}, key=_in_order)

    def scores(self, tasks: Iterable[str]) -> list[np.ndarray]:
        return [normalised(task, np.array([run.score for run in self.runs[task]])) for task in tasks]

    def curve(self, task: str) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
        """Steps, and the mean return at each with its standard error, which is 0 for one run."""
        curves = [np.array(run.curve).T for run in self.runs.get(task, ()) if run.curve]
        if not curves:
            return None
        steps = min((curve[0] for curve in curves), key=len)  # so that a sparse curve is not made up
        lines = np.array([np.interp(steps, *curve) for curve in curves])
        return steps, lines.mean(0), lines.std(0) / max(1, len(lines) - 1) ** 0.5


def sort_into_entries(runs: list[Run], notes: list[str]) -> list[Entry]:
    namesakes: dict[tuple[Any, ...], dict[str, Entry]] = defaultdict(lambda: defaultdict(Entry))
    usual: dict[tuple[Any, ...], dict[str, Any]] = {}
    counted: dict[tuple[Any, ...], Run] = {}
    for run in runs:
        name = (SUITE_OF.get(run.env, run.env), run.steps, run.source, run.model, run.backbone, run.recipe)
        own = {key: run.conditions.get(key) for key in run.per_task}
        identity = repr(sorted(item for item in run.conditions.items() if item[0] not in own))
        # What may differ between tasks must still agree on one task.
        if (on_task := usual.setdefault((name, identity, run.env), own)) != own:
            identity += repr(sorted(own.items()))
            run = replace(run, changed=(*run.changed, *(key for key in own if own[key] != on_task.get(key))))
        if (first := counted.setdefault((name, identity, run.env, run.seed), run)) is run:
            namesakes[name][identity].runs.setdefault(run.env, []).append(run)
        elif first.score == run.score:
            notes.append(f"Counted once: {first.origin} and {run.origin} are the same run.")
        else:
            notes.append(
                f"Counted once: {first.origin} ({first.score:g}) and {run.origin} ({run.score:g}) have the same "
                "settings and seed. The first is kept."
            )
    entries: list[Entry] = []
    for group in namesakes.values():
        for entry in group.values():
            entry.runs = {task: sorted(on, key=lambda r: _in_order(r.seed)) for task, on in sorted(entry.runs.items())}
        _label(list(group.values()))
        entries += group.values()
    return sorted(entries, key=lambda entry: entry.label)


def _label(namesakes: list[Entry]) -> None:
    alike = defaultdict(list)
    for entry in namesakes:
        entry.variant = {key: _value(run, key) for run in entry.all_runs for key in run.changed}
        alike[repr(sorted(entry.variant.items()))].append(entry)
    for entries in alike.values():  # still alike: made by releases whose recipes differ, say
        firsts = [entry.first for entry in entries]
        keys = sorted({key for run in firsts for key in run.conditions} - firsts[0].per_task)
        differing = [key for key in keys if any(_value(run, key) != _value(firsts[0], key) for run in firsts)]
        for entry in entries:
            entry.variant |= {key: _value(entry.first, key) for key in differing}
    labels: dict[str, int] = defaultdict(int)
    for entry in namesakes:
        run = entry.first
        details = [f"{key.removeprefix(run.model + '.')}={value}" for key, value in entry.variant.items()]
        if (more := len(details) - _KEYS_NAMED) > 0:
            details[_KEYS_NAMED:] = [f"{more} more"]
        base = run.backbone if run.backbone != run.model else ""
        label = f"{run.model} ({', '.join(filter(None, [base, run.recipe or run.source, *details]))})"
        labels[label] += 1
        entry.label = label if labels[label] == 1 else f"{label} #{labels[label]}"


def _value(run: Run, key: str) -> Any:
    return run.conditions.get(key, meant(key))


def _in_order(seed: int | str) -> tuple[bool, int | str]:
    return isinstance(seed, str), seed
