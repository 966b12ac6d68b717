"""World Models (Ha and Schmidhuber 2018, arXiv:1803.10122).

Three parts learn one after another, and no gradient crosses between them: V, a VAE of frames; M, an MDN-RNN of
V's latents; and C, one linear layer that CMA-ES finds, in M's dream or in the real env. Several rounds of this
are the paper's iterative form. The departures are in docs/world_models.md.
"""

from collections.abc import Mapping
from statistics import fmean
from typing import Any, Literal

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Generator, Tensor, nn
from torch.optim import Optimizer

from zoo.batch import Batch, Phase, Request, Tensors, Update
from zoo.errors import NotFiniteError, ZooError
from zoo.methods.base import Percept, recall, shares
from zoo.methods.model_based import ModelBased, Prediction
from zoo.nn.compiling import compilable
from zoo.nn.distributions import normal, uniform
from zoo.nn.encoder import Encoder
from zoo.nn.evolution import Search, SearchSettings
from zoo.nn.mdn_rnn import MDNRNN, MDNRNNSettings
from zoo.nn.optim import adam, descend
from zoo.nn.vae import VAE, VAESettings
from zoo.seeding import derive
from zoo.settings import Rate, Settings, Share
from zoo.spaces import Spaces

Draw = Literal["sequence", "opening"]  # anywhere, or at an episode's start
_MODEL_PHASES = ("vision", "memory")


class VisionSettings(VAESettings):
    updates: PositiveInt = 2000  # in each round
    batch_size: PositiveInt = 64
    lr: PositiveFloat = 1e-3


class MemorySettings(MDNRNNSettings):
    updates: PositiveInt = 1200
    batch_size: PositiveInt = 32
    length: int = Field(24, ge=2)
    draw: Draw = "sequence"
    lr: PositiveFloat = 2e-3
    clip_rewards: bool = False  # to [-1, 1]


class ControllerSettings(SearchSettings):
    trains_in: Literal["dream", "real"] = "dream"
    reads_cell: bool = False  # the LSTM's c, beside z and h
    bias: bool = True
    rollouts: PositiveInt = 16  # of each candidate
    trial_share: float = Field(0.9, gt=0, lt=1)  # real: of each round's decisions, those that try candidates

    generations: PositiveInt = 150  # dream: in each round
    temperature: PositiveFloat = 1.0
    horizon: PositiveInt = 50
    context: PositiveInt = 6  # real rows from which a dream goes on
    draw: Draw = "sequence"
    ending: Literal["expected", "threshold"] = "expected"  # weigh by the chance of surviving, or stop at one half


class WorldModelsSettings(Settings):
    vision: VisionSettings = VisionSettings()
    memory: MemorySettings = MemorySettings()
    controller: ControllerSettings = ControllerSettings()
    rounds: PositiveInt = 5
    redraw: Rate = 0.2  # the chance at each decision that a random action, or a spell without one, ends
    epsilon: Share = 0.2  # the share of random spells while C collects; in the first round all are


