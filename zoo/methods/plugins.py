"""The objectives that a method carries, and the bookkeeping that is the same on every host."""

import copy
from collections.abc import Container, Iterable, Mapping
from dataclasses import replace
from typing import Any, Self

import torch
from torch import Generator, Tensor, nn
from torch.optim import Optimizer

from zoo.batch import Batch, Request, Tensors
from zoo.errors import ZooError
from zoo.methods.base import Method
from zoo.methods.loss_as_reward import LossAsReward
from zoo.nn.measures import quotient
from zoo.objectives import Encoded, Host, Objective, objective_class, short_name
from zoo.own import may_be_captured

AS_REWARD = "/as_reward"  # after its objective's name


class Plugins(nn.ModuleDict):
    """`parts` holds them by their short names. Each draws from a stream of its own."""

    def __init__(
        self, method: Method, host: Host, own: Iterable[str], objectives: Mapping[str, Mapping[str, Any]] | None
    ) -> None:
        wanted: dict[str, Mapping[str, Any]] = {name: {} for name in own} | dict(objectives or {})
        parts: dict[str, Objective] = {}
        payers: dict[str, LossAsReward] = {}
        for name, values in wanted.items():
            plugin, short = objective_class(name), short_name(name)
            settings = plugin.Settings.parse({**method.objective_defaults.get(name, {}), **values}, short)
            with method.initialising(short):
                parts[short] = part = plugin(host, settings)
            if part.settings.as_reward != "none":
                payers[short] = LossAsReward(short, part)
        super().__init__(parts | {name + AS_REWARD: payer for name, payer in payers.items()})
        self.parts, self._payers, self._host, self._generator = parts, payers, host, method.generator
        self.plain = {name: parts[short_name(name)].settings.plain() for name in wanted}
        for name, part in parts.items():
            if part.needs_plain_reward and self.give_bonus:
                raise ZooError(f"{name} would teach the critic returns without the bonus. Leave one of the two out.")

    def only(self, names: Container[str]) -> Self:
        """The same objects, for a phase in which the others rest."""
        some = copy.copy(self)
        some.parts = {name: part for name, part in self.parts.items() if name in names}
        return some

    @property
    def give_bonus(self) -> bool:
        return any(part.gives_bonus or name in self._payers for name, part in self.parts.items())

    def periods(self, *hosts: int) -> tuple[int, ...] | None:
        """The host's and theirs, or None if a graph may not replay one of them."""
        if any(part.settings.as_reward == "progress" for part in self.parts.values()):
            return None  # it clones a generator, which CUDA refuses in a capture
        if not all(map(may_be_captured, self.parts.values())):
            return None
        return (*hosts, *(period for part in self.parts.values() for period in part.periods))

    def widened(self, main: Request) -> Request:
        """The host's request, with all that the objectives need of its batch."""
        extras = dict.fromkeys([*main.extras, *(name for part in self.parts.values() for name in part.extras)])
        return replace(main, extras=tuple(extras), observed=None if self.give_bonus else main.observed)

    def requests(self) -> dict[str, Request]:
        return {name: part.request for name, part in self.parts.items() if part.request}

    def test_requests(self) -> dict[str, Request]:
        return self.requests() | {name: part.test_request for name, part in self.parts.items() if part.test_request}

    def optimizers(self) -> dict[str, list[Optimizer]]:
        return {name: part.optimizers() for name, part in self.parts.items()}

    @torch.no_grad()
    def with_bonus(self, batch: Batch, metrics: Tensors) -> Batch:
        reward = batch.reward
        for name, part in self.parts.items():
            generator, bonuses = self._generator(name), []
            if part.gives_bonus:
                bonuses.append(part.settings.weight * part.bonus(batch, generator))
            if name in self._payers:
                bonuses.append(self._payers[name](part, batch, generator))
            if bonuses:
                bonus = sum(bonuses[1:], bonuses[0])
                reward = torch.cat([reward[:1], reward[1:] + bonus])
                metrics[f"{name}/bonus"], metrics["extrinsic_reward"] = bonus.mean(), batch.reward[1:].mean()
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
            metrics.update({f"{name}/{key}": quotient(value) for key, value in scalars.items()})
            losses += [part.settings.weight * scalars["loss"]] if "loss" in scalars else []
        return losses
