"""A backbone plus any objectives. With none it is the bare control."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Generator, Tensor
from torch.nn.utils import get_total_norm
from torch.optim import Optimizer

from zoo.batch import Batch, Phase, Request, Tensors, Update
from zoo.errors import ZooError, unknown
from zoo.methods.a2c import A2C
from zoo.methods.backbone import Backbone
from zoo.methods.base import Method, Percept
from zoo.methods.plugins import Plugins
from zoo.methods.ppo import PPO
from zoo.methods.rainbow import Rainbow
from zoo.methods.sac import SAC
from zoo.nn.encoder import Encoder
from zoo.seeding import derive
from zoo.settings import Settings
from zoo.spaces import Spaces

BACKBONES: dict[str, type[Backbone]] = {"sac": SAC, "rainbow": Rainbow, "ppo": PPO, "a2c": A2C}
MAIN = "backbone"  # the name of the backbone's request, random stream and optimisers


class ModelFree(Method):
    """`settings` are the backbone's, and `objectives` maps names to theirs. The defaults are the `fast` recipe."""

    backbones: ClassVar[Mapping[str, type[Backbone]]] = BACKBONES
    usual_backbone: ClassVar[str] = "auto"  # auto: the first that takes the env's actions
    options: Any = None  # the settings of its `section`, if it has one

    def __init__(
        self,
        spaces: Spaces | Mapping[str, Any],
        backbone: str = "auto",
        settings: Mapping[str, Any] | None = None,
        objectives: Mapping[str, Mapping[str, Any]] | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__(spaces, seed)
        backbone = self.core(backbone, self.spaces)[0]
        kind = self.backbones[backbone]
        with self.initialising(MAIN):
            self.backbone = kind(self.spaces, kind.Settings.parse(settings or {}, backbone))
        own = self.objectives_for(backbone, self.spaces, self.options)
        self.objectives = Plugins(self, self.backbone.host(), own, objectives)
        self.parts = self.objectives.parts
        self.save_hyperparameters(
            {
                "spaces": self.spaces.plain(),
                "backbone": backbone,
                "settings": self.backbone.settings.plain(),
                "objectives": self.objectives.plain,
                "seed": seed,
            }
            | ({"options": self.options.plain()} if self.options else {}),
            logger=False,
        )

    @classmethod
    def core(cls, backbone: str, spaces: Spaces) -> tuple[str, type[Settings]]:
        fitting = [name for name, kind in cls.backbones.items() if kind.discrete in (None, spaces.discrete)]
        name = cls.usual_backbone if backbone == "auto" else backbone
        if name == "auto":
            name = next(iter(fitting or cls.backbones))
        if name not in cls.backbones:
            raise unknown("backbone", name, cls.backbones)
        if name not in fitting:
            kind, fix = "discrete" if spaces.discrete else "continuous", fitting[0] if fitting else "another model"
            raise ZooError(f"{name} cannot take this env's {kind} actions. Use {fix}.")
        return name, cls.backbones[name].Settings

    @property
    def num_envs(self) -> int:
        return self.backbone.num_envs

    @property
    def stored_memory(self) -> int:
        return self.backbone.stored_memory

    @property
    def joint(self) -> Plugins:
        """The objectives that learn beside the backbone."""
        return self.objectives

    def replayed(self, decisions: int) -> int:
        return self.backbone.replayed(decisions)

    def schedule(self, decisions: int) -> list[Phase]:
        return self.backbone.schedule(decisions, self._main_request() | self.joint.requests())

    def optimizers_by_part(self) -> dict[str, list[Optimizer]]:
        return {MAIN: self.backbone.optimizers()} | self.objectives.optimizers()

    def update(self, phase: str, batches: dict[str, Batch], optimizers: list[Optimizer]) -> Update:
        owned, generator, metrics = self.by_part(optimizers), self.generator(MAIN), dict[str, Tensor]()
        objectives = self.joint
        # Clipping comes first, so that it cannot swallow a bonus.
        rewarded = objectives.with_bonus(self.backbone.clipped(batches[MAIN]), metrics)
        for batch in self.backbone.minibatches(rewarded, generator):
            forward = self.backbone.loss(batch, generator)
            metrics |= forward.metrics
            sum(objectives.joint_losses(batch, batches, forward.encoded, metrics), forward.loss).backward()
            metrics |= self.backbone.step(forward.encoded.features.detach(), owned[MAIN], generator, self.updates)
            objectives.step(batch, batches, forward.encoded.view, owned, self.updates, metrics)
        return Update(metrics, {} if forward.errors is None else {MAIN: forward.errors})

    def periods(self, phase: str) -> tuple[int, ...] | None:
        return self.objectives.periods(*self.backbone.periods)

    def policy(self, percept: Percept, memory: Tensors, behaviour: str, generator: Generator) -> Tensor:
        return self.backbone.policy(percept, memory, behaviour, generator)

    @property
    def steady_policy(self) -> bool:
        return True

    @property
    def eye(self) -> Encoder:
        return self.backbone.encoder

    def features(self, obs: Tensors) -> Tensor:
        return self.backbone.features(obs)

    def held_out_requests(self) -> dict[str, Request]:
        return self._main_request() | self.joint.test_requests() if self.joint.parts else {}

    @torch.no_grad()
    def held_out_metrics(self, batches: dict[str, Batch], index: int) -> Tensors:
        batch, generator = self._to_measure(batches, index)
        return self.joint.held_out(batch, batches, self.backbone.encode(batch, generator), generator)

    @torch.enable_grad()
    def encoder_gradients(self, batches: dict[str, Batch], index: int) -> Tensors:
        batch, generator = self._to_measure(batches, index)
        forward, shared = self.backbone.loss(batch, generator), list(self.backbone.encoder.parameters())
        scalars = self.joint.held_out(batch, batches, forward.encoded, generator)
        losses = {MAIN: forward.loss} | {
            name: part.settings.weight * scalars[f"{name}/loss"]
            for name, part in self.joint.parts.items()
            if f"{name}/loss" in scalars
        }
        return {
            name: get_total_norm(torch.autograd.grad(loss, shared, retain_graph=True, materialize_grads=True))
            for name, loss in losses.items()
            if shared
        }

    def _main_request(self) -> dict[str, Request]:
        return {MAIN: self.joint.widened(self.backbone.request())}

    @torch.no_grad()
    def _to_measure(self, batches: dict[str, Batch], index: int) -> tuple[Batch, Generator]:
        generator = Generator(self.device).manual_seed(derive(self.seed, "held out", index))
        return next(self.backbone.minibatches(self.backbone.clipped(batches[MAIN]), generator)), generator