class WorldModels(ModelBased):
    name, Settings, own_objectives = "world_models", WorldModelsSettings, None
    settings: WorldModelsSettings
    controller: Tensor

    def __init__(
        self, spaces: Spaces | Mapping[str, Any], settings: Mapping[str, Any] | None = None, seed: int = 0
    ) -> None:
        super().__init__(spaces, settings, seed)
        s = self.settings
        with self.initialising("model"):
            self.vision = VAE(self.spaces, s.vision)
            self.memory = MDNRNN(s.vision.latents, self.spaces.actions, s.memory)
        inputs = s.vision.latents + s.memory.units * (1 + s.controller.reads_cell) + s.controller.bias
        self.register_buffer("controller", torch.zeros(inputs, self.spaces.actions))
        self._search: Search | None = None
        self._trials: list[float] = []  # the returns of this generation's finished real episodes
        self._trial: float | None = None  # the return so far, if a candidate began the present episode

    @property
    def extendable(self) -> bool:
        return False

    def schedule(self, decisions: int) -> list[Phase]:
        s, c, phases = self.settings, self.settings.controller, list[Phase]()
        frames = Request(s.vision.batch_size, 1)
        sequences = Request(s.memory.batch_size, s.memory.length, s.memory.draw)
        for index, share in enumerate(shares(decisions, s.rounds)):
            trials = int(share * c.trial_share) if c.trains_in == "real" else 0
            if share - trials < (needed := max(s.memory.length, c.context) if index == 0 else 1):
                raise ZooError(f"A round must collect {needed} decisions. Raise steps, or lower world_models.rounds.")
            phases += [
                Phase("collect", share - trials, behaviour="explore" if index else "babble"),
                Phase("vision", 0, s.vision.updates, {"vision": frames}),
                Phase("memory", 0, s.memory.updates, {"memory": sequences}),
                Phase("trial", trials, trials, {"trial": Request(1, 2, "newest", observed=())}, behaviour="trial")
                if trials
                else Phase("dream", 0, c.generations, {"dream": Request(c.rollouts, c.context, c.draw)}),
            ]
        return phases

    def optimizers_by_part(self) -> dict[str, list[Optimizer]]:
        s = self.settings
        return {
            "vision": [adam(self.vision.parameters(), s.vision.lr)],
            "memory": [adam(self.memory.parameters(), s.memory.lr)],
        }

    def periods(self, phase: str) -> tuple[int, ...] | None:
        return () if phase in _MODEL_PHASES else None

    def learn(self, phase: str, batches: dict[str, Batch], optimizers: list[Optimizer]) -> Update:
        if phase in _MODEL_PHASES:  # the search's scores belong to the old model
            self._search, self._trials, self._trial = None, [], None
        return super().learn(phase, batches, optimizers)

    def update(self, phase: str, batches: dict[str, Batch], optimizers: list[Optimizer]) -> Update:
        """The controller's phases read the device, since CMA-ES runs on the host."""
        batch, generator = batches[phase], self.generator(phase)
        if phase == "dream":
            metrics = self._evolve(self.dream(self._searching().candidates.to(self.device), batch, generator).tolist())
        elif phase == "trial":
            metrics = self._count_trial(batch)
        else:
            vision = phase == "vision"
            metrics = (
                self.vision.losses(batch.observation(0), generator) if vision else self._surprise(batch, generator)
            )
            torch.stack(list(metrics.values())).sum().backward()
            if not vision:
                nn.utils.clip_grad_value_(self.memory.parameters(), 1.0)
            descend(self.by_part(optimizers)[phase])
        return Update({f"{phase}/{name}": value for name, value in metrics.items()}, {})

    @torch.no_grad()
    def dream(self, controllers: Tensor, batch: Batch, generator: Generator) -> Tensor:
        """The mean return (P,) of each controller, dreamed as one batch from the ends of the B windows.

        All meet the same starts and the same luck, so that their ranking is less noisy.
        """
        z = self.vision.encode_rows(batch.obs, generator)
        state = self.memory.follow(z[:-1], self.as_vector(batch.action[1:]), batch.first[:-1])[-1]
        start = state * ~batch.first[-1, :, None], z[-1], batch.first[-1], (~batch.last[-1]).float()
        state, z, first, alive = (x.expand(len(controllers), *x.shape).contiguous() for x in start)
        shape, total = (self.settings.controller.horizon, *z.shape[1:]), torch.zeros_like(alive)
        for step, luck in enumerate(zip(uniform(generator, *shape), normal(generator, *shape), strict=True)):
            state, z, reward, survives = self._dream_step(controllers, state, z, first, *luck)
            total, alive, first = total + alive * reward, alive * survives, torch.zeros_like(first)
            if step % 50 == 49 and not alive.any():
                break
        return total.mean(1)

    def policy(self, percept: Percept, memory: Tensors, behaviour: str, generator: Generator) -> Tensor:
        """The state has not yet seen the z that the controller reads beside it."""
        s, sizes = self.settings, {"state": self.memory.size, "random": self.spaces.actions, "spell": 1}
        state, random, spell = recall(memory, percept.first, sizes)
        z = self.vision.encode(percept.obs, generator)
        weights = self.controller
        if behaviour == "trial":
            weights = self._searching().candidates[len(self._trials) // s.controller.rollouts].to(self.device)
        output = self._control(weights, z, state)
        if behaviour in ("babble", "explore"):  # held for a while, since independent actions go nowhere
            redraw = (uniform(generator, len(z), 1) < s.redraw) | percept.first[:, None]
            random = torch.where(redraw, 2 * uniform(generator, *random.shape) - 1, random)
            spell = torch.where(redraw, (uniform(generator, len(z), 1) < s.epsilon).float(), spell)
            output = random if behaviour == "babble" else output.lerp(random, spell)
        action = self._action(output)
        memory.update(state=self.memory.advance(state, z, self.as_vector(action), percept.first))
        memory.update(random=random, spell=spell)
        return action

    @property
    def eye(self) -> Encoder:
        return self.vision.encoder

    def features(self, obs: Tensors) -> Tensor:
        return self.vision.encode(obs, None)

    def predict(self, obs: Tensors, action: Tensor, generator: Generator | None) -> Prediction:
        seen = self.vision.encode_rows(obs, generator)
        first = torch.zeros(seen.shape[:2], dtype=torch.bool, device=self.device)
        state, z, steps = self.memory.follow(seen[:-1], action[1 : len(seen)], first[1:])[-1], seen[-1], []
        for taken in action[len(seen) :]:
            state = self.memory.advance(state, z, taken, first[0])
            forecast = self.memory.forecast(state, z)
            luck = generator and (uniform(generator, *z.shape), normal(generator, *z.shape))
            z = forecast.sample(self.settings.controller.temperature, *luck) if luck else forecast.likeliest()
            steps.append((z, self.memory.reward(forecast)))
        latents, reward = map(torch.stack, zip(*steps, strict=True))
        frames = self.vision.decode(latents.flatten(0, 1))
        return Prediction({name: x.unflatten(0, reward.shape) for name, x in frames.items()}, reward)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        checkpoint["evolution"] = [self._search and self._search.state_dict(), self._trials, self._trial]

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        search, self._trials, self._trial = checkpoint["evolution"]
        self._search = search and Search.restored(search, self.settings.controller)

    def _surprise(self, batch: Batch, generator: Generator) -> Tensors:
        """M's losses. Every batch draws new latents, for inputs and targets alike."""
        z = self.vision.encode_rows(batch.obs, generator)
        states = self.memory.follow(z[:-1], self.as_vector(batch.action[1:]), batch.first[:-1])
        reward = batch.reward.clamp(-1, 1) if self.settings.memory.clip_rewards else batch.reward
        return self.memory.losses(states[1:], z, reward[1:], batch.terminal[1:], batch.real)

    @compilable
    def _dream_step(
        self, controllers: Tensor, state: Tensor, z: Tensor, first: Tensor, draw: Tensor, noise: Tensor
    ) -> tuple[Tensor, ...]:
        c = self.settings.controller
        state = self.memory.advance(state, z, self.as_vector(self._action(self._control(controllers, z, state))), first)
        forecast = self.memory.forecast(state, z)
        survives = (-forecast.end).sigmoid() if c.ending == "expected" else (forecast.end <= 0).float()
        return state, forecast.sample(c.temperature, draw, noise), self.memory.reward(forecast), survives.prod(-1)

    def _control(self, weights: Tensor, z: Tensor, state: Tensor) -> Tensor:
        c = self.settings.controller
        memory = state if c.reads_cell else state[..., self.settings.memory.units :]
        output = (torch.cat([z, memory], -1) @ weights[..., : weights.shape[-2] - c.bias, :]).float()
        output = output + weights[..., -1:, :] if c.bias else output
        return output if self.spaces.discrete else output.tanh()

    def _action(self, output: Tensor) -> Tensor:
        return output.argmax(-1) if self.spaces.discrete else output

    def _searching(self) -> Search:
        if self._search is None:
            self._search = Search(self.controller, self.settings.controller, derive(self.seed, "search", self.updates))
        return self._search

    def _evolve(self, scores: list[float]) -> Tensors:
        if not (mean := torch.tensor(fmean(scores))).isfinite():
            raise NotFiniteError("A candidate's return", f"at update {self.updates}")
        search = self._searching()
        search.tell(scores)
        self.controller.copy_(search.mean)
        return {"return": mean, "sigma": torch.tensor(search.sigma)}

    def _count_trial(self, newest: Batch) -> Tensors:
        """Follow the real episodes, a decision at a time, until every candidate has played its share."""
        c = self.settings.controller
        if newest.reward.shape[1] > 1:
            raise ZooError("A controller that trains in the real env plays one episode at a time. Use num_envs=1.")
        if newest.first[0]:
            self._trial = 0.0
        if self._trial is None:
            return {}
        self._trial += newest.reward[1].item()
        if newest.last[1]:
            self._trials, self._trial = [*self._trials, self._trial], None
        if len(self._trials) < c.population * c.rollouts:
            return {}
        scores, self._trials = torch.tensor(self._trials).view(c.population, -1).mean(1).tolist(), []
        return self._evolve(scores)
