"""Plan2Explore (Sekar, Rybkin, Daniilidis, Abbeel, Hafner and Pathak 2020, arXiv:2005.05960).

Dreamer, plus an ensemble of one-step predictors and an explorer that seeks their disagreement in imagination.
The explorer collects the data. Each task's reward head and behaviour only read the model, so their score is
zero-shot. The departures from the paper are in docs/plan2explore.md.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Generator, Tensor, nn
from torch.optim import Optimizer

from zoo.batch import Batch, Phase, Update
from zoo.methods.behaviour import Behaviour
from zoo.methods.dreamer import SEQUENCES, Dreamer, DreamerSettings, Task
from zoo.nn.compiling import compilable
from zoo.nn.distributions import one_hot
from zoo.nn.layers import MLPs
from zoo.nn.optim import adam, descend
from zoo.settings import Settings
from zoo.spaces import TASK_REWARD, Spaces

_FEW_SHOT, _SETTLE = "few-shot", "settle"


class EnsembleSettings(Settings):
    members: int = Field(5, ge=2)
    hidden: tuple[PositiveInt, ...] = (96, 96)
    target: Literal["latent", "embedding"] = "latent"
    measure: Literal["deviation", "variance"] = "deviation"
    scale: PositiveFloat = 10.0  # of the intrinsic reward
    passes_gradient: bool = True  # false: the explorer learns through its critic alone


class Plan2ExploreSettings(DreamerSettings):
    ensemble: EnsembleSettings = EnsembleSettings()
    explorer: Literal["disagreement", "random"] = "disagreement"  # random is the control
    few_shot: float = Field(0.0, ge=0, lt=1)  # the last share of the budget, which the task's actor collects
    # So many more updates, as a share of all, in which the tasks' behaviours learn in the final model. Zero-shot only.
    settling: NonNegativeFloat = 0.0


class Ensemble(nn.Module):
    """From the memory h_t, which has not seen o_t, and a_{t-1}, each member predicts what o_t will hold."""

    def __init__(self, memory: int, actions: int, outputs: int, s: EnsembleSettings) -> None:
        super().__init__()
        self.settings = s
        self.members = MLPs(s.members, [memory, *s.hidden, outputs], layer_norm=False, condition=actions)

    def resample(self, sequences: int, generator: Generator) -> Tensor:
        """How often each member draws each sequence of a batch, with replacement: (members, B)."""
        shape = (self.settings.members, sequences)
        return one_hot(torch.randint(sequences, shape, generator=generator, device=generator.device), sequences).sum(1)

    @compilable
    def loss(self, memory: Tensor, action: Tensor, target: Tensor, first: Tensor, draws: Tensor) -> Tensor:
        errors = (self(memory, action) - target.float()).square().mean(-1)
        return (errors * ~first * draws[:, None]).mean((1, 2)).sum()  # nothing leads to an episode's first row

    def disagreement(self, memory: Tensor, action: Tensor) -> Tensor:
        s = self.settings
        predictions = self(memory, action) if s.passes_gradient else self(memory.detach(), action.detach())
        variance = (predictions - predictions.mean(0)).square().mean(0)
        return s.scale * (variance if s.measure == "variance" else (variance + 1e-8).sqrt()).mean(-1)

    def forward(self, memory: Tensor, action: Tensor) -> Tensor:
        return self.members(memory.flatten(0, 1), action.flatten(0, 1)).unflatten(1, memory.shape[:2])


class Plan2Explore(Dreamer):
    name, Settings = "plan2explore", Plan2ExploreSettings
    settings: Plan2ExploreSettings
    sees_reward = False

    def __init__(
        self,
        spaces: Spaces | Mapping[str, Any],
        settings: Mapping[str, Any] | None = None,
        objectives: Mapping[str, Mapping[str, Any]] | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__(spaces, settings, objectives, seed)
        s, features = self.settings, self.rssm.features
        self._tasks = {"task": self.task}
        for name in self.spaces.other_tasks:
            with self.initialising(name):
                self._tasks[name] = Task(self.spaces, features, s)
        self.other_tasks = nn.ModuleDict({name: self._tasks[name] for name in self.spaces.other_tasks})
        self._pursued = "task"
        with self.initialising("explorer"):
            outputs = self.rssm.latent.size if s.ensemble.target == "latent" else self.encoder.features
            self.ensemble = Ensemble(s.rssm.recurrent, self.spaces.actions, outputs, s.ensemble)
            self.explorer = Behaviour(self.spaces, features, s.behaviour, s.style)

    @property
    def extendable(self) -> bool:
        return not (self.settings.few_shot or self.settings.settling)

    @property
    def tasks(self) -> list[str]:
        return self.spaces.other_tasks

    def pursue(self, task: str | None) -> None:
        super().pursue(task)
        self._pursued = task or "task"

    def schedule(self, decisions: int) -> list[Phase]:
        s, (warmup, learn) = self.settings, super().schedule(decisions)
        extras = (*learn.requests[SEQUENCES].extras, *(TASK_REWARD + name for name in self.tasks))
        learn = replace(
            learn, requests={**learn.requests, SEQUENCES: replace(learn.requests[SEQUENCES], extras=extras)}
        )
        late = min(int(s.few_shot * decisions), learn.decisions)
        late_updates = learn.updates * late // learn.decisions
        explore = replace(learn, name="explore", decisions=learn.decisions - late, updates=learn.updates - late_updates)
        phases = [
            warmup,
            replace(explore, behaviour="random" if s.explorer == "random" else "explore"),
            replace(learn, name=_FEW_SHOT, decisions=late, updates=late_updates, behaviour=_FEW_SHOT),
            replace(learn, name=_SETTLE, decisions=0, updates=0 if late else int(s.settling * learn.updates)),
        ]
        return [phase for phase in phases if phase.decisions or phase.updates]

    def optimizers_by_part(self) -> dict[str, list[Optimizer]]:
        s, owned = self.settings, super().optimizers_by_part()
        for name in self.tasks:
            owned |= self._task_optimizers(name, self._tasks[name])
        ensemble = adam(self.ensemble.parameters(), s.lr, eps=s.adam_eps)
        return owned | {"ensemble": [ensemble], "explorer": self.explorer.optimizers(s.adam_eps)}

    def update(self, phase: str, batches: dict[str, Batch], optimizers: list[Optimizer]) -> Update:
        s, owned, metrics = self.settings, self.by_part(optimizers), dict[str, Tensor]()
        if phase == _SETTLE:
            return self._settle(batches[SEQUENCES], owned)
        rewarded = self.objectives.with_bonus(batches[SEQUENCES], metrics)
        rewards = {"task": rewarded.reward} | {name: rewarded.extras[TASK_REWARD + name] for name in self.tasks}
        batch = rewarded
        if phase != _FEW_SHOT:  # not even an objective may see a reward
            batches = {name: b._replace(reward=torch.zeros_like(b.reward)) for name, b in batches.items()}
            batch = batches[SEQUENCES]

        embedding, (states, posterior), loss = self.world_loss(batch, batches, metrics)
        for name, task in self._tasks.items():
            read = states if phase == _FEW_SHOT and task is self.task else states.detach()
            metrics[f"{name}/reward_loss"] = task.reward_loss(read, rewards[name])
            loss = loss + s.reward_weight * metrics[f"{name}/reward_loss"]
        exploring = s.explorer == "disagreement" and phase != _FEW_SHOT
        if exploring:  # detached, or the encoder could collapse the ensemble's target
            target = self.rssm.latent.sample(posterior, None) if s.ensemble.target == "latent" else embedding
            inputs = self.rssm.memory(states.detach()), self.as_vector(batch.action)
            draws = self.ensemble.resample(s.batch_size, self.generator("ensemble"))
            metrics["ensemble/loss"] = self.ensemble.loss(*inputs, target.detach(), batch.first, draws)
            loss = loss + metrics["ensemble/loss"]
        loss.backward()

        if exploring:
            self.learn_behaviour("explorer", self.explorer, self._novelty, states, batch, owned, metrics)
        for name, task in self._tasks.items():
            self.learn_behaviour(name, task.behaviour, self.judge(task), states, batch, owned, metrics)
            descend(owned[f"{name}/reward"], s.max_grad_norm)  # a shared clip would leak the reward's size
        self.step_world(batch, batches, owned, metrics, also=owned["ensemble"])
        return Update(metrics, {})

    def _settle(self, batch: Batch, owned: dict[str, list[Optimizer]]) -> Update:
        """A behaviour trails a model that keeps changing. Here the model and the reward heads stand still."""
        metrics = dict[str, Tensor]()
        with torch.no_grad():
            _, (states, _) = self._filter(batch.obs, self.as_vector(batch.action), batch.first, self.generator("model"))
        for name, task in self._tasks.items():
            self.learn_behaviour(name, task.behaviour, self.judge(task), states, batch, owned, metrics)
        return Update(metrics, {})

    def acting(self, behaviour: str) -> Behaviour:
        exploring = behaviour == "explore" and self.settings.explorer == "disagreement"
        return self.explorer if exploring else self.pursued().behaviour

    def pursued(self) -> Task:
        return self._tasks[self._pursued]

    @compilable
    def _novelty(self, states: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        return self.ensemble.disagreement(self.rssm.memory(states), actions), self.discount(states)
