"""Depth prediction (Mirowski et al. 2017, arXiv:1611.03673, section 2.1).

A coarse depth map is predicted from the encoder (D1), from the recurrent state (D2), or from both: as one of eight
bands in each cell, or by regression. The edges of the bands are the octiles of the depths seen so far.
"""

from typing import Literal

import torch
import torch.nn.functional as F
from pydantic import NonNegativeFloat, PositiveInt
from torch import Generator, Tensor, nn
from torch.optim import Optimizer

from zoo.batch import Batch, Tensors
from zoo.errors import ZooError
from zoo.nn.compiling import compilable
from zoo.nn.layers import Style, dense
from zoo.nn.measures import Frequencies, Running, explained, share
from zoo.objectives.base import Encoded, Host, Objective, ObjectiveSettings

MAP, CELLS, BANDS = (4, 16), 64, 8


class DepthSettings(ObjectiveSettings):
    weight: NonNegativeFloat = 0.3
    reads: Literal["auto", "encoder", "state", "both"] = "auto"  # auto: both, where there is a state
    state_weight: NonNegativeFloat = 1.0  # D2's loss beside D1's
    target: Literal["bands", "regression"] = "bands"
    hidden: tuple[PositiveInt, ...] = (128,)
    style: Style = Style()


class Depth(Objective):
    Settings = DepthSettings
    settings: DepthSettings

    def __init__(self, host: Host, s: DepthSettings) -> None:
        super().__init__(host, s)
        self.need_extra("depth", "depth", "DMControl and ViZDoom have it, with env.extras=[depth]; Atari has none.")
        if len(shape := host.spaces.extras["depth"]) != 2:
            raise ZooError(f"depth needs a map of shape (H, W), and this env's 'depth' has the shape {shape}.")
        sizes = {} if s.reads == "state" else {"encoder": host.encoder.features}
        if s.reads in ("state", "both") or (s.reads == "auto" and host.state_size):
            sizes["state"] = self.need_states("depth")
        outputs = CELLS * (BANDS if s.target == "bands" else 1)
        self.heads = nn.ModuleDict({name: dense(size, s.hidden, outputs, s.style) for name, size in sizes.items()})
        self.edges = Running(torch.arange(1.0, BANDS), rate=1e-4)
        self.frequencies = Frequencies(CELLS, BANDS)

    def loss(self, batch: Batch, encoded: Encoded, generator: Generator) -> Tensors:
        losses, measures = self._predict(encoded._replace(view={}), batch.extras["depth"])
        return {"loss": losses.mean()} | measures

    def errors(self, batch: Batch, generator: Generator) -> Tensor:
        encoded = self.host.follow(self.embed_rows(batch), batch)
        return self._predict(encoded._replace(view={}), batch.extras["depth"])[0][1:]

    def step(self, batch: Batch, optimizers: list[Optimizer], generator: Generator, update: int) -> None:
        super().step(batch, optimizers, generator, update)
        depth = _cells(batch.extras["depth"][:1])
        self.edges.observe(depth.flatten().sort().values.view(BANDS, -1)[1:, 0])
        self.frequencies.observe(self._bands(depth))

    @compilable
    def _predict(self, encoded: Encoded, maps: Tensor) -> tuple[Tensor, Tensors]:
        """The losses (K, B) of the rows that the backbone has encoded."""
        s, edges = self.settings, self.edges.mean
        inputs = {"encoder": encoded.features[None] if encoded.embeddings is None else encoded.embeddings}
        depth = _cells(maps[: len(inputs["encoder"])])
        bands, scaled = self._bands(depth), (depth - edges[BANDS // 2 - 1]) / (edges[-1] - edges[0]).clamp(min=1e-6)
        losses = torch.zeros_like(depth[..., 0])
        measures = {"chance": share(bands == self.frequencies.commonest)} if s.target == "bands" else {}
        for name, head in self.heads.items():
            outputs, weight = head(inputs.get(name, encoded.states)).float(), 1 if name in inputs else s.state_weight
            if s.target == "bands":
                logits = outputs.unflatten(-1, (BANDS, CELLS))
                each = F.cross_entropy(logits.flatten(0, 1), bands.flatten(0, 1), reduction="none").view_as(depth)
                measures[f"{name}_accuracy"] = share(logits.argmax(-2) == bands)
            else:
                each = 0.5 * (outputs - scaled).square()
                measures[f"{name}_explained"] = explained(outputs.flatten(0, 1), scaled.flatten(0, 1))
            losses = losses + weight * each.mean(-1)
        return losses, measures

    def _bands(self, depth: Tensor) -> Tensor:
        return (depth[..., None] > self.edges.mean).sum(-1)


def _cells(maps: Tensor) -> Tensor:
    return F.adaptive_avg_pool2d(maps, MAP).flatten(2)
