"""A few updates of a spare agent before anything is written: they find faults, time the run, and compile."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from zoo.batch import Phase
from zoo.data.collector import Collector
from zoo.data.replay import Replay
from zoo.data.samplers import make_sampler
from zoo.envs import make_env
from zoo.nn.compiling import compile_marked
from zoo.runs.experiment import Experiment
from zoo.runs.machine import Machine

_DECISIONS = 30
_COMPILED_SHARE, _COMPILE_SECONDS = 0.75, 45  # typical on a CPU
_SLOW = 3.0  # seconds; such an update is not repeated for the sake of the estimate


class Rehearsal:
    def __init__(self, experiment: Experiment, machine: Machine) -> None:
        self._experiment, self._machine = experiment, machine
        self.method = method = experiment.build_method().to(machine.device)
        self._optimizers = method.configure_optimizers()
        self.phases = method.schedule(experiment.build_data().budget)
        self.kinds = list({phase.name: phase for phase in self.phases if phase.updates}.values())

        longest = max(request.length for phase in self.kinds for request in phase.requests.values())
        with method.capturing(machine.captured), ExitStack() as stack:
            envs = [stack.enter_context(closing(make_env(experiment.env))) for _ in range(method.num_envs)]
            spaces = experiment.spaces.with_memory(method.stored_memory)
            self._replay = Replay(spaces, 2 * (_DECISIONS + longest + spaces.frames + 2), len(envs))
            self._replay.mirror_on(method.device)
            collector = Collector(envs, self._replay, method.player(0), experiment.seed, "rehearsal")

            def step() -> None:
                collector.collect_until(collector.decisions + len(envs), "explore")

            collector.collect_until(len(envs) * (longest + 2), "explore")
            self._decision_seconds = _seconds(step, _DECISIONS) / len(envs)
            self._update_seconds = {phase.name: self._time(phase) for phase in self.kinds}
        torch.cuda.empty_cache()

    def phase_seconds(self, phase: Phase) -> float:
        share = _COMPILED_SHARE if self._machine.compiled else 1
        return (
            phase.updates * self._update_seconds.get(phase.name, 0) * share + phase.decisions * self._decision_seconds
        )

    def seconds(self, share_left: float) -> float:
        """An estimate for the rest of the run, with its evaluation."""
        experiment = self._experiment
        env, evaluation = experiment.env, experiment.evaluation
        curve = experiment.steps // evaluation.curve_every * evaluation.curve_episodes
        training = sum(map(self.phase_seconds, self.phases))
        training += curve * min(env.typical_episode, evaluation.curve_limit) * self._decision_seconds
        scoring = (evaluation.episodes or env.evaluation_episodes) * env.typical_episode * self._decision_seconds
        return share_left * training + scoring + self._machine.compiled * _COMPILE_SECONDS

    def compile(self) -> None:
        """The real agent reuses what is compiled here."""
        compile_marked(self.method)
        for phase in self.kinds:
            self.update(phase, 2)

    def _time(self, phase: Phase) -> float:
        """In pairs, since some parts are stepped at every second update."""
        first = _seconds(partial(self.update, phase, 1), 1)
        if first > _SLOW and self._machine.device == "cpu":  # a GPU's first update loads its kernels
            return first
        if self._machine.captured:
            self.update(phase, 6)  # until both are graphs
        return _seconds(partial(self.update, phase, 2), 3) / 2

    def update(self, phase: Phase, count: int) -> dict[str, float]:
        """The metrics of the last."""
        method, rng = self.method, np.random.default_rng(0)
        samplers = {name: make_sampler(self._replay, replace(r, split=None)) for name, r in phase.requests.items()}
        for _ in range(count):
            batches = {name: sampler.sample(rng).to(method.device) for name, sampler in samplers.items()}
            with self._machine.autocast():
                metrics = method.learn(phase.name, batches, self._optimizers).metrics
        return {name: value.item() for name, value in metrics.items()}  # this waits for the device


def _seconds(work: Callable[[], object], repeats: int) -> float:
    """The median time of `work`. Slow work is timed once."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < 1:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return float(np.median(times))
