"""The run folder: what it holds, who may write to it, and which commands may go on in it."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import yaml
from pydantic import BaseModel, ConfigDict, FiniteFloat, PositiveInt, ValidationError

from zoo.errors import ZooError
from zoo.files import check_format, held, write_atomically
from zoo.runs.older import meant
from zoo.settings import flatten

FORMAT = 3  # of config.yaml, result.json and the resume state


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True)


class _Scored(_Strict):
    score: FiniteFloat


class _Point(_Scored):
    steps: int


class _Result(_Scored):
    """What readers rely on."""

    model: str
    env: str
    recipe: str
    seed: int
    steps: PositiveInt
    returns: list[FiniteFloat]
    curve: list[_Point]
    train_seconds: FiniteFloat
    protocol: dict[str, Any]
    backbone: str = ""
    code: str = ""
    settings: dict[str, Any] = {}
    changed: dict[str, Any] = {}
    hardware: dict[str, Any] = {}
    other_tasks: dict[str, _Scored] = {}


class _Config(_Strict):
    class _Settings(_Strict):
        model: dict[str, Any]
        env: dict[str, Any]
        recipe: str
        seed: int
        steps: PositiveInt

    extended_from: list[int]
    changed: dict[str, Any] = {}
    settings: _Settings


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config = path / "config.yaml"
        self.metrics = path / "metrics.csv"
        self.tensorboard = path / "tensorboard"
        self.resume = path / "resume"
        self.state = self.resume / "state.ckpt"
        self.weights = path / "model.safetensors"
        self.curve = path / "curve.png"
        self.prediction = path / "prediction.png"
        self.video = path / "video.mp4"
        self.error = path / "error.txt"  # why the latest start failed
        self.result = path / "result.json"  # written last: it says that the run is finished
        self._lock = path / ".lock"
        self._outputs = (self.weights, self.curve, self.prediction, self.video, self.result)

    def earlier(self, steps: int) -> RunFolder:
        """Where the outputs of a smaller budget go when the run is extended."""
        return RunFolder(self.path / "earlier" / str(steps))

    def finished_at(self, steps: int) -> RunFolder | None:
        for folder in (self, self.earlier(steps)):
            if folder.result.exists() and folder.read_result()["steps"] == steps:
                return folder
        return None

    def read_result(self) -> dict[str, Any]:
        return _read(self.result, json.loads, _Result, "Delete it, and the same command scores the saved agent again.")

    def check(self, settings: dict[str, Any], extendable: bool = True) -> None:
        """Refuse a command that is not this folder's run, or an extension of it. Nothing is written."""
        if self.path.is_file():
            raise ZooError(f"run_dir={self.path} is a file. Name a folder.")
        if not self.config.exists():
            ours = (self.metrics, self.tensorboard, self.resume, *self._outputs)
            if taken := [path.name for path in ours if path.exists()]:
                raise ZooError(f"{self.path} holds {', '.join(taken)}, but no config.yaml of a run. Use a new run_dir.")
            return
        stored = self.read_config()["settings"]
        new = flatten(settings)
        old = {key: meant(key) for key in new} | flatten(stored)
        changed = [key for key in old if key != "steps" and old[key] != new.setdefault(key, "unset")]
        if stored["steps"] > settings["steps"] and not self.finished_at(settings["steps"]):
            changed.append("steps")
        if changed:
            lines = "".join(f"  {key}: {old[key]} there, {new[key]} now\n" for key in changed[:8])
            raise ZooError(
                f"{self.path} holds a run with other settings:\n{lines}"
                "Only a larger `steps` may go on from it. Give the old settings, or a new run_dir."
            )
        if stored["steps"] < settings["steps"] and not extendable:
            raise ZooError(
                f"{self.path} holds this run with steps={stored['steps']}. Its phases are shares of the budget, "
                "so it cannot be extended. Give the old steps, or a new run_dir."
            )
        if not self.finished_at(settings["steps"]) and self.result.exists() and not self.state.exists():
            raise ZooError(f"{self.path} cannot be extended: {self.state} is gone. Use a new run_dir.")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system frees the lock when the process dies, so none is ever stale."""
        lock = filelock.FileLock(self._lock, timeout=1)  # `zoo status` takes it for an instant
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout:
            raise ZooError(f"Another process is running in {self.path}. Wait for it, or use another run_dir.") from None
        try:
            yield
        finally:
            lock.release()

    @property
    def running(self) -> bool:
        return held(self._lock)

    def begin(self, settings: dict[str, Any], changed: dict[str, Any]) -> list[int]:
        """Record the settings, and return the smaller budgets that this run has had."""
        extended_from = []
        if self.config.exists():
            stored = self.read_config()
            extended_from = stored["extended_from"]
            if stored["settings"]["steps"] < settings["steps"] and self.state.exists():
                extended_from.append(stored["settings"]["steps"])
        if self.result.exists():
            earlier = self.earlier(self.read_result()["steps"])
            earlier.path.mkdir(parents=True, exist_ok=True)
            for path in filter(Path.exists, self._outputs):
                write_atomically(earlier.path / path.name, path.read_bytes())
        config = {"format": FORMAT, "extended_from": extended_from, "changed": changed, "settings": settings}
        write_atomically(self.config, yaml.safe_dump(config, sort_keys=False, default_flow_style=None))
        for path in (self.error, *reversed(self._outputs)):
            path.unlink(missing_ok=True)
        self.resume.mkdir(exist_ok=True)
        return extended_from

    def read_config(self) -> dict[str, Any]:
        return _read(self.config, _from_yaml, _Config, "Restore it, or use a new run_dir.")


def folders_under(roots: list[Path]) -> list[RunFolder]:
    """Every run folder, in order of name. One that is reached twice is listed once."""
    found, seen = [], set()
    for root in roots:
        root = root.parent if root.name == "result.json" else root.expanduser()
        if not root.is_dir():
            raise ZooError(f"{root} is no folder. Name a run folder, or one that holds some.")
        for place, inner, files in os.walk(root, followlinks=True):
            stat = Path(place).stat()
            new = (stat.st_dev, stat.st_ino) not in seen
            seen.add((stat.st_dev, stat.st_ino))
            ours = "result.json" in files or ("config.yaml" in files and "resume" in inner)
            skipped = ("resume", "tensorboard") if ours else ()
            inner[:] = sorted(name for name in inner if new and name not in skipped and not name.startswith("."))
            found += [RunFolder(Path(place))] * (ours and new)
    return found


def _from_yaml(content: bytes) -> Any:
    return yaml.load(content, getattr(yaml, "CSafeLoader", yaml.SafeLoader))


def _read(path: Path, parse: Callable[[bytes], Any], shape: type[BaseModel], fix: str) -> dict[str, Any]:
    try:
        content = parse(path.read_bytes())
        check_format(content, FORMAT, path)
        shape.model_validate(content)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        raise ZooError(f"{path} is damaged ({'.'.join(map(str, error['loc']))}: {error['msg']}). {fix}") from None
    except (ValueError, yaml.YAMLError) as error:
        raise ZooError(f"{path} is damaged. {fix}") from error
    return content
