"""Averages the updates' metrics for the loggers, and stops the run at the first that is not finite."""

import math
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer

from zoo.batch import Tensors
from zoo.callbacks.base import data_of, log
from zoo.errors import NotFiniteError

_ROWS_IN_A_PHASE = 10
_UNREAD_ON_A_GPU = 100  # updates; reading a value makes the host wait for the device


class Metrics(Callback):
    def __init__(self, every: int = 1000) -> None:
        """`every` is in the budget's steps."""
        self._every = every
        self._unread: list[tuple[int, Tensors]] = []
        self._sums: dict[str, list[float]] = {}  # total and count
        self._logged_steps = self._logged_episodes = 0

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, outputs: Any, *_: Any) -> None:
        data = data_of(trainer)
        if outputs and outputs["metrics"]:
            self._unread.append((data.steps_done, outputs["metrics"]))
        due = data.finished or data.steps_done // self._every > self._logged_steps // self._every
        if not data.phase.decisions:  # the steps stand still, so it goes by the phase's own progress
            due = due or data.tick == data.phase.updates or data.tick % -(-data.phase.updates // _ROWS_IN_A_PHASE) == 0
        if due or pl_module.device.type == "cpu" or len(self._unread) >= _UNREAD_ON_A_GPU:
            self._read()
        if due:
            values = {name: total / count for name, (total, count) in self._sums.items()}
            if scores := data.collector.scores[self._logged_episodes :]:
                values["train/return"] = sum(scores) / len(scores)
            log(trainer, values)
            self._sums, self._logged_steps, self._logged_episodes = {}, data.steps_done, len(data.collector.scores)

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        if isinstance(exception, NotFiniteError):
            self._read()  # an unread loss may be the cause

    def state_dict(self) -> dict[str, Any]:
        self._read()
        return {"sums": self._sums, "steps": self._logged_steps, "episodes": self._logged_episodes}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._sums, self._logged_steps = state_dict["sums"], state_dict["steps"]
        self._logged_episodes = state_dict["episodes"]

    def _read(self) -> None:
        unread, self._unread = self._unread, []
        for steps, metrics in unread:
            for name, value in zip(metrics, torch.stack(list(metrics.values())).tolist(), strict=True):
                if not math.isfinite(value):
                    raise NotFiniteError(name, f"at step {steps}")
                total, count = self._sums.get(name, (0.0, 0))
                self._sums[name] = [total + value, count + 1]
