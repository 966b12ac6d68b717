"""Ways to pick where the windows of a batch start. `zoo.batch.Request` describes each."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import torch
from numpy.random import Generator

from zoo.batch import Batch, Request
from zoo.data.replay import Replay
from zoo.errors import ZooError

Starts = tuple[np.ndarray, np.ndarray]  # the time and the stream of each window


class Sampler(ABC):
    def __init__(self, replay: Replay, request: Request) -> None:
        self.replay, self.request = replay, request
        if missing := set(request.extras) - set(replay.spaces.extras):
            raise ZooError(f"The method needs the extras {sorted(missing)}. List them in env.extras, if it has them.")
        if replay.capacity < (least := 2 * (request.length + replay.spaces.frames)):
            raise ZooError(f"replay_capacity must be at least {least} for windows of {request.length} rows.")

    def sample(self, rng: Generator, progress: float = 1.0) -> Batch:
        """`progress` is the share of the phase that is done."""
        start, stream = self._starts(rng)
        return self.replay.gather(start, stream, self._importance(len(start), progress), self.request)

    def reprioritise(self, errors: np.ndarray) -> None:  # noqa: B027
        """Take the errors of the batch sampled last."""

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:  # noqa: B027
        pass

    @abstractmethod
    def _starts(self, rng: Generator) -> Starts: ...

    def _importance(self, size: int, progress: float) -> np.ndarray:
        return np.ones(size)

    def _ready(self) -> np.ndarray:
        """For each stream, the time before which every window is whole or cut by its episode's end."""
        replay = self.replay
        newest = replay.slot(replay.written - 1, np.arange(replay.streams))
        running = np.where(replay.columns["last"][newest], 0, replay.columns["age"][newest] + 1)
        return replay.written - np.minimum(running, self.request.length - 1)

    def _nothing_to_sample(self) -> ZooError:
        return ZooError(f"The replay holds no window of {self.request.length} rows yet. Lengthen the warm-up.")


class Uniform(Sampler):
    def _starts(self, rng: Generator) -> Starts:
        replay, ready, size = self.replay, self._ready(), self.request.size
        if ready.max() <= replay.earliest_start:
            raise self._nothing_to_sample()
        earliest = max(replay.earliest_start, ready.min() - (self.request.recent or replay.written) - 1)
        start = stream = np.empty(0, np.int64)
        while len(start) < size:  # an episode's last row starts nothing, and two are never neighbours
            time = rng.integers(earliest, ready.max(), 2 * size)
            among = rng.integers(replay.streams, size=2 * size)
            good = (time < ready[among]) & ~replay.columns["last"][replay.slot(time, among)]
            start, stream = np.append(start, time[good]), np.append(stream, among[good])
        return start[:size], stream[:size]


class Sequence(Sampler):
    def _starts(self, rng: Generator) -> Starts:
        replay, size = self.replay, self.request.size
        if (stop := replay.written - self.request.length + 1) <= replay.earliest_start:
            raise self._nothing_to_sample()
        return rng.integers(replay.earliest_start, stop, size), rng.integers(replay.streams, size=size)


class Newest(Sampler):
    def _starts(self, rng: Generator) -> Starts:
        replay = self.replay
        if (start := replay.written - self.request.length) < 0:
            raise self._nothing_to_sample()
        return np.full(replay.streams, start), np.arange(replay.streams)


