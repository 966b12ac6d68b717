"""Where the bundled files are, and writes that a kill cannot tear."""

import os
from pathlib import Path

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
