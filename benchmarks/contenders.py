"""The processes that peers.py times. Each trains in its library's own loop, and pauses between rounds.

Its one argument is JSON: the function to call, its arguments, and the clock's.
"""

import importlib
import json
import os
import sys
import time
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import nn

import zoo
from zoo.runs.machine import has_bf16
from zoo.train import mend_hydra


class Clock:
    """After the warm-up and after each round, it reports the seconds per update, and waits for a line of input."""

    def __init__(self, warmup: int, updates: int, whole_loop: bool) -> None:
        self._left, self._updates, self._whole_loop = warmup, updates, whole_loop
        self._report = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)  # what the library prints
        self._seconds, self._since = 0.0, time.perf_counter()

    def timed(self, update: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **named: Any) -> Any:
            start = self._since if self._whole_loop else time.perf_counter()
            result = update(*arguments, **named)
            if torch.cuda.is_initialized():
                torch.cuda.synchronize()
            self._seconds += time.perf_counter() - start
            self._left -= 1
            if not self._left:
                print(self._seconds / self._updates, file=self._report, flush=True)
                if not sys.stdin.readline():
                    sys.exit()
                self._left, self._seconds = self._updates, 0.0
            self._since = time.perf_counter()
            return result

        return call


def ours(clock: Clock, threads: int, device: str, settings: str) -> None:
    from zoo import train
    from zoo.methods import Method

    plain = Method.training_step
    timed = clock.timed(plain)
    Method.training_step = lambda method, tick: (timed if tick.batches else plain)(method, tick)
    train.main(
        [
            *settings.split(),
            f"threads={threads}",
            f"trainer.accelerator={device}",
            "compile=true",
            "evaluation.curve_every=1000000",
            "save_every_seconds=1e6",
        ]
    )


def channels_first(spec: dict[str, Any], key: str | None = None) -> gym.Env:
    """Our simulator and rendering, in the layout that the peers take."""
    env = zoo.make_env(dict(spec))
    frames, height, width, channels = env.observation_space["image"].shape
    box = gym.spaces.Box(0, 255, (frames * channels, height, width), np.uint8)
    env = gym.wrappers.TransformObservation(env, lambda obs: obs["image"].transpose(0, 3, 1, 2).reshape(box.shape), box)
    return gym.wrappers.TransformObservation(env, lambda x: {key: x}, gym.spaces.Dict({key: box})) if key else env


def sheeprl(
    clock: Clock, threads: int, device: str, module: str, env: str, size: int, settings: str, tuning: str
) -> None:
    from sheeprl import cli

    algorithm = importlib.import_module(f"sheeprl.algos.{module}")
    algorithm.train = clock.timed(algorithm.train)
    wrapper = f"{{_target_:__main__.channels_first,key:rgb,spec:{{name:{env},size:{size},frames:1}}}}"
    sys.argv[1:] = [
        f"exp={module.rpartition('.')[2]}",
        *f"env=dummy ~env.wrapper +env.wrapper={wrapper} env.screen_size={size} env.num_envs=1".split(),
        *"env.sync_env=true env.capture_video=false buffer.size=10000 buffer.memmap=false".split(),  # noqa: SIM905
        *"algo.learning_starts=100 algo.replay_ratio=1 algo.per_rank_pretrain_steps=0".split(),  # noqa: SIM905
        *settings.split(),
        f"fabric.accelerator={device}",
    ]
    if tuning != "default":
        sys.argv += [f"num_threads={threads}", "metric.log_level=0"]
        sys.argv += ["fabric.precision=bf16-mixed"] if has_bf16(device == "cuda") else []
        sys.argv += [f"algo.compile.enabled={'compiled' in tuning}", "algo.compile.player=false"]
        sys.argv += [f"++algo.{part}.optimizer.fused=true" for part in ("world_model", "actor", "critic")]
    torch.set_num_threads(threads)
    mend_hydra()
    cli.run()


def stable_baselines(clock: Clock, threads: int, device: str, algorithm: str, tuning: str) -> None:
    import ale_py
    import stable_baselines3 as sb3
    from stable_baselines3.common.env_util import make_atari_env
    from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
    from stable_baselines3.common.vec_env import VecFrameStack

    tuned = tuning != "default"
    bf16 = tuned and has_bf16(device == "cuda")
    layout = torch.channels_last if tuned else torch.contiguous_format

    class Eye(BaseFeaturesExtractor):
        def __init__(self, space: gym.spaces.Box, convs: list[tuple[int, int, int]], size: int) -> None:
            super().__init__(space, size)
            layers = [layer for conv in convs for layer in (nn.LazyConv2d(*conv), nn.ReLU())]
            last = nn.LayerNorm(size) if algorithm == "sac" else nn.ReLU()
            self.layers = nn.Sequential(*layers, nn.Flatten(), nn.LazyLinear(size), last)
            self.layers(torch.zeros(1, *space.shape))
            if "compiled" in tuning:
                self.compile(dynamic=False)

        def forward(self, pixels: torch.Tensor) -> torch.Tensor:
            with torch.autocast(device, torch.bfloat16, enabled=bf16):
                return self.layers(pixels.contiguous(memory_format=layout)).float()

    def policy(convs: list[tuple[int, int, int]], size: int, **more: Any) -> dict[str, Any]:
        return {"features_extractor_class": Eye, "features_extractor_kwargs": {"convs": convs, "size": size}} | more

    def atari(envs: int) -> VecFrameStack:
        gym.register_envs(ale_py)
        return VecFrameStack(make_atari_env("PongNoFrameskip-v4", envs, seed=0), 4)

    torch.set_num_threads(threads)
    fused = {"optimizer_kwargs": {"fused": True}} if tuned else {}
    common = {"policy": "CnnPolicy", "device": device}
    if algorithm == "sac":
        convs, env = [(32, 4, 4), (32, 3, 1), (32, 3, 1)], channels_first({"name": "dmc_cheetah_run"})
        shared = {"net_arch": [256, 256], "share_features_extractor": True}
        networks = policy(convs, 50, **shared, **fused)
        model = sb3.SAC(**common, env=env, buffer_size=25_000, batch_size=128, n_steps=3, policy_kwargs=networks)
    elif algorithm == "a2c":
        networks = policy([(16, 8, 4), (32, 4, 2)], 256, net_arch=[])
        model = sb3.A2C(**common, env=atari(16), n_steps=5, ent_coef=0.01, vf_coef=0.25, policy_kwargs=networks)
    else:
        networks = policy([(32, 8, 4), (64, 4, 2), (64, 3, 1)], 512, net_arch=[], **fused)
        model = sb3.PPO(**common, env=atari(8), n_steps=128, batch_size=256, n_epochs=3, policy_kwargs=networks)
    model.policy.to(memory_format=layout)
    model.train = clock.timed(model.train)
    model.learn(10**6)


if __name__ == "__main__":
    function, arguments, clock = json.loads(sys.argv[1])
    {each.__name__: each for each in (ours, sheeprl, stable_baselines)}[function](Clock(**clock), **arguments)
