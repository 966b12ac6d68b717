"""Self-supervision on a2c, as Loss is its own Reward tests it: Pong's learning curves, decapitation and probing.

python benchmarks/pong.py              # the tables, from benchmarks/results/ and benchmarks/figures/
python benchmarks/pong.py --train      # first make the runs that are missing there; it may be interrupted
python benchmarks/pong.py --analyse    # decapitate and probe the bare agent of seed 0, which is trained if need be
"""

import argparse
from statistics import fmean
from typing import Any

import numpy as np
from common import Case, add_figures, markdown, read_figures, train_missing, training_time

STEPS, WORST = 1_000_000, -21
SHARED = "model.backbone=a2c a2c.lstm=[] evaluation.curve_every=50000 evaluation.episodes=20"
PRETRAIN = f"loss_is_reward.mode=pretrain loss_is_reward.share={100_000 / STEPS:.4f} loss_is_reward.epochs=3"
CASES = {
    "bare": Case("a2c", "atari_pong", "", SHARED, STEPS),
    "pre-trained": Case("loss_is_reward", "atari_pong", "pretrained", f"{SHARED} {PRETRAIN}", STEPS),
    "joint multi-task": Case("loss_is_reward", "atari_pong", "joint", SHARED, STEPS),
    "UNREAL": Case("unreal", "atari_pong", "a2c", SHARED, STEPS),
}
PAPERS_PROBES = {"vae": "diverged", "reward_prediction": "99%", "verification": "91%", "inverse_dynamics": "56%"}


def area(run: dict[str, Any]) -> float:
    """The mean height of the curve above the worst score."""
    steps, scores = zip((0, WORST), *((point["steps"], point["score"]) for point in run["curve"]), strict=True)
    return float(np.trapezoid(scores, steps)) / steps[-1] - WORST


def curves(seeds: list[int]) -> str:
    bare, rows = CASES["bare"].results(seeds), []
    for name, case in CASES.items():
        rows.append(row := {"Agent": name, "Seeds": str(len(runs := case.results(seeds)))})
        if runs:
            passed = [next((f"{p['steps'] / 1e6:.1f}M" for p in run["curve"] if p["score"] > 0), "no") for run in runs]
            row["Final score"] = ", ".join(f"{run['score']:.1f}" for run in runs)
            row |= {"Passes 0 at": ", ".join(passed), "Area": f"{fmean(map(area, runs)):.1f}"}
            row["Against bare"] = f"{fmean(map(area, runs)) / fmean(map(area, bare)):.2f}" if bare else ""
            row["Training"] = training_time(runs)
    return markdown(rows)


def analyse() -> None:
    import torch

    import zoo
    from zoo.analyses.decapitation import decapitate
    from zoo.analyses.probing import probe

    torch.set_num_threads(1)
    CASES["bare"].train(0)
    folder = CASES["bare"].folder(0)
    agent = zoo.load(folder)
    add_figures("pong", {"decapitation": decapitate(agent, folder, None, STEPS // 5, None)})
    for found in probe(agent, list(PAPERS_PROBES), 20_000, 10, 0):
        add_figures("pong", {found.task: found._asdict() | {"relative": found.relative}})


def probes() -> str:
    figures, rows = read_figures("pong"), []
    for task, paper in PAPERS_PROBES.items():
        rows.append(row := {"Task": f"`{task}`", "Paper": paper})
        if found := figures.get(task):
            row["Here"] = "" if found["relative"] is None else f"**{found['relative']:.0%}**"
            row["Measure"] = found["measure"]
            row |= {
                name.replace("_", " ").capitalize(): f"{found[name]:.3g}" for name in ("frozen", "end_to_end", "chance")
            }
    return f"{markdown(rows)}\n\nDecapitation: {figures.get('decapitation', 'not run')}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--train", action="store_true")
    parser.add_argument("--analyse", action="store_true")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--jobs", type=int, default=2, help="runs at a time, each on one thread")
    arguments = parser.parse_args()
    if arguments.train:
        train_missing(CASES.values(), arguments.seeds, arguments.jobs)
    if arguments.analyse:
        analyse()
    print(curves(arguments.seeds), probes(), sep="\n\n")
