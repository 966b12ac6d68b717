"""`python zoo/train.py model=curl env=dmc_cheetah`, also `zoo train ...`. The only module that knows Hydra."""

import sys
from pathlib import Path
from typing import Any, cast

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from zoo.envs.names import NAMES
from zoo.errors import ZooError, explained, unknown
from zoo.files import BUNDLED

CONFIGS = BUNDLED / "configs"
_GROUPS = ("model", "env", "recipe", "logger")
_FLAGS_WITH_A_VALUE = ("--cfg", "-c", "--package", "-p", "--config-dir", "-cd", "--config-name", "-cn", "--info", "-i")

for _name in NAMES:
    ConfigStore.instance().store(_name, {"name": _name}, group="env")


def choices(group: str, folders: list[Path]) -> list[str]:
    files = [path.stem for folder in folders for path in sorted((folder / group).glob("*.yaml"))]
    return [*(NAMES if group == "env" else ()), *files]


def prepare(arguments: list[str]) -> list[str]:
    """Refuse a misspelt choice at once. Other keys are not in the YAML files, so Hydra is told to add them,
    and the Settings classes judge them.
    """
    words = [part for word in arguments for part in (word.split("=", 1) if word.startswith("-") else [word])]
    before = ["", *words]
    folders = [CONFIGS] + [Path(w) for flag, w in zip(before, words, strict=False) if flag in ("--config-dir", "-cd")]
    flags, overrides, sweeping = [], [], bool({"-m", "--multirun"} & set(words))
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
            if value.strip("'\"") not in (valid := choices(key, folders)) and (key, value) != ("logger", "null"):
                raise unknown(key, value, valid)
        return word.lstrip("+")
    if word.startswith(("+", "~", "hydra")) or any((folder / key).is_dir() for folder in folders):
        return word
    return "++" + word


def train(config: DictConfig) -> float | None:
    """Hydra's task. It returns the score, for sweepers."""
    with explained():
        from zoo.recipes import resolve  # brings torch, which `--help` and a misspelling need not wait for
        from zoo.runs.run import run

        try:
            values = cast(dict[str, Any], OmegaConf.to_container(config, resolve=True, throw_on_missing=True))
        except OmegaConfBaseException as error:
            raise ZooError(str(error)) from error
        logger = values.pop("logger", None)
        experiment, path, options = resolve(values)
        if (launch := Path(hydra.utils.get_original_cwd())) != Path.cwd():  # hydra.job.chdir is on
            path = launch / path
        result = run(experiment, path, options, lambda: [_instantiate_logger(logger)] if logger else [])
    return result["score"] if result else None


def _instantiate_logger(config: Any) -> Any:
    from pytorch_lightning.loggers import Logger

    try:
        logger = hydra.utils.instantiate(config)
    except HydraException as error:
        raise ZooError(f"The logger cannot be made. {error}") from error
    if not isinstance(logger, Logger):
        raise ZooError("logger._target_ must name a Lightning logger, such as pytorch_lightning.loggers.CSVLogger.")
    return logger


def main(arguments: list[str]) -> None:
    with explained():
        sys.argv[1:] = prepare(arguments)
    hydra.main(config_path=str(CONFIGS), config_name="train", version_base="1.3")(train)()


if __name__ == "__main__":
    main(sys.argv[1:])
