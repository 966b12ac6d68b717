"""`zoo doctor`: try each thing that a run needs from this machine, and name the fix for what fails."""

import os
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import NamedTuple

from zoo.errors import EXTRAS, ZooError, reason, require_extra

_REINSTALL = "Run: pip install --force-reinstall"


class Finding(NamedTuple):
    verdict: str  # "ok", "optional" where only a feature is lost, or "FAILED"
    subject: str
    text: str


def examine() -> Iterator[Finding]:
    checks: list[tuple[str, Callable[[], str], str]] = [
        ("device", _device, f"{_REINSTALL} torch"),
        ("OpenGL", _opengl, f"{_REINSTALL} --no-deps dm-control mujoco mujoco-core"),
        ("Atari ROMs", _roms, f"{_REINSTALL} ale-py"),
        ("video", _video, f"{_REINSTALL} imageio-ffmpeg"),
        ("compiler", _compiler, ""),
        *((extra, partial(_extra, extra), "") for extra in EXTRAS),
    ]
    for subject, check, fix in checks:
        try:
            yield Finding("ok", subject, check())
        except Exception as error:  # whatever a broken install raises
            text = reason(error) if isinstance(error, ZooError) else f"{reason(error)}\n{fix}".strip()
            yield Finding("FAILED" if fix else "optional", subject, text)


def _device() -> str:
    import shutil

    import torch

    from zoo.memory import free_memory
    from zoo.runs.machine import Machine
    from zoo.runs.options import Options

    machine = Machine.choose(Options(), 0)
    torch.ones(2, 2, device=machine.device).matrix_power(2).sum().item()
    text = f"{machine.processor} ({machine.device}), {machine.precision}, {free_memory() / 1e9:.0f} GB of memory free"
    if machine.device == "cpu" and shutil.which("nvidia-smi"):
        text += "\nThere is an NVIDIA driver that torch does not use. Install torch's build for your CUDA version."
    return f"torch {torch.__version__}, {text}"


def _opengl() -> str:
    _step("dmc_cartpole")
    return f"DMControl renders with {os.environ['MUJOCO_GL']}"


def _roms() -> str:
    from ale_py import roms

    from zoo.names import ATARI_GAMES, OTHER_GAMES

    games = ATARI_GAMES + OTHER_GAMES
    if missing := [game for game in games if not roms.get_rom_path(game)]:
        raise FileNotFoundError(", ".join(missing))
    _step("atari_pong")
    return f"all {len(games)}"


def _video() -> str:
    import imageio_ffmpeg

    return f"ffmpeg {imageio_ffmpeg.get_ffmpeg_version()}"


def _compiler() -> str:
    """What torch.compile includes."""
    compiler = os.environ.get("CXX", "c++")
    source = "#include <Python.h>\n" + "#include <omp.h>\n" * (sys.platform == "linux")
    command = [compiler, "-fsyntax-only", "-xc++", f"-I{sysconfig.get_path('include')}", "-"]
    try:
        subprocess.run(command, input=source, text=True, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        cause = next(iter((getattr(error, "stderr", None) or str(error)).splitlines()))
        raise ZooError(
            f"{compiler} does not work, so runs are slower: {cause}\n"
            "Debian, Ubuntu: sudo apt-get install g++ python3-dev. Or name a compiler in CXX."
        ) from error
    return compiler


def _extra(extra: str) -> str:
    require_extra("It", extra)
    if env := {"car": "car_racing", "doom": "doom_take_cover"}.get(extra):
        _step(env)
    return "installed"


def _step(name: str) -> None:
    from zoo.envs import make_env

    with closing(make_env(name)) as env:
        env.reset()
        env.step(env.action_space.sample())
