"""Dreamer (Hafner, Lillicrap, Ba and Norouzi 2020, arXiv:1912.01603).

A recurrent state-space model learns from replayed sequences, and an actor and a critic learn on the states that it
imagines (`zoo.methods.behaviour`). What the state must hold is left to an objective, by default `reconstruction`.
The settings reach from the 2020 agent to the additions of V2 (arXiv:2010.02193) and V3 (arXiv:2301.04104);
docs/dreamer.md says which each recipe takes.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar, Literal

import torch
import torch.nn.functional as F
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Generator, Tensor, nn
from torch.optim import Optimizer

from zoo.batch import Batch, Phase, Request, Tensors, Update
from zoo.errors import ZooError
from zoo.methods.base import Percept, recall, warm_up_then_learn
from zoo.methods.behaviour import Behaviour, BehaviourSettings, Judge
from zoo.methods.model_based import ModelBased, Prediction
from zoo.methods.plugins import Plugins
from zoo.nn.augment import Augmentation
from zoo.nn.autoencoder import Embedder, EmbedderSettings
from zoo.nn.compiling import compilable
from zoo.nn.distributions import Scalar, epsilon_greedy, normal
from zoo.nn.encoder import Encoder
from zoo.nn.layers import Style, dense, glorot, silence
from zoo.nn.optim import adam, clip, descend, frozen
from zoo.nn.rssm import RSSM, Filtered, RSSMSettings
from zoo.objectives import Encoded, Host
from zoo.objectives.reconstruction import Reconstruction
from zoo.seeding import derive
from zoo.settings import Settings, Share
from zoo.spaces import Spaces

SEQUENCES = "sequences"


class KLSettings(Settings):
    """max(KL(sg q ‖ p), free) trains the prior, and max(KL(q ‖ sg p), free) the posterior. Equal weights are V1."""

    prior: NonNegativeFloat = 1.0
    posterior: NonNegativeFloat = 0.5
    free_nats: NonNegativeFloat = 1.0
    floor_each_step: bool = True  # false: the batch's mean is floored


class ExplorationSettings(Settings):
    """Added to the actor's samples: the deviation of Gaussian noise, or ε for discrete actions."""

    start: Share = 0.0
    end: Share = 0.0
    updates: PositiveInt = 1  # over which it goes from one to the other
    evaluation_epsilon: Share = 0.001


class DreamerSettings(Settings):
    encoder: EmbedderSettings = EmbedderSettings()
    rssm: RSSMSettings = RSSMSettings()
    style: Style = Style()
    kl: KLSettings = KLSettings()
    reward_head: tuple[PositiveInt, ...] = (128,)
    reward_bins: PositiveInt = 47  # 1 makes it Gaussian
    reward_weight: NonNegativeFloat = 5.0
    squash_rewards: bool = False  # through tanh
    continuation_head: tuple[PositiveInt, ...] | None = (64,)  # None where no episode terminates
    continuation_weight: NonNegativeFloat = 1.0
    gamma: Share = 0.99
    lr: PositiveFloat = 1e-3
    adam_eps: PositiveFloat = 1e-8
    max_grad_norm: PositiveFloat = 100.0

    behaviour: BehaviourSettings = BehaviourSettings()
    start_every: PositiveInt = 4  # dreams start from every so-many-th row of a sequence
    exploration: ExplorationSettings = ExplorationSettings()
    evaluate_with: Literal["mode", "sample"] = "mode"

    batch_size: PositiveInt = 16
    length: int = Field(28, ge=2)
    cross_episodes: bool = True  # whether a sequence may run from one episode into the next
    warmup_decisions: PositiveInt = 1000
    updates_per_decision: PositiveFloat = 0.5
    collect_every: PositiveInt = 1  # decisions that are played between two rounds of updates


