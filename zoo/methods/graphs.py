"""CUDA graphs: one launch for a whole update, with its backward pass and optimisers' steps, or for a decision."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from typing import Any

import torch
from torch import Generator
from torch.utils._pytree import tree_leaves, tree_map

_PLAIN_CALLS = 2  # of each kind, in which kernels are compiled and optimisers make their state


class Graphs:
    """One graph for each kind of call. A replay runs no Python: it sees new inputs, weights and seeds only."""

    def __init__(self) -> None:
        self._stream = torch.cuda.Stream()  # a capture needs one of its own, and autograd keeps to the one that it met
        self._seen: Counter[Hashable] = Counter()
        self._graphs: dict[Hashable, _Graph] = {}

    def run[In, Out](
        self, kind: Hashable, function: Callable[[In], Out], inputs: In, generators: Iterable[Generator]
    ) -> Out:
        """`function(inputs)`, of tensors in tuples and dicts. It draws from `generators` and torch's global one."""
        leaves = tree_leaves(inputs)
        kind = (kind, *(x.shape for x in leaves))
        self._seen[kind] += 1
        if self._seen[kind] <= _PLAIN_CALLS:
            torch.cuda.synchronize()
            with torch.cuda.stream(self._stream):
                result = function(inputs)
            torch.cuda.synchronize()
            return result
        if kind not in self._graphs:
            self._graphs[kind] = _Graph(function, inputs, generators, self._stream)
        return self._graphs[kind].replay(leaves)


class _Graph:
    def __init__(
        self, function: Callable[[Any], Any], inputs: Any, generators: Iterable[Generator], stream: torch.cuda.Stream
    ) -> None:
        inputs = tree_map(torch.clone, inputs)
        self._graph, self._inputs = torch.cuda.CUDAGraph(), tree_leaves(inputs)
        for generator in generators:
            self._graph.register_generator_state(generator)
        with torch.cuda.graph(self._graph, stream=stream):  # this records, and computes nothing
            self._outputs = function(inputs)

    def replay(self, leaves: list[torch.Tensor]) -> Any:
        torch._foreach_copy_(self._inputs, leaves)
        self._graph.replay()
        return tree_map(torch.clone, self._outputs)  # the next replay overwrites them
