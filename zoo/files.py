"""Where the bundled files are, writes that a kill cannot tear, locks, and format versions."""

import os
from contextlib import suppress
from pathlib import Path

from zoo.errors import ZooError

_PACKAGE = Path(__file__).resolve().parent
# `configs/` and the like are at the top of a clone, and under `bundled/` in a wheel.
BUNDLED = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent


def write_atomically(path: Path, content: bytes | str) -> None:
    partial = path.with_name(path.name + ".partial")
    try:
        with partial.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        with suppress(OSError):
            partial.unlink()
        raise OSError(error.errno, error.strerror, str(path)) from error
    partial.replace(path)


def held(lock: Path) -> bool:
    """Whether a live process holds this lock file."""
    import filelock  # it brings asyncio, which `zoo --help` need not wait for

    if not lock.exists():
        return False
    try:
        with filelock.FileLock(lock, blocking=False):
            return False
    except filelock.Timeout:
        return True


def check_format(content: object, known: int, path: Path) -> None:
    version = content.get("format") if isinstance(content, dict) else None
    if not isinstance(version, int):
        raise ZooError(f"{path} was not written by efficient-rl-zoo: it states no format.")
    if version > known:
        raise ZooError(f"{path} has format {version}, and this release reads {known}. Upgrade efficient-rl-zoo.")
