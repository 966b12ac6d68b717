"""From a composed config to an experiment: the defaults, then the recipe's presets, then the user's own values."""

import hashlib
import json
import math
from contextlib import closing
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from pydantic import Field, PositiveInt

from zoo.callbacks.evaluation import EvaluationSettings
from zoo.envs import GymSpec, env_spec, make_env
from zoo.errors import TooSmallError, ZooError, unknown
from zoo.methods import METHODS, method_class
from zoo.methods.model_based import ModelBased
from zoo.methods.model_free import BACKBONES
from zoo.objectives import OBJECTIVES, objective_class, short_name
from zoo.runs.experiment import Experiment
from zoo.runs.options import Options
from zoo.runs.transfer import Part, Start
from zoo.runs.weights import load
from zoo.settings import Settings, flatten, merge

_PARTS = {
    *BACKBONES,
    *OBJECTIVES,
    *(method.name for method in METHODS.values() if issubclass(method, ModelBased)),
    *(method.section[0] for method in METHODS.values() if method.section),
}
_MOST_PIXELS = 128 * 128
_SIDES = {"fast": 64, "paper": 84}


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
    init_from: str | None = None  # a saved agent, as `zoo.load` takes it
    init_part: Part = "all"
    replay_capacity: PositiveInt | None = None  # rows; None holds the whole run
    evaluation: EvaluationSettings = EvaluationSettings()


def resolve(config: dict[str, Any]) -> tuple[Experiment, Path, Options]:
    """Check every setting, and give the experiment, its folder and how to run it."""
    experiment, folder, options = _resolve(config)
    if isinstance(experiment.env, GymSpec) and "size" not in config["env"] and (size := _fitting_size(experiment)):
        return _resolve(config, {"env": {"size": size}})
    return experiment, folder, options


def _fitting_size(experiment: Experiment) -> list[int] | None:
    """For the images of a user's env, where their own size is too dear or too small for the networks."""
    if not (shapes := [shape[:2] for shape in experiment.spaces.images.values()]):
        return None
    side, largest = _SIDES.get(experiment.recipe, _SIDES["fast"]), max(shapes, key=math.prod)
    if math.prod(largest) <= _MOST_PIXELS:
        try:
            experiment.build_method()
            return None
        except TooSmallError:
            pass
    # In whole patches, with the shorter side at `side`, and the longer twice that at most.
    return [side if x == min(largest) else min(2 * side, 8 * round(side * x / min(largest) / 8)) for x in largest]


def _resolve(config: dict[str, Any], fitted: dict[str, Any] | None = None) -> tuple[Experiment, Path, Options]:
    """`fitted` is one more preset."""
    # `model.lr` is a common guess. It is judged with the other strays, once this run's keys are known.
    guesses = {f"model.{key}": None for key in config["model"] if key not in _Model.model_fields}
    config = config | guesses | {"model": _only(config["model"], _Model)}
    top = _Top.parse(_only(config, _Top))
    recipe = top.recipe.model_copy(update={"presets": [*top.recipe.presets, fitted or {}]})
    if "init_part" in config and not top.init_from:
        raise ZooError("init_part is set, but init_from is not. Name the agent to start from.")
    method = method_class(top.model.method)
    # A user's method has the presets of the one that it derives from.
    ancestor = next((kind.__name__ for kind in method.__mro__ if kind in METHODS.values()), "")
    facts = {"model": top.model.name, "method": ancestor, "env": env_spec(config["env"]).name}
    early = merge(_presets(recipe, facts), config)  # all that must be known before the env is made
    env = env_spec(early["env"])
    with closing(make_env(env)) as probe:
        spaces = probe.spaces
    backbone, core = method.core(_Model.parse(early["model"], "model").backbone, spaces)
    facts |= {"backbone": backbone, "actions": "discrete" if spaces.discrete else "continuous"}
    presets = merge(method.objective_defaults, _presets(recipe, facts))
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
        start=Start(load(top.init_from), top.init_part, top.init_from) if top.init_from else None,
    )
    kinds: dict[str, type[Settings]] = sections | {"env": type(env), "evaluation": EvaluationSettings}
    usual = {name: merge(kind.defaults(), presets.get(name, {})) for name, kind in kinds.items()}
    usual_backbone = method.core(presets.get("model", {}).get("backbone", "auto"), spaces)[0]
    usual["model"] = {"backbone": top.model.name if top.model.name in BACKBONES else usual_backbone}
    experiment = replace(experiment, changed=_changed(experiment, usual | {"objectives": list(own)}))
    return experiment, options.run_dir.expanduser() if options.run_dir else _default_folder(experiment), options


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
        if name in (*sections, *_Top.model_fields, *Options.model_fields, "logger"):
            continue
        key = next(iter(flatten({name: value})), name)
        if name in _PARTS:
            raise ZooError(f"{key} is set, but this run has no {name}. Its parts are: {', '.join(sections)}.")
        keys = [key for prefix, kind in sections.items() for key in kind.dotted_keys(prefix)]
        raise unknown("key", key, [*keys, *sections, "model", "recipe", *_Top.dotted_keys(), *Options.dotted_keys()])


def _changed(experiment: Experiment, usual: dict[str, Any]) -> dict[str, Any]:
    expected, named = flatten(usual), ("model.name", "model.method", "env.name", "recipe", "seed", "steps")
    return {k: v for k, v in flatten(experiment.settings()).items() if k not in named and v != expected.get(k)}


def _default_folder(e: Experiment) -> Path:
    """Named by the settings, so the same command finds its run. Unusual values add a short hash."""
    suffix = "-" + hashlib.sha256(json.dumps(e.changed, sort_keys=True).encode()).hexdigest()[:8] if e.changed else ""
    return Path("runs") / f"{e.model}-{e.env.name}-{e.recipe}-{e.steps}-seed{e.seed}{suffix}"
