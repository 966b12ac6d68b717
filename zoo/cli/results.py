"""The commands on folders of runs."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

from zoo.errors import ZooError


def add_commands(commands: Any) -> None:
    status = commands.add_parser("status", help="show which runs are done, running, interrupted or failed")
    status.add_argument("folders", nargs="*", type=Path, default=[Path("runs")], metavar="FOLDER", help="(runs)")
    status.add_argument("--json", action="store_true", help="print a row for each run")
    status.set_defaults(command=_status)

    board = commands.add_parser("leaderboard", help="compare methods: tables, figures and a page")
    board.add_argument("folders", nargs="*", type=Path, metavar="FOLDER", help="by default the results that ship")
    board.add_argument("--shipped", action="store_true", help="show the results that ship beside your folders")
    board.add_argument("--out", type=Path, metavar="FOLDER", help="write the page, the figures and every table there")
    form = board.add_mutually_exclusive_group()
    form.add_argument("--format", choices=["text", "markdown", "latex", "csv", "json"], default="text")
    form.add_argument("--json", dest="format", action="store_const", const="json", help="the same as --format json")
    board.add_argument("--table", choices=["scores", "aggregates", "comparisons"], help="print this one alone")
    several: dict[str, Any] = {"action": "append", "default": []}
    board.add_argument("--scores", **several, type=Path, metavar="FILE.csv", help="your own: method, task, seed, score")
    board.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="of that file, where it is ambiguous")
    board.add_argument("--model", **several, metavar="NAMES", help="keep only these: curl,dreamer")
    board.add_argument("--env", **several, metavar="NAMES", help="keep only these: 'atari_*'")
    board.add_argument("--control", metavar="METHOD", help="what each is compared with; by default its bare backbone")
    board.set_defaults(command=_leaderboard)


def _status(arguments: argparse.Namespace) -> None:
    from zoo.sweeps.status import grid, statuses
    from zoo.tables import as_text

    if not (found := statuses(arguments.folders)):
        raise ZooError(f"There is no run in {', '.join(map(str, arguments.folders))}.")
    print(json.dumps(found, indent=1) if arguments.json else as_text(grid(found)).rstrip())


def _leaderboard(arguments: argparse.Namespace) -> None:
    from zoo.leaderboard.report import Report
    from zoo.tables import printable

    a = arguments
    models, envs = ([name for names in given for name in names.split(",")] for given in (a.model, a.env))
    report = Report(a.folders, a.scores, models, envs, a.control, a.decimal, a.shipped)
    print(report.render(a.format, a.table), end="", flush=True)
    if a.format in ("csv", "json"):
        sys.stderr.writelines(f"Note: {printable(note)}\n" for note in report.notes)
    if a.out:
        report.write(a.out)
        print(f"Open {a.out / 'index.html'}. The figures and tables lie beside it.", file=sys.stderr)
