"""Where an agent's file is: on disk, among those that ship, or on the Hugging Face Hub."""

import hashlib
import json
import os
import re
from pathlib import Path
from typing import Any

from zoo.errors import ZooError, unknown
from zoo.files import BUNDLED, check_format, write_atomically
from zoo.names import ALIASES
from zoo.runs.folder import RunFolder

FORMAT = 1
CHECKPOINTS = BUNDLED / "checkpoints"
_HUB = re.compile(r"hf://(?P<repo>[^/@]+/[^/@]+)(@(?P<revision>[^/]+))?(/(?P<file>.*))?")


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


def locate(source: str | os.PathLike[str]) -> Path:
    """What is on disk comes before a shipped agent of that name."""
    if (text := os.fspath(source)).startswith("hf://"):
        return _download(text)
    if (path := Path(text).expanduser()).is_file():
        return path
    if (folder := RunFolder(path)).weights.is_file():
        return folder.weights
    if folder.config.exists():
        raise ZooError(f"The run in {path} is not finished. Run its command again to go on.")
    model, _, env = path.as_posix().partition("/")
    if (name := f"{model}/{ALIASES.get(env, env)}") in (agents := index()):
        if not shipped_file(name).is_file() or checksum(shipped_file(name)) != agents[name]["sha256"]:
            raise ZooError(f"{shipped_file(name)} does not match its checksum. Install efficient-rl-zoo again.")
        return shipped_file(name)
    if agents and any(each.stem == model for each in (BUNDLED / "configs" / "model").iterdir()):
        raise unknown("pretrained agent", text, agents)
    raise ZooError(f"There is no agent at {path}. Give a run folder, a .safetensors file, or a name from `zoo list`.")


def _download(address: str) -> Path:
    from huggingface_hub import hf_hub_download

    parts = _HUB.fullmatch(address)
    if not parts:
        raise ZooError(f"Cannot read {address}. Write hf://owner/repository[@revision][/file.safetensors].")
    file = parts["file"] or "model.safetensors"
    try:
        return Path(hf_hub_download(parts["repo"], file, revision=parts["revision"]))
    except Exception as error:  # its errors, and its HTTP client's, share no base
        cause = " ".join(str(error).split())[:300]
        raise ZooError(f"{address} cannot be fetched. Check the name, the network and HF_TOKEN.\n{cause}") from error
