"""A progress bar with the return and the time left; plain lines where the output is a file."""

import time
from collections import deque
from statistics import fmean
from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer
from rich.console import Console
from rich.progress import BarColumn, TaskProgressColumn
from rich.progress import Progress as Bar

from zoo.callbacks.base import data_of

_LINES = 20  # in a log file, over a whole run


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


class Progress(Callback):
    def __init__(self) -> None:
        self._console = Console(highlight=False, markup=False, soft_wrap=True)
        columns = (BarColumn(20), TaskProgressColumn(), "{task.description}")
        self._bar = Bar(*columns, console=self._console, auto_refresh=False, disable=not self._console.is_terminal)
        self._task = self._bar.add_task("")
        self._pace: deque[tuple[float, int]] = deque(maxlen=240)  # when, and the ticks left
        self._phase, self._line = "", 0

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._bar.update(self._task, total=data_of(trainer).budget)
        self._bar.start()

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, outputs: Any, tick: Any, _: int) -> None:
        data, now = data_of(trainer), time.monotonic()
        if tick.phase != self._phase:
            self._phase = tick.phase
            self._pace.clear()
        elif now - self._pace[-1][0] < 0.5 and not data.finished:
            return
        self._pace.append((now, left := data.ticks_left()))

        parts = [f"{data.steps_done:,} steps", tick.phase]
        if scores := data.collector.scores[-5:]:
            parts.append(f"return {fmean(scores):.1f}")
        since, left_then = self._pace[0]
        if tick.batches and 0 < left < left_then:
            parts.append(f"{duration(left * (now - since) / (left_then - left))} left")
        share = data.collector.decisions / data.budget
        self._bar.update(self._task, completed=data.collector.decisions, description=" | ".join(parts), refresh=True)
        if self._bar.disable and int(share * _LINES) > self._line:
            self._line = int(share * _LINES)
            self._console.print(f"{share:4.0%}", " | ".join(parts))

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._bar.stop()
        self._console.print("Scoring the final agent...")

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        self._bar.stop()
