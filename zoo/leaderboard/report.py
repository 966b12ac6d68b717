"""`zoo leaderboard`: what is read, and what is printed or written."""

import json
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from zoo.errors import ZooError
from zoo.files import write_atomically
from zoo.leaderboard.board import boards_of
from zoo.leaderboard.entries import sort_into_entries
from zoo.leaderboard.results import SHIPPED, Run, read_runs
from zoo.leaderboard.rows import Row, aggregate_rows, comparison_rows, score_rows
from zoo.leaderboard.spreadsheet import read_scores
from zoo.leaderboard.tables import aggregate_table, comparison_table, paper_tables, score_table
from zoo.names import ALIASES
from zoo.tables import Table, as_csv, as_latex, as_markdown, as_text, markdown_text, printable

TABLES = ("scores", "aggregates", "comparisons")
_MARK = ".leaderboard"  # lists the files that the latest `write` made


class Report:
    """With no `folders` it reads the results that ship with the zoo. `models` and `envs` are patterns to keep."""

    def __init__(
        self,
        folders: Sequence[Path] = (),
        scores: Sequence[Path] = (),
        models: Sequence[str] = (),
        envs: Sequence[str] = (),
        control: str | None = None,
        decimal: str | None = None,
        shipped: bool = False,
    ) -> None:
        self.notes: list[str] = []
        runs = read_runs([*folders, *[SHIPPED] * (shipped or not folders)], self.notes)
        if not runs:
            raise ZooError(" ".join([f"There is no finished run in {', '.join(map(str, folders))}.", *self.notes[:3]]))
        for path in scores:
            runs += read_scores(path, {run.env for run in runs}, decimal, self.notes)
        runs = _matching(_matching(runs, "model", models), "env", [ALIASES.get(env, env) for env in envs])
        self.entries = sort_into_entries(runs, self.notes)
        self.boards, self._scores = boards_of(self.entries, control), score_rows(self.entries)
        if mixed := sum(len(row["code"]) > 1 for row in self._scores):
            self.notes.append(f"Rows whose runs have equal settings, but come from different code: {mixed}.")

    def rows(self, table: str) -> list[Row]:
        make = aggregate_rows if table == "aggregates" else comparison_rows
        return self._scores if table == "scores" else [row for board in self.boards for row in make(board)]

    def tables(self, only: str | None = None, for_paper: bool = False) -> list[Table]:
        tables = []
        if only in (None, "scores"):
            tables += paper_tables(self._scores) if for_paper else [score_table(self._scores)]
        for board in self.boards:
            tables += [aggregate_table(board)] if only in (None, "aggregates") else []
            tables += [comparison_table(board)] if only in (None, "comparisons") else []
        return [table for table in tables if table.rows]

    def render(self, form: str, only: str | None = None) -> str:
        """CSV and JSON hold one table, by default the scores. They leave the notes to the caller."""
        if form == "json":
            return json.dumps(self.rows(only or "scores"), indent=1) + "\n"
        if form == "csv":
            return as_csv(self.rows(only or "scores"))
        as_table, as_note = {
            "text": (as_text, lambda note: f"Note: {printable(note)}\n"),
            "markdown": (as_markdown, lambda note: f"- Note: {markdown_text(note)}\n"),
            "latex": (as_latex, lambda note: f"% {printable(note)}\n"),
        }[form]
        parts = [*map(as_table, self.tables(only, form == "latex")), "".join(map(as_note, self.notes))]
        return "\n".join(filter(None, parts))

    def write(self, out: Path) -> None:
        """Every form. It replaces what it wrote there before, and touches nothing else."""
        from zoo.leaderboard.figures import figures  # matplotlib takes longer to import than the tables to make
        from zoo.leaderboard.page import page

        if out.is_file():
            raise ZooError(f"--out {out} is a file. Name a folder.")
        out.mkdir(parents=True, exist_ok=True)
        drawn = {name: content for board in self.boards for name, content in figures(board).items()}
        shown = {name: content for name, content in drawn.items() if name.endswith(".png") and "-tasks." not in name}
        files: dict[str, bytes | str] = {
            "index.html": page(self.entries, self.tables(), shown, self.notes),
            "leaderboard.md": self.render("markdown"),
            "leaderboard.tex": self.render("latex"),
            **{f"{table}.{form}": self.render(form, table) for table in TABLES for form in ("csv", "json")},
            **drawn,
        }
        ours = set((out / _MARK).read_text().split()) if (out / _MARK).exists() else set()
        if foreign := [name for name in files if name not in ours and (out / name).exists()]:
            raise ZooError(f"{out} holds {', '.join(foreign)}, which this command did not write. Name another folder.")
        write_atomically(out / _MARK, "\n".join(sorted(ours | files.keys())))
        for name, content in files.items():
            write_atomically(out / name, content)
        for path in out.iterdir():
            if path.name in ours - files.keys():  # a figure of runs that are no longer on the board
                path.unlink()
        write_atomically(out / _MARK, "\n".join(files))


def _matching(runs: list[Run], key: str, patterns: Sequence[str]) -> list[Run]:
    present = {getattr(run, key) for run in runs}
    kept = {p: {name for name in present if fnmatchcase(name.lower(), p.lower())} for p in patterns}
    if idle := [pattern for pattern, names in kept.items() if not names]:
        raise ZooError(f"--{key} {idle[0]} matches no run. There are: {', '.join(sorted(present))}.")
    wanted = set().union(*kept.values()) if patterns else present
    return [run for run in runs if getattr(run, key) in wanted]
