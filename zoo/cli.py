"""The `zoo` command. Each subcommand imports what it needs, so that help comes at once."""

import argparse
import importlib
import json
import statistics
import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

from zoo.envs.names import NAMES
from zoo.errors import ZooError, explained
from zoo.files import BUNDLED

if TYPE_CHECKING:
    from zoo.methods import Method, ModelFree


def main() -> None:
    arguments = sys.argv[1:]
    if arguments[:1] == ["train"]:
        from zoo import train

        return train.main(arguments[1:])
    parsed = _parser().parse_args(arguments)
    with explained():
        parsed.command(parsed)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("zoo", description="Data-efficient reinforcement learning from pixels.")
    commands = parser.add_subparsers(required=True, metavar="{train,evaluate,probe,decapitate,list}")
    commands.add_parser("train", help="train an agent: zoo train model=curl env=dmc_cheetah")

    saved = argparse.ArgumentParser(add_help=False)
    saved.add_argument("agent", help="a run folder or a .safetensors file")
    saved.add_argument("--seed", type=int, help="by default the run's own")
    saved.add_argument("--import", dest="module", metavar="PACKAGE", help="the package that registers your env")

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

    commands.add_parser("list", help="name the models, recipes, objectives and envs").set_defaults(command=_list)
    return parser


def _load(arguments: argparse.Namespace, task: str | None = None) -> "Method":
    from zoo.runs.weights import load

    agent = load(arguments.agent, task=task)
    if arguments.module:
        try:
            importlib.import_module(arguments.module)
        except ImportError as error:
            raise ZooError(f"--import {arguments.module}: {error}. Is it installed?") from error
    return agent


def _load_model_free(arguments: argparse.Namespace) -> "ModelFree":
    from zoo.methods import ModelFree

    if not isinstance(agent := _load(arguments), ModelFree):
        raise ZooError(f"This analysis is for model-free agents, and {arguments.agent} is a {type(agent).__name__}.")
    return agent


def _evaluate(arguments: argparse.Namespace) -> None:
    video = arguments.video
    if arguments.episodes is not None and arguments.episodes < 1:
        raise ZooError(f"--episodes {arguments.episodes}: it must be at least 1.")
    if video and (video.suffix.lower() != ".mp4" or not video.parent.is_dir()):
        raise ZooError(f"--video {video}: name an .mp4 file in a folder that exists.")

    from zoo.data.episodes import play
    from zoo.runs.result import describe_score

    agent = _load(arguments, arguments.task)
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
    from zoo.analyses.probing import TASKS, probe

    agent = _load_model_free(arguments)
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

    from zoo.analyses.decapitation import decapitate

    source = Path(arguments.agent).expanduser()
    if took := decapitate(_load_model_free(arguments), source, arguments.out, arguments.steps, arguments.seed):
        again = "it was not reached again" if took["again"] is None else f"with new heads, {took['again']:,}"
        print(f"Recovery   a score of {took['level']:.1f} first took {took['first']:,} steps; {again}")


def _list(arguments: argparse.Namespace) -> None:
    def stems(pattern: str, folder: Path) -> list[str]:
        return sorted({path.stem for path in folder.glob(pattern)} - {"base"})

    listing = {
        "Models": stems("model/*.yaml", BUNDLED / "configs"),
        "Recipes": stems("recipe/*.yaml", BUNDLED / "configs"),
        "Objectives": stems("objectives/[!_]*.py", Path(__file__).parent),  # by file, since importing them brings torch
        "Environments": sorted(NAMES),
    }
    for title, names in listing.items():
        print(f"{title}:\n{textwrap.indent(textwrap.fill('  '.join(names), 96), '  ')}")
