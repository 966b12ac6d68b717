"""A progress bar with the return and the time left; plain lines where the output is a file."""

import time
from collections import deque
from collections.abc import Callable
from statistics import fmean
from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer
from rich.console import Console
from rich.progress import BarColumn, TaskProgressColumn
from rich.progress import Progress as Bar

from zoo.batch import Phase
from zoo.callbacks.base import data_of
from zoo.data.datamodule import ticks_in

_LINES = 20  # in a log file, over a whole run


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


class Progress(Callback):
    """`expected` gives a phase's seconds. They weigh the bar, and stand in for the pace of phases not yet met."""

    def __init__(self, expected: Callable[[Phase], float]) -> None:
        self._console = Console(highlight=False, markup=False, soft_wrap=True)
        columns = (BarColumn(20), TaskProgressColumn(), "{task.description}")
        self._bar = Bar(*columns, console=self._console, auto_refresh=False, disable=not self._console.is_terminal)
        self._task = self._bar.add_task("", total=1)
        self._expected = expected
        self._pace: deque[tuple[float, int]] = deque(maxlen=240)  # when, and the tick
        self._slowness: dict[str, float] = {}  # real over expected time, by the name of the phase
        self._phase, self._line = "", 0

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._bar.start()

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, outputs: Any, tick: Any, _: int) -> None:
        data, now = data_of(trainer), time.monotonic()
        if tick.phase != self._phase:
            self._phase = tick.phase
            self._pace.clear()
        elif now - self._pace[-1][0] < 0.5 and not data.finished:
            return
        self._pace.append((now, data.tick))
        (since, tick_then), ticks = self._pace[0], ticks_in(data.phase)
        if data.tick > tick_then:
            self._slowness[tick.phase] = (now - since) / (data.tick - tick_then) * ticks / self._expected(data.phase)

        ahead = [(phase.name, self._expected(phase)) for phase in data.phases_left]
        ahead.append((tick.phase, self._expected(data.phase) * (1 - data.tick / ticks)))
        parts = [f"{data.steps_done:,} steps", tick.phase]
        if scores := data.collector.scores[-5:]:
            parts.append(f"return {fmean(scores):.1f}")
        if not data.finished:
            parts.append(f"{duration(sum(seconds * self._slowness.get(name, 1) for name, seconds in ahead))} left")
        share = 1 - sum(seconds for _, seconds in ahead) / sum(map(self._expected, data.phases))
        self._bar.update(self._task, completed=share, description=" | ".join(parts), refresh=True)
        if self._bar.disable and int(share * _LINES) > self._line:
            self._line = int(share * _LINES)
            self._console.print(f"{share:4.0%}", " | ".join(parts))

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._bar.stop()
        self._console.print("Scoring the final agent...")

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        self._bar.stop()
