"""Each task's suite, its normalised score, and the ways in which people spell its name."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from zoo.names import ALIASES, ATARI100K, DMCONTROL, NAMES

# A random policy's score and a person's, as used by arXiv:2108.13264 (github.com/google-research/rliable).
_ATARI = {
    "alien": (227.8, 7127.7), "amidar": (5.8, 1719.5), "assault": (222.4, 742),
    "asterix": (210, 8503.3), "bank_heist": (14.2, 753.1), "battle_zone": (2360, 37187.5),
    "boxing": (0.1, 12.1), "breakout": (1.7, 30.5), "chopper_command": (811, 7387.8),
    "crazy_climber": (10780.5, 35829.4), "demon_attack": (152.1, 1971), "freeway": (0, 29.6),
    "frostbite": (65.2, 4334.7), "gopher": (257.6, 2412.5), "hero": (1027, 30826.4),
    "jamesbond": (29, 302.8), "kangaroo": (52, 3035), "krull": (1598, 2665.5),
    "kung_fu_master": (258.5, 22736.3), "ms_pacman": (307.3, 6951.6), "pong": (-20.7, 14.6),
    "private_eye": (24.9, 69571.3), "qbert": (163.9, 13455), "road_runner": (11.5, 7845),
    "seaquest": (68.4, 42054.7), "up_n_down": (533.4, 11693.2),
}  # fmt: skip
_DMC_BEST = 1000


class Suite(NamedTuple):
    name: str
    tasks: tuple[str, ...]
    unit: str


SUITES = (Suite("Atari", ATARI100K, "human-normalised score"), Suite("DMControl", DMCONTROL, "return / 1000"))
SUITE_OF = {task: suite for suite in SUITES for task in suite.tasks}


def normalised(task: str, score: Any) -> Any:
    """For a task of one of the `SUITES`."""
    worst, best = _ATARI.get(task.removeprefix("atari_"), (0, _DMC_BEST))
    return (score - worst) / (best - worst)


def spellings(others: Iterable[str] = ()) -> dict[str, str]:
    """Full names by their `squashed` spelling."""
    names = {squashed(name): ALIASES.get(name, name) for name in (*others, *NAMES) if name != "gym"}
    return names | {"cupcatch": ALIASES["dmc_cup"], "upanddown": "atari_up_n_down"}


def squashed(name: str) -> str:
    """`ALE/MsPacman-v5`, `MsPacmanNoFrameskip-v4`, `Ms. Pac-Man` and `atari_ms_pacman` are all `mspacman`."""
    letters = re.sub(r"[\W_]", "", name.lower())
    return re.sub(r"^(ale|atari|dmcontrol|dmc|vizdoom|doom)|(noframeskip|deterministic)?(v\d+)?$", "", letters)
