"""The `zoo` command. Each subcommand imports what it needs, so that help comes at once."""

import argparse
import importlib
import json
import statistics
import sys
import textwrap
from pathlib import Path

from zoo.envs.names import NAMES
from zoo.errors import ZooError, explained
from zoo.files import BUNDLED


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
    commands = parser.add_subparsers(required=True, metavar="{train,evaluate,list}")
    commands.add_parser("train", help="train an agent: zoo train model=curl env=dmc_cheetah")

    evaluate = commands.add_parser("evaluate", help="score a saved agent")
    evaluate.add_argument("agent", help="a run folder or a .safetensors file")
    evaluate.add_argument("--episodes", type=int, help="by default 100 on Atari, and 10 elsewhere")
    evaluate.add_argument("--seed", type=int, help="by default the run's own, which repeats its score")
    evaluate.add_argument("--task", help="one of the env.other_tasks that a plan2explore agent has learned")
    evaluate.add_argument("--video", type=Path, metavar="FILE.mp4", help="film the first episode")
    evaluate.add_argument("--json", action="store_true", help="print the score and the returns as JSON")
    evaluate.add_argument("--import", dest="module", metavar="PACKAGE", help="the package that registers your env")
    evaluate.set_defaults(command=_evaluate)

    commands.add_parser("list", help="name the models, recipes, objectives and envs").set_defaults(command=_list)
    return parser


def _evaluate(arguments: argparse.Namespace) -> None:
    video = arguments.video
    if arguments.episodes is not None and arguments.episodes < 1:
        raise ZooError(f"--episodes {arguments.episodes}: it must be at least 1.")
    if video and (video.suffix.lower() != ".mp4" or not video.parent.is_dir()):
        raise ZooError(f"--video {video}: name an .mp4 file in a folder that exists.")

    from zoo.data.episodes import play
    from zoo.runs.result import describe_score
    from zoo.runs.weights import load

    agent = load(arguments.agent, task=arguments.task)
    spec = agent.env_spec
    if video and not agent.spaces.images:
        raise ZooError("--video needs an env with images, and this agent sees vectors only.")
    if arguments.module:
        try:
            importlib.import_module(arguments.module)
        except ImportError as error:
            raise ZooError(f"--import {arguments.module}: {error}. Is it installed?") from error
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


def _list(arguments: argparse.Namespace) -> None:
    def stems(pattern: str, folder: Path) -> list[str]:
        return sorted({path.stem for path in folder.glob(pattern)} - {"__init__", "base"})

    listing = {
        "Models": stems("model/*.yaml", BUNDLED / "configs"),
        "Recipes": stems("recipe/*.yaml", BUNDLED / "configs"),
        "Objectives": stems("objectives/*.py", Path(__file__).parent),  # by file, since importing them brings torch
        "Environments": sorted(NAMES),
    }
    for title, names in listing.items():
        print(f"{title}:\n{textwrap.indent(textwrap.fill('  '.join(names), 96), '  ')}")
