"""An agent as one safetensors file, with its settings in the header. Loading it runs no code from the file."""

import json
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch

from zoo.envs import EnvSpec, env_spec
from zoo.errors import ZooError
from zoo.files import check_format, write_atomically
from zoo.methods import METHODS, LossIsReward, Method, method_name
from zoo.methods.plugins import AS_REWARD
from zoo.nn.layers import MovingAverage, follow_all
from zoo.objectives import OBJECTIVES, Objective, short_name
from zoo.own import full_name
from zoo.runs.sources import locate

FORMAT = 1
_HEADER = "efficient-rl-zoo"  # one key, since safetensors writes several in no fixed order


def save(agent: Method, env: EnvSpec, path: Path, half: bool = False) -> None:
    """`half` stores 16-bit floats, for an agent to be shipped."""
    trailing = _trailing_copies(agent)
    tensors = {
        name: (tensor.half() if half and tensor.is_floating_point() else tensor).cpu().contiguous()
        for name, tensor in agent.state_dict().items()
        if not name.startswith(trailing)
    }
    header = {
        "format": FORMAT,
        "method": method_name(type(agent)),
        "arguments": dict(agent.hparams),
        "env": env.shareable().plain(),
    }
    write_atomically(path, safetensors.torch.save(tensors, {_HEADER: json.dumps(header)}))


def load(source: str | os.PathLike[str], objectives: Iterable[type[Objective]] = (), task: str | None = None) -> Method:
    """The agent in a run folder or a .safetensors file, of a shipped name, or at an `hf://` address. It is on the CPU.

    It acts without any objectives of your own that it was trained with. Pass their classes to get them back.
    For a method of your own, import its package first.
    `task` picks one of the `env.other_tasks` that a Plan2Explore agent has learned.
    """
    path = locate(source)
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {}).get(_HEADER, "{}"))
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        check_format(header, FORMAT, path)
        agent = _build(header, tensors, objectives)
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError, AttributeError, RuntimeError) as error:
        raise ZooError(f"{path} is damaged, or is no agent of this zoo: {error!r}") from error
    if task is not None:
        agent.pursue(task)
        agent.env_spec = agent.env_spec.for_task(task)
    return agent


def _build(header: dict[str, Any], tensors: dict[str, Any], given: Iterable[type[Objective]]) -> Method:
    # The file's names only pick among ours and the caller's. None of them is imported.
    method = _method(header["method"])
    allowed = {short_name(name): name for name in (*OBJECTIVES, *(method.own_objectives or ()), *map(full_name, given))}
    stored = {short_name(name): settings for name, settings in header["arguments"].get("objectives", {}).items()}
    kept = {allowed[name]: settings for name, settings in stored.items() if name in allowed}
    dropped = tuple(f"objectives.{name}{end}." for name in stored if name not in allowed for end in ("", AS_REWARD))

    arguments = header["arguments"] | ({"objectives": kept} if stored else {})
    if issubclass(method, LossIsReward):  # its tasks are objectives too
        tasks = [allowed[name] for name in map(short_name, arguments["options"]["tasks"]) if name in allowed]
        arguments["options"] |= {"tasks": tasks} | ({} if tasks else {"mode": "joint"})
    agent = method(**arguments)
    trailing = _trailing_copies(agent)
    state = {name: tensor for name, tensor in agent.state_dict().items() if name.startswith(trailing)}
    agent.load_state_dict(state | {name: tensor for name, tensor in tensors.items() if not name.startswith(dropped)})
    follow_all(agent)
    agent.env_spec = env_spec(header["env"]).shareable()
    return agent.eval()


def _method(name: str) -> type[Method]:
    """Ours, or one from a module that the caller has imported."""
    if ":" not in name:
        return METHODS[name]
    module, _, attribute = name.partition(":")
    found = getattr(sys.modules.get(module), "__dict__", {}).get(attribute)  # a module's __getattr__ may import
    if not (isinstance(found, type) and issubclass(found, Method)):
        raise ZooError(
            f"This agent's method is {name!r}, which is not imported. If you trust that package, import it before "
            "zoo.load, or give --import."
        )
    return found


def _trailing_copies(agent: Method) -> tuple[str, ...]:
    return tuple(f"{name}." for name, module in agent.named_modules() if isinstance(module, MovingAverage))
