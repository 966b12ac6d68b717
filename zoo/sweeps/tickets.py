"""A ticket is one job of a sweep. It stands for a run that has no folder yet, or failed before it had one."""

import hashlib
import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from zoo.errors import ZooError
from zoo.files import check_format, held, write_atomically
from zoo.names import ALIASES
from zoo.runs.folder import RunFolder
from zoo.runs.options import Options
from zoo.settings import flatten

FORMAT = 1
TICKETS = ".sweep"
_NAMED = ("model.name", "model.method", "env.name", "recipe.", "seed", "steps")


class Ticket:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.error, self.log, self.lock = (path.with_suffix(suffix) for suffix in (".error", ".log", ".lock"))

    def read(self) -> dict[str, Any]:
        try:
            content = json.loads(self.path.read_bytes())
        except ValueError as error:
            raise ZooError(f"{self.path} is damaged. Delete it: the sweep's command writes it again.") from error
        check_format(content, FORMAT, self.path)
        return content

    def write(self, content: dict[str, Any]) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(self.path, json.dumps({"format": FORMAT} | content))

    def assign(self, folder: Path) -> None:
        self.write(self.read() | {"folder": os.path.relpath(folder, self.path.parent)})  # so the tree may be moved

    @property
    def folder(self) -> RunFolder | None:
        place = self.path.exists() and self.read().get("folder")
        return RunFolder(Path(os.path.normpath(self.path.parent / place))) if place else None

    @property
    def running(self) -> bool:
        return held(self.lock)

    @property
    def done(self) -> bool:
        try:
            return bool((folder := self.folder) and folder.finished_at(self.read()["steps"]))
        except ZooError:  # the job will say what is damaged
            return False


@dataclass(frozen=True)
class Job:
    values: dict[str, Any]  # the composed config
    launch: Path  # the folder from which the sweep was started
    pattern: str  # `run_dir` as it was typed

    @property
    def root(self) -> Path:
        """The folder that holds the sweep's runs."""
        fixed = self.pattern.partition("${")[0].rpartition("/")[0] if self.names_its_folder else self.pattern
        return self.launch / Path(fixed).expanduser()

    @property
    def names_its_folder(self) -> bool:
        return "${" in self.pattern

    @property
    def facts(self) -> dict[str, Any]:
        values = self.values
        typed = {k: v for k, v in flatten(self._experiment).items() if not k.startswith(_NAMED)}
        usual = {"objectives": [], "model.backbone": values["model"]["name"]}
        return {
            "model": values["model"]["name"],
            "env": self._experiment["env"]["name"],
            "recipe": values["recipe"]["name"],
            "steps": values["steps"],
            "seed": values["seed"],
            "changed": {key: value for key, value in typed.items() if value not in ("auto", usual.get(key, "auto"))},
        }

    @property
    def ticket(self) -> Ticket:
        name = re.sub(r"[^\w-]", "_", "{model}-{env}-seed{seed}".format(**self.facts))
        digest = hashlib.sha256(json.dumps([self._experiment, self.pattern], sort_keys=True).encode()).hexdigest()
        return Ticket(self.root / TICKETS / f"{name}-{digest[:8]}.json")

    def queue(self) -> None:
        folder = None
        with suppress(ZooError, FileNotFoundError):
            folder = self.ticket.read().get("folder")  # without it a begun run would show twice while it waits
        self.ticket.write(self.facts | {"folder": folder})
        self.ticket.error.unlink(missing_ok=True)

    @property
    def _experiment(self) -> dict[str, Any]:
        values = {key: value for key, value in self.values.items() if key not in (*Options.model_fields, "logger")}
        return values | {"env": values["env"] | {"name": ALIASES.get(name := values["env"]["name"], name)}}
