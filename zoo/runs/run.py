"""One run from start to result. The same call starts it, goes on with it, or reports it."""

import json
import logging
import pickle
import warnings
import zipfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
import yaml
from pytorch_lightning import Trainer
from pytorch_lightning.loggers import Logger
from pytorch_lightning.plugins.environments import LightningEnvironment

from zoo.callbacks import Evaluation, Metrics, Predictions
from zoo.callbacks.progress import Progress, duration
from zoo.callbacks.saving import AtomicCheckpointIO, Saving
from zoo.callbacks.signals import Signals
from zoo.data import ReplayDataModule
from zoo.errors import ZooError, recorded
from zoo.files import check_format, write_atomically
from zoo.nn.compiling import compile_marked
from zoo.own import may_be_captured
from zoo.runs import weights
from zoo.runs.experiment import Experiment
from zoo.runs.fingerprint import fingerprint
from zoo.runs.folder import FORMAT, RunFolder
from zoo.runs.history import History
from zoo.runs.machine import Machine
from zoo.runs.options import Options
from zoo.runs.pictures import draw_curve, film
from zoo.runs.rehearsal import Rehearsal
from zoo.runs.result import describe, make_result, versions
from zoo.seeding import derive

say = partial(print, flush=True)


def run(
    experiment: Experiment, path: Path, options: Options, make_loggers: Callable[[], list[Logger]] = list
) -> dict[str, Any] | None:
    """Return the result, or None for a dry run. A signal raises `Interrupted` once all is saved."""
    folder, settings, code = RunFolder(path), experiment.settings(), fingerprint(experiment)
    if options.dry_run:
        say(yaml.safe_dump(settings | options.plain(), sort_keys=False, default_flow_style=None))
    folder.check(settings)
    if finished := folder.finished_at(experiment.steps):
        say(f"The run in {path} is already finished.")
    else:
        with Signals().handled() as signals:
            training = _Training(experiment, folder, options, code, signals)
            folder.check(settings, training.method.extendable)
            if options.dry_run:
                training.announce()
                return None
            loggers = make_loggers()
            with folder.locked():
                folder.check(settings, training.method.extendable)  # another process may have been here meanwhile
                if not (finished := folder.finished_at(experiment.steps)):
                    training.announce()
                    with recorded(folder.error):
                        training.finish(loggers)
                    finished = folder
    result = finished.read_result()
    say(describe(result, finished, code))
    return result


