"""An agent's evaluation policy as one ONNX file, which onnxruntime must repeat before it is written."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Generator, Tensor, nn
from torch.overrides import TorchFunctionMode

from zoo.batch import Tensors
from zoo.errors import ZooError, needs_extra
from zoo.files import write_atomically
from zoo.methods import Method
from zoo.methods.base import Percept
from zoo.spaces import MEMORY

try:
    import onnx
    import onnxruntime
    import onnxscript  # noqa: F401
except ImportError as error:
    raise needs_extra(f"zoo export ({error})", "onnx") from error

FORMAT = 1
_CHECKED_STEPS = 20
_TOLERANCE = 1e-3
_LSTM = "lstm"  # what the file calls MEMORY
_SOURCES = {torch.rand: "RandomUniform", torch.randn: "RandomNormal"}


class _Noise(TorchFunctionMode):
    """Notes a policy's random draws, or hands it `given` ones, so that two runtimes can be fed the same."""

    def __init__(self, given: Iterator[Tensor] | None = None) -> None:
        super().__init__()
        self.given, self.drawn = given, list[tuple[str, Tensor]]()

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function in _SOURCES and self.given:
            return next(self.given)
        result = function(*args, **(kwargs or {}))
        if function in _SOURCES:
            self.drawn.append((_SOURCES[function], result))
        return result


class _Policy(nn.Module):
    def __init__(self, agent: Method, names: list[str]) -> None:
        super().__init__()
        self.agent, self.names = agent, names

    def forward(self, *values: Tensor) -> tuple[Tensor, ...]:
        inputs = dict(zip(self.names, values, strict=True))
        with _Noise(iter(_under("noise/", inputs).values())):
            return tuple(_act(self.agent, inputs, Generator()).values())


@torch.no_grad()
def export(agent: Method, path: Path, batch: int = 1) -> dict[str, list[int]]:
    """Return the shapes of the file's inputs."""
    steps = list(_played(agent, batch))
    inputs, outputs, sources = steps[0]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), redirect_stdout(StringIO()):
        program = torch.onnx.export(
            _Policy(agent, list(inputs)).eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=list(outputs),
            dynamo=True,
        )
    assert program is not None
    model = program.model_proto
    _check(model.SerializeToString(), steps)

    # The noise was an input only to be checked. Users get a graph that draws its own.
    for name, source in sources.items():
        model.graph.node.insert(0, onnx.helper.make_node(source, [], [name], shape=list(inputs[name].shape)))
        model.graph.input.remove(next(value for value in model.graph.input if value.name == name))
    for node in model.graph.node:
        del node.metadata_props[:]  # stack traces, with the paths of this machine
    onnx.helper.set_model_props(
        model, {"efficient-rl-zoo": json.dumps({"format": FORMAT, "env": agent.env_spec.plain()})}
    )
    feed = {name: x.numpy() for name, x in inputs.items() if name not in sources}
    onnxruntime.InferenceSession(content := model.SerializeToString()).run(None, feed)
    write_atomically(path, content)
    return {name: list(x.shape) for name, x in feed.items()}


def _under(prefix: str, tensors: Tensors) -> Tensors:
    return {name.removeprefix(prefix): x for name, x in tensors.items() if name.startswith(prefix)}


def _act(agent: Method, inputs: Tensors, generator: Generator) -> Tensors:
    memory = {MEMORY if name == _LSTM else name: x for name, x in _under("memory/", inputs).items()}
    size = len(next(iter(inputs.values())))
    reward, first = inputs.get("reward", torch.zeros(size)), inputs.get("first", torch.zeros(size, dtype=torch.bool))
    action = agent.policy(Percept(_under("obs/", inputs), reward, first), memory, "evaluate", generator)
    return {"action": action} | {f"next/{_LSTM if name == MEMORY else name}": x.clone() for name, x in memory.items()}


def _played(agent: Method, batch: int) -> Iterator[tuple[Tensors, Tensors, dict[str, str]]]:
    """The inputs, outputs and noise sources of some steps on random observations, which need no simulator."""
    generator, spaces = Generator().manual_seed(0), agent.spaces

    def observed() -> Tensors:
        obs = {
            name: torch.randn(batch, spaces.frames, *s, generator=generator) for name, s in spaces.frame_shapes.items()
        }
        return {f"obs/{k}": (100 + 50 * x).clamp(0, 255).byte() if k in spaces.images else x for k, x in obs.items()}

    outputs = {name: torch.zeros_like(x) for name, x in _act(agent, observed(), generator).items()}
    for step in range(_CHECKED_STEPS):
        inputs = observed() | {f"memory/{name}": x for name, x in _under("next/", outputs).items()}
        if len(outputs) > 1:
            inputs |= {"reward": torch.randn(batch, generator=generator), "first": torch.full((batch,), step % 8 == 0)}
        with _Noise() as noise:
            outputs = _act(agent, inputs, generator)
        drawn = {f"noise/{index}": draw for index, draw in enumerate(noise.drawn)}
        yield inputs | {name: x for name, (_, x) in drawn.items()}, outputs, {name: s for name, (s, _) in drawn.items()}


def _check(content: bytes, steps: list[tuple[Tensors, Tensors, dict[str, str]]]) -> None:
    session, differing = onnxruntime.InferenceSession(content), 0
    for inputs, outputs, _ in steps:
        found = session.run(list(outputs), {name: x.numpy() for name, x in inputs.items()})
        pairs = zip(found, outputs.values(), strict=True)
        close = [np.isclose(x, y.numpy(), _TOLERANCE, _TOLERANCE).reshape(len(x), -1).all(1) for x, y in pairs]
        differing += (~np.all(close, 0)).mean()
    if differing > 1:  # rounding may tip a choice between two near equals, now and then
        raise ZooError(
            f"onnxruntime differs from this agent in {differing / len(steps):.0%} of its steps. No file is written."
        )
