"""Our speed beside the peers', on the same networks, batch, update ratio and rendering. Use an idle machine.

pip install -e ".[peers]" && pip install --no-deps --ignore-requires-python sheeprl==0.8.4
python benchmarks/peers.py [--json] [--threads N] [--device cuda] [CASE ...]

We and the peer take turns, under each of its tunings. A ratio is its best time over ours, and the lowest one counts.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from common import markdown

TUNINGS = ("default", "tuned", "compiled")  # the last two in bf16 where the device has it natively, as we are


class Race(NamedTuple):
    title: str
    peer: str
    ours: str
    theirs: dict[str, Any]
    updates: int  # in a round
    whole_loop: bool = False
    rounds: int = 5  # for each tuning


def _brief(name: str) -> str:
    return f"model={name} {name}.warmup_decisions=100 {name}.collect_every=1 {name}.updates_per_decision=1"


def _keys(prefix: str, **values: Any) -> str:
    return " ".join(f"{prefix}.{key.replace('__', '.')}={value}" for key, value in values.items())


_PAPER = {"env": "dmc_cheetah_run", "size": 64}
_SMALL = [
    _keys("algo", per_rank_batch_size=24, per_rank_sequence_length=20, dense_units=160, mlp_layers=2, critic__bins=47),
    _keys("algo.world_model", stochastic_size=16, discrete_size=16, encoder__cnn_channels_multiplier=8),
    _keys("algo.world_model.recurrent_model", recurrent_state_size=192, dense_units=192),
    _keys("algo.world_model", transition_model__hidden_size=192, representation_model__hidden_size=192),
    _keys("algo.world_model.reward_model", mlp_layers=1, dense_units=128, bins=47),
    _keys("algo.world_model.discount_model", mlp_layers=1, dense_units=64),
]
RACES = {
    "dreamer-paper": Race(
        "Dreamer update, `paper`",
        "sheeprl dreamer_v1",
        f"{_brief('dreamer')} recipe=paper env=dmc_cheetah",
        _PAPER | {"module": "dreamer_v1.dreamer_v1", "settings": "algo.world_model.recurrent_model.dense_units=200"},
        updates=1,
        rounds=2,
    ),
    "dreamer-fast": Race(
        "Dreamer update, `fast` sizes",
        "sheeprl dreamer_v3",
        f"{_brief('dreamer')} env=atari_ms_pacman dreamer.start_every=1",
        {
            "module": "dreamer_v3.dreamer_v3",
            "env": "atari_ms_pacman,grey:false",
            "size": 32,
            "settings": " ".join(_SMALL),
        },
        updates=8,
    ),
    "plan2explore": Race(
        "Plan2Explore update, `paper` with members of 400 units",
        "sheeprl p2e_dv1",
        f"{_brief('plan2explore')} recipe=paper env=dmc_cheetah plan2explore.ensemble.hidden=[400,400]",
        _PAPER | {"module": "p2e_dv1.p2e_dv1_exploration", "settings": _keys("algo.ensembles", n=5, mlp_layers=2)},
        updates=1,
        rounds=2,
    ),
    "sac": Race(
        "Pixel SAC on cheetah, whole loop",
        "stable-baselines3",
        "model=sac env=dmc_cheetah " + _keys("sac", actor_every=1, target_encoder=True, layer_norm=False),
        {"algorithm": "sac"},
        updates=30,
        whole_loop=True,
    ),
    **{
        name: Race(
            f"{name.upper()} on Pong, whole loop",
            "stable-baselines3",
            f"model={name} env=atari_pong recipe=paper steps=1000000",
            {"algorithm": name},
            updates,
            whole_loop=True,
        )
        for name, updates in (("a2c", 25), ("ppo", 1))
    },
}


@contextmanager
def contender(function: str, arguments: dict[str, Any], race: Race) -> Iterator[Callable[[], float]]:
    """Warms one up, and gives a function that has it play a round."""
    clock = {"warmup": max(2, race.updates // 2), "updates": race.updates, "whole_loop": race.whole_loop}
    command = [
        sys.executable,
        Path(__file__).resolve().with_name("contenders.py"),
        json.dumps([function, arguments, clock]),
    ]
    with (
        tempfile.TemporaryDirectory() as place,
        Path(place, "log").open("w+") as log,
        subprocess.Popen(command, cwd=place, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log) as process,
    ):

        def reported() -> float:
            with suppress(ValueError):
                return float(process.stdout.readline())
            sys.exit(f"{function} failed in '{race.title}':\n{Path(log.name).read_text()[-3000:]}")

        def play() -> float:
            os.write(process.stdin.fileno(), b"\n")
            return reported()

        try:
            reported()
            yield play
        finally:
            process.kill()


def run(race: Race, machine: dict[str, Any], tunings: list[str]) -> dict[str, Any]:
    library, rounds = "sheeprl" if "sheeprl" in race.peer else "stable_baselines", {}
    if machine["device"] == "cuda":
        race = race._replace(updates=race.updates * (1 if race.whole_loop else 10))
    with contender("ours", machine | {"settings": race.ours}, race) as ours:
        for tuning in tunings:
            with contender(library, race.theirs | machine | {"tuning": tuning}, race) as theirs:
                turns = [(ours(), theirs()) for _ in range(race.rounds)]
            rounds[tuning] = [min(times) for times in zip(*turns, strict=True)]
            print(f"{race.title}, {tuning}: {turns}", file=sys.stderr)
    # Only turns that lay side by side are compared, since a machine's speed drifts.
    ratios = {tuning: their / our for tuning, (our, their) in rounds.items()}
    best = min(ratios, key=ratios.__getitem__)
    return {"case": race.title, "peer": race.peer, "ratio": ratios[best], "seconds": rounds[best], "ratios": ratios}


def table(results: list[dict[str, Any]]) -> str:
    rows = []
    for result in results:
        times = " against ".join(f"{1000 * seconds:,.1f}" for seconds in result["seconds"])
        ratios = {tuning: f"{ratio:.2f}" for tuning, ratio in result["ratios"].items()}
        cells = {"Milliseconds an update": times, "Ratio": f"**{result['ratio']:.2f}**"}
        rows.append({"Case": result["case"], "Peer": result["peer"], **ratios, **cells})
    return markdown(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(RACES)}; by default all")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--tunings", nargs="+", choices=TUNINGS, default=list(TUNINGS))
    parser.add_argument("--json", action="store_true")
    given = parser.parse_args()
    if unknown := set(given.cases) - set(RACES):
        parser.error(f"there is no case {unknown.pop()}")
    if not (find_spec("sheeprl") and find_spec("stable_baselines3")):
        parser.error("the peers are missing. --help has the command that installs them")
    machine = {"threads": given.threads, "device": given.device}
    results = [run(RACES[name], machine, given.tunings) for name in given.cases or RACES]
    print(json.dumps(results, indent=1) if given.json else table(results))
