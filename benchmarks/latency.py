"""How long users wait outside training, on small and large inputs. Use an idle machine, with 10 GB of memory free.

python benchmarks/latency.py [PART ...]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from common import markdown

import zoo
from zoo.callbacks.saving import AtomicCheckpointIO
from zoo.recipes import resolve
from zoo.runs import weights
from zoo.train import compose

Timings = Iterator[tuple[str, float]]
ZOO, SHIPPED = Path(sys.executable).with_name("zoo"), "curl/dmc_cheetah_run"
UNTIL_THE_FIRST_UPDATE = """
import os, sys
from zoo.startup import preload
preload()
from zoo import methods, train
step = methods.Method.training_step
methods.Method.training_step = lambda method, tick: step(method, tick) and os._exit(0)
train.main(sys.argv[1:])
"""


def best(work: Callable[[], object], rounds: int = 1, calls: int = 1) -> float:
    return min(timeit.repeat(work, repeat=rounds, number=calls)) / calls


def command(*words: Any, rounds: int = 1, **variables: str) -> float:
    environment = os.environ | {"OMP_NUM_THREADS": "1"} | variables
    return best(lambda: subprocess.run(words, env=environment, check=True, stdout=subprocess.DEVNULL), rounds)


def commands(place: Path) -> Timings:
    for words in ("--help", "list", "train --help"):
        yield f"`zoo {words}`", command(ZOO, *words.split(), rounds=5)
    yield f"`zoo evaluate {SHIPPED}`", command(ZOO, "evaluate", SHIPPED)


def start(place: Path) -> Timings:
    """With the warm-up's play."""
    cases = {"`debug`": "debug", "`fast`, cold compile cache": "fast", "`fast`, warm compile cache": "fast"}
    for index, (title, recipe) in enumerate(cases.items()):
        settings = ["model=curl", "env=dmc_cheetah", f"recipe={recipe}", "threads=1", f"run_dir='{place}/{index}'"]
        cache = {"TORCHINDUCTOR_CACHE_DIR": f"{place}/cache", "PYTHONWARNINGS": "ignore"}  # of the abrupt exit
        yield (
            f"Start to first update, {title}",
            command(sys.executable, "-c", UNTIL_THE_FIRST_UPDATE, *settings, **cache),
        )


def agents(place: Path) -> Timings:
    yield (
        "`import zoo` and a first `zoo.load`",
        command(sys.executable, "-c", f"import zoo; zoo.load('{SHIPPED}')", rounds=2),
    )
    large, _, _ = resolve(compose(["model=dreamer", "env=dmc_cheetah", "recipe=paper"]))
    weights.save(large.build_method(), large.env, file := place / "large.safetensors")
    for title, source in {"`fast` CURL": SHIPPED, "`paper` Dreamer": file}.items():
        yield f"`zoo.load`, {title}", best(lambda source=source: zoo.load(source), rounds=3)
        agent = zoo.load(source)
        with closing(zoo.make_env(agent.env_spec, seed=0)) as env:
            obs = env.reset()[0]
        yield f"`agent.act`, {title}", best(lambda agent=agent, obs=obs: agent.act(obs), rounds=5, calls=50)


def replay(place: Path) -> Timings:
    for steps in (100_000, 1_000_000):
        yield from _replay_of(steps, place / str(steps))


def _replay_of(steps: int, folder: Path) -> Timings:
    """Rainbow's prioritised replay of Ms Pacman, filled with copies of its warm-up."""
    experiment, _, _ = resolve(compose(["model=rainbow", "env=atari_ms_pacman", f"steps={steps}"]))
    method, data, resumed = experiment.build_method(), experiment.build_data(folder), experiment.build_data(folder)
    data.attach(method)
    ticks = (tick for tick in data.ticks() if tick.batches)
    next(ticks)
    rows = data.replay.read(0, data.replay.written)
    while data.replay.written + 2 * len(rows["age"]) < steps:
        data.replay.restore(data.replay.written, rows)
    data.state_dict()

    def play(count: int) -> None:
        for tick in islice(ticks, count):
            for name, batch in tick.batches.items():
                tick.reprioritise(name, torch.ones_like(batch.weight))

    def save() -> float:
        play(500)
        return best(lambda: AtomicCheckpointIO().save_checkpoint(data.state_dict(), folder / "state"))

    yield f"Two decisions and a batch, replay of {steps:,}", best(lambda: play(50), rounds=10) / 50
    yield f"Saving 1,000 new rows, replay of {steps:,}", min(save() for _ in range(3))
    resumed.attach(method)
    yield f"Restoring a replay of {steps:,}", best(lambda: resumed.load_state_dict(torch.load(folder / "state")))
    for each in (data, resumed):
        each.teardown("fit")


def shown(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.1 else f"{1000 * seconds:.2g} ms"


PARTS = {part.__name__: part for part in (commands, start, agents, replay)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", choices=PARTS, help="by default all")
    torch.set_num_threads(1)
    lines = []
    for name in parser.parse_args().parts or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            lines += [{"What": what, "Time": shown(seconds)} for what, seconds in PARTS[name](Path(scratch))]
    print(markdown(lines))
