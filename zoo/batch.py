"""The contract between a method and the loop: what it asks for, and what it gets.

Row t of the replay holds observation o_t, the action that LED to it, and the reward received ON ARRIVAL.
An episode of n decisions has n + 1 rows; its first has action 0 and reward 0.

Shapes: T rows in a window, K of them observed, B batch, S stacked frames, H x W x C an image,
A actions, F features.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol, runtime_checkable

import numpy as np
import torch
from torch import Tensor

Arrays = dict[str, np.ndarray]
Tensors = dict[str, Tensor]
Draw = Literal["uniform", "prioritised", "whole", "opening", "balanced", "skewed", "sequence", "newest"]

OPEN_LOOP = "open_loop"  # the held-out request on which a world model's predictions are tested and drawn


class Split(NamedTuple):
    """Every `every`-th episode is held out, from the second on."""

    every: int
    held_out: bool  # which side is wanted


@dataclass(frozen=True)
class Request:
    """A kind of batch: `size` windows of `length` rows. An n-step batch has length n + 1.

    uniform, prioritised: a window stays in its episode, and repeats the last row if that comes early.
    whole: only windows that fit into their episode.
    opening: as uniform, from the first row of an episode.
    balanced: whole windows of one episode, ending equally often in a zero, positive or negative reward.
    skewed: the same, but half end in a zero reward and half in any other.
    sequence: any consecutive rows, across episode ends.
    newest: the latest rows of every environment, for on-policy learning; `size` is ignored.
    """

    size: int
    length: int
    draw: Draw = "uniform"
    observed: tuple[int, ...] | None = None  # the rows whose observations are needed; None for all
    extras: tuple[str, ...] = ()
    recent: int | None = None  # uniform: start only in this many of the latest rows
    priority_exponent: float = 0.5
    importance_start: float = 0.4  # the correction's exponent rises from here to 1 over the phase
    split: Split | None = None  # for the draws of whole windows


class Batch(NamedTuple):
    obs: Tensors  # images (K, B, S, H, W, C) uint8; vectors (K, B, S, D)
    action: Tensor  # (T, B) int64 or (T, B, A)
    reward: Tensor  # (T, B), raw
    first: Tensor  # (T, B) bool: an episode starts here
    last: Tensor  # (T, B) bool: it ends here, for any reason
    terminal: Tensor  # (T, B) bool: no value lies beyond. A lost life is terminal; a time limit is not
    valid: Tensor  # (T, B) bool: false where the row only repeats the episode's last
    weight: Tensor  # (B,) importance weights
    extras: Tensors  # (K, B, ...)

    def observation(self, k: int) -> Tensors:
        return {name: stacks[k] for name, stacks in self.obs.items()}

    def rows(self) -> Tensors:
        """All observed stacks as one batch (K B, S, ...)."""
        return {name: stacks.flatten(0, 1) for name, stacks in self.obs.items()}

    def transitions(self) -> tuple[Tensors, Tensors]:
        """The stacks ((T - 1) B, S, ...) before and after each action, where all rows are observed."""
        before, after = (
            {k: x[rows].flatten(0, 1) for k, x in self.obs.items()} for rows in (slice(-1), slice(1, None))
        )
        return before, after

    @property
    def real(self) -> Tensor:
        """(T - 1, B) bool: the row leads to the next. An episode's last does not."""
        return ~self.last[:-1]

    def map(self, change: Callable[[Tensor], Tensor]) -> Batch:
        def changed(value: Any) -> Any:
            return {name: change(x) for name, x in value.items()} if isinstance(value, dict) else change(value)

        return Batch(*map(changed, self))

    def to(self, device: torch.device) -> Batch:
        return self.map(lambda x: x.to(device, non_blocking=device.type == "cuda"))


@dataclass(frozen=True)
class Phase:
    """A stretch of a method's schedule, with its updates spread evenly over its decisions."""

    name: str
    decisions: int = 0
    updates: int = 0
    requests: Mapping[str, Request] = field(default_factory=dict)
    behaviour: str = "explore"  # "random", or a behaviour that the method's policy knows
    chunk: int = 1  # decisions are collected this many at a time


class Tick(NamedTuple):
    """What `training_step` receives: one update's data, or none while the phase only collects."""

    phase: str
    batches: dict[str, Batch]
    reprioritise: Callable[[str, Tensor], None]  # takes a request's name and the error of each window


class Update(NamedTuple):
    metrics: Tensors  # scalars, still on the device
    errors: Tensors  # for each prioritised request, the error of each window


class Player(Protocol):
    """A policy acting in a batch of environments. It carries any recurrent state."""

    def __call__(self, obs: Arrays, reward: np.ndarray, first: np.ndarray, behaviour: str) -> np.ndarray: ...
    def recalled(self, name: str) -> np.ndarray | None: ...
    def keep(self, rows: list[int]) -> None: ...
    def state_dict(self) -> dict[str, Any]: ...
    def load_state_dict(self, state: dict[str, Any]) -> None: ...


class Learner(Protocol):
    """A method, as the datamodules and callbacks see it."""

    @property
    def num_envs(self) -> int: ...
    @property
    def stored_memory(self) -> int: ...
    @property
    def tasks(self) -> list[str]: ...
    def pursue(self, task: str | None) -> None: ...
    def schedule(self, decisions: int) -> list[Phase]: ...
    def replayed(self, decisions: int) -> int: ...
    def player(self, seed: int) -> Player: ...
    def held_out_requests(self) -> dict[str, Request]: ...
    def held_out_metrics(self, batches: dict[str, Batch], index: int) -> Tensors: ...
    def encoder_gradients(self, batches: dict[str, Batch], index: int) -> Tensors: ...


@runtime_checkable
class Predictor(Learner, Protocol):
    """A method with a world model."""

    def open_loop(self, batch: Batch) -> Tensors: ...
