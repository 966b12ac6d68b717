"""What every method is: a schedule, an update and a policy. It holds no env, buffer, logger or file."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from pytorch_lightning import LightningModule
from torch import Generator, Tensor
from torch.optim import Optimizer

from zoo.batch import Arrays, Batch, Phase, Request, Tensors, Tick
from zoo.errors import ZooError
from zoo.seeding import derive
from zoo.spaces import Spaces


class Percept(NamedTuple):
    """What a policy is told at each decision, for B environments."""

    obs: Tensors  # (B, S, ...)
    reward: Tensor  # (B,) received on arrival
    first: Tensor  # (B,) bool: recurrent state must start afresh


class Update(NamedTuple):
    metrics: Tensors  # scalars, still on the device
    errors: Tensors  # for each prioritised request, the error of each window


class Method(LightningModule, ABC):
    env_spec: Any = None  # what `zoo.make_env` takes; set on a loaded agent

    def __init__(self, spaces: Spaces | Mapping[str, Any], seed: int) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.spaces, self.seed = Spaces.parse(spaces, "spaces"), seed
        self.updates = 0  # Lightning's global_step counts optimiser steps instead
        self._generators: dict[tuple[str, torch.device], Generator] = {}
        self._player = self.player(derive(seed, "act"))
        self._first = True

    @abstractmethod
    def schedule(self, decisions: int) -> list[Phase]:
        """How a budget of real decisions is spent."""

    @abstractmethod
    def update(self, phase: str, batches: dict[str, Batch], optimizers: list[Optimizer]) -> Update:
        """One update: fixed shapes, no host reads, and no branch on a tensor's value."""

    @abstractmethod
    def policy(self, percept: Percept, memory: Tensors, behaviour: str, generator: Generator) -> Tensor:
        """Actions to "explore" or "evaluate" with. A recurrent policy keeps its state (B, ...) in `memory`."""

    @abstractmethod
    def features(self, obs: Tensors) -> Tensor:
        """The learned representation (B, F)."""

    def held_out_requests(self) -> dict[str, Request]:
        return {}

    def held_out_metrics(self, batches: dict[str, Batch], index: int) -> Tensors:
        """How the self-supervised heads do on one batch from episodes that training never saw."""
        return {}

    def training_step(self, tick: Tick) -> Any:
        if not tick.batches:
            return None
        for (name, _), generator in self._generators.items():
            generator.manual_seed(derive(self.seed, name, self.updates))
        optimizers: Any = self.optimizers()
        update = self.update(tick.phase, tick.batches, optimizers if isinstance(optimizers, list) else [optimizers])
        self.updates += 1
        for name, errors in update.errors.items():
            tick.reprioritise(name, errors)
        return {"metrics": {name: value.detach() for name, value in update.metrics.items()}}

    def generator(self, name: str) -> Generator:
        """The random stream of one part in this update, untouched by what other parts draw."""
        key = (name, self.device)
        if key not in self._generators:
            self._generators[key] = Generator(self.device).manual_seed(derive(self.seed, name, self.updates))
        return self._generators[key]

    @contextmanager
    def initialising(self, name: str) -> Iterator[None]:
        """Weights made in this block depend on the seed and `name` alone."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(derive(self.seed, "weights", name))
            yield

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["updates"] = self.updates
        checkpoint["torch_rng"] = torch.get_rng_state()  # ours never use it, but a user's dropout may

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.updates = checkpoint["updates"]
        torch.set_rng_state(checkpoint["torch_rng"].cpu())
        # The datamodule knows where the schedule stands. Lightning's own count would end the epoch early.
        checkpoint.pop("loops", None)
        checkpoint["epoch"] = 0

    def player(self, seed: int) -> "Player":
        return Player(self, seed)

    def reset(self) -> None:
        """Start a new episode."""
        self._first = True

    def act(self, obs: Mapping[str, Any], reward: float = 0.0) -> Any:
        """The evaluation policy's action for one observation from `zoo.make_env`, or for a batch of them."""
        batch, single = self._batched(obs)
        size = len(next(iter(batch.values())))
        actions = self._player(batch, np.full(size, reward, np.float32), np.full(size, self._first), "evaluate")
        self._first = False
        return actions[0] if single else actions

    @torch.no_grad()
    def encode(self, obs: Mapping[str, Any]) -> Tensor:
        """Features (F,) of one observation, or (B, F) of a batch."""
        batch, single = self._batched(obs)
        features = self.features({name: torch.as_tensor(x, device=self.device) for name, x in batch.items()})
        return features[0] if single else features

    def _batched(self, obs: Mapping[str, Any]) -> tuple[Arrays, bool]:
        shapes = {name: (self.spaces.frames, *shape) for name, shape in self.spaces.frame_shapes.items()}
        expected = f"This agent takes observations shaped {shapes}, as zoo.make_env(agent.env_spec) gives them"
        if not isinstance(obs, Mapping) or not obs.keys() >= shapes.keys():
            raise ZooError(f"{expected}; got {list(obs) if isinstance(obs, Mapping) else type(obs).__name__}.")
        batch, single = {}, True
        for name, shape in shapes.items():
            x = obs[name].numpy(force=True) if isinstance(obs[name], Tensor) else np.asarray(obs[name])
            single, image = x.shape == shape, name in self.spaces.images
            if not (single or x.shape[1:] == shape) or (image and x.dtype != np.uint8):
                raise ZooError(f"{expected}, with uint8 images; '{name}' is {x.dtype} {x.shape}.")
            batch[name] = np.array(x.reshape(-1, *shape), np.uint8 if image else np.float32)
        return batch, single


class Player:
    """A method acting in a batch of environments, always in fp32, so a saved agent repeats its score."""

    def __init__(self, method: Method, seed: int) -> None:
        self._method, self._seed = method, seed
        self._memory: Tensors = {}
        self._calls = 0

    @torch.no_grad()
    def __call__(self, obs: Arrays, reward: np.ndarray, first: np.ndarray, behaviour: str) -> np.ndarray:
        device = self._method.device
        percept = Percept(
            {name: torch.from_numpy(x).to(device) for name, x in obs.items()},
            torch.from_numpy(reward).to(device),
            torch.from_numpy(first).to(device),
        )
        generator = Generator(device).manual_seed(derive(self._seed, self._calls))
        self._calls += 1
        self._memory = {name: state.to(device) for name, state in self._memory.items()}
        return self._method.policy(percept, self._memory, behaviour, generator).cpu().numpy()

    def keep(self, rows: list[int]) -> None:
        """Go on with these environments only."""
        self._memory = {name: state[rows] for name, state in self._memory.items()}

    def state_dict(self) -> dict[str, Any]:
        return {"memory": self._memory, "calls": self._calls}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._memory, self._calls = state["memory"], state["calls"]
