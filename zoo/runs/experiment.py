"""All that decides a run's score, with nothing left to a default."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from zoo.callbacks.evaluation import EvaluationSettings
from zoo.data import ReplayDataModule
from zoo.envs import EnvSpec
from zoo.methods import Method, ModelFree, method_class
from zoo.objectives import short_name
from zoo.runs.transfer import Start
from zoo.settings import Settings
from zoo.spaces import Spaces


@dataclass(frozen=True)
class Experiment:
    model: str
    method: str
    recipe: str
    seed: int
    steps: int
    env: EnvSpec
    spaces: Spaces
    backbone: str
    backbone_settings: Settings
    objectives: dict[str, Settings]
    replay_capacity: int | None
    evaluation: EvaluationSettings
    options: Settings | None = None  # of the method's own section
    start: Start | None = None
    changed: dict[str, Any] = field(default_factory=dict)  # what differs from the recipe, by dotted name

    def settings(self) -> dict[str, Any]:
        """Under the names that users type."""
        section = method_class(self.method).section
        return {
            "model": {"name": self.model, "method": self.method, "backbone": self.backbone},
            "env": self.env.plain(),
            "recipe": self.recipe,
            "seed": self.seed,
            "steps": self.steps,
            "replay_capacity": self.replay_capacity,
            self.backbone: self.backbone_settings.plain(),
            **({section[0]: self.options.plain()} if section and self.options else {}),
            **(self.start.settings() if self.start else {}),
            "objectives": list(self.objectives),
            **{short_name(name): settings.plain() for name, settings in self.objectives.items()},
            "evaluation": self.evaluation.plain(),
        }

    def build_method(self) -> Method:
        method = method_class(self.method)
        arguments: dict[str, Any] = {"settings": self.backbone_settings.plain()}
        if issubclass(method, ModelFree):
            arguments["backbone"] = self.backbone
        if self.objectives:
            arguments["objectives"] = {name: settings.plain() for name, settings in self.objectives.items()}
        if self.options:
            arguments["options"] = self.options.plain()
        agent = method(self.spaces, seed=self.seed, **arguments)
        if self.start:
            self.start.give(agent)
        return agent

    def build_data(self, folder: Path | None = None) -> ReplayDataModule:
        return ReplayDataModule(self.env, self.steps, self.seed, self.replay_capacity, folder=folder)
