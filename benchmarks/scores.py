"""The long learning checks: each method with the default recipe, as its page in docs/ reports it.

python benchmarks/scores.py dreamer            # the tables, from benchmarks/results/
python benchmarks/scores.py dreamer --train    # first make the runs that are missing there; it may be interrupted
python benchmarks/scores.py random             # what uniformly random actions score
"""

import argparse
from contextlib import closing
from statistics import fmean, stdev
from typing import Any

from common import Case, add_figures, heads, markdown, read_figures, train_missing, training_time

CHEETAH, CARTPOLE, WALKER = "dmc_cheetah_run", "dmc_cartpole_swingup", "dmc_walker_walk"
UNTUNED = ("dmc_finger_spin", "dmc_reacher_easy", "dmc_ball_in_cup_catch")
PACMAN, KUNG_FU = "atari_ms_pacman", "atari_kung_fu_master"
EXPLORERS = {"": "", "random": "plan2explore.explorer=random", "few-shot": "plan2explore.few_shot=0.2"}
SIGNALS = ("unreal", "loss_is_reward", "icm")
ALL = [
    *(Case("curl", env) for env in (CHEETAH, CARTPOLE, PACMAN, KUNG_FU)),
    *(Case("dreamer", env) for env in (CHEETAH, CARTPOLE, PACMAN)),
    *(Case("plan2explore", env, *variant) for env in (CARTPOLE, CHEETAH) for variant in EXPLORERS.items()),
    Case("plan2explore", WALKER, "three-tasks", "env.other_tasks=[stand,run] plan2explore.settling=0"),
    *(Case("world_models", env) for env in (CHEETAH, CARTPOLE, PACMAN)),
    Case("world_models", "doom_take_cover", settings="evaluation.curve_every=50000", steps=500_000),
    Case("world_models", "car_racing", settings="evaluation.curve_episodes=0", steps=25_000),
    *(Case("simple", env) for env in (CARTPOLE, PACMAN)),
    *(Case(model, env) for model in SIGNALS for env in (CHEETAH, PACMAN)),
    *(Case("fusion", env) for env in (CHEETAH, CARTPOLE, WALKER, *UNTUNED, PACMAN, KUNG_FU)),
    Case("fusion", WALKER, "no-prediction", "observation_prediction.weight=0"),
    Case("fusion", WALKER, "no-action", "env.shows_action=false"),
    Case("sac", CHEETAH),
    Case("rainbow", PACMAN),
]
CASES = {model: [case for case in ALL if case.model == model] for model in dict.fromkeys(case.model for case in ALL)}
RANDOM: dict[str, dict[str, Any]] = {
    **{env: {"name": env, "size": 16} for env in (CHEETAH, CARTPOLE, PACMAN, KUNG_FU, "doom_take_cover")},
    **{f"{env}, `env.action_repeat=4`": {"name": env, "size": 16, "action_repeat": 4} for env in (CARTPOLE, PACMAN)},
}


def seeds(model: str) -> tuple[int, ...]:
    return (0, 1) if model in ("dreamer", "plan2explore", "world_models", "simple") else (0, 1, 2)


def score_cells(model: str, scores: dict[int, float]) -> dict[str, str]:
    values = list(scores.values())
    spread = f" ± {stdev(values) / len(values) ** 0.5:.0f}" if len(values) > 1 else ""
    return {
        f"Seeds {', '.join(map(str, seeds(model)))}": ", ".join(
            f"{scores[seed]:.0f}" if seed in scores else "not run" for seed in seeds(model)
        ),
        "Mean ± s.e.": f"**{fmean(values):.0f}**{spread}" if values else "",
    }


def run_cells(runs: list[dict[str, Any]]) -> dict[str, str]:
    held_out = {name: fmean(run["held_out"][name] for run in runs) for name in runs[0]["held_out"]}
    cells = {"Published": f"{runs[0]['published'][0]['score']:.0f}"} if runs[0]["published"] else {}
    if "contrastive/accuracy" in held_out:
        cells["Held-out accuracy"] = f"{held_out['contrastive/accuracy']:.0%}"
    if "open_loop/model" in held_out:
        cells["Prediction error"] = f"{held_out['open_loop/model'] / held_out['open_loop/last_frame']:.3f}"
        cells["Actions shuffled"] = f"{held_out['open_loop/shuffled_actions'] / held_out['open_loop/last_frame']:.3f}"
    return cells | {
        "Training": training_time(runs),
        "Of which curve": f"{fmean(run['curve_seconds'] / run['train_seconds'] for run in runs):.0%}",
        "Scoring": f"{fmean(run['evaluation_seconds'] for run in runs):.0f} s",
    }


def table(model: str) -> str:
    rows = []
    for case in CASES[model]:
        runs = case.results(seeds(model))
        notes = [case.variant] * bool(case.variant) + [f"{case.steps:,} steps"] * (case.steps != 100_000)
        task = {"Task": ", ".join([f"`{case.env}`", *notes])}
        scores = score_cells(model, {run["seed"]: run["score"] for run in runs})
        rows.append(task | scores | (run_cells(runs) if runs else {}))
        for other in runs[0].get("other_tasks", {}) if runs else ():
            scores = score_cells(model, {run["seed"]: run["other_tasks"][other]["score"] for run in runs})
            rows.append({"Task": f"`{other}`, from the same runs"} | scores)
    if model not in (*SIGNALS, "fusion"):
        return markdown(rows)
    measured = [row for case in CASES[model] if (runs := case.results(seeds(model))) for row in heads(runs)]
    return "\n\n".join(markdown(each) for each in (rows, measured) if each)


def random_scores(episodes: int = 30) -> str:
    import zoo

    for name, spec in RANDOM.items():
        if name in read_figures("random"):
            continue
        returns = []
        with closing(zoo.make_env(spec, seed=0)) as env:
            for _ in range(episodes):
                env.reset()
                steps = [env.step(env.action_space.sample())]
                while not any(steps[-1][2:4]):
                    steps.append(env.step(env.action_space.sample()))
                returns.append(round(sum(step[1] for step in steps), 2))
        add_figures("random", {name: returns})
    return markdown(
        [
            {"Task": name, "Score ± s.e.": f"{fmean(returns):.0f} ± {stdev(returns) / len(returns) ** 0.5:.0f}"}
            for name, returns in read_figures("random").items()
        ]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", choices=[*CASES, "random"])
    parser.add_argument("--train", action="store_true", help="train in runs/. Delete a result to have it made again")
    parser.add_argument("--jobs", type=int, default=2, help="runs at a time, each on one thread")
    arguments = parser.parse_args()
    model = arguments.model
    if arguments.train and model in CASES:
        train_missing(CASES[model], seeds(model), arguments.jobs)
    print(random_scores() if model == "random" else table(model))
