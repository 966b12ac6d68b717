"""`zoo add`: a finished run becomes one of the agents that ship."""

import json
import re
import shlex
import shutil
import statistics
import tempfile
from pathlib import Path
from typing import Any

from zoo.data.episodes import play
from zoo.errors import ZooError
from zoo.files import BUNDLED, write_atomically
from zoo.leaderboard import results
from zoo.methods import METHODS
from zoo.objectives import OBJECTIVES
from zoo.recipes import resolve
from zoo.runs import pretrained, weights
from zoo.runs.folder import RunFolder
from zoo.runs.older import meant
from zoo.runs.pictures import film
from zoo.settings import flatten
from zoo.train import compose

_CLIP_SECONDS = 10


def add(path: Path, name: str | None = None, replace: bool = False) -> tuple[str, dict[str, Any]]:
    """Its name and its entry in the index. The score there is measured from the half-precision file."""
    folder, agents = RunFolder(path.expanduser()), pretrained.index()
    if BUNDLED.name == "bundled":
        raise ZooError("An installed wheel cannot take more agents. In a clone, run: pip install -e .")
    if not folder.result.exists():
        raise ZooError(f"{path} is no finished run. Name a folder that has a result.json.")
    result = folder.read_result()
    name = name or f"{result['model']}/{result['env']}"
    if not re.fullmatch(r"[\w-]+/[\w-]+", name):
        raise ZooError(f"--name {name}: write model/task, in letters, digits, _ and -.")
    if name in agents and not replace:
        raise ZooError(f"{name} ships already. Give another --name, or --replace.")
    own = set(result["objectives"]) - set(OBJECTIVES) or result["settings"]["model"]["method"] not in METHODS
    if own or result["env"] == "gym":
        raise ZooError("It needs code of your own, so others could not run it. Share its model.safetensors by hf://.")
    if result["extended"] or "decapitated" in result["settings"]:
        raise ZooError("No one command repeats an extended or decapitated run. Train it afresh.")

    command, trained = _command(result), weights.load(folder.path)
    with tempfile.TemporaryDirectory() as scratch:
        file, clip = Path(scratch, "agent.safetensors"), Path(scratch, "clip.mp4")
        weights.save(trained, trained.env_spec, file, half=True)
        agent, spec = weights.load(file), trained.env_spec
        episodes = play(agent, spec, len(result["returns"]), result["seed"])
        film(spec, episodes[0], clip, round(_CLIP_SECONDS * spec.decisions_per_second))
        pretrained.shipped_file(name).parent.mkdir(exist_ok=True)
        write_atomically(pretrained.shipped_file(name), file.read_bytes())
        _put_on_the_board(folder, clip)
    entry = {
        "sha256": pretrained.checksum(pretrained.shipped_file(name)),
        "command": command,
        **{key: result[key] for key in ("seed", "steps")},
        "score": statistics.fmean(episode.score for episode in episodes),
        "episodes": len(episodes),
    }
    pretrained.write_index(pretrained.index() | {name: entry})
    return name, entry


def _command(result: dict[str, Any]) -> str:
    """With whatever differs from today's recipe."""
    words = [f"{key}={result[key]}" for key in ("model", "env", "recipe", "seed", "steps")]
    stored = flatten(result["settings"])

    def differing(words: list[str]) -> dict[str, str]:
        today = flatten(resolve(compose(words))[0].settings())
        wanted = {key: meant(key) for key in today if meant(key) != "unset"} | stored
        return {k: f"{k}={_typed(v)}" for k, v in wanted.items() if v != today.get(k, "unset") and k != "init_digest"}

    # These decide which other keys the run has.
    words += [word for key, word in differing(words).items() if key in ("model.backbone", "objectives")]
    return shlex.join(["zoo", "train", *words, *differing(words).values()])


def _typed(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_typed, value))}]"
    return value if isinstance(value, str) and value.isidentifier() else json.dumps(value)


def _put_on_the_board(folder: RunFolder, clip: Path) -> None:
    """Beside its result, where the leaderboard's page finds the clip. Another run's result is never replaced."""
    content = folder.result.read_bytes()
    same = [path.parent for path in results.SHIPPED.glob("*/result.json") if path.read_bytes() == content]
    place = RunFolder(same[0] if same else results.SHIPPED / folder.path.resolve().name)
    if same or not place.path.exists():
        place.path.mkdir(parents=True, exist_ok=True)
        write_atomically(place.result, content)
        shutil.copyfile(clip, place.video)
