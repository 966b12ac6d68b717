"""Table 1 of Loss is its own Reward: how well each self-supervised task is learned from random play.

python benchmarks/proxy_tasks.py            # the table, from benchmarks/figures/
python benchmarks/proxy_tasks.py --train    # first measure what is missing there; it may be interrupted
"""

import argparse
from functools import partial
from itertools import product

from common import add_figures, markdown, read_figures

GAMES = ("pong", "qbert", "seaquest", "space_invaders", "beam_rider", "breakout")
# arXiv:1612.07307, table 1. Its errors have no stated unit, so they stand as shares of the modal frame's.
MODAL = (2.48, 8.34, 8.00, 16.13, 59.7, 14.4)
PAPER = {
    "reward_prediction": (0.99, 0.82, 0.03, 0.38, 0.16, 0.90),
    "verification": (0.975, 0.928, 0.950, 0.905, 0.986, 0.708),
    "inverse_dynamics": (0.349, 0.175, 0.255, 0.333, 0.211, 0.339),
    "vae": (1.6, 1.8, 2.5, 1.7, 2.5, 1.2),
    "bigan": (4.5, 5.7, 6.1, 6.6, 11.8, 5.8),
}
PAPERS_ACTIONS = (6, 6, 18, 6, 9, 6)
MEASURES = {"reward_prediction": "f1", "verification": "accuracy", "inverse_dynamics": "accuracy"}
EPOCHS = {"reward_prediction": 2, "verification": 3, "inverse_dynamics": 3, "vae": 1, "bigan": 0.5}
TRAIN, TEST = 90_000, 10_000  # decisions, from separate episodes


def measure(game: str, tasks: list[str], seed: int) -> None:
    import torch

    from zoo.analyses.probing import fit_and_test, measure_on
    from zoo.data.episodes import record
    from zoo.recipes import resolve
    from zoo.train import compose

    torch.set_num_threads(1)
    config = compose(["model=loss_is_reward", f"env=atari_{game}", "recipe=paper", f"seed={seed}"])
    experiments = {task: resolve(config | {"loss_is_reward": {"tasks": [task]}})[0] for task in tasks}
    students = {task: experiment.build_method() for task, experiment in experiments.items()}
    train, test = (
        record(students[tasks[0]], experiments[tasks[0]].env, decisions, seed, purpose, "random")
        for decisions, purpose in ((TRAIN, "train"), (TEST, "held out"))
    )
    modal = torch.from_numpy(train.columns["frame/image"][: train.written : 10]).mode(0).values.float()

    def modal_error(task: str, batches: dict, index: int) -> dict:
        stacks = batches[task].obs["image"]
        return {"error": ((stacks - modal.to(stacks.device)) / 255).square().mean()}

    for task, student in students.items():
        figures = fit_and_test(student, train, test, EPOCHS[task])
        if task in MEASURES:
            found = {"value": figures[f"{task}/{MEASURES[task]}"], "chance": figures[f"{task}/chance"]}
        else:
            chance = measure_on(student, test, partial(modal_error, task))["error"]
            found = {"value": figures[f"{task}/error"], "chance": chance}
        add_figures("proxy_tasks", {f"{game}/{task}": found | {"seed": seed, "epochs": EPOCHS[task]}})
        print(game, task, found, flush=True)


def table() -> str:
    figures, rows = read_figures("proxy_tasks"), {task: {"Task": f"`{task}`"} for task in PAPER}
    for task, (index, game) in product(PAPER, enumerate(GAMES)):
        paper, found, cell = PAPER[task][index], figures.get(f"{game}/{task}"), "not run"
        if found and task in MEASURES:
            papers_chance = {"verification": 0.25, "inverse_dynamics": 1 / PAPERS_ACTIONS[index]}
            margin = (found["value"] - found["chance"]) / (paper - papers_chance.get(task, found["chance"]))
            cell = f"**{found['value']:.3f}** ({paper}); {margin:.0%}"
        elif found:
            cell = f"**{found['value'] / found['chance']:.2f}** ({paper / MODAL[index]:.2f})"
        rows[task][game] = cell
    return markdown(list(rows.values()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--train", action="store_true", help="delete an entry of the figures to have it made again")
    if parser.parse_args().train:
        for game in GAMES:
            if missing := [task for task in PAPER if f"{game}/{task}" not in read_figures("proxy_tasks")]:
                measure(game, missing, seed=0)
    print(table())
