"""The agents that ship, and their index."""

import hashlib
import json
from pathlib import Path
from typing import Any

from zoo.files import BUNDLED, check_format, write_atomically

FORMAT = 1
CHECKPOINTS = BUNDLED / "checkpoints"


def index() -> dict[str, dict[str, Any]]:
    """The agents that ship, by name."""
    content = json.loads((CHECKPOINTS / "index.json").read_bytes())
    check_format(content, FORMAT, CHECKPOINTS / "index.json")
    return content["agents"]


def write_index(agents: dict[str, dict[str, Any]]) -> None:
    content = {"format": FORMAT, "agents": dict(sorted(agents.items()))}
    write_atomically(CHECKPOINTS / "index.json", json.dumps(content, indent=1) + "\n")


def shipped_file(name: str) -> Path:
    return CHECKPOINTS / f"{name}.safetensors"


def checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
