"""Every environment's name, known without loading a simulator, so that a misspelling is caught at once."""

from zoo.errors import unknown

ATARI_GAMES = (
    "alien", "amidar", "assault", "asterix", "bank_heist", "battle_zone", "boxing", "breakout",
    "chopper_command", "crazy_climber", "demon_attack", "freeway", "frostbite", "gopher", "hero",
    "jamesbond", "kangaroo", "krull", "kung_fu_master", "ms_pacman", "pong", "private_eye", "qbert",
    "road_runner", "seaquest", "up_n_down",
)  # fmt: skip
OTHER_GAMES = ("beam_rider", "space_invaders")  # played in Loss is its own Reward, and no part of Atari100k

# The whole suite but `lqr`, which has neither a time limit nor bounded actions.
_DMC_DOMAINS = {
    "acrobot": "swingup swingup_sparse",
    "ball_in_cup": "catch",
    "cartpole": "balance balance_sparse swingup swingup_sparse two_poles three_poles",
    "cheetah": "run",
    "dog": "stand walk trot run fetch",
    "finger": "spin turn_easy turn_hard",
    "fish": "upright swim",
    "hopper": "stand hop",
    "humanoid": "stand walk run run_pure_state",
    "humanoid_CMU": "stand walk run",
    "manipulator": "bring_ball bring_peg insert_ball insert_peg",
    "pendulum": "swingup",
    "point_mass": "easy hard",
    "quadruped": "walk run escape fetch",
    "reacher": "easy hard",
    "stacker": "stack_2 stack_4",
    "swimmer": "swimmer6 swimmer15",
    "walker": "stand walk run",
}
DMC_TASKS = {
    f"dmc_{domain.lower()}_{task}": (domain, task) for domain, tasks in _DMC_DOMAINS.items() for task in tasks.split()
}

# Tasks with one body and one scene, so that a step in one of them has a reward in each.
DMC_SIBLINGS = {
    "acrobot": ("swingup", "swingup_sparse"),
    "cartpole": ("balance", "balance_sparse", "swingup", "swingup_sparse"),
    "hopper": ("stand", "hop"),
    "humanoid": ("stand", "walk", "run"),
    "walker": ("stand", "walk", "run"),
}

ALIASES = {
    "dmc_cheetah": "dmc_cheetah_run",
    "dmc_cartpole": "dmc_cartpole_swingup",
    "dmc_walker": "dmc_walker_walk",
    "dmc_finger": "dmc_finger_spin",
    "dmc_reacher": "dmc_reacher_easy",
    "dmc_cup": "dmc_ball_in_cup_catch",
}

# The published suites: their tasks, and their budget.
ATARI100K = tuple(f"atari_{game}" for game in ATARI_GAMES)
DMCONTROL = tuple(ALIASES.values())
BENCHMARKS = {"atari100k": (ATARI100K, 100_000), "dmc100k": (DMCONTROL, 100_000), "dmc500k": (DMCONTROL, 500_000)}

_GAMES = (f"atari_{game}" for game in ATARI_GAMES + OTHER_GAMES)
NAMES = (*ALIASES, *DMC_TASKS, *_GAMES, "car_racing", "doom_take_cover", "doom_my_way_home", "gym")


def canonical(name: str) -> str:
    if name not in NAMES:
        raise unknown("env", name, NAMES)
    return ALIASES.get(name, name)
