"""Decapitation (figure 1): give a trained agent new policy and value heads, and see how soon it recovers."""

from pathlib import Path
from typing import Any

from zoo.callbacks.evaluation import EvaluationSettings
from zoo.errors import ZooError
from zoo.methods import ModelFree
from zoo.runs.experiment import Experiment
from zoo.runs.folder import RunFolder
from zoo.runs.options import Options
from zoo.runs.run import run
from zoo.runs.transfer import Start

RECOVERED = 0.95
_CURVE_POINTS = 20


def decapitate(agent: ModelFree, source: Path, out: Path | None, steps: int | None, seed: int | None) -> dict[str, Any]:
    """Train it again, end to end, as a run of its own. Return the steps that recovery and the first training took."""
    first = RunFolder(source).read_result() if RunFolder(source).result.exists() else None
    if first is None and out is None:
        raise ZooError(f"{source} is no run folder, so the new run has no place. Give --out FOLDER.")
    steps = steps or (first["steps"] if first else 100_000)
    evaluation = (first["settings"]["evaluation"] if first else {}) | {"curve_every": max(1, steps // _CURVE_POINTS)}
    experiment = Experiment(
        model=f"{first['model'] if first else agent.hparams['backbone']}-decapitated",
        method="ModelFree",  # no pre-training again, and only the objectives that learned beside RL
        recipe=first["recipe"] if first else "custom",
        seed=agent.seed if seed is None else seed,
        steps=steps,
        env=agent.env_spec,
        spaces=agent.spaces,
        backbone=agent.hparams["backbone"],
        backbone_settings=agent.backbone.settings,
        objectives={name: part.settings for name, part in agent.joint.parts.items()},
        replay_capacity=first and first["settings"]["replay_capacity"],  # type: ignore[arg-type]
        evaluation=EvaluationSettings.parse(evaluation, "evaluation"),
        start=Start(agent, "body"),
    )
    second = run(experiment, out or source / "decapitated", Options())
    assert second is not None
    if first is None:
        return {}
    # Scores may be negative, so the level is a share of the first training's gain.
    start = min(point["score"] for point in first["curve"])
    level = start + RECOVERED * (first["score"] - start)
    return {"level": level, "first": steps_to(level, first["curve"]), "again": steps_to(level, second["curve"])}


def steps_to(level: float, curve: list[dict[str, float]]) -> int | None:
    return next((int(point["steps"]) for point in curve if point["score"] >= level), None)
