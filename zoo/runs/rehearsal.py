"""A few updates of a spare agent before anything is written: they find faults, time the run, and compile."""

import time
from collections.abc import Callable
from contextlib import closing

import numpy as np

from zoo.data.collector import Collector
from zoo.data.replay import Replay
from zoo.data.samplers import make_sampler
from zoo.envs import make_env
from zoo.nn.compiling import compile_marked
from zoo.runs.experiment import Experiment
from zoo.runs.machine import Machine

_DECISIONS = 30
_COMPILED_SHARE, _COMPILE_SECONDS = 0.8, 45  # typical on a CPU


class Rehearsal:
    def __init__(self, experiment: Experiment, machine: Machine) -> None:
        self._experiment, self._machine = experiment, machine
        self._method = method = experiment.build_method().to(machine.device)
        self._optimizers = method.configure_optimizers()
        self._phases = method.schedule(experiment.build_data().budget)
        self._phase = max(self._phases, key=lambda phase: phase.updates)

        longest = max(request.length for request in self._phase.requests.values())
        with closing(make_env(experiment.env)) as env:
            replay = Replay(env.spaces, 2 * (_DECISIONS + longest + env.spaces.frames + 2))
            collector = Collector([env], replay, method.player(0), experiment.seed, "rehearsal")
            collector.collect_until(longest + 2, self._phase.behaviour)
            self._decision_seconds = _seconds(
                lambda: collector.collect_until(collector.decisions + 1, self._phase.behaviour), _DECISIONS
            )
        self._samplers = {name: make_sampler(replay, request) for name, request in self._phase.requests.items()}
        self._update_twice()
        self._update_seconds = _seconds(self._update_twice, 3) / 2

    def seconds(self, share_left: float) -> float:
        """An estimate for the rest of the run, with its evaluation."""
        experiment, compiled = self._experiment, self._machine.compiled
        env, evaluation = experiment.env, experiment.evaluation
        updates = sum(phase.updates for phase in self._phases)
        curve = experiment.steps // evaluation.curve_every * evaluation.curve_episodes
        decisions = sum(phase.decisions for phase in self._phases)
        decisions += curve * min(env.typical_episode, evaluation.curve_limit)
        training = updates * self._update_seconds * (_COMPILED_SHARE if compiled else 1)
        training += decisions * self._decision_seconds
        scoring = (evaluation.episodes or env.evaluation_episodes) * env.typical_episode * self._decision_seconds
        return share_left * training + scoring + compiled * _COMPILE_SECONDS

    def compile(self) -> None:
        """The real agent reuses what is compiled here."""
        compile_marked(self._method)
        self._update_twice()

    def _update_twice(self) -> None:
        """Twice, since some parts are stepped at every second update."""
        method, rng = self._method, np.random.default_rng(0)
        for _ in range(2):
            batches = {name: sampler.sample(rng).to(method.device) for name, sampler in self._samplers.items()}
            with self._machine.autocast():
                update = method.update(self._phase.name, batches, self._optimizers)
            method.updates += 1
        for value in update.metrics.values():
            value.item()  # wait for the device


def _seconds(work: Callable[[], None], repeats: int) -> float:
    """The median time of `work`. Slow work is timed once."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < 1:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return float(np.median(times))
