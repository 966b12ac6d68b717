"""What a run remembers across restarts: its metrics, its clock, and the code and hardware that made it."""

import csv
import io
import shutil
import time
from collections.abc import Mapping
from typing import Any

import numpy as np
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.loggers import Logger
from torch.utils.tensorboard import SummaryWriter

from zoo.callbacks.base import data_of
from zoo.files import write_atomically
from zoo.runs.folder import FORMAT, RunFolder

Moment = tuple[int, int]  # steps and updates; either may stand still while the other goes on


class History(Callback, Logger):
    """Writes metrics.csv and TensorBoard events. The rows are part of the resume state and both are made
    afresh from them at a restart, so whatever was logged after the last save is not there twice.
    """

    def __init__(self, folder: RunFolder, origin: dict[str, Any]) -> None:
        Logger.__init__(self)
        self._folder, self._origin = folder, origin
        self._rows: dict[Moment, dict[str, float]] = {}
        self._events: SummaryWriter | None = None
        self._started = 0.0
        self.segments: list[dict[str, Any]] = []  # a new one wherever code, hardware or versions changed
        self.seconds = 0.0  # of training, up to the last save

    @property
    def name(self) -> str:
        return "history"

    @property
    def version(self) -> int:
        return FORMAT

    def log_hyperparams(self, *_: Any, **__: Any) -> None:
        """They are in config.yaml."""

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        assert step is not None
        moment = step, int(metrics.get("updates", 0))
        row = self._rows.setdefault(moment, {})
        new = {name: value for name, value in metrics.items() if row.get(name) != value}
        row |= new
        self._write({moment: new})

    def log_image(self, key: str, images: list[np.ndarray], step: int) -> None:
        """Named as in Lightning's WandbLogger. Pictures are not kept across a restart."""
        assert self._events is not None
        self._events.add_images(key, np.stack(images), step, dataformats="NHWC")

    def finalize(self, status: str) -> None:
        if self._events:
            self._events.close()

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        shutil.rmtree(self._folder.tensorboard, ignore_errors=True)
        self._events = SummaryWriter(self._folder.tensorboard, flush_secs=10)
        self._write(self._rows)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._started = time.monotonic() - self.seconds
        if not self.segments or not self._origin.items() <= self.segments[-1].items():
            self.segments.append({"from_steps": data_of(trainer).steps_done} | self._origin)

    def on_save_checkpoint(self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]) -> None:
        checkpoint |= {"format": FORMAT, "steps": data_of(trainer).steps_done}

    def state_dict(self) -> dict[str, Any]:
        self.seconds = time.monotonic() - self._started
        return {
            "rows": [(steps, row) for (steps, _), row in self._rows.items()],
            "segments": self.segments,
            "seconds": self.seconds,
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.segments, self.seconds = state_dict["segments"], state_dict["seconds"]
        rows = state_dict["rows"]  # format 1 has one row for each count of steps
        self._rows = {
            (steps, row.get("updates", 0)): row for steps, row in (rows.items() if isinstance(rows, dict) else rows)
        }

    def _write(self, new: Mapping[Moment, Mapping[str, float]]) -> None:
        assert self._events is not None
        for (step, _), row in new.items():
            for name, value in row.items():
                self._events.add_scalar(name, value, step)
        counters = ["steps", "decisions", "updates"]
        names = {name for row in self._rows.values() for name in row}
        table = io.StringIO()
        writer = csv.DictWriter(table, counters + sorted(names - set(counters)), lineterminator="\n")
        writer.writeheader()
        writer.writerows({"steps": step} | row for (step, _), row in self._rows.items())
        write_atomically(self._folder.metrics, table.getvalue())
