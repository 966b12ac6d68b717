"""A backbone plus any objectives. With none it is the bare control."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import Generator, Tensor
from torch.optim import Optimizer

from zoo.batch import Batch, Phase, Request, Tensors
from zoo.errors import ZooError, unknown
from zoo.methods.backbone import Backbone
from zoo.methods.base import Method, Percept, Update
from zoo.methods.plugins import Plugins
from zoo.methods.ppo import PPO
from zoo.methods.rainbow import Rainbow
from zoo.methods.sac import SAC
from zoo.objectives import Encoded
from zoo.seeding import derive
from zoo.settings import Settings
from zoo.spaces import Spaces

BACKBONES: dict[str, type[Backbone]] = {"sac": SAC, "rainbow": Rainbow, "ppo": PPO}
_MAIN = "backbone"  # the name of the backbone's request, random stream and optimisers


def pick_backbone(name: str, spaces: Spaces) -> str:
    fitting = "rainbow" if spaces.discrete else "sac"
    if name == "auto":
        return fitting
    if name not in BACKBONES:
        raise unknown("backbone", name, BACKBONES)
    if BACKBONES[name].discrete not in (None, spaces.discrete):
        kind = "discrete" if spaces.discrete else "continuous"
        raise ZooError(f"{name} cannot take this env's {kind} actions. Use {fitting}.")
    return name


class ModelFree(Method):
    """`settings` are the backbone's, and `objectives` maps names to theirs. The defaults are the `fast` recipe."""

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
        self.objectives = Plugins(self, self.backbone.host(), objectives)
        self.parts = self.objectives.parts
        self.save_hyperparameters(
            {
                "spaces": self.spaces.plain(),
                "backbone": backbone,
                "settings": self.backbone.settings.plain(),
                "objectives": self.objectives.plain,
                "seed": seed,
            },
            logger=False,
        )

    @classmethod
    def core(cls, backbone: str, spaces: Spaces) -> tuple[str, type[Settings]]:
        name = pick_backbone(backbone, spaces)
        return name, BACKBONES[name].Settings

    @property
    def num_envs(self) -> int:
        return self.backbone.num_envs

    def schedule(self, decisions: int) -> list[Phase]:
        return self.backbone.schedule(decisions, self._requests())

    def optimizers_by_part(self) -> dict[str, list[Optimizer]]:
        return {_MAIN: self.backbone.optimizers()} | self.objectives.optimizers()

    def update(self, phase: str, batches: dict[str, Batch], optimizers: list[Optimizer]) -> Update:
        owned, generator, metrics = self.by_part(optimizers), self.generator(_MAIN), dict[str, Tensor]()
        # Clipping comes first, so that it cannot swallow a bonus.
        rewarded = self.objectives.with_bonus(self.backbone.clipped(batches[_MAIN]), metrics)
        for batch in self.backbone.minibatches(rewarded, generator):
            forward = self.backbone.loss(batch, generator)
            metrics |= forward.metrics
            sum(self.objectives.joint_losses(batch, batches, forward.encoded, metrics), forward.loss).backward()
            metrics |= self.backbone.step(forward.encoded.features.detach(), owned[_MAIN], generator, self.updates)
            self.objectives.step(batch, batches, forward.encoded.view, owned, self.updates, metrics)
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
        batch = next(self.backbone.minibatches(batches[_MAIN], generator))
        view = self.backbone.view(batch.observation(0), generator)
        return self.objectives.held_out(batch, batches, Encoded(view, self.backbone.encoder(view)), generator)

    def _requests(self) -> dict[str, Request]:
        main = self.backbone.request()
        if self.objectives.give_bonus:
            main = replace(main, observed=None)
        return {_MAIN: main} | self.objectives.requests()
