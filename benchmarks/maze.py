"""MyWayHome: how much of the maze a bonus alone explores, and how well the navigation and CPC heads predict.

python benchmarks/maze.py            # the tables, from benchmarks/results/ and benchmarks/figures/
python benchmarks/maze.py --train    # first make what is missing there; it may be interrupted
"""

import argparse
from contextlib import closing
from statistics import fmean, stdev
from typing import Any

from common import Case, add_figures, heads, markdown, read_figures, train_missing

ENV, STEPS, EPISODES = "doom_my_way_home", 400_000, 30
CELL = 32  # map units on a side: the player's own width
SHARED = "model.backbone=a2c evaluation.curve_episodes=0 evaluation.episodes=20"
UNPAID = f"{SHARED} a2c.extrinsic_weight=0"
AS_REWARD = f"{UNPAID} loss_is_reward.tasks=[vae] vae.as_reward="
EXPLORERS = {
    "ICM": Case("icm", ENV, "unpaid", UNPAID, STEPS),
    "VAE's loss as reward": Case("loss_is_reward", ENV, "loss", f"{AS_REWARD}loss", STEPS),
    "VAE's progress as reward": Case("loss_is_reward", ENV, "progress", f"{AS_REWARD}progress", STEPS),
}
PREDICTORS = [Case(model, ENV, "", SHARED) for model in ("navigation", "cpc")]


def cells(agent: Any = None) -> list[int]:
    """The cells visited in each episode by an agent, or by uniformly random actions."""
    import zoo

    counts = []
    with closing(zoo.make_env(agent.env_spec if agent else ENV, seed=0)) as env:
        for _ in range(EPISODES):
            (obs, info), over, visited = env.reset(), False, set()
            if agent:
                agent.reset()
            while not over:
                visited.add(tuple(info["extras"]["position"] // CELL))
                obs, _, terminated, truncated, info = env.step(agent.act(obs) if agent else env.action_space.sample())
                over = terminated or truncated
            counts.append(len(visited))
    return counts


def measure(seeds: list[int]) -> None:
    import torch

    import zoo

    torch.set_num_threads(1)
    if "random" not in read_figures("maze"):
        add_figures("maze", {"random": cells()})
    for case in EXPLORERS.values():
        for seed in seeds:
            if case.name(seed) not in read_figures("maze"):
                case.train(seed)
                add_figures("maze", {case.name(seed): cells(zoo.load(case.folder(seed)))})


def tables(seeds: list[int]) -> str:
    def cell(counts: list[int]) -> str:
        return f"{fmean(counts):.1f} ± {stdev(counts) / len(counts) ** 0.5:.1f}"

    figures = read_figures("maze")
    rows = [{"Policy": "random", "Cells in an episode": cell(figures["random"])}] if figures else []
    for name, case in EXPLORERS.items():
        found = [figures[case.name(seed)] for seed in seeds if case.name(seed) in figures]
        rows.append({"Policy": name, "Cells in an episode": ", ".join(map(cell, found)) or "not run"})
        if found:
            rows[-1]["Against random"] = f"**{fmean(map(fmean, found)) / fmean(figures['random']):.2f}**"
    measured = [row for case in PREDICTORS if (runs := case.results(seeds)) for row in heads(runs)]
    return "\n\n".join(markdown(each) for each in (rows, measured) if each)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--train", action="store_true")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--jobs", type=int, default=2, help="runs at a time, each on one thread")
    arguments = parser.parse_args()
    if arguments.train:
        train_missing([*EXPLORERS.values(), *PREDICTORS], arguments.seeds, arguments.jobs)
        measure(arguments.seeds)
    print(tables(arguments.seeds))
