"""The rows as people read them."""

import math
from collections import defaultdict

from zoo.leaderboard.board import Board
from zoo.leaderboard.rows import Row, aggregate_rows, comparison_rows
from zoo.leaderboard.tasks import SUITE_OF
from zoo.tables import Cell, Table, ranges

AGGREGATE_NAMES = {"iqm": "IQM", "mean": "Mean", "median": "Median", "optimality_gap": "Optimality gap"}
_INTERVALS = "In brackets: the 95% stratified bootstrap interval, where every task has two runs or more."


def score_table(rows: list[Row]) -> Table:
    def cells(row: Row) -> list[Cell]:
        missing = f" (no {ranges(row['missing_seeds'])})" if row["missing_seeds"] else ""
        minutes = sorted(seconds / 60 for seconds in row["train_seconds"].values())
        return [
            Cell(row["env"]),
            Cell(f"{row['steps']:,}", row["steps"]),
            Cell(row["label"]),
            Cell(ranges(row["seeds"]) + missing),
            Cell(_score(row), row["mean"]),
            Cell("; ".join(f"{each:.0f}" if each >= 1 else "<1" for each in minutes), min(minutes, default=None)),
            Cell(", ".join(f"{_figure(each['score'])} [{sources[each['source']]}]" for each in row["published"])),
        ]

    cited = dict.fromkeys(each["source"] for row in rows for each in row["published"])
    sources = {source: number for number, source in enumerate(cited, 1)}
    header = ["Task", "Steps", "Method", "Seeds", "Mean ± s.e.", "Minutes", "Published"]
    notes = [f"[{number}] {source}" for source, number in sources.items()]
    return Table("Scores", header, [cells(row) for row in rows], notes)


def paper_tables(rows: list[Row]) -> list[Table]:
    """The scores as papers print them: a line for each task, and a column for each method."""
    groups = defaultdict(list)
    for row in rows:
        groups[SUITE_OF[row["env"]].name if row["env"] in SUITE_OF else "Other tasks", row["steps"]].append(row)
    return [_paper_table(f"{suite} at {steps:,} steps", group) for (suite, steps), group in sorted(groups.items())]


def _paper_table(title: str, rows: list[Row]) -> Table:
    cells, sources = {}, {}
    for row in rows:
        cells[row["env"], row["label"]] = Cell(f"{_score(row)} ({len(row['seeds'])})", row["mean"])
        for each in row["published"]:
            label = f"{each['name']} (published)"
            cells[row["env"], label], sources[label] = Cell(_figure(each["score"]), each["score"]), each["source"]
    labels = sorted({label for _, label in cells}, key=lambda label: (label in sources, label))
    tasks = dict.fromkeys(task for task, _ in cells)
    lines = [[Cell(task), *(cells.get((task, label), Cell("")) for label in labels)] for task in tasks]
    notes = ["Mean ± standard error (seeds).", *(f"{label}: {source}." for label, source in sorted(sources.items()))]
    return Table(title, ["Task", *labels], lines, notes)


def aggregate_table(board: Board) -> Table:
    rows, size = aggregate_rows(board), len(board.suite.tasks)
    parts = dict.fromkeys(tuple(row["tasks"]) for row in rows if not row["whole_suite"])
    marks = {tasks: f" [{number}]" for number, tasks in enumerate(parts, 1)}
    lines = [
        [
            Cell(row["label"]),
            Cell(f"{len(row['tasks'])} of {size}{marks.get(tuple(row['tasks']), '')}", len(row["tasks"])),
            Cell(str(row["runs"] or ""), row["runs"]),
            *(_estimate(row, name) for name in AGGREGATE_NAMES),
        ]
        for row in rows
    ]
    notes = [_INTERVALS]
    if marks:
        notes.append("An aggregate over part of the suite compares only with others over the same tasks:")
    notes += [f"{mark.strip()} {_listed(tasks, board)}" for tasks, mark in marks.items()]
    notes += dict.fromkeys(f"{row['label']}: {row['source']}" for row in rows if row["published"])
    return Table(
        f"{board.title}: {board.suite.unit}", ["Method", "Tasks", "Runs", *AGGREGATE_NAMES.values()], lines, notes
    )


def comparison_table(board: Board) -> Table:
    lines = [
        [
            Cell(row["label"]),
            Cell(row["control"]),
            Cell(f"{len(row['tasks'])} of {len(board.suite.tasks)}", len(row["tasks"])),
            *(_estimate(row, name, 2) for name in ("improvement", "area_ratio")),
        ]
        for row in comparison_rows(board)
    ]
    header = ["Method", "Control", "Shared tasks", "Probability of improvement", "Area ratio"]
    return Table(f"{board.title}: against the control", header, lines, [])


def _listed(tasks: tuple[str, ...], board: Board) -> str:
    absent = [task for task in board.suite.tasks if task not in tasks]
    return ", ".join(tasks) if len(tasks) <= len(absent) else f"all but {', '.join(absent)}"


def _score(row: Row) -> str:
    error = row["standard_error"]
    return _figure(row["mean"]) + ("" if error is None else f" ± {_figure(error, row['mean'])}")


def _figure(value: float, scale: float | None = None) -> str:
    """Three digits of `scale`, and never less than the whole number."""
    size = max(abs(scale or 0), abs(value))
    return f"{value:.{min(6, max(0, 2 - math.floor(math.log10(size)))) if size else 0}f}"


def _estimate(row: Row, name: str, digits: int = 3) -> Cell:
    value, low, high = row[name], row[f"{name}_low"], row[f"{name}_high"]
    interval = "" if low is None else f" [{low:.{digits}f}, {high:.{digits}f}]"
    return Cell("" if value is None else f"{value:.{digits}f}{interval}", value)
