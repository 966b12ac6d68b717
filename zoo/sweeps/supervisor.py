"""Each job trains in a process of its own, so that a crash ends one run, and nothing is left over for the next."""

import json
import multiprocessing
import signal
import subprocess
import sys
from contextlib import nullcontext
from typing import IO, Any

import filelock
import psutil

from zoo.errors import STOP_SIGNALS, ZooError
from zoo.sweeps.tickets import Job

_WORK = "from zoo.train import work; work()"


def supervise(job: Job, quiet: bool) -> float | None:
    """Return the score. With `quiet` the run's output goes to the ticket's log."""
    ticket = job.ticket
    ticket.path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with filelock.FileLock(ticket.lock, timeout=1), ticket.log.open("a") if quiet else nullcontext() as log:
            job.queue()
            print(f"Started      {ticket.path.stem}", flush=True)
            code = _until_it_ends(job, log)
            stopped = code - 128 in STOP_SIGNALS or -code in STOP_SIGNALS
            if code and not stopped and not ticket.error.exists():
                ticket.error.write_text(_cause(code) + f" Its output is in {ticket.log}." * quiet)
    except filelock.Timeout:
        raise ZooError(f"Another sweep is running {ticket.path.stem}.") from None
    if code:
        why = "" if stopped else f": {ticket.error.read_text()}"
        print(f"{'Interrupted' if stopped else 'Failed':<12} {ticket.path.stem}{why}", flush=True)
        raise ZooError(f"{ticket.path.stem} did not finish{why}")
    finished = ticket.folder and ticket.folder.finished_at(job.values["steps"])
    assert finished
    score = finished.read_result()["score"]
    print(f"Done         {ticket.path.stem}: {score:.1f}", flush=True)
    return score


def stop_all() -> None:
    """Have the runs that this process has started, through any launcher, save and end."""
    runs = []
    for process in psutil.Process().children(recursive=True):
        try:
            if _WORK in process.cmdline():
                process.terminate()
                runs.append(process)
        except psutil.Error:  # it has ended meanwhile
            continue
    psutil.wait_procs(runs, timeout=120)


def _until_it_ends(job: Job, log: IO[str] | None) -> int:
    """A signal first makes the run save. Then it goes to the handler that was there before, which may requeue us."""
    order = json.dumps([job.values, str(job.launch), job.pattern])
    while True:
        command = [sys.executable, "-P", "-c", _WORK]
        run = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log, cwd=job.launch, text=True)
        received = _wait(run, order)
        for number in received:
            signal.raise_signal(number)
        if run.returncode == 0 or set(received) != {signal.SIGTERM}:
            return run.returncode
        # submitit outlives SIGTERM, and waits for Slurm to say whether to requeue. Until then the run may go on.


def _wait(run: subprocess.Popen[str], order: str) -> list[int]:
    received = []

    def relay(number: int, frame: Any) -> None:
        received.append(number)
        run.terminate()  # never SIGINT: Ctrl-C has reached it already, and a second one would skip the save

    previous = {number: signal.signal(number, relay) for number in STOP_SIGNALS}
    if multiprocessing.current_process().name != "MainProcess":
        previous[signal.SIGINT] = signal.SIG_IGN  # if Ctrl-C ended an idle worker, joblib would kill the busy ones
    run.communicate(order)
    for number, handler in previous.items():
        signal.signal(number, handler)
    return received


def _cause(code: int) -> str:
    if code > 0:
        return f"It ended with exit code {code}."
    name = signal.Signals(-code).name
    return f"It was killed by {name}" + (", as happens when memory runs out." if name == "SIGKILL" else ".")
