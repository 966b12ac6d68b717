"""result.json, and how it is told to the user."""

import platform
import statistics
from importlib.metadata import version
from typing import Any

from zoo.callbacks import Evaluation
from zoo.callbacks.progress import duration
from zoo.data import ReplayDataModule
from zoo.runs.experiment import Experiment
from zoo.runs.folder import FORMAT, RunFolder
from zoo.runs.history import History
from zoo.runs.published import published_scores
from zoo.settings import flatten

_PACKAGES = ("efficient-rl-zoo", "torch", "pytorch-lightning", "numpy", "gymnasium", "ale-py", "dm-control", "mujoco")
_CENTRED = ("explained", "correlation")  # a constant guess scores 0
_MEASURES = ("accuracy", "f1", "error", *_CENTRED)


def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {package: version(package) for package in _PACKAGES}


def make_result(
    experiment: Experiment, data: ReplayDataModule, evaluation: Evaluation, history: History, extended_from: list[int]
) -> dict[str, Any]:
    env, latest = experiment.env, history.segments[-1]
    return {
        "format": FORMAT,
        "model": experiment.model,
        "backbone": experiment.backbone,
        "objectives": list(experiment.objectives),
        "env": env.name,
        "recipe": experiment.recipe,
        "seed": experiment.seed,
        "steps": experiment.steps,
        "decisions": data.collector.decisions,
        "score": evaluation.score,
        "returns": [episode.score for episode in evaluation.episodes],
        "other_tasks": {
            name: {"score": statistics.fmean(e.score for e in episodes), "returns": [e.score for e in episodes]}
            for name, episodes in evaluation.other_tasks.items()
        },
        "curve": evaluation.curve,
        "held_out": evaluation.held_out,
        "gradient_shares": evaluation.gradient_shares,
        "published": published_scores(experiment.model, env.name, experiment.steps, flatten(experiment.settings())),
        "extended": bool(extended_from),
        "extended_from": extended_from,
        "episodes_restarted_at": data.collector.restarts,
        "train_seconds": round(history.seconds, 1),
        "curve_seconds": round(evaluation.curve_seconds, 1),
        "evaluation_seconds": round(evaluation.final_seconds, 1),
        "protocol": env.protocol()
        | {"scored": "final agent, whole episodes, raw", "episodes": len(evaluation.episodes)},
        "code": "+".join(dict.fromkeys(segment["code"] for segment in history.segments)),
        "hardware": latest["hardware"],
        "versions": latest["versions"],
        "segments": history.segments if len(history.segments) > 1 else [],
        "changed": experiment.changed,
        "settings": experiment.settings(),
    }


def describe_score(returns: list[float]) -> str:
    spread = f" ± {statistics.stdev(returns) / len(returns) ** 0.5:.1f} (standard error)" if len(returns) > 1 else ""
    return f"{statistics.fmean(returns):.1f}{spread} over {len(returns)} episodes"


def describe_heads(held_out: dict[str, float], shares: dict[str, float]) -> list[str]:
    lines = []
    for key, value in held_out.items():
        objective, _, metric = key.partition("/")
        if metric.endswith(_MEASURES):
            chance = 0 if metric.endswith(_CENTRED) else held_out.get(f"{objective}/chance")
            notes = [] if chance is None else [f"chance {chance:.3g}"]
            notes += [f"{shares[objective]:.0%} of the encoder's gradient"] if shares.get(objective) else []
            lines.append("; ".join([f"{key} {value:.3g}", *notes]))
    return lines


def describe(result: dict[str, Any], folder: RunFolder, code: str) -> str:
    lines = [("Score", describe_score(result["returns"]))]
    lines += [("Also", f"{k}: {describe_score(task['returns'])}") for k, task in result.get("other_tasks", {}).items()]
    lines += [("Published", f"{entry['score']:.0f}  {entry['source']}") for entry in result["published"]]
    lines += [("Held out", line) for line in describe_heads(result["held_out"], result.get("gradient_shares", {}))]
    if error := result["held_out"].get("open_loop/model"):
        last, shuffled = (result["held_out"][f"open_loop/{name}"] for name in ("last_frame", "shuffled_actions"))
        lines.append(("Held out", f"15-step error {error:.3g}; last frame {last:.3g}; shuffled actions {shuffled:.3g}"))
    lines.append(("Trained", f"{result['steps']:,} steps in {duration(result['train_seconds'])}"))
    if result["extended"]:
        lines.append(("Extended", f"from {', '.join(f'{steps:,}' for steps in result['extended_from'])} steps"))
    if restarts := len(result["episodes_restarted_at"]):
        lines.append(("Note", f"at {restarts} restarts the env could not be restored, and began a new episode"))
    pictures = {"Curve": folder.curve, "Prediction": folder.prediction, "Video": folder.video}
    lines += [(label, str(path)) for label, path in pictures.items() if path.exists()]
    lines += [("Result", str(folder.result)), ("Agent", f"zoo.load({str(folder.path)!r})")]
    if result["code"] != code:
        cause = "it changed during the run" if code in result["code"].split("+") else "it has changed since the run"
        warning = f"This is NOT the present code's score: {cause} (then {result['code']}, now {code})."
        lines.append(("Warning", f"{warning} To train with it alone, give a new run_dir."))
    return "\n".join(f"{label:<10} {text}" for label, text in lines)
