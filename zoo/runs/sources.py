"""Where an agent's file is: on disk, among those that ship, or on the Hugging Face Hub."""

import os
import re
from pathlib import Path

from zoo.errors import ZooError, unknown
from zoo.files import BUNDLED
from zoo.names import ALIASES
from zoo.runs.folder import RunFolder
from zoo.runs.pretrained import checksum, index, shipped_file

_HUB = re.compile(r"hf://(?P<repo>[^/@]+/[^/@]+)(@(?P<revision>[^/]+))?(/(?P<file>.*))?")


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
