"""Faults that the user can mend. The command line prints them without a traceback."""

import difflib
import errno
import re
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

EXTRAS = {  # and a module that each brings
    "car": "Box2D",
    "doom": "vizdoom",
    "onnx": "onnxruntime",
    "ray": "ray",
    "slurm": "hydra_plugins.hydra_submitit_launcher",
}
STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGUSR1", "SIGUSR2") if hasattr(signal, name)]
_FULL = "Free some space, or write somewhere else."
_SHUT = "Change the permissions, or write somewhere else."
_FIXES = {errno.ENOSPC: _FULL, errno.EDQUOT: _FULL, errno.EACCES: _SHUT, errno.EROFS: _SHUT}


class ZooError(Exception):
    """Its message names the cause and the fix."""


class MachineError(ZooError):
    """The same command may work on another machine."""


class TooSmallError(ZooError):
    """Larger images would do."""


class NotFiniteError(ZooError):
    def __init__(self, quantity: str, when: str) -> None:
        super().__init__(
            f"{quantity} became NaN or infinite {when}, so the run stopped; its last good save is untouched. "
            "Try a lower learning rate or objective weight, or check the environment's output."
        )


class Interrupted(BaseException):
    """Like KeyboardInterrupt it is no Exception, so that no library swallows it."""

    def __init__(self, number: int) -> None:
        super().__init__(f"Stopped by {signal.Signals(number).name}. The same command goes on from the last save.")
        self.exit_code = 128 + number


@contextmanager
def explained() -> Iterator[None]:
    """End a command with a few lines and an exit code, where a traceback would tell the user nothing."""
    try:
        yield
    except (ZooError, OSError) as error:
        print(f"Error: {reason(error)}", file=sys.stderr)
        sys.exit(1)
    except (Interrupted, KeyboardInterrupt) as stop:
        print(stop, file=sys.stderr)
        sys.exit(getattr(stop, "exit_code", 128 + signal.SIGINT))


def reason(error: BaseException) -> str:
    if isinstance(error, OSError) and error.errno in _FIXES:
        place = f": {error.filename}" if error.filename else ""
        return f"{error.strerror}{place}. {_FIXES[error.errno]} What was saved before is whole."
    return str(error) if isinstance(error, ZooError | OSError) else f"{type(error).__name__}: {error}"


@contextmanager
def recorded(path: Path) -> Iterator[None]:
    """Leave the reason for a failure where `zoo status` finds it."""
    try:
        yield
    except Exception as error:
        with suppress(OSError):  # a full disk may be the reason
            path.write_text(reason(error))
        raise


def needs_extra(what: str, extra: str) -> ZooError:
    tools = "Install swig and a C++ compiler. " * (extra == "car")  # Box2D has no build for this Python
    return ZooError(f'{what} needs an extra. {tools}In the clone, run: pip install -e ".[{extra}]"')


def require_extra(what: str, extra: str) -> None:
    if not find_spec(EXTRAS[extra]):
        raise needs_extra(what, extra)


def unknown(kind: str, name: str, choices: Iterable[str]) -> ZooError:
    """The error for a misspelt name, with the nearest valid one."""

    def likeness(choice: str) -> float:
        # People leave out a prefix (`cheetah`, `lr`) or give the wrong one (`model.lr`).
        task = re.sub("^(atari|dmc)_", "", choice)
        pairs = [(name, choice), (name, task), (name.split(".")[-1], choice.split(".")[-1])]
        whole, *parts = (difflib.SequenceMatcher(None, a.lower(), b.lower()).ratio() for a, b in pairs)
        return whole + 10 * max(whole, *parts)

    choices = sorted(choices)
    listing = f" Choices: {', '.join(choices)}." if len(choices) <= 12 else ""
    return ZooError(f"Unknown {kind} '{name}'. Did you mean '{max(choices, key=likeness)}'?{listing}")
