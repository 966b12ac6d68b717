"""Saves the resume state between updates: now and then, on a signal, and at the end."""

import io
import time
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.plugins import TorchCheckpointIO

from zoo.callbacks.base import data_of
from zoo.callbacks.signals import Signals
from zoo.errors import NotFiniteError
from zoo.files import write_atomically


class AtomicCheckpointIO(TorchCheckpointIO):
    """Lightning writes to the temporary folder and moves the file, which may be a copy that a kill can tear."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        buffer = io.BytesIO()
        torch.save(checkpoint, buffer)
        write_atomically(Path(path), buffer.getvalue())


class Saving(Callback):
    """List it after every callback that has state."""

    def __init__(self, path: Path, every_seconds: float, signals: Signals) -> None:
        self._path, self._every, self._signals = path, every_seconds, signals
        self._saved_at = time.monotonic()

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._signals.install()  # over Lightning's, which exits with 0 on SIGTERM
        self._signals.deferring = True
        self._saved_at = time.monotonic()

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *_: Any) -> None:
        data, stopping = data_of(trainer), self._signals.received
        if stopping or data.finished or time.monotonic() - self._saved_at >= self._every:
            for name, parameter in pl_module.named_parameters():
                if not parameter.isfinite().all():
                    raise NotFiniteError(f"The weight {name}", f"at step {data.steps_done}")
            trainer.save_checkpoint(self._path, weights_only=False)
            if data.archive:
                data.archive.prune()
            self._saved_at = time.monotonic()
        if stopping:
            self._signals.check()

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._signals.deferring = False  # all is saved
        self._signals.check()
