"""Scores the final agent by its suite's protocol, and draws a cheap curve on the way."""

import time
from statistics import fmean
from typing import Any, cast

from pydantic import NonNegativeInt, PositiveInt
from pytorch_lightning import Callback, LightningModule, Trainer

from zoo.batch import Learner
from zoo.callbacks.base import data_of, log
from zoo.data.episodes import Episode, batches_from, held_out_metrics, play, pooled
from zoo.envs import AtariSpec, DMControlSpec
from zoo.settings import Settings

_GRADIENT_BATCHES = 20


class EvaluationSettings(Settings):
    episodes: PositiveInt | None = None  # for the score; None takes the suite's number
    curve_every: PositiveInt = 10_000  # steps
    curve_episodes: NonNegativeInt = 3
    curve_limit: PositiveInt = 3000  # decisions; so that a game that stalls cannot make the curve dear
    held_out_decisions: NonNegativeInt = 1000
    held_out_batches: PositiveInt = 10


class Evaluation(Callback):
    """Takes the fields of `EvaluationSettings`.

    After `fit`, read `score`, `episodes`, `curve`, `held_out`, `gradient_shares`, and for an agent with several tasks
    `other_tasks`.
    """

    def __init__(self, **settings: Any) -> None:
        self.settings = EvaluationSettings.parse(settings, "evaluation")
        self.episodes: list[Episode] = []
        self.curve: list[dict[str, float]] = []
        self.held_out: dict[str, float] = {}
        self.gradient_shares: dict[str, float] = {}  # of each loss in the encoder's gradient, on the replay
        self.other_tasks: dict[str, list[Episode]] = {}  # by env name
        self.curve_seconds = self.final_seconds = 0.0

    @property
    def score(self) -> float:
        return fmean(episode.score for episode in self.episodes)

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *_: Any) -> None:
        data, s = data_of(trainer), self.settings
        previous = self.curve[-1]["steps"] if self.curve else 0
        spent = data.collector.decisions >= data.budget
        if s.curve_episodes and not spent and data.steps_done // s.curve_every > previous // s.curve_every:
            start = time.monotonic()
            agent = cast(Learner, pl_module)
            episodes = play(agent, data.env_spec, s.curve_episodes, data.seed, "curve", s.curve_limit)
            self._add_point(trainer, episodes)
            self.curve_seconds += time.monotonic() - start

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # Lightning has moved the agent back to the CPU by now, where `zoo evaluate` plays it too.
        data, s, agent = data_of(trainer), self.settings, cast(Learner, pl_module)
        start = time.monotonic()
        count = s.episodes or data.env_spec.evaluation_episodes
        for task in agent.tasks:
            agent.pursue(task)
            spec = data.env_spec.for_task(task)
            self.other_tasks[spec.name] = play(agent, spec, count, data.seed)
        agent.pursue(None)
        self.episodes = play(agent, data.env_spec, count, data.seed)
        device = pl_module.device
        self.held_out = held_out_metrics(
            agent, data.env_spec, s.held_out_decisions, data.seed, device, s.held_out_batches
        )
        if self.held_out:
            replayed = batches_from(data.replay, data.phases[-1].requests, data.seed, device)
            norms = pooled(agent.encoder_gradients, replayed, min(s.held_out_batches, _GRADIENT_BATCHES))
            total = sum(norms.values())
            self.gradient_shares = {name: norm / total for name, norm in norms.items()} if total else {}
        self._add_point(trainer, self.episodes)
        self.final_seconds = time.monotonic() - start

    def state_dict(self) -> dict[str, Any]:
        return {"curve": self.curve, "curve_seconds": self.curve_seconds}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.curve, self.curve_seconds = state_dict["curve"], state_dict["curve_seconds"]

    def _add_point(self, trainer: Trainer, episodes: list[Episode]) -> None:
        score = fmean(episode.score for episode in episodes)
        self.curve.append({"steps": data_of(trainer).steps_done, "score": score, "episodes": len(episodes)})
        log(trainer, {"evaluation/return": score})


class Atari100kEvaluation(Evaluation):
    def __init__(self, episodes: int = AtariSpec.evaluation_episodes, **settings: Any) -> None:
        super().__init__(episodes=episodes, **settings)


class DMControlEvaluation(Evaluation):
    def __init__(self, episodes: int = DMControlSpec.evaluation_episodes, **settings: Any) -> None:
        super().__init__(episodes=episodes, **settings)
