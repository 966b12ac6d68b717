"""The replay store. Each frame is kept once; stacks and windows are gathered when sampling.

`zoo.batch` says what a row holds. Time t counts rows from the start of the run, and all environments
(streams) write in step.
"""

import math
from typing import Any

import numpy as np
import torch

from zoo.batch import Arrays, Batch, Request, Tensors
from zoo.errors import ZooError
from zoo.memory import free_memory
from zoo.spaces import Spaces

FRAME = "frame/"  # sets a user's observation names apart from our own columns
_BYTES_IN_AN_UPLOAD = 2**28


class Replay:
    def __init__(self, spaces: Spaces, capacity: int, streams: int = 1) -> None:
        """`capacity` counts the rows of one stream."""
        self.spaces, self.capacity, self.streams = spaces, capacity, streams
        self.written = 0
        layout = _layout(spaces)
        self.row_bytes = streams * sum(math.prod(shape) * np.dtype(kind).itemsize for shape, kind in layout.values())
        if (size := capacity * self.row_bytes) > (free := free_memory()):
            raise ZooError(
                f"The replay needs {size / 1e9:.1f} GB and {free / 1e9:.1f} GB is free. "
                "Lower replay_capacity, steps or env.size."
            )
        # One more slot, never written: the zeros that pad a stack.
        self.columns: Arrays = {
            name: np.zeros((capacity * streams + 1, *shape), kind) for name, (shape, kind) in layout.items()
        }

        self._mirror: Tensors = {}
        self._mirrored = 0  # rows

    def mirror_on(self, device: torch.device) -> None:
        """Keep the observations on a GPU too, if they take under half its free memory. Batches are gathered there."""
        columns = {FRAME + name: torch.from_numpy(self.columns[FRAME + name]) for name in self.spaces.frame_shapes}
        if device.type == "cuda" and 2 * sum(x.nbytes for x in columns.values()) < torch.cuda.mem_get_info(device)[0]:
            self._mirror = {name: torch.zeros_like(x, device=device) for name, x in columns.items()}

    @property
    def oldest(self) -> int:
        return max(0, self.written - self.capacity)

    @property
    def earliest_start(self) -> int:
        """The first row whose whole stack is still held."""
        return self.oldest + self.spaces.frames - 1 if self.oldest else 0

    def slot(self, time: Any, stream: Any) -> Any:
        return time % self.capacity * self.streams + stream

    def add(self, rows: list[dict[str, Any]]) -> None:
        """Append a row to each stream."""
        for stream, row in enumerate(rows):
            slot = self.slot(self.written, stream)
            for name, column in self.columns.items():
                column[slot] = row[name]
        self.written += 1

    def cut_episode(self, stream: int) -> None:
        """End a stream's episode at its newest row, as a time limit would."""
        self.columns["last"][self.slot(self.written - 1, stream)] = True

    def episode_numbers(self, time: np.ndarray, stream: np.ndarray) -> np.ndarray:
        """From 0, among the episodes that are held, with the streams taking turns."""
        starts = self.columns["age"][self.slots(self.oldest, self.written)].reshape(-1, self.streams) == 0
        return (starts.cumsum(0) - starts[0])[time - self.oldest, stream] * self.streams + stream

    def window(self, start: np.ndarray, stream: np.ndarray, length: int, cross: bool) -> tuple[np.ndarray, ...]:
        """The times (T, B) of windows, and which of them are no repeat of an episode's last row."""
        time = start + np.arange(length)[:, None]
        valid = np.ones(time.shape, bool)
        if not cross:
            valid[1:] = ~np.logical_or.accumulate(self.columns["last"][self.slot(time[:-1], stream)])
            time = np.minimum(time, start + valid.sum(0) - 1)
        return time, valid

    def gather(self, start: np.ndarray, stream: np.ndarray, weight: np.ndarray, request: Request) -> Batch:
        time, valid = self.window(start, stream, request.length, cross=request.draw in ("sequence", "newest"))
        slots = self.slot(time, stream)
        observed = slice(None) if request.observed is None else list(request.observed)
        age = self.columns["age"][slots]

        back = np.arange(self.spaces.frames)[::-1]
        reach = age[observed][..., None]
        stacks = self.slot(time[observed][..., None] - np.minimum(back, reach), stream[:, None])
        if self.spaces.padding == "zero":
            stacks = np.where(back > reach, self.capacity * self.streams, stacks)

        self._update_mirror()

        def take(name: str, index: np.ndarray) -> torch.Tensor:
            if (mirror := self._mirror.get(name)) is not None:
                return mirror.index_select(0, _sent(index.ravel(), mirror)).unflatten(0, index.shape)
            return torch.from_numpy(self.columns[name].take(index, axis=0))

        return Batch(
            obs={name: take(FRAME + name, stacks) for name in self.spaces.frame_shapes},
            action=take("action", slots),
            reward=take("reward", slots),
            first=torch.from_numpy(age == 0),
            last=take("last", slots),
            terminal=take("terminal", slots),
            valid=torch.from_numpy(valid),
            weight=torch.from_numpy(weight.astype(np.float32)),
            extras={name: take(FRAME + name, slots[observed]) for name in request.extras},
        )

    def read(self, start: int, stop: int) -> Arrays:
        """Copies of the rows from `start` to `stop`, for saving."""
        return {name: column[self.slots(start, stop)] for name, column in self.columns.items()}

    def restore(self, start: int, rows: Arrays) -> None:
        """Put back what `read` gave, oldest piece first."""
        self.written, self._mirrored = start + len(rows["age"]) // self.streams, 0
        for name, column in self.columns.items():
            column[self.slots(start, self.written)] = rows[name]

    def slots(self, start: int, stop: int) -> np.ndarray:
        return self.slot(np.arange(start, stop)[:, None], np.arange(self.streams)).ravel()

    def _update_mirror(self) -> None:
        rows = max(1, _BYTES_IN_AN_UPLOAD // self.row_bytes)
        for name, mirror in self._mirror.items():
            for start in range(max(self._mirrored, self.oldest), self.written, rows):
                slots = self.slots(start, min(start + rows, self.written))
                mirror.index_copy_(0, _sent(slots, mirror), _sent(self.columns[name][slots], mirror))
        self._mirrored = self.written


def _sent(values: np.ndarray, beside: torch.Tensor) -> torch.Tensor:
    return torch.from_numpy(values).to(beside.device, non_blocking=True)


def _layout(spaces: Spaces) -> dict[str, tuple[tuple[int, ...], type]]:
    return {
        **{
            FRAME + name: (shape, np.uint8 if name in spaces.images else np.float32)
            for name, shape in (spaces.frame_shapes | spaces.extras).items()
        },
        "action": ((), np.int64) if spaces.discrete else ((spaces.actions,), np.float32),
        "reward": ((), np.float32),
        "age": ((), np.int32),  # rows since the episode's first
        "last": ((), np.bool_),
        "terminal": ((), np.bool_),
    }
