"""Choosing the OpenGL back end with which DMControl renders."""

import functools
import importlib
import os
import subprocess
import sys
from contextlib import suppress

from zoo.errors import MachineError

_PROBE = "from dm_control import mujoco; mujoco.Physics.from_xml_string('<mujoco/>').render(8, 8)"
_INSTALL = (
    "  Debian, Ubuntu: sudo apt-get install libegl1 libgl1 libgl1-mesa-dri\n"
    "  Fedora, RHEL:   sudo dnf install mesa-libEGL mesa-libGL mesa-dri-drivers"
)


@functools.cache
def choose_backend() -> str:
    """Set MUJOCO_GL to the first back end that really renders here. Call it before importing dm_control."""
    os.environ.setdefault("LP_NUM_THREADS", "0")  # frames this small gain nothing from Mesa's threads
    with suppress(ImportError):
        importlib.import_module("triton")  # torch loads it later, and its LLVM crashes if Mesa's came first
    wanted = os.environ.get("MUJOCO_GL")
    candidates = [wanted] if wanted else ["egl", "osmesa", "glfw"] if sys.platform == "linux" else ["glfw"]
    failures = []
    for backend in candidates:
        # In a process of its own: a failed import cannot be undone, and a bad driver may abort.
        probe = subprocess.run(
            [sys.executable, "-P", "-c", _PROBE],
            env=os.environ | {"MUJOCO_GL": backend},
            capture_output=True,
            text=True,
        )
        if probe.returncode == 0:
            os.environ["MUJOCO_GL"] = backend
            return backend
        failures.append(f"  {backend}: {probe.stderr.strip().rpartition(os.linesep)[2][:150]}\n")
    fix = f"Unset MUJOCO_GL={wanted}, or install a back end" if wanted else "Install one"
    raise MachineError(f"DMControl found no working OpenGL back end.\n{''.join(failures)}{fix}:\n{_INSTALL}")
