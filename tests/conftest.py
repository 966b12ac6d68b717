import os
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
import torch
from hypothesis import settings

import zoo.cli
from zoo.startup import preload

preload()

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# The networks here are too small for threads, and child processes must find `toys`.
torch.set_num_threads(1)
os.environ |= {"OMP_NUM_THREADS": "1", "PYTHONPATH": str(Path(__file__).parent)}


class Output(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a `zoo` command line in this process, from an empty folder."""
    monkeypatch.chdir(tmp_path)

    def call(line, *more):
        monkeypatch.setattr(sys, "argv", ["zoo", *line.split(), *more])
        try:
            zoo.cli.main()
            code = 0
        except SystemExit as stop:
            code = stop.code
        return Output(code, *capsys.readouterr())

    return call


@pytest.fixture
def at_update(monkeypatch):
    """`at_update(n, act)` calls `act(agent)` once, just before a training agent's update n."""
    from zoo.methods import Method

    step, planned = Method.training_step, {}

    def training_step(self, tick):
        if tick.batches and self.updates in planned:
            planned.pop(self.updates)(self)
        return step(self, tick)

    monkeypatch.setattr(Method, "training_step", training_step)
    return planned.__setitem__
