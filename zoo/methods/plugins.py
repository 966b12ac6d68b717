"""The objectives that a method carries, and the bookkeeping that is the same on every host."""

from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch import Generator, Tensor, nn
from torch.optim import Optimizer

from zoo.batch import Batch, Request, Tensors
from zoo.methods.base import Method
from zoo.objectives import Encoded, Host, Objective, objective_class, short_name


class Plugins(nn.ModuleDict):
    """`parts` holds them by their short names. Each draws from a stream of its own."""

    def __init__(self, method: Method, host: Host, objectives: Mapping[str, Mapping[str, Any]] | None) -> None:
        wanted: dict[str, Mapping[str, Any]] = {name: {} for name in method.own_objectives or ()} | dict(
            objectives or {}
        )
        parts: dict[str, Objective] = {}
        for name, values in wanted.items():
            plugin, short = objective_class(name), short_name(name)
            with method.initialising(short):
                parts[short] = plugin(host, plugin.Settings.parse(values, short))
        super().__init__(parts)
        self.parts, self._host, self._generator = parts, host, method.generator
        self.plain = {name: parts[short_name(name)].settings.plain() for name in wanted}

    @property
    def give_bonus(self) -> bool:
        return any(part.gives_bonus for part in self.parts.values())

    def requests(self) -> dict[str, Request]:
        return {name: part.request for name, part in self.parts.items() if part.request}

    def optimizers(self) -> dict[str, list[Optimizer]]:
        return {name: part.optimizers() for name, part in self.parts.items()}

    @torch.no_grad()
    def with_bonus(self, batch: Batch, metrics: Tensors) -> Batch:
        reward = batch.reward
        for name, part in self.parts.items():
            if part.gives_bonus:
                bonus = part.settings.weight * part.bonus(batch, self._generator(name))
                reward = torch.cat([reward[:1], reward[1:] + bonus])
                metrics[f"{name}/bonus"] = bonus.mean()
        return batch._replace(reward=reward)

    def joint_losses(self, batch: Batch, batches: dict[str, Batch], encoded: Encoded, metrics: Tensors) -> list[Tensor]:
        """The weighted losses that are added to the host's own."""
        joint = [name for name, part in self.parts.items() if not part.settings.separate_encoder_lr]
        return self._losses(joint, batch, batches, encoded, metrics)

    def step(
        self,
        batch: Batch,
        batches: dict[str, Batch],
        view: Tensors,
        optimizers: Mapping[str, list[Optimizer]],
        update: int,
        metrics: Tensors,
    ) -> None:
        """Call it after the host's own step."""
        for name, part in self.parts.items():
            if part.settings.separate_encoder_lr:  # the encoder has just moved, so its features are stale
                encoded = Encoded(view, self._host.encoder(view))
                torch.autograd.backward(self._losses([name], batch, batches, encoded, metrics))
            part.step(batches.get(name, batch), optimizers[name], self._generator(name), update)

    def held_out(self, batch: Batch, batches: dict[str, Batch], encoded: Encoded, generator: Generator) -> Tensors:
        return {
            f"{name}/{key}": value
            for name, part in self.parts.items()
            for key, value in part.loss(batches.get(name, batch), encoded, generator).items()
        }

    def _losses(
        self, names: Iterable[str], batch: Batch, batches: dict[str, Batch], encoded: Encoded, metrics: Tensors
    ) -> list[Tensor]:
        losses = []
        for name in names:
            part = self.parts[name]
            scalars = part.loss(batches.get(name, batch), encoded, self._generator(name))
            metrics.update({f"{name}/{key}": value for key, value in scalars.items()})
            losses += [part.settings.weight * scalars["loss"]] if "loss" in scalars else []
        return losses
