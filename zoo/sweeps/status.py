"""`zoo status`: how each run under some folders stands."""

import csv
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from zoo.errors import ZooError, reason
from zoo.runs.folder import RunFolder, folders_under
from zoo.sweeps.tickets import TICKETS, Ticket
from zoo.tables import Cell, Table

STATES = ("done", "running", "interrupted", "failed", "waiting")
Status = dict[str, Any]


def statuses(roots: list[Path]) -> list[Status]:
    folders = {folder.path.resolve(): folder for folder in folders_under(roots)}
    paths = {path for root in roots for path in root.expanduser().resolve().glob(f"**/{TICKETS}/*.json")}
    found, claimed = [], set()
    for ticket in map(Ticket, sorted(paths)):
        status = status_of(ticket)
        if (place := status["folder"] and Path(status["folder"]).resolve()) not in claimed or status["why"]:
            found.append(status)
        claimed |= {place} - {None}
    return found + [status_of(folder) for place, folder in folders.items() if place not in claimed]


def status_of(run: Ticket | RunFolder) -> Status:
    status = dict.fromkeys(("model", "env", "recipe", "steps", "seed", "state", "steps_done", "score", "why", "folder"))
    status |= {"model": run.path.name, "changed": {}}
    try:
        for found in _findings(run):
            status |= found
    except (ZooError, OSError) as error:
        status |= {"state": "failed", "why": reason(error)}
    return status


def _findings(run: Ticket | RunFolder) -> Iterator[Status]:
    """One at a time, so that a damaged file hides only what follows from it."""
    folder = run.folder if isinstance(run, Ticket) else run
    yield {"folder": folder and str(folder.path)}
    facts = run.read() if isinstance(run, Ticket) else _facts(run)
    yield {key: facts[key] for key in ("model", "env", "recipe", "steps", "seed")}
    yield {"changed": facts.get("changed", {})}
    if finished := folder and folder.finished_at(facts["steps"]):
        yield {"state": "done", "steps_done": facts["steps"], "score": finished.read_result()["score"]}
        return
    yield {"steps_done": _steps_done(folder) if folder else 0}
    if run.running or (folder and folder.running):
        yield {"state": "running"}
    elif errors := [each.error for each in (run, folder) if each and each.error.exists()]:
        yield {"state": "failed", "why": errors[0].read_text() or "The disk was too full to hold the reason."}
    else:
        yield {"state": "interrupted" if folder and folder.config.exists() else "waiting"}


def _facts(folder: RunFolder) -> dict[str, Any]:
    if not folder.config.exists():
        return folder.read_result()
    config = folder.read_config()
    return config | config["settings"] | {key: config["settings"][key].get("name") for key in ("model", "env")}


def _steps_done(folder: RunFolder) -> int:
    rows = list(csv.reader(folder.metrics.read_text().splitlines())) if folder.metrics.exists() else []
    return int(rows[-1][0]) if rows and rows[-1] and rows[-1][0].isdigit() else 0


def summary(found: list[Status]) -> str:
    counts = Counter(status["state"] for status in found)
    return ", ".join(f"{counts[state]} {state}" for state in STATES if counts[state])


def grid(found: list[Status]) -> Table:
    """A line for each method and task, and a column for each seed."""
    reasons = {why: n for n, why in enumerate(dict.fromkeys(s["why"] for s in found if s["why"]), 1)}
    lines: dict[tuple[str, ...], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for s in found:
        details = ", ".join([*filter(None, [s["recipe"]]), *(f"{key}={value}" for key, value in s["changed"].items())])
        steps = f"{s['steps']:,}" if isinstance(s["steps"], int) else str(s["steps"] or "")
        share = f" {s['steps_done'] / s['steps']:.0%}" if s["steps_done"] and s["state"] != "done" else ""
        text = s["state"] + (f" [{reasons[s['why']]}]" if s["why"] else share)
        seed = "?" if s["seed"] is None else str(s["seed"])
        lines[s["model"] + f" ({details})" * bool(details), s["env"] or "", steps][seed].append(text)
    seeds = sorted({seed for cells in lines.values() for seed in cells}, key=lambda seed: (len(seed), seed))
    rows = [[*map(Cell, name), *(Cell(", ".join(lines[name][seed])) for seed in seeds)] for name in sorted(lines)]
    notes = [f"[{number}] {why}" for why, number in reasons.items()]
    return Table(summary(found), ["Method", "Task", "Steps", *(f"Seed {seed}" for seed in seeds)], rows, notes)
