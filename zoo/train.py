"""`python zoo/train.py model=curl env=dmc_cheetah`, also `zoo train ...`."""

import json
import re
import sys
from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path
from typing import Any

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig

from zoo.errors import ZooError, explained, recorded, require_extra, unknown
from zoo.files import BUNDLED
from zoo.names import BENCHMARKS, NAMES
from zoo.startup import preload

CONFIGS = BUNDLED / "configs"
_GROUPS = ("model", "env", "recipe", "logger", "launcher", "benchmark")
_FLAGS_WITH_A_VALUE = ("--cfg", "-c", "--package", "-p", "--config-dir", "-cd", "--config-name", "-cn", "--info", "-i")

for _name in NAMES:
    ConfigStore.instance().store(_name, {"name": _name}, group="env")
for _name, (_tasks, _steps) in BENCHMARKS.items():
    _node = {"steps": _steps, "hydra": {"mode": "MULTIRUN", "sweeper": {"params": {"env": ",".join(_tasks)}}}}
    ConfigStore.instance().store(_name, _node, group="benchmark", package="_global_")


def choices(group: str, folders: list[Path]) -> list[str]:
    files = [path.stem for folder in folders for path in sorted((folder / group).glob("*.yaml"))]
    return [*{"env": NAMES, "benchmark": BENCHMARKS}.get(group, ()), *files]


def prepare(arguments: list[str]) -> list[str]:
    """Refuse a misspelt choice at once. Other keys are not in the YAML files, so Hydra is told to add them,
    and the Settings classes judge them.
    """
    words = [part for word in arguments for part in (word.split("=", 1) if word.startswith("-") else [word])]
    before = ["", *words]
    folders = [CONFIGS] + [Path(w) for flag, w in zip(before, words, strict=False) if flag in ("--config-dir", "-cd")]
    flags, overrides = [], []
    sweeping = any(word in ("-m", "--multirun") or word.startswith(("launcher=", "benchmark=")) for word in words)
    for flag, word in zip(before, words, strict=False):
        if word.startswith("-") or flag in _FLAGS_WITH_A_VALUE:
            flags.append(word)
        else:
            overrides.append(_prepare_override(word, folders, sweeping))
    return flags + overrides  # Hydra cannot take a flag between two overrides


def _prepare_override(word: str, folders: list[Path], sweeping: bool) -> str:
    try:
        override = OverridesParser.create().parse_override(word)
    except HydraException:
        raise ZooError(f"Cannot read '{word}'. Write key=value, and quote odd values: \"key='a (b)'\".") from None
    key = override.key_or_group
    if override.is_sweep_override() and not sweeping:
        raise ZooError(f"{word} has several values. Add -m to make a run of each, or write a list as {key}=[a,b].")
    if key in _GROUPS and not override.is_delete():
        values = override.sweep_string_iterator() if override.is_choice_sweep() else [override.get_value_string()]
        for value in values:
            if key == "model" and ":" in value:
                _offer_own_method(value.strip("'\"").replace("\\:", ":"))  # Hydra escapes it in a sweep
            elif value.strip("'\"") not in (valid := choices(key, folders)) and (key, value) != ("logger", "null"):
                raise unknown(key, value, valid)
        if key in ("launcher", "benchmark") and override.is_sweep_override():
            raise ZooError(f"{word}: a sweep has one {key}. Run the command once for each.")
        if word in ("launcher=slurm", "launcher=ray"):
            require_extra(word, word.partition("=")[2])
        return word.lstrip("+")
    if word.startswith(("+", "~", "hydra")) or any((folder / key).is_dir() for folder in folders):
        return word
    return "++" + word


def _offer_own_method(method: str) -> None:
    """`model=package.module:Class` needs no YAML file. Its runs are named after the class."""
    if not re.fullmatch(r"\w+(\.\w+)*:\w+", method):
        raise ZooError(f"Cannot read model={method}. Name a method of your own as package.module:Class.")
    ConfigStore.instance().store(method, {"name": method.partition(":")[2], "method": method}, group="model")


def train(config: DictConfig) -> float | None:
    """Hydra's task. It returns the score, for sweepers."""
    from zoo.sweeps.supervisor import supervise
    from zoo.sweeps.sweep import job_of

    hydra_config = HydraConfig.get()
    launch = Path(hydra_config.runtime.cwd)
    if hydra_config.mode == RunMode.MULTIRUN:
        return supervise(job_of(config, launch), quiet=hydra_config.runtime.choices["hydra/launcher"] != "basic")
    with explained():
        # A relative path reads better, unless hydra.job.chdir has moved us.
        return _perform(job_of(config, launch).values, lambda path: path if launch == Path.cwd() else launch / path)


def work() -> None:
    """The process in which one job of a sweep trains. The supervisor writes the job to its input."""
    from zoo.sweeps.tickets import Job

    values, launch, pattern = json.load(sys.stdin)
    job = Job(values, Path(launch), pattern)

    def place(path: Path) -> Path:
        job.ticket.assign(folder := job.launch / path if job.names_its_folder else job.root / path.name)
        return folder

    with explained(), recorded(job.ticket.error):
        _perform(values if job.names_its_folder else values | {"run_dir": None}, place)


def _perform(values: dict[str, Any], place: Callable[[Path], Path]) -> float | None:
    preload()  # not before: `--help` and a misspelling need not wait for torch
    from zoo.recipes import resolve
    from zoo.runs.run import run

    experiment, path, options = resolve(values)
    logger = values.get("logger")
    result = run(experiment, place(path), options, lambda: [_instantiate_logger(logger)] if logger else [])
    return result["score"] if result else None


def compose(overrides: list[str]) -> dict[str, Any]:
    """The config of a command line, for `zoo.recipes.resolve`."""
    from zoo.sweeps.sweep import job_of

    with hydra.initialize_config_dir(str(CONFIGS), version_base="1.3"):
        return job_of(hydra.compose("train", prepare(overrides)), Path.cwd()).values


def _instantiate_logger(config: Any) -> Any:
    from pytorch_lightning.loggers import Logger

    try:
        logger = hydra.utils.instantiate(config)
    except HydraException as error:
        raise ZooError(f"The logger cannot be made. {error}") from error
    if not isinstance(logger, Logger):
        raise ZooError("logger._target_ must name a Lightning logger, such as pytorch_lightning.loggers.CSVLogger.")
    return logger


def mend_hydra() -> None:
    """Hydra 1.3 gives a flag a help text that is no string, which argparse refuses."""
    ArgumentParser._check_help = lambda *_: None  # type: ignore[attr-defined]


def main(arguments: list[str]) -> None:
    with explained():
        sys.argv[1:] = prepare(arguments)
    mend_hydra()
    hydra.main(config_path=str(CONFIGS), config_name="train", version_base="1.3")(train)()


if __name__ == "__main__":
    from zoo import train as module  # a launcher's workers must be able to import the task

    module.main(sys.argv[1:])
