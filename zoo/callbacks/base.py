"""What the callbacks read from a Trainer, and how they log."""

from typing import Any

from pytorch_lightning import Trainer

from zoo.data import ReplayDataModule


def data_of(trainer: Any) -> ReplayDataModule:
    return trainer.datamodule


def log(trainer: Trainer, values: dict[str, float]) -> None:
    """The step is the budget spent: Lightning's own count goes by optimiser steps."""
    data = data_of(trainer)
    counters: dict[str, Any] = {"decisions": data.collector.decisions, "updates": trainer.lightning_module.updates}
    for logger in trainer.loggers:
        logger.log_metrics(counters | values, data.steps_done)
