"""The commands on a saved agent."""

import argparse
import importlib
import json
import statistics
from pathlib import Path
from typing import TYPE_CHECKING, Any

from zoo.errors import ZooError
from zoo.startup import preload

if TYPE_CHECKING:
    from zoo.methods import Method, ModelFree

_AGENT = "a run folder, a .safetensors file, a name from `zoo list`, or hf://owner/repository"


def add_commands(commands: Any) -> None:
    named = argparse.ArgumentParser(add_help=False)
    named.add_argument("agent", help=_AGENT)
    named.add_argument("--import", dest="module", metavar="PACKAGE", help="the package of your env or method")
    saved = argparse.ArgumentParser(add_help=False, parents=[named])
    saved.add_argument("--seed", type=int, help="by default the run's own")

    evaluate = commands.add_parser("evaluate", parents=[saved], help="score a saved agent")
    evaluate.add_argument("--episodes", type=int, help="by default 100 on Atari, and 10 elsewhere")
    evaluate.add_argument("--task", help="one of the env.other_tasks that a plan2explore agent has learned")
    evaluate.add_argument("--video", type=Path, metavar="FILE.mp4", help="film the first episode")
    evaluate.add_argument("--json", action="store_true", help="print the score and the returns as JSON")
    evaluate.set_defaults(command=_evaluate)

    probe = commands.add_parser("probe", parents=[saved], help="learn self-supervised tasks on its frozen encoder")
    probe.add_argument("--tasks", nargs="+", metavar="TASK", help="by default all five of Loss is its own Reward")
    probe.add_argument("--decisions", type=int, default=20_000, help="of its own play, to learn from (%(default)s)")
    probe.add_argument("--epochs", type=int, default=10, help="(%(default)s)")
    probe.add_argument("--json", action="store_true", help="print the figures as JSON")
    probe.set_defaults(command=_probe)

    decapitate = commands.add_parser("decapitate", parents=[saved], help="train it again with new heads")
    decapitate.add_argument("--steps", type=int, help="by default as many as it was trained for")
    decapitate.add_argument("--out", type=Path, metavar="FOLDER", help="by default decapitated/ in its run folder")
    decapitate.set_defaults(command=_decapitate)

    export = commands.add_parser("export", parents=[named], help="write an agent's policy as ONNX")
    export.add_argument(
        "out", nargs="?", type=Path, default=Path("policy.onnx"), metavar="FILE.onnx", help="(%(default)s)"
    )
    export.add_argument("--batch", type=int, default=1, help="environments in one call (%(default)s)")
    export.add_argument("--task", help="as for evaluate")
    export.add_argument("--replace", action="store_true", help="a file that is there")
    export.set_defaults(command=_export)

    add = commands.add_parser("add", help="in a clone: make a finished run one of the pretrained agents")
    add.add_argument("folder", type=Path)
    add.add_argument("--name", metavar="MODEL/TASK", help="by default its model and env")
    add.add_argument("--replace", action="store_true", help="an agent of that name")
    add.set_defaults(command=_add)


def _load(arguments: argparse.Namespace, task: str | None = None) -> Method:
    preload()
    from zoo.runs.weights import load

    if arguments.module:
        try:
            importlib.import_module(arguments.module)
        except ImportError as error:
            raise ZooError(f"--import {arguments.module}: {error}. Is it installed?") from error
    return load(arguments.agent, task=task)


def _load_model_free(arguments: argparse.Namespace) -> ModelFree:
    agent = _load(arguments)
    from zoo.methods import ModelFree
    from zoo.own import is_own

    if not isinstance(agent, ModelFree):
        raise ZooError(f"This analysis is for model-free agents, and {arguments.agent} is a {type(agent).__name__}.")
    if is_own(type(agent)):
        raise ZooError("This analysis builds the agent anew from the zoo's parts, so it takes no method of your own.")
    return agent


def _evaluate(arguments: argparse.Namespace) -> None:
    video = arguments.video
    if arguments.episodes is not None and arguments.episodes < 1:
        raise ZooError(f"--episodes {arguments.episodes}: it must be at least 1.")
    if video and (video.suffix.lower() != ".mp4" or not video.parent.is_dir()):
        raise ZooError(f"--video {video}: name an .mp4 file in a folder that exists.")

    agent = _load(arguments, arguments.task)
    from zoo.data.episodes import play
    from zoo.runs.result import describe_score

    spec = agent.env_spec
    if video and not agent.spaces.images:
        raise ZooError("--video needs an env with images, and this agent sees vectors only.")
    seed = agent.seed if arguments.seed is None else arguments.seed
    episodes = play(agent, spec, arguments.episodes or spec.evaluation_episodes, seed)
    returns = [episode.score for episode in episodes]
    if arguments.json:
        scores = {"score": statistics.fmean(returns), "returns": returns}
        print(json.dumps({"env": spec.name, "seed": seed, **scores, "protocol": spec.protocol()}))
    else:
        print(f"{spec.name}: {describe_score(returns)}")
    if video:
        from zoo.runs.pictures import film

        film(spec, episodes[0], video)


def _probe(arguments: argparse.Namespace) -> None:
    agent = _load_model_free(arguments)
    from zoo.analyses.probing import TASKS, probe

    seed = agent.seed if arguments.seed is None else arguments.seed
    probes = probe(agent, arguments.tasks or TASKS, arguments.decisions, arguments.epochs, seed)
    if arguments.json:
        print(json.dumps([p._asdict() | {"relative": p.relative} for p in probes]))
        return
    for p in probes:
        relative = "-" if p.relative is None else f"{p.relative:.0%}"
        figures = f"frozen {p.frozen:.3g}, end to end {p.end_to_end:.3g}, chance {p.chance:.3g}"
        print(f"{p.task:<18} {relative:>5}  {p.measure}: {figures}", flush=True)


def _decapitate(arguments: argparse.Namespace) -> None:
    if arguments.steps is not None and arguments.steps < 1:
        raise ZooError(f"--steps {arguments.steps}: it must be at least 1.")

    agent = _load_model_free(arguments)
    from zoo.analyses.decapitation import decapitate

    source = Path(arguments.agent).expanduser()
    if took := decapitate(agent, source, arguments.out, arguments.steps, arguments.seed):
        again = "it was not reached again" if took["again"] is None else f"with new heads, {took['again']:,}"
        print(f"Recovery   a score of {took['level']:.1f} first took {took['first']:,} steps; {again}")


def _export(arguments: argparse.Namespace) -> None:
    out = arguments.out
    if out.suffix.lower() != ".onnx" or not out.parent.is_dir():
        raise ZooError(f"{out}: name an .onnx file in a folder that exists.")
    if out.exists() and not arguments.replace:
        raise ZooError(f"{out} exists. Name another file, or give --replace.")
    if arguments.batch < 1:
        raise ZooError(f"--batch {arguments.batch}: it must be at least 1.")

    agent = _load(arguments, arguments.task)
    from zoo.runs.export import export

    shapes = export(agent, out, arguments.batch)
    print(f"Wrote {out}, with which onnxruntime acts as the agent does. Its inputs:")
    print("\n".join(f"  {name} {shape}" for name, shape in shapes.items()))


def _add(arguments: argparse.Namespace) -> None:
    preload()
    from zoo.shipping import add

    name, entry = add(arguments.folder, arguments.name, arguments.replace)
    print(f"Added {name}. In half precision it scores {entry['score']:.1f} over {entry['episodes']} episodes.")
