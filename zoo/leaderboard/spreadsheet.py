"""A user's own scores, from a CSV file as a spreadsheet saves it."""

import csv
import io
import math
import re
from collections.abc import Iterable
from pathlib import Path

from zoo.errors import ZooError, unknown
from zoo.leaderboard.results import Run
from zoo.leaderboard.tasks import spellings, squashed

_COLUMNS = {
    "method": ("method", "model", "algorithm", "algo", "agent"),
    "task": ("task", "game", "env", "environment"),
    "seed": ("seed", "run", "trial"),
    "score": ("score", "return", "reward"),
    "steps": ("steps", "budget"),
}
_NEEDED = ("method", "task", "seed", "score")
_STEPS = 100_000
_GROUPING = " \u00a0\u202f'’"

Lines = dict[int, dict[str, str]]


def read_scores(path: Path, other_tasks: Iterable[str], decimal: str | None, notes: list[str]) -> list[Run]:
    """`other_tasks` are names that count as known, beside the zoo's own."""
    try:
        separator, lines = _table(path, path.read_text("utf-8-sig"))
    except (UnicodeDecodeError, csv.Error) as error:
        raise ZooError(f"{path} is no CSV file in UTF-8 ({error}). Save it as 'CSV UTF-8'.") from error
    if blank := [number for number, cells in lines.items() if not cells["score"]]:
        notes.append(f"{path.name}: lines without a score are left out: {', '.join(map(str, blank))}.")
    lines = {number: cells for number, cells in lines.items() if cells["score"]}
    if not lines:
        raise ZooError(f"{path} has no scores under its header.")
    decimal, tasks = decimal or _decimal_mark(path, separator, lines), spellings(other_tasks)
    methods: dict[str, str] = {}
    runs: dict[tuple[object, ...], Run] = {}
    for number, cells in lines.items():
        place = f"{path}, line {number}"
        if empty := [column for column, text in cells.items() if not text]:
            raise ZooError(f"{place}: the {empty[0]} is empty. Fill it in on every line.")
        if squashed(cells["task"]) not in tasks:
            raise ZooError(f"{place}: {unknown('task', cells['task'], set(tasks.values()))}")
        if (score := _number(cells["score"], decimal)) is None:
            raise ZooError(f"{place}: the score '{cells['score']}' is no number with the decimal mark '{decimal}'.")
        method = methods.setdefault(cells["method"].casefold(), cells["method"])
        steps = _steps(cells["steps"], place) if "steps" in cells else _STEPS
        key = method, tasks[squashed(cells["task"])], steps, _seed(cells["seed"])
        if (first := runs.get(key)) and first.score != score:
            raise ZooError(f"{first.origin} and line {number} give one run two scores. Keep one, or change a seed.")
        if first:
            notes.append(f"Counted once: {first.origin} and line {number} are the same run.")
        runs.setdefault(key, Run(*key, score, place, source=path.name))
    if "steps" not in cells:
        notes.append(f"{path.name} has no column `steps`, so its budget is taken to be {_STEPS:,}.")
    return list(runs.values())


def _table(path: Path, text: str) -> tuple[str, Lines]:
    """The header is the first line that names every column, with whichever separator makes it do so."""
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        rows = ([" ".join(cell.split()) for cell in row] for row in reader)
        for header in rows:
            if (columns := _columns(path, header)).keys() >= set(_NEEDED):
                lines, width = {}, max(index for index, cell in enumerate(header) if cell) + 1
                for row in rows:
                    if any(row[width:]):
                        raise ZooError(
                            f"{path}, line {reader.line_num} has more cells than the header. "
                            f"Put quotes around a value with '{separator}' in it."
                        )
                    if any(row) and row != header:
                        lines[reader.line_num] = {name: (row + [""] * width)[index] for name, index in columns.items()}
                return separator, lines
    raise ZooError(f"{path} needs a header with the columns {', '.join(_NEEDED)}, and one line for each run.")


def _columns(path: Path, header: list[str]) -> dict[str, int]:
    cells = [re.sub("[^a-z]", "", cell.lower()) for cell in header]
    found = {column: name for column, names in _COLUMNS.items() for name in reversed(names) if name in cells}
    if len(found) >= len(_NEEDED) and (twice := [name for name in found.values() if cells.count(name) > 1]):
        raise ZooError(f"{path} has two columns named {twice[0]}. Rename one.")
    return {column: cells.index(name) for column, name in found.items()}


def _decimal_mark(path: Path, separator: str, lines: Lines) -> str:
    """The mark under which the most scores are numbers. `1.234` alone does not say."""
    read = {mark: {number: _number(cells["score"], mark) for number, cells in lines.items()} for mark in ".,"}
    failures = {mark: list(values.values()).count(None) for mark, values in read.items()}
    commas = separator == ";" or any("," in cells["score"] for cells in lines.values())
    if commas and not any(failures.values()):
        for number, cells in lines.items():
            if read["."][number] != read[","][number]:
                raise ZooError(
                    f"{path}, line {number}: '{cells['score']}' may be {read['.'][number]:g} or {read[','][number]:g}. "
                    "Give --decimal . or --decimal ,"
                )
    return min(failures, key=failures.__getitem__)


def _number(text: str, decimal: str) -> float | None:
    grouping = f"[{_GROUPING}{'.' if decimal == ',' else ','}]"
    whole = rf"[1-9]\d{{0,2}}({grouping}\d{{3}})+|\d*"
    text = text.replace("−", "-")
    if not re.fullmatch(rf"[+-]?(?=\D?\d)({whole})([{decimal}]\d*)?([eE][+-]?\d+)?", text):
        return None
    try:
        value = float(re.sub(grouping, "", text).replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def _seed(text: str) -> int | str:
    whole = re.fullmatch(r"(\d+)([.,]0+)?", text)
    return int(whole[1]) if whole else text


def _steps(text: str, place: str) -> int:
    unit = {"k": 10**3, "m": 10**6}.get(text[-1].lower())
    marks = "." if unit else ".,"
    readings = [value * (unit or 1) for mark in marks if (value := _number(text.rstrip("kKmM "), mark))]
    if not readings or max(readings) < 1:
        raise ZooError(f"{place}: the steps '{text}' are no count. Write 100000 or 100k.")
    return round(max(readings))  # a count has no decimals, so 100.000 is the larger reading
