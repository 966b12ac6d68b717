"""Whole updates as CUDA graphs: one launch for the forward pass, the backward pass and the optimisers' steps."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable

import torch
from torch import Generator, Tensor

from zoo.batch import Batch, Update

Batches = dict[str, Batch]
_PLAIN_UPDATES = 2  # of each kind, in which kernels are compiled and optimisers make their state


class Graphs:
    """One graph for each kind of update. A replay runs no Python: it sees new batches, weights and seeds only."""

    def __init__(self) -> None:
        self._stream = torch.cuda.Stream()  # a capture needs one of its own, and autograd keeps to the one that it met
        self._seen: Counter[Hashable] = Counter()
        self._graphs: dict[Hashable, _Graph] = {}

    def run(
        self, kind: Hashable, update: Callable[[Batches], Update], batches: Batches, generators: Iterable[Generator]
    ) -> Update:
        """`update(batches)`, which draws from `generators` and torch's global one."""
        kind = (kind, *(x.shape for x in _tensors(batches)))
        self._seen[kind] += 1
        if self._seen[kind] <= _PLAIN_UPDATES:
            torch.cuda.synchronize()
            with torch.cuda.stream(self._stream):
                result = update(batches)
            torch.cuda.synchronize()
            return result
        if kind not in self._graphs:
            self._graphs[kind] = _Graph(update, batches, generators, self._stream)
        return self._graphs[kind].replay(batches)


class _Graph:
    def __init__(
        self,
        update: Callable[[Batches], Update],
        batches: Batches,
        generators: Iterable[Generator],
        stream: torch.cuda.Stream,
    ) -> None:
        inputs = {name: batch.map(torch.clone) for name, batch in batches.items()}
        self._graph, self._inputs = torch.cuda.CUDAGraph(), _tensors(inputs)
        for generator in generators:
            self._graph.register_generator_state(generator)
        with torch.cuda.graph(self._graph, stream=stream):  # this records, and computes nothing
            metrics, self._errors = update(inputs)
            self._names, self._metrics = list(metrics), torch.stack(list(metrics.values()))

    def replay(self, batches: Batches) -> Update:
        torch._foreach_copy_(self._inputs, _tensors(batches))
        self._graph.replay()
        # The next replay overwrites the outputs, and metrics are read later than that.
        return Update(dict(zip(self._names, self._metrics.clone(), strict=True)), self._errors)


def _tensors(batches: Batches) -> list[Tensor]:
    fields = (field for batch in batches.values() for field in batch)
    return [x for field in fields for x in (field.values() if isinstance(field, dict) else [field])]