class Task(nn.Module):
    """A reward head, and the behaviour that seeks its reward."""

    def __init__(self, spaces: Spaces, features: int, s: DreamerSettings) -> None:
        super().__init__()
        self.scalar, self.squash = Scalar(s.reward_bins), s.squash_rewards
        self.head = dense(features, s.reward_head, s.reward_bins, s.style)
        glorot(self.head)
        if s.reward_bins > 1:
            silence(self.head[-1])
        self.behaviour = Behaviour(spaces, features, s.behaviour, s.style)

    @compilable
    def reward_loss(self, states: Tensor, reward: Tensor) -> Tensor:
        return self.scalar.loss(self.head(states), reward.tanh() if self.squash else reward).mean()

    def reward(self, states: Tensor) -> Tensor:
        return self.scalar.mean(self.head(states))


class Dreamer(ModelBased):
    name, Settings = "dreamer", DreamerSettings
    own_objectives: ClassVar[tuple[str, ...]] = ("reconstruction",)
    settings: DreamerSettings
    sees_reward = True  # in its world model

    def __init__(
        self,
        spaces: Spaces | Mapping[str, Any],
        settings: Mapping[str, Any] | None = None,
        objectives: Mapping[str, Mapping[str, Any]] | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__(spaces, settings, seed)
        s = self.settings
        with self.initialising("model"):
            self.encoder = Embedder(self.spaces, s.encoder)
            self.rssm = RSSM(self.encoder.features, self.spaces.actions, s.rssm, s.style)
            hidden = s.continuation_head
            self.continuation = None if hidden is None else dense(self.rssm.features, hidden, 1, s.style)
            glorot(self)
        self._world = list(self.parameters())
        with self.initialising("task"):
            self.task = Task(self.spaces, self.rssm.features, s)
        host = Host(
            self.spaces,
            self.encoder,
            projection=None,
            augmentation=Augmentation(),
            augments=False,
            state_size=self.rssm.features,
            shows_reward=self.sees_reward,
            world=self.rssm,
        )
        self.objectives = Plugins(self, host, self.own_objectives, objectives)
        self.hparams["objectives"] = self.objectives.plain

    def schedule(self, decisions: int) -> list[Phase]:
        s = self.settings
        request = Request(s.batch_size, s.length, "sequence" if s.cross_episodes else "whole")
        requests = {SEQUENCES: self.objectives.widened(request)} | self.objectives.requests()
        return warm_up_then_learn(
            decisions, s.warmup_decisions, s.updates_per_decision, requests, chunk=s.collect_every
        )

    def optimizers_by_part(self) -> dict[str, list[Optimizer]]:
        s = self.settings
        world: dict[str, list[Optimizer]] = {"world": [adam(self._world, s.lr, eps=s.adam_eps)]}
        return world | self._task_optimizers("task", self.task) | self.objectives.optimizers()

    def update(self, phase: str, batches: dict[str, Batch], optimizers: list[Optimizer]) -> Update:
        """As in the authors' code, all gradients are taken before any step."""
        s, owned, metrics = self.settings, self.by_part(optimizers), dict[str, Tensor]()
        batch = self.objectives.with_bonus(batches[SEQUENCES], metrics)
        _, (states, _), loss = self.world_loss(batch, batches, metrics)
        metrics["task/reward_loss"] = self.task.reward_loss(states, batch.reward)
        (loss + s.reward_weight * metrics["task/reward_loss"]).backward()
        self.learn_behaviour("task", self.task.behaviour, self.judge(self.task), states, batch, owned, metrics)
        self.step_world(batch, batches, owned, metrics, also=owned["task/reward"])
        return Update(metrics, {})

    def periods(self, phase: str) -> tuple[int, ...] | None:
        return self.objectives.periods()

    def world_loss(self, batch: Batch, batches: dict[str, Batch], metrics: Tensors) -> tuple[Tensor, Filtered, Tensor]:
        """The embeddings and the posterior (T, B, ...), and all of the model's loss but the reward's."""
        self.encoder.units.observe(batch.observation(0))
        embedding, filtered = self._filter(
            batch.obs, self.as_vector(batch.action), batch.first, self.generator("model")
        )
        losses = self._state_losses(filtered, batch.terminal)
        metrics |= {f"model/{name}": value for name, value in losses.items() if name != "total"}
        encoded = Encoded(batch.observation(0), embedding[0], filtered.states, embedding)
        loss = sum(self.objectives.joint_losses(batch, batches, encoded, metrics), losses["total"])
        return embedding, filtered, loss

    def step_world(
        self,
        batch: Batch,
        batches: dict[str, Batch],
        owned: dict[str, list[Optimizer]],
        metrics: Tensors,
        also: list[Optimizer],
    ) -> None:
        """The model, its objectives and the optimisers in `also` share one clip."""
        ours, theirs = owned["world"] + also, [each for name in self.objectives.parts for each in owned[name]]
        metrics["model/gradient_norm"] = clip(ours + theirs, self.settings.max_grad_norm)
        descend(ours)
        self.objectives.step(batch, batches, batch.observation(0), owned, self.updates, metrics)

    def learn_behaviour(
        self,
        name: str,
        behaviour: Behaviour,
        judge: Judge,
        states: Tensor,
        batch: Batch,
        owned: dict[str, list[Optimizer]],
        metrics: Tensors,
    ) -> None:
        every = self.settings.start_every
        rows = slice((len(states) - 1) % every, None, every)  # up to the last, which has seen the most
        start, alive = states[rows].detach().flatten(0, 1), 1 - batch.terminal[rows].flatten().float()
        learning = set(behaviour.parameters())
        with frozen([p for p in self.parameters() if p.requires_grad and p not in learning]):
            losses = behaviour.backward(self.rssm, judge, start, alive, self.generator(name))
        for optimizer in owned[name]:
            descend([optimizer], self.settings.max_grad_norm)
        metrics |= {f"{name}/{key}": value for key, value in losses.items()}

    def judge(self, task: Task) -> Judge:
        return partial(self._judge, task)

    def discount(self, states: Tensor) -> Tensor:
        if self.continuation is None:
            return torch.full_like(states[..., 0], self.settings.gamma)
        return self.continuation(states).squeeze(-1).float().sigmoid()

    def policy(self, percept: Percept, memory: Tensors, behaviour: str, generator: Generator) -> Tensor:
        sizes = {"state": self.rssm.features, "action": self.spaces.actions}
        state, previous = recall(memory, percept.first, sizes)
        evidence = self.rssm.from_embedding(self.encoder(percept.obs))
        noise = self.rssm.latent.noise(generator, len(state))
        state, _ = self.rssm.observe(state, evidence, previous, percept.first, noise)
        sampling = behaviour != "evaluate" or self.settings.evaluate_with == "sample"
        action = self._perturbed(self.acting(behaviour).act(state, sampling, generator), behaviour, generator)
        memory.update(state=state, action=self.as_vector(action))  # the filter is told what was really done
        return action

    @property
    def steady_policy(self) -> bool:
        s = self.settings.exploration
        return s.start == s.end or self.updates >= s.updates

    def acting(self, behaviour: str) -> Behaviour:
        return self.pursued().behaviour

    def pursued(self) -> Task:
        return self.task

    @property
    def eye(self) -> Encoder:
        return self.encoder

    def features(self, obs: Tensors) -> Tensor:
        return self.encoder(obs)

    def held_out_requests(self) -> dict[str, Request]:
        requests, heads = super().held_out_requests(), self._heads()
        if not heads.parts:
            return requests
        sequences = Request(self.settings.batch_size, self.settings.length, "sequence")
        return requests | {SEQUENCES: heads.widened(sequences)} | heads.test_requests()

    @torch.no_grad()
    def held_out_metrics(self, batches: dict[str, Batch], index: int) -> Tensors:
        metrics, heads = super().held_out_metrics(batches, index), self._heads()
        if not heads.parts:
            return metrics
        batch, generator = batches[SEQUENCES], Generator(self.device).manual_seed(derive(self.seed, "test", index))
        embedding, (states, _) = self._filter(batch.obs, self.as_vector(batch.action), batch.first, generator)
        encoded = Encoded(batch.observation(0), embedding[0], states, embedding)
        return metrics | heads.held_out(batch, batches, encoded, generator)

    def _heads(self) -> Plugins:
        """All the objectives but the decoder, whose test is the open loop."""
        return self.objectives.only(self.objectives.parts.keys() - {"reconstruction"})

    def predict(self, obs: Tensors, action: Tensor, generator: Generator | None) -> Prediction:
        states = self.predict_states(obs, action, generator)
        decoder = self.objectives.parts.get("reconstruction")
        if not isinstance(decoder, Reconstruction):
            raise ZooError("This agent has no decoder to draw its predictions. Train with objectives=[reconstruction].")
        frames = decoder.decode(states.flatten(0, 1))
        return Prediction(
            {k: x.unflatten(0, states.shape[:2]) for k, x in frames.items()}, self.pursued().reward(states)
        )

    def predict_states(self, obs: Tensors, action: Tensor, generator: Generator | None) -> Tensor:
        seen, size = next(iter(obs.values())).shape[:2]
        first = torch.zeros(seen, size, dtype=torch.bool, device=self.device)
        states = [self._filter(obs, action[:seen], first, generator)[1].states[-1]]
        for taken in action[seen:]:
            noise = self.rssm.latent.noise(generator, size) if generator else None
            states.append(self.rssm.imagine(states[-1], taken, noise))
        return torch.stack(states[1:])

    def _filter(
        self, obs: Tensors, action: Tensor, first: Tensor, generator: Generator | None
    ) -> tuple[Tensor, Filtered]:
        folded = self.encoder.units.fold({name: x.flatten(0, 1) for name, x in obs.items()})
        embedding = self._embed(folded).unflatten(0, first.shape)
        return embedding, self.rssm.filter(embedding, action, first, generator)

    @compilable
    def _embed(self, folded: Tensors) -> Tensor:
        return self.encoder.embed(folded)

    @compilable
    def _state_losses(self, filtered: Filtered, terminal: Tensor) -> Tensors:
        s, (states, posterior), latent = self.settings, filtered, self.rssm.latent

        def floored(kl: Tensor) -> Tensor:
            return (kl if s.kl.floor_each_step else kl.mean()).clamp(min=s.kl.free_nats).mean()

        prior = self.rssm.prior(states)  # for all steps at once, outside the recurrence
        of_prior, of_posterior = latent.kl(posterior.detach(), prior), latent.kl(posterior, prior.detach())
        losses = {"kl": of_prior.mean().detach()}
        total = s.kl.prior * floored(of_prior) + s.kl.posterior * floored(of_posterior)
        if self.continuation is not None:  # it predicts the discount, and a time limit is no ending
            logit = self.continuation(states).squeeze(-1).float()
            losses["continuation"] = F.binary_cross_entropy_with_logits(logit, s.gamma * ~terminal)
            total = total + s.continuation_weight * losses["continuation"]
        return losses | {"total": total}

    @compilable
    def _judge(self, task: Task, states: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        return task.reward(states), self.discount(states)

    def _task_optimizers(self, name: str, task: Task) -> dict[str, list[Optimizer]]:
        s = self.settings
        reward = adam(task.head.parameters(), s.lr, eps=s.adam_eps)
        return {f"{name}/reward": [reward], name: task.behaviour.optimizers(s.adam_eps)}

    def _perturbed(self, action: Tensor, behaviour: str, generator: Generator) -> Tensor:
        """A sampled vector as the env's action, with the exploration noise."""
        s, evaluating = self.settings.exploration, behaviour == "evaluate"
        amount = s.start + (s.end - s.start) * min(1, self.updates / s.updates)
        if not self.spaces.discrete:
            return action if evaluating else (action + amount * normal(generator, *action.shape)).clamp(-1, 1)
        epsilon = s.evaluation_epsilon if evaluating else amount
        return epsilon_greedy(action.argmax(-1), self.spaces.actions, epsilon, generator)