class _Training:
    """Building it checks all that can be checked, and writes nothing."""

    def __init__(
        self, experiment: Experiment, folder: RunFolder, options: Options, code: str, signals: Signals
    ) -> None:
        self.experiment, self.folder, self.options, self.code, self.signals = experiment, folder, options, code, signals
        self.method = experiment.build_method()
        self.data: ReplayDataModule = experiment.build_data(folder.resume)
        self.data.attach(self.method)
        self.data.teardown("fit")
        self.updates = sum(phase.updates for phase in self.data.phases)
        rows = sum(p.updates * r.size * r.length for p in self.data.phases for r in p.requests.values())
        self.machine = Machine.choose(options, rows)
        if not may_be_captured(self.method):
            self.machine = replace(self.machine, captured=False)
        self.machine.tune_process()
        self.rehearsal = Rehearsal(experiment, self.machine)

    def announce(self) -> None:
        experiment, machine, replay = self.experiment, self.machine, self.data.replay
        state = read_state(self.folder)
        done = state["steps"] if state else 0
        parts = " + ".join([experiment.backbone, *experiment.objectives])
        title = experiment.model if parts == experiment.model else f"{experiment.model} ({parts})"
        say(f"{title} on {experiment.env.name}, recipe {experiment.recipe}, seed {experiment.seed}")
        budget = dict.fromkeys([f"{experiment.steps:,} {experiment.env.step_unit}", f"{self.data.budget:,} decisions"])
        megabytes = replay.capacity * replay.row_bytes / 1e6
        say(f"  {', '.join(budget)}, {self.updates:,} updates, {megabytes:,.1f} MB of replay")
        mode = ("compiled" if machine.compiled else "eager") + machine.captured * ", in CUDA graphs"
        say(f"  {machine.processor} ({machine.device}, threads={machine.threads}), {machine.precision}, {mode}")
        say(f"  Run folder: {self.folder.path}")
        if state:
            say(f"  Resuming from step {done:,}.")
            if state["callbacks"]["History"]["segments"][-1]["code"] != self.code:
                say("  The code has changed since that save. The result will be marked as the work of both versions.")
        seconds = self.rehearsal.seconds(1 - state["updates"] / self.updates if state else 1)
        say(f"  It will take about {duration(seconds)}. Ctrl-C is safe: the same command goes on from there.")

    def finish(self, loggers: list[Logger]) -> None:
        experiment, folder, options = self.experiment, self.folder, self.options
        if self.machine.compiled:
            self._compile()
        extended_from = folder.begin(experiment.settings(), experiment.changed)
        history = History(folder, {"code": self.code, "hardware": self.machine.plain(), "versions": versions()})
        evaluation = Evaluation(**experiment.evaluation.plain())
        predictions = Predictions(folder.prediction, experiment.evaluation.curve_every)
        progress = Progress(self.rehearsal.phase_seconds)
        saving = Saving(folder.state, options.save_every_seconds, self.signals)
        for logger in loggers:
            logger.log_hyperparams(experiment.settings())
        torch.manual_seed(derive(experiment.seed, "global"))
        _quieten_lightning()
        trainer = Trainer(
            accelerator=self.machine.device,
            devices=1,
            precision=self.machine.precision,
            max_epochs=1,
            callbacks=[history, Metrics(options.log_every), evaluation, predictions, progress, saving],
            logger=[history, *loggers],
            # The plain environment keeps Lightning's own Slurm requeueing out of the way.
            plugins=[LightningEnvironment(), AtomicCheckpointIO()],
            default_root_dir=folder.path,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        try:
            state = folder.state if folder.state.exists() else None
            with self.method.capturing(self.machine.captured):
                trainer.fit(self.method, datamodule=self.data, ckpt_path=state, weights_only=True)
        finally:
            self.data.teardown("fit")  # Lightning skips it after an exception

        result = make_result(experiment, self.data, evaluation, history, extended_from)
        weights.save(self.method, experiment.env, folder.weights)
        draw_curve(result, folder.curve)
        if options.video_decisions and experiment.spaces.images:
            film(experiment.env, evaluation.episodes[0], folder.video, options.video_decisions)
        write_atomically(folder.result, json.dumps(result, indent=1) + "\n")

    def _compile(self) -> None:
        say("Compiling the update (up to a few minutes the first time)...")
        logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)  # it misses CUDA on a CPU
        try:
            self.rehearsal.compile()
        except torch._dynamo.exc.TorchDynamoException as error:  # a compiler without Python's headers, say
            self.signals.check()
            reason = str(error).strip().splitlines()[0]
            if self.options.compile is True:
                raise ZooError(
                    f"compile=true failed: {reason}\nInstall a C++ compiler, or use compile=false."
                ) from error
            say(f"Compiling failed, so the update runs eagerly: {reason}")
            self.machine = replace(self.machine, compiled=False)
        else:
            compile_marked(self.method)


def read_state(folder: RunFolder) -> dict[str, Any] | None:
    if not folder.state.exists():
        return None
    try:
        with zipfile.ZipFile(folder.state) as archive:
            if part := archive.testzip():  # torch writes checksums, and does not read them
                raise zipfile.BadZipFile(part)
        state = torch.load(folder.state, map_location="cpu", weights_only=True)
    except (RuntimeError, OSError, EOFError, ValueError, pickle.UnpicklingError, zipfile.BadZipFile) as error:
        raise ZooError(f"{folder.state} is damaged. Restore it, or use a new run_dir.") from error
    check_format(state, FORMAT, folder.state)
    return state


def _quieten_lightning() -> None:
    """Its notices are about loops and loaders that this run does not use."""
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
        warnings.filterwarnings("ignore", module=name)
