"""The run folder: what it holds, who may write to it, and which commands may go on in it."""

import json
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import torch
import yaml

from zoo.errors import ZooError
from zoo.files import check_format, write_atomically
from zoo.settings import flatten

FORMAT = 2  # of config.yaml, result.json and the resume state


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
        self.result = path / "result.json"  # written last: it says that the run is finished
        self._outputs = (self.weights, self.curve, self.prediction, self.video, self.result)

    def earlier(self, steps: int) -> "RunFolder":
        """Where the outputs of a smaller budget go when the run is extended."""
        return RunFolder(self.path / "earlier" / str(steps))

    def finished_at(self, steps: int) -> "RunFolder | None":
        for folder in (self, self.earlier(steps)):
            if folder.result.exists() and folder.read_result()["steps"] == steps:
                return folder
        return None

    def read_result(self) -> dict[str, Any]:
        return _read(self.result, json.loads, "Delete it, and the same command scores the saved agent again.")

    def read_state(self) -> dict[str, Any] | None:
        if not self.state.exists():
            return None
        try:
            state = torch.load(self.state, map_location="cpu", weights_only=True)
        except (RuntimeError, OSError, EOFError, ValueError, pickle.UnpicklingError) as error:
            raise ZooError(f"{self.state} is damaged. Restore it, or use a new run_dir.") from error
        check_format(state, FORMAT, self.state)
        return state

    def check(self, settings: dict[str, Any], extendable: bool = True) -> None:
        """Refuse a command that is not this folder's run, or an extension of it. Nothing is written."""
        if self.path.is_file():
            raise ZooError(f"run_dir={self.path} is a file. Name a folder.")
        if not self.config.exists():
            ours = (self.metrics, self.tensorboard, self.resume, *self._outputs)
            if taken := [path.name for path in ours if path.exists()]:
                raise ZooError(f"{self.path} holds {', '.join(taken)}, but no config.yaml of a run. Use a new run_dir.")
            return
        stored = self._read_config()["settings"]
        old, new = flatten(stored), flatten(settings)
        changed = [key for key in old if key in new and key != "steps" and old[key] != new[key]]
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
        lock = filelock.FileLock(self.path / ".lock", blocking=False)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout:
            raise ZooError(f"Another process is running in {self.path}. Wait for it, or use another run_dir.") from None
        try:
            yield
        finally:
            lock.release()

    def begin(self, settings: dict[str, Any]) -> list[int]:
        """Record the settings, and return the smaller budgets that this run has had."""
        extended_from = []
        if self.config.exists():
            stored = self._read_config()
            extended_from = stored["extended_from"]
            if stored["settings"]["steps"] < settings["steps"] and self.state.exists():
                extended_from.append(stored["settings"]["steps"])
        if self.result.exists():
            earlier = self.earlier(self.read_result()["steps"])
            earlier.path.mkdir(parents=True, exist_ok=True)
            for path in filter(Path.exists, self._outputs):
                write_atomically(earlier.path / path.name, path.read_bytes())
        config = {"format": FORMAT, "extended_from": extended_from, "settings": settings}
        write_atomically(self.config, yaml.safe_dump(config, sort_keys=False, default_flow_style=None))
        for path in reversed(self._outputs):
            path.unlink(missing_ok=True)
        self.resume.mkdir(exist_ok=True)
        return extended_from

    def _read_config(self) -> dict[str, Any]:
        return _read(self.config, yaml.safe_load, "Restore it, or use a new run_dir.")


def _read(path: Path, parse: Any, fix: str) -> dict[str, Any]:
    try:
        content = parse(path.read_bytes())
    except (ValueError, yaml.YAMLError) as error:
        raise ZooError(f"{path} is damaged. {fix}") from error
    check_format(content, FORMAT, path)
    return content
