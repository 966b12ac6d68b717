"""One sweep: find what is missing, hand it to Hydra's launcher, and say how it went."""

import json
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from hydra.core.plugins import Plugins
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from zoo.errors import Interrupted, MachineError, ZooError, explained, reason
from zoo.memory import free_memory
from zoo.runs.options import MOST_THREADS, Options
from zoo.startup import preload
from zoo.sweeps.on_ray import run_on_ray
from zoo.sweeps.status import status_of, summary
from zoo.sweeps.supervisor import stop_all
from zoo.sweeps.tickets import Job

_RUN_BYTES = 3 * 10**9  # a `fast` run at 100k takes less


def job_of(config: DictConfig, launch: Path) -> Job:
    own = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
    try:
        raw, values = (OmegaConf.to_container(own, resolve=it, throw_on_missing=True) for it in (False, True))
    except OmegaConfBaseException as error:
        raise ZooError(str(error)) from error
    return Job(cast(dict[str, Any], values), launch, str(cast(dict[str, Any], raw).get("run_dir") or "runs"))


def sweep(grid: list[list[str]], config: DictConfig, context: HydraContext, task: TaskFunction) -> None:
    with explained():
        launch = Path.cwd()
        composed = [(job_of(context.config_loader.load_sweep_config(config, each), launch), each) for each in grid]
        jobs = {job.ticket.path: (job, overrides) for job, overrides in composed}  # two names of one env are one job
        missing = [(job, each) for job, each in jobs.values() if not (job.ticket.done or job.ticket.running)]
        first = composed[0][0]
        print(f"{len(jobs)} runs, {len(missing)} of them to start.", flush=True)
        if missing:
            options = Options.parse({key: value for key, value in first.values.items() if key in Options.model_fields})
            if len(missing) == len(jobs):
                _refuse_if_none_can_run([job for job, _ in missing])
            if options.dry_run:
                return print(*(" ".join(each).replace("++", "") for _, each in missing), sep="\n")
            for job, _ in missing:
                job.queue()
            shared = _share_the_cores(config, options.threads, len(missing))
            config.hydra.sweep.dir = str(first.ticket.path.parent)
            shared.append(f"hydra.sweep.dir={json.dumps(config.hydra.sweep.dir, ensure_ascii=False)}")
            _launch([(job, each + shared) for job, each in missing], config, context, task)
        found = [status_of(job.ticket) for job, _ in jobs.values()]
        place = os.path.relpath(first.root) if first.root.is_relative_to(launch) else first.root
        if any(status["state"] not in ("done", "running") for status in found):
            raise ZooError(f"{summary(found)}. `zoo status {place}` says why, and the same command does the rest.")
        print(f"{summary(found)}. Compare them with `zoo leaderboard {place}`.")
    return None


def _refuse_if_none_can_run(jobs: list[Job]) -> None:
    """A misspelt key should not wait in a cluster's queue, once for each run."""
    preload()
    from zoo.recipes import resolve

    errors = []
    for job in {(job.facts["model"], job.facts["env"], str(job.facts["changed"])): job for job in jobs}.values():
        try:
            resolve(job.values)
            return
        except MachineError:  # a login node need not render
            return
        except ZooError as error:
            errors.append(error)
    raise errors[0]


def _share_the_cores(config: DictConfig, threads: int | None, jobs: int) -> list[str]:
    """The overrides for each job. Slurm and Ray give each its own cores."""
    launcher = config.hydra.launcher
    if "n_jobs" not in launcher:
        return []
    from joblib import cpu_count

    if launcher.n_jobs < 0:
        launcher.n_jobs = max(1, min(cpu_count() // (threads or 1), free_memory() // _RUN_BYTES))
    launcher.n_jobs = min(launcher.n_jobs, jobs)
    each = threads or min(max(1, cpu_count() // launcher.n_jobs), MOST_THREADS)
    print(f"{launcher.n_jobs} at a time, with threads={each}.", flush=True)
    return [] if threads else [f"++threads={each}"]


def _launch(jobs: list[tuple[Job, list[str]]], config: DictConfig, context: HydraContext, task: TaskFunction) -> None:
    try:
        with _saving_on_signals():
            if "ray" in config.hydra.launcher:
                settings: Any = OmegaConf.to_container(config.hydra.launcher.ray, resolve=True)
                run_on_ray([job for job, _ in jobs], **settings)
            else:
                launcher = Plugins.instance().instantiate_launcher(context, task, config)
                launcher.launch([overrides for _, overrides in jobs], initial_job_idx=0)
    except Exception as error:  # a job's own failure is in its ticket, and does not come this way
        raise ZooError(f"The launcher failed. `zoo status` shows the runs that go on.\n{reason(error)}") from error


@contextmanager
def _saving_on_signals() -> Iterator[None]:
    def stop(number: int, frame: Any) -> None:
        stop_all()
        raise Interrupted(number)

    previous = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
