"""Where the bundled files are, writes that a kill cannot tear, and format versions."""

import os
from pathlib import Path

from zoo.errors import ZooError

_PACKAGE = Path(__file__).resolve().parent
# `configs/` and the like are at the top of a clone, and under `bundled/` in a wheel.
BUNDLED = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent


def write_atomically(path: Path, content: bytes | str) -> None:
    partial = path.with_name(path.name + ".partial")
    with partial.open("wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def check_format(content: object, known: int, path: Path) -> None:
    version = content.get("format") if isinstance(content, dict) else None
    if not isinstance(version, int):
        raise ZooError(f"{path} was not written by efficient-rl-zoo: it states no format.")
    if version > known:
        raise ZooError(f"{path} has format {version}, and this release reads {known}. Upgrade efficient-rl-zoo.")
