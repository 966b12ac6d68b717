"""A backbone plus any objectives. With none it is the bare control."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import torch
from torch import Generator, Tensor, nn
from torch.optim import Optimizer

from zoo.batch import Batch, Phase, Request, Tensors
from zoo.errors import ZooError, unknown
from zoo.methods.backbone import Backbone
from zoo.methods.base import Method, Percept, Update
from zoo.methods.rainbow import Rainbow
from zoo.methods.sac import SAC
from zoo.objectives import Encoded, Objective, objective_class
from zoo.seeding import derive
from zoo.spaces import Spaces

BACKBONES: dict[str, type[Backbone]] = {"sac": SAC, "rainbow": Rainbow}
_MAIN = "backbone"  # the name of the backbone's request, random stream and optimisers


def pick_backbone(name: str, spaces: Spaces) -> str:
    fitting = "rainbow" if spaces.discrete else "sac"
    if name == "auto":
        return fitting
    if name not in BACKBONES:
        raise unknown("backbone", name, BACKBONES)
    if BACKBONES[name].discrete != spaces.discrete:
        kind = "discrete" if spaces.discrete else "continuous"
        raise ZooError(f"{name} cannot take this env's {kind} actions. Use {fitting}.")
    return name


def short_name(objective: str) -> str:
    """`package.module:Class` is logged and configured as `Class`."""
    return objective.rpartition(":")[2]


class ModelFree(Method):
    """`settings` are the backbone's, and `objectives` maps names to theirs. The defaults are the `fast` recipe."""

    own_objectives: ClassVar[tuple[str, ...]] = ()

    def __init__(
        self,
        spaces: Spaces | Mapping[str, Any],
        backbone: str = "auto",
        settings: Mapping[str, Any] | None = None,
        objectives: Mapping[str, Mapping[str, Any]] | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__(spaces, seed)
        backbone = pick_backbone(backbone, self.spaces)
        kind = BACKBONES[backbone]
        with self.initialising(_MAIN):
            self.backbone = kind(self.spaces, kind.Settings.parse(settings or {}, backbone))
        wanted: dict[str, Mapping[str, Any]] = {name: {} for name in self.own_objectives} | dict(objectives or {})
        self.parts: dict[str, Objective] = {}
        for name, values in wanted.items():
            plugin, short = objective_class(name), short_name(name)
            with self.initialising(short):
                self.parts[short] = plugin(self.backbone.host(), plugin.Settings.parse(values, short))
        self.objectives = nn.ModuleDict(self.parts)
        self._owners: list[str] = []
        self.save_hyperparameters(
            {
                "spaces": self.spaces.plain(),
                "backbone": backbone,
                "settings": self.backbone.settings.plain(),
                "objectives": {name: self.parts[short_name(name)].settings.plain() for name in wanted},
                "seed": seed,
            },
            logger=False,
        )

    def schedule(self, decisions: int) -> list[Phase]:
        s, requests = self.backbone.settings, self._requests()
        warmup = min(s.warmup_decisions, decisions // 2)
        updates = int((decisions - warmup) * s.updates_per_decision)
        if warmup < (longest := max(request.length for request in requests.values())) or not updates:
            raise ZooError(
                f"{warmup} decisions of warm-up and {updates} updates are too few to learn from windows of "
                f"{longest} rows. Raise steps, warmup_decisions or updates_per_decision."
            )
        return [
            Phase("warm-up", warmup, behaviour=s.warmup_behaviour),
            Phase("learn", decisions - warmup, updates, requests),
        ]

    def configure_optimizers(self) -> list[Optimizer]:
        owned = {_MAIN: self.backbone.optimizers()} | {name: part.optimizers() for name, part in self.parts.items()}
        self._owners = [name for name, optimizers in owned.items() for _ in optimizers]
        return [optimizer for optimizers in owned.values() for optimizer in optimizers]

    def update(self, phase: str, batches: dict[str, Batch], optimizers: list[Optimizer]) -> Update:
        def owned_by(name: str) -> list[Optimizer]:
            return [optimizer for owner, optimizer in zip(self._owners, optimizers, strict=True) if owner == name]

        def weighted_loss(name: str, encoded: Encoded) -> list[Tensor]:
            part = self.parts[name]
            scalars = part.loss(batches.get(name, batch), encoded, self.generator(name))
            metrics.update({f"{name}/{key}": value for key, value in scalars.items()})
            return [part.settings.weight * scalars["loss"]] if "loss" in scalars else []

        metrics: Tensors = {}
        batch = self._with_learning_reward(batches[_MAIN], metrics)
        forward = self.backbone.loss(batch, self.generator(_MAIN))
        metrics |= forward.metrics
        joint = [name for name, part in self.parts.items() if not part.settings.separate_encoder_lr]
        losses = [loss for name in joint for loss in weighted_loss(name, forward.encoded)]
        sum(losses, forward.loss).backward()
        features = forward.encoded.features.detach()
        metrics |= self.backbone.step(features, owned_by(_MAIN), self.generator(_MAIN), self.updates)

        for name, part in self.parts.items():
            if name not in joint:  # the encoder has just moved, so its features are stale
                view = forward.encoded.view
                torch.autograd.backward(weighted_loss(name, Encoded(view, self.backbone.encoder(view))))
            part.step(batches.get(name, batch), owned_by(name), self.generator(name), self.updates)
        return Update(metrics, {} if forward.errors is None else {_MAIN: forward.errors})

    def policy(self, percept: Percept, memory: Tensors, behaviour: str, generator: Generator) -> Tensor:
        return self.backbone.policy(percept, memory, behaviour, generator)

    def features(self, obs: Tensors) -> Tensor:
        return self.backbone.features(obs)

    def held_out_requests(self) -> dict[str, Request]:
        return self._requests() if self.parts else {}

    @torch.no_grad()
    def held_out_metrics(self, batches: dict[str, Batch], index: int) -> Tensors:
        generator = Generator(self.device).manual_seed(derive(self.seed, "held out", index))
        view = self.backbone.view(batches[_MAIN].observation(0), generator)
        encoded = Encoded(view, self.backbone.encoder(view))
        return {
            f"{name}/{key}": value
            for name, part in self.parts.items()
            for key, value in part.loss(batches.get(name, batches[_MAIN]), encoded, generator).items()
        }

    def _requests(self) -> dict[str, Request]:
        main = self.backbone.request()
        if any(part.gives_bonus for part in self.parts.values()):
            main = replace(main, observed=None)
        return {_MAIN: main} | {name: part.request for name, part in self.parts.items() if part.request}

    @torch.no_grad()
    def _with_learning_reward(self, batch: Batch, metrics: Tensors) -> Batch:
        """Clipping comes first, so that it cannot swallow a bonus."""
        reward = batch.reward.clamp(-1, 1) if self.backbone.settings.clip_rewards else batch.reward
        for name, part in self.parts.items():
            if part.gives_bonus:
                bonus = part.settings.weight * part.bonus(batch, self.generator(name))
                reward = torch.cat([reward[:1], reward[1:] + bonus])
                metrics[f"{name}/bonus"] = bonus.mean()
        return batch._replace(reward=reward)
