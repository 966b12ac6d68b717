"""From environments to batches: the collector, one replay store, its samplers, and the datamodules."""

from zoo.data.datamodule import Atari100kDataModule, DMControlDataModule, ReplayDataModule

__all__ = ["Atari100kDataModule", "DMControlDataModule", "ReplayDataModule"]
