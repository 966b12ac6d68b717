"""The commands on this install: what it holds, and whether it works."""

import argparse
import sys
import textwrap
from pathlib import Path
from typing import Any

import zoo
from zoo.files import BUNDLED
from zoo.names import BENCHMARKS, NAMES


def add_commands(commands: Any) -> None:
    commands.add_parser("list", help="name the models, objectives, envs and agents").set_defaults(command=_list)
    commands.add_parser("doctor", help="check this machine, and name each fix").set_defaults(command=_doctor)


def _list(arguments: argparse.Namespace) -> None:
    from zoo.runs.pretrained import index

    def stems(pattern: str, folder: Path = BUNDLED / "configs") -> list[str]:
        return sorted({path.stem for path in folder.glob(pattern)} - {"base"})

    listing = {
        "Models": stems("model/*.yaml"),
        "Recipes": stems("recipe/*.yaml"),
        "Objectives": stems("objectives/[!_]*.py", Path(zoo.__file__).parent),  # importing them would bring torch
        "Environments": sorted(NAMES),
        "Benchmarks": list(BENCHMARKS),
        "Launchers": stems("launcher/*.yaml"),
    }
    for title, names in listing.items():
        print(f"{title}:\n{textwrap.indent(textwrap.fill('  '.join(names), 96), '  ')}")
    print("Pretrained agents:")
    for name, agent in index().items():
        print(f"  {name:<40} scores {agent['score']:>7.1f} after {agent['steps']:,} steps, seed {agent['seed']}")


def _doctor(arguments: argparse.Namespace) -> None:
    from zoo.doctor import examine

    failed = False
    for verdict, subject, text in examine():
        print(f"{verdict:<9}{subject:<12}" + text.replace("\n", "\n" + " " * 21), flush=True)
        failed |= verdict == "FAILED"
    if failed:
        sys.exit(1)
