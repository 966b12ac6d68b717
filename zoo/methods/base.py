"""What every method is: a schedule, an update and a policy. It holds no env, buffer, logger or file."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from pytorch_lightning import LightningModule
from torch import Generator, Tensor
from torch.optim import Optimizer

from zoo.batch import Arrays, Batch, Phase, Request, Tensors, Tick, Update
from zoo.errors import ZooError
from zoo.methods.graphs import Graphs
from zoo.nn.encoder import Encoder
from zoo.own import may_be_captured
from zoo.seeding import derive
from zoo.settings import Settings
from zoo.spaces import Spaces


class Percept(NamedTuple):
    """What a policy is told at each decision, for B environments."""

    obs: Tensors  # (B, S, ...)
    reward: Tensor  # (B,) received on arrival
    first: Tensor  # (B,) bool: recurrent state must start afresh


def recall(memory: Tensors, first: Tensor, sizes: Mapping[str, int]) -> list[Tensor]:
    """A recurrent policy's vectors (B, size). They are zero where an episode starts."""
    return [
        memory[name] * ~first[:, None] if name in memory else torch.zeros(len(first), size, device=first.device)
        for name, size in sizes.items()
    ]


def shares(total: int, count: int) -> list[int]:
    """As even as whole numbers allow, the larger ones first."""
    return [total // count + (index < total % count) for index in range(count)]


def warm_up_then_learn(
    decisions: int, warmup: int, ratio: float, requests: dict[str, Request], behaviour: str = "random", chunk: int = 1
) -> list[Phase]:
    """An off-policy schedule, with `ratio` updates for each decision after the warm-up."""
    warmup = min(warmup, decisions // 2)
    updates = int((decisions - warmup) * ratio)
    if warmup < (longest := max(request.length for request in requests.values())) or not updates:
        raise ZooError(
            f"{warmup} decisions of warm-up and {updates} updates are too few to learn from windows of "
            f"{longest} rows. Raise steps, warmup_decisions or updates_per_decision."
        )
    return [
        Phase("warm-up", warmup, behaviour=behaviour),
        Phase("learn", decisions - warmup, updates, requests, chunk=chunk),
    ]


class Method(LightningModule, ABC):
    own_objectives: ClassVar[tuple[str, ...] | None] = ()  # None where no objective has a meaning
    objective_defaults: ClassVar[dict[str, dict[str, Any]]] = {}  # where they differ from the objectives' own
    section: ClassVar[tuple[str, type[Settings]] | None] = None  # settings beside its learner's: their name and class
    capturable: ClassVar[bool] = False  # true lets a run replay a method of your own as CUDA graphs
    env_spec: Any = None  # what `zoo.make_env` takes; set on a loaded agent

    def __init__(self, spaces: Spaces | Mapping[str, Any], seed: int) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.spaces, self.seed = Spaces.parse(spaces, "spaces"), seed
        self.updates = 0  # Lightning's global_step counts optimiser steps instead
        self._generators: dict[tuple[str, torch.device], Generator] = {}
        self._player = self.player(derive(seed, "act"))
        self._first = True
        self._owners: dict[str, int] = {}
        self._graphs: Graphs | None = None

    @classmethod
    @abstractmethod
    def core(cls, backbone: str, spaces: Spaces) -> tuple[str, type[Settings]]:
        """The name of the learner at its heart, under which users set it, and the class of its `settings`."""

    @classmethod
    def objectives_for(cls, backbone: str, spaces: Spaces, options: Any) -> tuple[str, ...]:
        """Its own objectives. `options` are the settings of its `section`."""
        return cls.own_objectives or ()

    @property
    def stored_memory(self) -> int:
        """The size of the policy's state, where the replay must keep it: `memory[MEMORY]` before each row."""
        return 0

    def replayed(self, decisions: int) -> int:
        """How many of a budget's latest decisions it may ask for."""
        return decisions

    @property
    def num_envs(self) -> int:
        """How many environments it trains in."""
        return 1

    @property
    def extendable(self) -> bool:
        """Whether a finished run may go on to a larger budget: its last phase must be one that simply lasts longer."""
        return True

    @property
    def tasks(self) -> list[str]:
        """The tasks that it can pursue beside its env's own."""
        return []

    def pursue(self, task: str | None) -> None:
        """Act for one of `tasks` from now on, or with None for the env's own."""
        if task is not None and task not in self.tasks:
            others = f"Its other tasks are: {', '.join(self.tasks)}" if self.tasks else "It knows only its env's own"
            raise ZooError(f"This agent has not learned the task '{task}'. {others}.")

    @abstractmethod
    def optimizers_by_part(self) -> dict[str, list[Optimizer]]:
        """`by_part` sorts the list that `update` gets in the same way."""

    @abstractmethod
    def schedule(self, decisions: int) -> list[Phase]:
        """How a budget of real decisions is spent."""

    @abstractmethod
    def update(self, phase: str, batches: dict[str, Batch], optimizers: list[Optimizer]) -> Update:
        """One update: fixed shapes, no host reads, and no branch on a tensor's value."""

    def periods(self, phase: str) -> tuple[int, ...] | None:
        """For CUDA graphs: the phase's updates are all alike, but for steps taken where one of these divides `updates`.

        None where they read the device, or differ in any other way.
        """
        return None

    @abstractmethod
    def policy(self, percept: Percept, memory: Tensors, behaviour: str, generator: Generator) -> Tensor:
        """Actions to "explore" or "evaluate" with. A recurrent policy keeps its state (B, ...) in `memory`."""

    @property
    def steady_policy(self) -> bool:
        """For CUDA graphs: from now on `policy` reads nothing that changes but its arguments and the weights."""
        return False

    @abstractmethod
    def features(self, obs: Tensors) -> Tensor:
        """The learned representation (B, F)."""

    @property
    @abstractmethod
    def eye(self) -> Encoder:
        """The encoder through which its policy sees."""

    def held_out_requests(self) -> dict[str, Request]:
        return {}

    def held_out_metrics(self, batches: dict[str, Batch], index: int) -> Tensors:
        """How the self-supervised heads do on one batch from episodes that training never saw."""
        return {}

    def encoder_gradients(self, batches: dict[str, Batch], index: int) -> Tensors:
        """The norm of each weighted loss's gradient in the shared encoder. It changes nothing."""
        return {}

    def configure_optimizers(self) -> list[Optimizer]:
        owned = self.optimizers_by_part()
        self._owners = {name: len(optimizers) for name, optimizers in owned.items()}
        return [optimizer for optimizers in owned.values() for optimizer in optimizers]

    def by_part(self, optimizers: list[Optimizer]) -> dict[str, list[Optimizer]]:
        rest = iter(optimizers)
        return {name: list(islice(rest, count)) for name, count in self._owners.items()}

    def training_step(self, tick: Tick) -> Any:
        if not tick.batches:
            return None
        optimizers: Any = self.optimizers()
        update = self.learn(tick.phase, tick.batches, optimizers if isinstance(optimizers, list) else [optimizers])
        for name, errors in update.errors.items():
            tick.reprioritise(name, errors)
        return {"metrics": update.metrics}

    def learn(self, phase: str, batches: dict[str, Batch], optimizers: list[Optimizer]) -> Update:
        """Seed the next update's random streams, take it, and count it."""
        for (name, _), generator in self._generators.items():
            generator.manual_seed(derive(self.seed, name, self.updates))
        if self.device.type == "cuda":
            torch.cuda.default_generators[self.device.index].manual_seed(derive(self.seed, "global", self.updates))

        def update(batches: dict[str, Batch]) -> Update:
            metrics, errors = self.update(phase, batches, optimizers)
            return Update({name: value.detach() for name, value in metrics.items()}, errors)

        if self._graphs and (periods := self.periods(phase)) is not None:
            kind = (phase, *(self.updates % period == 0 for period in periods))
            generators = [generator for (_, device), generator in self._generators.items() if device == self.device]
            result = self._graphs.run(kind, update, batches, generators)
        else:
            result = update(batches)
        self.updates += 1
        return result

    @torch.no_grad()
    def decide(self, percept: Percept, memory: Tensors, behaviour: str, seed: int) -> tuple[Tensor, Tensors]:
        """The policy's actions, and its next memory."""
        generator = self.generator("decide").manual_seed(seed)

        def decision(inputs: tuple[Percept, Tensors]) -> tuple[Tensor, Tensors]:
            memory = dict(inputs[1])
            return self.policy(inputs[0], memory, behaviour, generator), memory

        # An evaluation's batch shrinks as its episodes end, and every size would need a graph.
        if self._graphs and self.steady_policy and behaviour != "evaluate":
            return self._graphs.run(("decide", behaviour, *memory), decision, (percept, memory), [generator])
        return decision((percept, memory))

    @contextmanager
    def capturing(self, enabled: bool = True) -> Iterator[None]:
        """In this block updates and decisions are replayed as CUDA graphs, so weights may change only in place."""
        self._graphs = Graphs() if enabled and may_be_captured(self) else None
        try:
            yield
        finally:
            self._graphs = None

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

    @contextmanager
    def global_noise(self, name: str) -> Iterator[None]:
        """What this block draws from torch's global generator, as dropout does, depends on this update alone.

        A GPU's generator cannot be seeded inside a graph, so `learn` does that.
        """
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(derive(self.seed, "global", name, self.updates))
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

    def player(self, seed: int) -> Player:
        return Player(self, seed)

    def reset(self) -> None:
        """Start a new episode."""
        self._player.forget()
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

    def __call__(self, obs: Arrays, reward: np.ndarray, first: np.ndarray, behaviour: str) -> np.ndarray:
        device = self._method.device
        percept = Percept(
            {name: torch.from_numpy(x).to(device) for name, x in obs.items()},
            torch.from_numpy(reward).to(device),
            torch.from_numpy(first).to(device),
        )
        memory = {name: state.to(device) for name, state in self._memory.items()}
        actions, self._memory = self._method.decide(percept, memory, behaviour, derive(self._seed, self._calls))
        self._calls += 1
        return actions.cpu().numpy()

    def recalled(self, name: str) -> np.ndarray | None:
        return self._memory[name].numpy(force=True) if name in self._memory else None

    def forget(self) -> None:
        self._memory = {}

    def keep(self, rows: list[int]) -> None:
        """Go on with these environments only."""
        self._memory = {name: state[rows] for name, state in self._memory.items()}

    def state_dict(self) -> dict[str, Any]:
        return {"memory": self._memory, "calls": self._calls}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._memory, self._calls = state["memory"], state["calls"]
