"""Loss is its own Reward (Shelhamer, Mahmoudieh, Argus and Darrell 2017, arXiv:1612.07307).

Self-supervised tasks train the agent's encoder: jointly with RL, or first on random play, after which the encoder
is calibrated and handed over. The departures are in docs/loss_is_reward.md.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal, cast

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Generator, Tensor
from torch.optim import Optimizer

from zoo.batch import Batch, Phase, Request, Split, Tensors, Update
from zoo.errors import ZooError
from zoo.methods.model_free import MAIN, ModelFree
from zoo.methods.plugins import Plugins
from zoo.nn.calibration import calibrate, initialise_from_data
from zoo.nn.layers import follow_all, full_precision
from zoo.nn.measures import quotient
from zoo.nn.optim import adam, descend
from zoo.objectives import short_name
from zoo.seeding import derive
from zoo.settings import Settings
from zoo.spaces import Spaces

PRETRAIN = "pretrain"
_SAMPLE = 160  # observations for initialising and calibrating, as in arXiv:1511.06856
_SAMPLE_DECISIONS = 512  # of random play, where nothing else needs any


class LossIsRewardSettings(Settings):
    tasks: tuple[str, ...] = ("reward_prediction", "verification", "inverse_dynamics")  # the paper's multi-task
    mode: Literal["joint", "pretrain", "both"] = "joint"
    init: Literal["random", "data"] = "random"

    share: float = Field(0.2, gt=0, lt=1)  # of the budget, played at random for pre-training
    held_out_every: int | None = Field(10, ge=2)  # one of so many episodes is kept for validation
    epochs: PositiveInt = 10
    batch_size: int = Field(128, ge=2)  # of each task
    lr: PositiveFloat = 5e-4  # the encoder's
    transfer: Literal["all", "convolutions"] = "all"
    calibrate: bool = True


class LossIsReward(ModelFree):
    section = ("loss_is_reward", LossIsRewardSettings)
    options: LossIsRewardSettings

    def __init__(
        self,
        spaces: Spaces | Mapping[str, Any],
        backbone: str = "auto",
        settings: Mapping[str, Any] | None = None,
        objectives: Mapping[str, Mapping[str, Any]] | None = None,
        seed: int = 0,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.options = s = LossIsRewardSettings.parse(options or {}, self.section[0])
        super().__init__(spaces, backbone, settings, objectives, seed)
        self._task_names, self._pretrains = {short_name(name) for name in s.tasks}, s.mode != "joint"
        if self._pretrains and not s.tasks:
            raise ZooError(f"loss_is_reward.mode={s.mode} needs at least one of loss_is_reward.tasks.")
        if s.mode == "pretrain" and self.proxy_tasks.give_bonus:
            raise ZooError("After mode=pretrain the tasks are dropped, so none can pay a bonus. Use mode=both.")
        if s.transfer == "convolutions" and not self.backbone.encoder.dense:
            raise ZooError("This encoder has only convolutions, so transfer=convolutions changes nothing. Use a2c.")

    @classmethod
    def objectives_for(cls, backbone: str, spaces: Spaces, options: Any) -> tuple[str, ...]:
        return options.tasks

    @property
    def proxy_tasks(self) -> Plugins:
        return self.objectives.only(self._task_names)

    @property
    def joint(self) -> Plugins:
        dropped = self._task_names if self.options.mode == "pretrain" else set()
        return self.objectives.only(self.parts.keys() - dropped)

    @property
    def extendable(self) -> bool:
        return not self._pretrains and self.options.init == "random"

    def replayed(self, decisions: int) -> int:
        return max(super().replayed(decisions), self._random_decisions(decisions))

    def schedule(self, decisions: int) -> list[Phase]:
        s, random = self.options, self._random_decisions(decisions)
        sample = {MAIN: Request(_SAMPLE, 1)}
        phases = [Phase("random play", random, behaviour="random")] if random else []
        if s.init == "data":
            phases.append(Phase("initialise", 0, 1, sample))
        if self._pretrains:
            split = Split(s.held_out_every, held_out=False) if s.held_out_every else None
            epoch = [Phase(PRETRAIN, 0, -(-random // s.batch_size), self.task_requests(s.batch_size, split))]
            if split:
                requests = self.task_requests(4 * s.batch_size, split._replace(held_out=True), testing=True)
                epoch.append(Phase("validate", 0, 1, requests))
            phases += [*epoch * s.epochs, Phase("transfer", 0, 1, sample)]
        return phases + super().schedule(decisions - random)

    def task_requests(self, size: int, split: Split | None = None, testing: bool = False) -> dict[str, Request]:
        """Whole windows, so that none reaches into an episode on the other side of the split."""
        tasks = self.proxy_tasks
        requests = tasks.test_requests() if testing else tasks.requests()
        main = tasks.widened(self.backbone.request())
        # Only a task with no batch of its own reads the backbone's.
        main = replace(main, size=size) if len(requests) < len(tasks.parts) else replace(main, size=2, length=2)
        return {
            name: replace(r, draw=r.draw if r.draw in ("balanced", "skewed") else "whole", split=split)
            for name, r in ({MAIN: main} | {name: replace(r, size=size) for name, r in requests.items()}).items()
        }

    def optimizers_by_part(self) -> dict[str, list[Optimizer]]:
        shared = [p for p in self.backbone.parameters() if p.requires_grad]
        return super().optimizers_by_part() | ({PRETRAIN: [adam(shared, self.options.lr)]} if self._pretrains else {})

    def update(self, phase: str, batches: dict[str, Batch], optimizers: list[Optimizer]) -> Update:
        if phase == PRETRAIN:
            return Update(self._pretrain(batches, self.by_part(optimizers)), {})
        if phase == "validate":
            return Update({f"validation/{k}": quotient(x) for k, x in self.test(batches, self.updates).items()}, {})
        if phase in ("initialise", "transfer"):
            view = self.backbone.settings.augmentation.plain_view(batches[MAIN].observation(0))
            with full_precision(batches[MAIN].reward):
                self._prepare(phase, view, self.generator(phase))
            follow_all(self)
            return Update({}, {})
        return super().update(phase, batches, optimizers)

    def periods(self, phase: str) -> tuple[int, ...] | None:
        return None if phase in ("validate", "initialise", "transfer") else super().periods(phase)

    @torch.no_grad()
    def test(self, batches: dict[str, Batch], index: int) -> Tensors:
        """The tasks' measures on batches from `task_requests`."""
        generator = Generator(self.device).manual_seed(derive(self.seed, "test", index))
        with torch.compiler.set_stance("force_eager"):
            encoded = self.backbone.encode(batches[MAIN], generator)
            return self.proxy_tasks.held_out(batches[MAIN], batches, encoded, generator)

    def _pretrain(self, batches: dict[str, Batch], owned: dict[str, list[Optimizer]]) -> Tensors:
        tasks, batch, metrics = self.proxy_tasks, batches[MAIN], dict[str, Tensor]()
        with torch.compiler.set_stance("force_eager"):
            encoded = self.backbone.encode(batch, self.generator(MAIN))
        torch.autograd.backward(tasks.joint_losses(batch, batches, encoded, metrics))
        descend(owned[PRETRAIN])
        tasks.step(batch, batches, encoded.view, owned, self.updates, metrics)
        return {f"{PRETRAIN}/{name}": value for name, value in metrics.items()}

    def _prepare(self, phase: str, view: Tensors, generator: Generator) -> None:
        """The policy's and the value's heads have not learned yet, so they are as new."""
        s, encoder = self.options, self.backbone.encoder
        if phase == "initialise":
            initialise_from_data(encoder, view, generator)
            return
        if s.transfer == "convolutions":
            with self.global_noise(phase):
                for layer in encoder.dense[:-1]:  # all but the activation
                    cast(Any, layer).reset_parameters()
        if s.calibrate:
            calibrate(encoder, view, generator)

    def _random_decisions(self, decisions: int) -> int:
        if self._pretrains:
            return int(self.options.share * decisions)
        return min(_SAMPLE_DECISIONS, decisions // 4) if self.options.init == "data" else 0
