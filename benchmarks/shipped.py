"""Play every shipped agent again, and compare its score with the index.

python benchmarks/shipped.py [AGENT ...]

Another processor rounds otherwise, and the episodes then drift apart. So a score may differ by what chance allows.
"""

import argparse
import sys
from statistics import fmean, stdev

import torch
from common import markdown

import zoo
from zoo.data.episodes import play
from zoo.runs.pretrained import index

STANDARD_ERRORS = 3


def replayed(name: str) -> dict[str, str]:
    agent, entry = zoo.load(name), index()[name]
    returns = [episode.score for episode in play(agent, agent.env_spec, entry["episodes"], entry["seed"])]
    error = stdev(returns) * (2 / len(returns)) ** 0.5  # of the difference between two such means
    return {
        "Agent": f"`{name}`",
        "Index": f"{entry['score']:.1f}",
        "Now": f"{fmean(returns):.1f}",
        "Agrees": "yes" if abs(fmean(returns) - entry["score"]) <= STANDARD_ERRORS * error else "no",
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("agents", nargs="*", choices=index(), metavar="AGENT", help="by default all")
    torch.set_num_threads(1)
    rows = [replayed(name) for name in parser.parse_args().agents or index()]
    print(markdown(rows))
    sys.exit(any(row["Agrees"] == "no" for row in rows))
