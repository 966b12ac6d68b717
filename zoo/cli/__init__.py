"""The `zoo` command. Each subcommand imports what it needs, so that help comes at once."""

import argparse
import sys

from zoo.cli import agents, install, results
from zoo.errors import explained


def main() -> None:
    arguments = sys.argv[1:]
    if arguments[:1] == ["train"]:
        from zoo import train

        return train.main(arguments[1:])
    parser = argparse.ArgumentParser("zoo", description="Data-efficient reinforcement learning from pixels.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    commands.add_parser("train", help="train an agent: zoo train model=curl env=dmc_cheetah")
    for module in (results, agents, install):
        module.add_commands(commands)
    parsed = parser.parse_args(arguments)
    with explained():
        parsed.command(parsed)
