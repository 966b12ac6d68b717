"""From a composed config to an experiment: the defaults, then the recipe's presets, then the user's own values."""

import hashlib
import json
from contextlib import closing
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from pydantic import Field, PositiveInt

from zoo.callbacks.evaluation import EvaluationSettings
from zoo.envs import env_spec, make_env
from zoo.errors import ZooError, unknown
from zoo.methods import METHODS
from zoo.methods.model_based import ModelBased
from zoo.methods.model_free import BACKBONES
from zoo.objectives import OBJECTIVES, objective_class, short_name
from zoo.runs.experiment import Experiment
from zoo.runs.machine import Options
from zoo.settings import Settings, flatten, merge

_PARTS = {
    *BACKBONES,
    *OBJECTIVES,
    *(method.name for method in METHODS.values() if issubclass(method, ModelBased)),
    *(method.section[0] for method in METHODS.values() if method.section),
}


class _Model(Settings):
    name: str = Field("", pattern=r"^[\w-]+$")
    method: str = "ModelFree"
    backbone: str = "auto"


class _Recipe(Settings):
    name: str = Field("fast", pattern=r"^[\w-]+$")
    presets: list[dict[str, Any]] = []  # noqa: RUF012


class _Top(Settings):
    model: _Model = _Model(name="curl")
    recipe: _Recipe = _Recipe()
    seed: int = Field(0, ge=0, lt=2**63)
    steps: PositiveInt = 100_000
    objectives: list[str] = []  # noqa: RUF012
    replay_capacity: PositiveInt | None = None  # rows; None holds the whole run
    evaluation: EvaluationSettings = EvaluationSettings()


def resolve(config: dict[str, Any]) -> tuple[Experiment, Path, Options]:
    """Check every setting, and give the experiment, its folder and how to run it."""
    # `model.lr` is a common guess. It is judged with the other strays, once this run's keys are known.
    guesses = {f"model.{key}": None for key in config["model"] if key not in _Model.model_fields}
    config = config | guesses | {"model": _only(config["model"], _Model)}
    top = _Top.parse(_only(config, _Top))
    if top.model.method not in METHODS:
        raise unknown("model.method", top.model.method, METHODS)
    facts = {"model": top.model.name, "method": top.model.method, "env": env_spec(config["env"]).name}
    early = merge(_presets(top.recipe, facts), config)  # all that must be known before the env is made
    env = env_spec(early["env"])
    with closing(make_env(env)) as probe:
        spaces = probe.spaces
    method = METHODS[top.model.method]
    backbone, core = method.core(_Model.parse(early["model"], "model").backbone, spaces)
    presets = _presets(
        top.recipe, facts | {"backbone": backbone, "actions": "discrete" if spaces.discrete else "continuous"}
    )
    values = merge(presets, config)

    if method.own_objectives is None and top.objectives:
        raise ZooError(f"{backbone} takes no objectives: its parts are trained apart, each on a loss of its own.")
    sections: dict[str, type[Settings]] = {backbone: core}
    method_options = None
    if method.section:
        name, sections[name] = method.section
        method_options = sections[name].parse(values.get(name, {}), name)
    own = method.objectives_for(backbone, spaces, method_options)
    objectives = list(dict.fromkeys([*own, *top.objectives]))
    for name in objectives:
        if (short := short_name(name)) in {*sections, *_Top.model_fields, *Options.model_fields, "env"}:
            raise ZooError(f"The objective {name} has the name of another setting or objective. Rename its class.")
        sections[short] = objective_class(name).Settings
    _refuse_strays(config, sections | {"env": type(env)})

    top, options = _Top.parse(_only(values, _Top)), Options.parse(_only(values, Options))
    parsed = {name: kind.parse(values.get(name, {}), name) for name, kind in sections.items()}
    experiment = Experiment(
        model=top.model.name,
        method=top.model.method,
        recipe=top.recipe.name,
        seed=top.seed,
        steps=top.steps,
        env=env,
        spaces=spaces,
        backbone=backbone,
        backbone_settings=parsed[backbone],
        objectives={name: parsed[short_name(name)] for name in objectives},
        replay_capacity=top.replay_capacity,
        evaluation=top.evaluation,
        options=method_options,
    )
    if options.run_dir:
        return experiment, options.run_dir.expanduser(), options

    kinds: dict[str, type[Settings]] = sections | {"env": type(env), "evaluation": EvaluationSettings}
    usual = {name: merge(kind.defaults(), presets.get(name, {})) for name, kind in kinds.items()}
    return experiment, _default_folder(experiment, usual | {"objectives": list(own)}), options


def _only(values: dict[str, Any], kind: type[Settings]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if key in kind.model_fields}


def _presets(recipe: _Recipe, facts: dict[str, str]) -> dict[str, Any]:
    def holds(fact: str, patterns: str | list[str]) -> bool:
        patterns = [patterns] if isinstance(patterns, str) else patterns
        return fact in facts and any(fnmatchcase(facts[fact], pattern) for pattern in patterns)

    values: dict[str, Any] = {}
    for preset in recipe.presets:
        if all(holds(*condition) for condition in preset.get("when", {}).items()):
            values = merge(values, preset)
    return values


def _refuse_strays(config: dict[str, Any], sections: dict[str, type[Settings]]) -> None:
    """A setting that this run would ignore is a mistake."""
    for name, value in config.items():
        if name in sections or name in _Top.model_fields or name in Options.model_fields:
            continue
        key = next(iter(flatten({name: value})), name)
        if name in _PARTS:
            raise ZooError(f"{key} is set, but this run has no {name}. Its parts are: {', '.join(sections)}.")
        keys = [key for prefix, kind in sections.items() for key in kind.dotted_keys(prefix)]
        raise unknown("key", key, [*keys, *sections, "model", "recipe", *_Top.dotted_keys(), *Options.dotted_keys()])


def _default_folder(experiment: Experiment, usual: dict[str, Any]) -> Path:
    """Named by the settings, so the same command finds its run. Unusual values add a short hash."""
    e, expected = experiment, flatten(usual)
    named = ("model.", "env.name", "recipe", "seed", "steps")
    changed = {k: v for k, v in flatten(e.settings()).items() if not k.startswith(named) and v != expected.get(k)}
    suffix = "-" + hashlib.sha256(json.dumps(changed, sort_keys=True).encode()).hexdigest()[:8] if changed else ""
    return Path("runs") / f"{e.model}-{e.env.name}-{e.recipe}-{e.steps}-seed{e.seed}{suffix}"
