"""The suites, as Gymnasium environments that follow `zoo.spaces`."""

from collections.abc import Mapping
from typing import Any

from zoo.envs.atari import AtariSpec
from zoo.envs.base import EnvSpec, ZooEnv
from zoo.envs.car_racing import CarRacingSpec
from zoo.envs.dmc import DMControlSpec
from zoo.envs.doom import MyWayHomeSpec, TakeCoverSpec
from zoo.envs.gym import GymSpec
from zoo.names import canonical

__all__ = ["AtariSpec", "DMControlSpec", "EnvSpec", "GymSpec", "ZooEnv", "env_spec", "make_env"]

_SUITES: dict[str, type[EnvSpec]] = {
    "atari": AtariSpec,
    "dmc": DMControlSpec,
    "car": CarRacingSpec,
    "doom_take_cover": TakeCoverSpec,
    "doom_my_way_home": MyWayHomeSpec,
    "gym": GymSpec,
}


def env_spec(env: EnvSpec | Mapping[str, Any] | str) -> EnvSpec:
    """A spec from a name such as `dmc_cheetah`, or from a name and settings."""
    if isinstance(env, EnvSpec):
        return env
    values = {"name": env} if isinstance(env, str) else dict(env)
    name = canonical(str(values.get("name")))
    return (_SUITES.get(name) or _SUITES[name.partition("_")[0]]).parse(values | {"name": name}, "env")


def make_env(env: EnvSpec | Mapping[str, Any] | str, seed: int | None = None) -> ZooEnv:
    """A Gymnasium env, preprocessed as in training. `seed` fixes its episodes and its action space."""
    return ZooEnv(env_spec(env).simulator(), seed)
