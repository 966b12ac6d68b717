"""A table in the terminal, or as Markdown, LaTeX or CSV. In each, text stays text."""

import csv
import io
import json
import re
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any, NamedTuple

_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # at the start of a line it would be an argument of the \\ before it
    "*": "{*}",
    "±": r"$\pm$",
}


class Cell(NamedTuple):
    text: str
    value: float | None = None  # by which it sorts; a column of such cells is set flush right


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[Cell]]
    notes: list[str]

    @property
    def numeric(self) -> list[bool]:
        return [any(row[index].value is not None for row in self.rows) for index in range(len(self.header))]


def printable(text: str) -> str:
    """On one line, and with nothing that a terminal would obey."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def ranges(values: Sequence[int | str]) -> str:
    """0, 1, 2, 3, 7 as `0-3, 7`."""
    parts = []
    for _, group in groupby(enumerate(values), lambda pair: pair[1] - pair[0] if isinstance(pair[1], int) else pair):
        run = [str(value) for _, value in group]
        parts += [f"{run[0]}-{run[-1]}"] if len(run) > 3 else run
    return ", ".join(parts)


def as_text(table: Table) -> str:
    """Padded here, since the tables of rich take a millisecond a cell."""
    from rich.cells import cell_len

    lines = [[printable(text) for text in line] for line in (table.header, *([c.text for c in r] for r in table.rows))]
    widths, numeric = [max(map(cell_len, column)) for column in zip(*lines, strict=True)], table.numeric

    def padded(text: str, width: int, right: bool) -> str:
        space = " " * (width - cell_len(text))
        return space + text if right else text + space

    lines.insert(1, ["-" * width for width in widths])
    body = ["  ".join(map(padded, line, widths, numeric, strict=True)).rstrip() for line in lines]
    return "\n".join([printable(table.title), "", *body, *map(printable, table.notes)]) + "\n"


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&$~!]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))


def as_markdown(table: Table) -> str:
    def line(texts: Iterable[str]) -> str:
        return f"| {' | '.join(map(markdown_text, texts))} |"

    rule = "|" + "".join("--:|" if right else "---|" for right in table.numeric)
    body = "\n".join([line(table.header), rule, *(line(cell.text for cell in row) for row in table.rows)])
    notes = "\n".join(f"- {markdown_text(note)}" for note in table.notes)
    return "\n\n".join(filter(None, [f"### {markdown_text(table.title)}", body, notes])) + "\n"


def latex_text(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in printable(text))


def as_latex(table: Table) -> str:
    """For the packages booktabs and adjustbox."""

    def line(texts: Iterable[str]) -> str:
        return " & ".join(map(latex_text, texts)) + r" \\"

    columns = "".join("r" if right else "l" for right in table.numeric)
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{latex_text(' '.join([table.title + '.', *table.notes]))}}}",
        rf"\adjustbox{{max width=\linewidth}}{{\begin{{tabular}}{{{columns}}}",
        *(r"\toprule", line(table.header), r"\midrule"),
        *(line(cell.text for cell in row) for row in table.rows),
        *(r"\bottomrule", r"\end{tabular}}", r"\end{table}"),
    ]
    return "\n".join(lines) + "\n"


def as_csv(rows: list[dict[str, Any]]) -> str:
    def cell(value: Any) -> Any:
        if isinstance(value, list | dict):
            return json.dumps(value)
        # A spreadsheet would run text that starts like a formula.
        return re.sub(r"^(?=\s*[=+@-])", "'", printable(value)) if isinstance(value, str) else value

    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([*map(list, rows[:1]), *(map(cell, row.values()) for row in rows)])
    return text.getvalue()
