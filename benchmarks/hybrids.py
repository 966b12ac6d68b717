"""What should train a world model's state? Each arm has Dreamer's steps and updates, on cheetah.

python benchmarks/hybrids.py            # the tables of docs/hybrids.md, from benchmarks/results/
python benchmarks/hybrids.py --train    # first make the runs that are missing there; it may be interrupted
"""

import argparse

import numpy as np
from common import Case, heads, markdown, train_missing
from scores import CHEETAH, score_cells

from zoo.leaderboard.statistics import estimate, mean

SEEDS = (0, 1, 2)
PLAIN = {
    "Decoder": Case("dreamer", CHEETAH),
    "Reward alone": Case("dreamer", CHEETAH, "reward-only", "reconstruction.shapes_state=false"),
    "`contrastive_dreamer`": Case("contrastive_dreamer", CHEETAH),
    "`verified_dreamer`": Case("verified_dreamer", CHEETAH),
}
DISTRACTED = {
    arm: PLAIN[arm]._replace(variant="distractors", settings="env.distractors=true")
    for arm in ("Decoder", "`contrastive_dreamer`")
}


def table(arms: dict[str, Case]) -> str:
    scores = {arm: {run["seed"]: run["score"] for run in case.results(SEEDS)} for arm, case in arms.items()}
    rows = []
    for arm, own in scores.items():
        rows.append({"Arm": arm} | score_cells("hybrids", own))
        if arm != "Decoder" and own and scores["Decoder"]:
            samples = ([np.array(list(each.values()))] for each in (own, scores["Decoder"]))
            gain, low, high = estimate(lambda ours, theirs: mean(ours) - mean(theirs), *samples)
            interval = "too few seeds" if low is None else f"{low:+.0f} to {high:+.0f}"
            rows[-1] |= {"Over the decoder": f"{gain:+.0f}", "95% interval": interval}
    return markdown(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--train", action="store_true", help="train in runs/. Delete a result to have it made again")
    parser.add_argument("--jobs", type=int, default=2, help="runs at a time, each on one thread")
    arguments = parser.parse_args()
    if arguments.train:
        train_missing([*PLAIN.values(), *DISTRACTED.values()], SEEDS, arguments.jobs)
    measured = [row for case in PLAIN.values() if (runs := case.results(SEEDS)) for row in heads(runs)]
    shown = [{key: row[key] for key in ("Head", "Held out", "Trivial guess")} for row in measured]
    print(table(PLAIN), "With distractors:", table(DISTRACTED), markdown(shown), sep="\n\n")
