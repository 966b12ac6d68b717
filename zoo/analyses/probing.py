"""Probing (section 4.3): how much of each self-supervised task can be read off an agent's frozen encoder?"""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import torch

from zoo.batch import Batch, Tensors
from zoo.data.episodes import batches_from, pooled, record
from zoo.data.replay import Replay
from zoo.errors import ZooError, unknown
from zoo.methods import LossIsReward, ModelFree
from zoo.methods.loss_is_reward import PRETRAIN
from zoo.runs.machine import Machine, Options
from zoo.seeding import derive

TASKS = ("vae", "bigan", "reward_prediction", "verification", "inverse_dynamics")
LEAST_DECISIONS = 200
_MEASURES = ("accuracy", "f1", "explained", "error")


class Probe(NamedTuple):
    task: str
    measure: str
    frozen: float
    end_to_end: float
    chance: float

    @property
    def relative(self) -> float | None:
        """Above 1 where the frozen encoder does better."""
        top, bottom = (self.end_to_end, self.frozen) if self.measure == "error" else (self.frozen, self.end_to_end)
        return top / bottom if bottom > 0 else None


def probe(agent: ModelFree, tasks: Sequence[str], decisions: int, epochs: int, seed: int) -> Iterator[Probe]:
    """Both encoders learn on the agent's own play, and are tested on further episodes."""
    for task in tasks:
        if task not in TASKS:
            raise unknown("task", task, TASKS)
    if decisions < LEAST_DECISIONS or epochs < 1:
        raise ZooError(f"Probing takes at least {LEAST_DECISIONS} decisions and one epoch.")
    train = record(agent, agent.env_spec, decisions, seed, "probe")
    test = record(agent, agent.env_spec, max(decisions // 4, LEAST_DECISIONS), seed, "held out")
    for task in tasks:
        frozen, free = (_student(agent, task, seed) for _ in range(2))
        frozen.backbone.encoder.load_state_dict(agent.backbone.encoder.state_dict())
        frozen.backbone.encoder.requires_grad_(False)
        figures = [fit_and_test(student, train, test, epochs) for student in (frozen, free)]
        measure = next((name for name in _MEASURES if f"{task}/{name}" in figures[0]), _MEASURES[1])
        values = (each.get(f"{task}/{measure}", 0.0) for each in figures)  # no F1 where no reward came
        yield Probe(task, measure, *values, figures[0].get(f"{task}/chance", 0.0))  # type: ignore[call-arg]


def fit_and_test(student: LossIsReward, train: Replay, test: Replay, epochs: float) -> dict[str, float]:
    """Pre-train on a fixed replay, and measure the tasks on another."""
    size, seed = student.options.batch_size, derive(student.seed, "probe")
    updates = round(epochs * -(-train.written // size))
    machine = Machine.choose(Options(compile=False, threads=torch.get_num_threads()), 0)
    machine.tune_process()
    optimizers = student.to(machine.device).configure_optimizers()
    for batches in islice(batches_from(train, student.task_requests(size), seed, student.device), updates):
        with machine.autocast():
            student.update(PRETRAIN, batches, optimizers)
        student.updates += 1
    return measure_on(student, test, student.test)


def measure_on(
    student: LossIsReward, test: Replay, measure: Callable[[dict[str, Batch], int], Tensors]
) -> dict[str, float]:
    """Every call draws the same batches."""
    size, seed = student.options.batch_size, derive(student.seed, "probe")
    held_out = batches_from(test, student.task_requests(size, testing=True), seed, student.device)
    return pooled(measure, held_out, -(-2 * test.written // size))


def _student(agent: ModelFree, task: str, seed: int) -> LossIsReward:
    """A linear head, unless the task must compare two observations."""
    linear = task == "reward_prediction" or (task in TASKS[-2:] and agent.spaces.frames > 1)
    settings: dict[str, Any] = {"hidden": []} if linear else {}
    options = {"tasks": [task], "mode": "pretrain"}
    return LossIsReward(
        agent.spaces, agent.hparams["backbone"], agent.hparams["settings"], {task: settings}, seed, options
    )