class Weights:
    """Draws slots in proportion to their weights. Two levels, so a batch takes a few NumPy calls."""

    BLOCK = 128

    def __init__(self, slots: int) -> None:
        self.blocks = np.zeros((-(-slots // self.BLOCK), self.BLOCK))
        self.values = self.blocks.reshape(-1)
        self.sums = np.zeros(len(self.blocks))

    def set(self, slots: np.ndarray, values: Any) -> None:
        self.values[slots] = values
        touched = np.unique(slots // self.BLOCK)
        self.sums[touched] = self.blocks[touched].sum(1)

    def draw(self, shares: np.ndarray) -> np.ndarray:
        """The slots at these shares, in [0, 1), of the total weight. Rounding never yields an empty slot."""
        ends = self.sums.cumsum()
        mass = np.minimum(shares * ends[-1], np.nextafter(ends[-1], 0))
        block = ends.searchsorted(mass, side="right")
        within = self.blocks[block].cumsum(1)
        rest = np.clip(mass - (ends[block] - self.sums[block]), 0, np.nextafter(within[:, -1], 0))
        return block * self.BLOCK + (within <= rest[:, None]).sum(1)


class _Weighted(Sampler):
    """A row has weight only while its window can be gathered, so no draw is ever rejected."""

    classes = 1

    def __init__(self, replay: Replay, request: Request) -> None:
        super().__init__(replay, request)
        self._tables = [Weights(replay.capacity * replay.streams) for _ in range(self.classes)]
        self._admitted = np.zeros(replay.streams, np.int64)
        self._expired = 0

    @abstractmethod
    def _admit(self, time: np.ndarray, stream: np.ndarray) -> None: ...

    def _catch_up(self) -> None:
        replay, earliest = self.replay, self.replay.earliest_start
        if earliest > self._expired:
            gone = replay.slots(max(self._expired, earliest - replay.capacity), earliest)
            for table in self._tables:
                table.set(gone, 0)
            self._expired = earliest
        ready, since = self._ready(), np.maximum(self._admitted, earliest)
        time, stream = np.broadcast_arrays(np.arange(since.min(), ready.max())[:, None], np.arange(replay.streams))
        new = (since <= time) & (time < ready) & ~replay.columns["last"][replay.slot(time, stream)]
        if new.any():
            self._admit(time[new], stream[new])
        self._admitted = ready
        if not any(table.sums.any() for table in self._tables):
            raise self._nothing_to_sample()

    def _locate(self, slots: np.ndarray) -> Starts:
        position, stream = np.divmod(slots, self.replay.streams)
        return self.replay.oldest + (position - self.replay.oldest) % self.replay.capacity, stream


class Prioritised(_Weighted):
    """Schaul et al. 2016 (arXiv:1511.05952), with one draw from each equal slice of the total priority."""

    def __init__(self, replay: Replay, request: Request) -> None:
        super().__init__(replay, request)
        self._priorities = self._tables[0]
        self._largest = 1.0
        self._drawn = np.empty(0, np.int64)

    def reprioritise(self, errors: np.ndarray) -> None:
        if np.isfinite(errors).all():  # otherwise the loss is not finite either, and the run stops on that
            priorities = np.maximum(errors.astype(np.float64), 1e-6) ** self.request.priority_exponent
            self._priorities.set(self._drawn, priorities)
            self._largest = max(self._largest, float(priorities.max()))

    def state_dict(self) -> dict[str, Any]:
        replay = self.replay
        held = self._priorities.values[: (replay.written - replay.oldest) * replay.streams]
        return {
            "priorities": torch.from_numpy(np.roll(held, -replay.slot(replay.oldest, 0))),  # by time: capacity may grow
            "admitted": self._admitted.tolist(),
            "expired": self._expired,
            "largest": self._largest,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        replay, priorities = self.replay, state["priorities"].numpy()
        self._priorities.set(
            replay.slots(replay.written - len(priorities) // replay.streams, replay.written), priorities
        )
        self._admitted[:], self._expired, self._largest = state["admitted"], state["expired"], state["largest"]

    def _admit(self, time: np.ndarray, stream: np.ndarray) -> None:
        self._priorities.set(self.replay.slot(time, stream), self._largest)

    def _starts(self, rng: Generator) -> Starts:
        self._catch_up()
        size = self.request.size
        self._drawn = self._priorities.draw((np.arange(size) + rng.random(size)) / size)
        return self._locate(self._drawn)

    def _importance(self, size: int, progress: float) -> np.ndarray:
        priorities, start = self._priorities.values[self._drawn], self.request.importance_start
        return (priorities.min() / priorities) ** (start + (1 - start) * progress)


class Whole(_Weighted):
    """Even draws among the windows of each class, and among the classes that have any."""

    def _classify(self, window: np.ndarray, valid: np.ndarray, stream: np.ndarray) -> np.ndarray:
        """The class of each window, or -1 for none."""
        return np.where(valid[-1], 0, -1)

    def _nothing_to_sample(self) -> ZooError:
        if self.request.split and self.request.split.held_out:
            return ZooError("There are too few episodes to hold one out. Raise steps, or set held_out_every=null.")
        return ZooError(
            f"No episode so far holds a window of {self.request.length} rows. "
            "Lengthen the warm-up, or if the episodes are that short, lower env.frames or the window's length."
        )

    def _admit(self, time: np.ndarray, stream: np.ndarray) -> None:
        window, valid = self.replay.window(time, stream, self.request.length, cross=False)
        kind = self._classify(window, valid, stream)
        if split := self.request.split:
            held_out = self.replay.episode_numbers(time, stream) % split.every == 1
            kind = np.where(held_out == split.held_out, kind, -1)
        for index, table in enumerate(self._tables):
            table.set(self.replay.slot(time, stream)[kind == index], 1)

    def _starts(self, rng: Generator) -> Starts:
        self._catch_up()
        present = [table for table in self._tables if table.sums.any()]
        counts = rng.multinomial(self.request.size, [1 / len(present)] * len(present))
        slots = [table.draw(rng.random(count)) for table, count in zip(present, counts, strict=True)]
        return self._locate(rng.permutation(np.concatenate(slots)))


class Balanced(Whole):
    classes = 3

    def _classify(self, window: np.ndarray, valid: np.ndarray, stream: np.ndarray) -> np.ndarray:
        return np.where(valid[-1], np.sign(self.replay.columns["reward"][self.replay.slot(window[-1], stream)]) + 1, -1)


class Skewed(Balanced):
    classes = 2

    def _classify(self, window: np.ndarray, valid: np.ndarray, stream: np.ndarray) -> np.ndarray:
        return np.where(valid[-1], super()._classify(window, valid, stream) != 1, -1)


class Opening(Whole):
    def _classify(self, window: np.ndarray, valid: np.ndarray, stream: np.ndarray) -> np.ndarray:
        return np.where(self.replay.columns["age"][self.replay.slot(window[0], stream)] == 0, 0, -1)


_SAMPLERS: dict[str, type[Sampler]] = {
    "uniform": Uniform,
    "prioritised": Prioritised,
    "whole": Whole,
    "opening": Opening,
    "balanced": Balanced,
    "skewed": Skewed,
    "sequence": Sequence,
    "newest": Newest,
}


def make_sampler(replay: Replay, request: Request) -> Sampler:
    return _SAMPLERS[request.draw](replay, request)
