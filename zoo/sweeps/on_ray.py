"""A sweep's jobs as Ray tasks. Hydra's own Ray launcher holds cloudpickle at a version that Python 3.14 breaks."""

import os
from contextlib import suppress
from typing import Any

from zoo.errors import ZooError
from zoo.sweeps.supervisor import supervise
from zoo.sweeps.tickets import Job


def run_on_ray(jobs: list[Job], init: dict[str, Any], remote: dict[str, Any]) -> None:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    import ray

    with ray.init(**init):
        task = ray.remote(_perform).options(**remote)
        started = [task.remote(job) for job in jobs]
        ray.wait(started, num_returns=len(started))  # a lost worker must not end the others
        ray.get(started)


def _perform(job: Job) -> None:
    with suppress(ZooError):  # it is in the job's ticket
        supervise(job, quiet=True)
