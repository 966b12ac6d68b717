"""Run folders as the leaderboard's records, each with what must be equal for two of them to be pooled."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from zoo.errors import ZooError, reason
from zoo.files import BUNDLED
from zoo.runs.folder import RunFolder, folders_under
from zoo.runs.older import meant
from zoo.settings import flatten

SHIPPED = BUNDLED / "benchmarks" / "results"
_NO_EFFECT = ("seed", "steps", "recipe", "model.name", "model.backbone", "env.name", "evaluation.")
_NO_RULE = ("name", "id")
_UNSHOWN = ("env.id", "init_digest")  # in a label


@dataclass(frozen=True)
class Run:
    model: str
    env: str
    steps: int
    seed: int | str
    score: float
    origin: str  # its folder, or its line in a file
    recipe: str = ""
    backbone: str = ""
    source: str = "measured"  # or the name of a user's file
    conditions: dict[str, Any] = field(default_factory=dict)  # its settings and protocol
    per_task: frozenset[str] = frozenset()  # those of them that the benchmark or the recipe sets for each task
    changed: tuple[str, ...] = ()  # those that the user set
    curve: tuple[tuple[int, float], ...] = ()
    seconds: float | None = None
    machine: str = ""
    code: str = ""
    video: Path | None = None


def read_runs(roots: list[Path], notes: list[str]) -> list[Run]:
    """A result that cannot be read is left out, and `notes` says so."""
    runs, unfinished = list[Run](), 0
    for folder in folders_under(roots):
        if not folder.result.exists():
            unfinished += 1
            continue
        try:
            runs += _runs_in(folder)
        except (ZooError, OSError) as error:
            notes.append(f"Left out: {reason(error)}")
    if unfinished:
        notes.append(f"Unfinished runs are left out: {unfinished}. `zoo status` lists them.")
    return runs


def _runs_in(folder: RunFolder) -> Iterator[Run]:
    """One, and one more for each other task that Plan2Explore learned."""
    result = folder.read_result()
    settings, env = flatten(result.get("settings", {})), result["env"]
    stated = {key: value for key, value in settings.items() if not key.startswith(_NO_EFFECT)}
    rules = {
        f"protocol.{key}": value
        for key, value in result["protocol"].items()
        if key not in _NO_RULE and value != settings.get(f"env.{key}", "unset")
    }
    extended = {"extended_from": steps} if (steps := result.get("extended_from")) else {}
    changed = (*(key for key in result.get("changed", ()) if key in stated and key not in _UNSHOWN), *extended)
    machine = result.get("hardware", {})
    common = {
        **{key: result[key] for key in ("model", "recipe", "steps", "seed")},
        "backbone": result.get("backbone", ""),
        "origin": str(folder.path),
        "per_task": _per_task(result["recipe"]) - set(changed),
        "seconds": result["train_seconds"],
        "machine": f"{machine.get('processor')}, threads={machine.get('threads')}" if machine else "",
        "code": result.get("code", ""),
    }
    conditions = {key: value for key, value in (stated | rules | extended).items() if value != meant(key)}
    yield Run(
        env=settings.get("env.id", env).rpartition(":")[2],
        score=result["score"],
        conditions=conditions,
        changed=changed,
        curve=tuple((point["steps"], point["score"]) for point in result["curve"]),
        video=folder.video,
        **common,
    )
    for task, other in result.get("other_tasks", {}).items():
        elsewhere = conditions | {"explored": env}
        yield Run(env=task, score=other["score"], conditions=elsewhere, changed=(*changed, "explored"), **common)


@cache
def _per_task(recipe: str) -> frozenset[str]:
    keys = {"protocol.action_repeat", "protocol.camera"}
    for path in (BUNDLED / "configs" / "recipe").glob("*.yaml"):
        if path.stem == recipe:
            content = yaml.safe_load(path.read_text())
            for preset in content.get("recipe", content)["presets"]:
                # `dmc_*` names a whole suite, and `dmc_walker_*` only some of its tasks.
                envs = preset["when"].get("env", "*")
                if not any(re.match(r"([a-z]+_)?\*", env) for env in ([envs] if isinstance(envs, str) else envs)):
                    keys |= flatten(preset).keys()
    return frozenset(keys)
