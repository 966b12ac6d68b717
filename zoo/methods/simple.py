"""SimPLe (Kaiser et al. 2020, arXiv:1903.00374).

Round after round: fit a video model to all real play, train PPO inside it on short rollouts from real frames, and
play for real again. No gradient passes through the model. The departures are in docs/simple.md.
"""

from collections.abc import Mapping
from typing import Any, Literal

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Generator, Tensor
from torch.optim import Optimizer

from zoo.batch import Batch, Phase, Request, Tensors, Update
from zoo.errors import ZooError
from zoo.methods.base import Percept, shares
from zoo.methods.model_based import ModelBased, Prediction
from zoo.methods.ppo import PPO, PPOSettings
from zoo.nn.compiling import compilable
from zoo.nn.distributions import uniform
from zoo.nn.encoder import Encoder, EncoderSettings
from zoo.nn.optim import adam, descend
from zoo.nn.video import Ramps, VideoModel, VideoSettings
from zoo.settings import Settings
from zoo.spaces import Spaces


class ModelSettings(VideoSettings):
    updates: PositiveInt = 3000  # in a round
    multiples: tuple[PositiveInt, ...] = (2,)  # of that, in the first rounds
    batch_size: PositiveInt = 16
    targets: PositiveInt = 4  # frames predicted in a row
    optimizer: Literal["adam", "adafactor"] = "adam"
    lr: PositiveFloat = 1e-3
    warmup: NonNegativeFloat = 0.0  # of the learning rate, as a share of the first round
    ramp: PositiveFloat = 40 / 45  # of scheduled sampling and the bits, as a share of the first round


class PolicySettings(PPOSettings):
    """`envs` and `rollout` are the width and the length of an iteration inside the model."""

    encoder: EncoderSettings = EncoderSettings(convs=((32, 4, 4), (48, 3, 1)))
    envs: PositiveInt = 64
    rollout: PositiveInt = 12
    epochs: PositiveInt = 2
    entropy: NonNegativeFloat = 0.04  # a sure policy finds the model's faults, and then collects nothing new
    iterations: PositiveInt = 150  # in a round
    multiples: tuple[PositiveInt, ...] = ()
    real_iterations: NonNegativeInt = 0  # on each collection's own steps


class SimPLeSettings(Settings):
    model: ModelSettings = ModelSettings()
    ppo: PolicySettings = PolicySettings()
    rounds: PositiveInt = 5
    last_collection: bool = False  # true: play once more after the last round, as the paper does


class SimPLe(ModelBased):
    name, Settings, own_objectives = "simple", SimPLeSettings, None
    settings: SimPLeSettings
    fitted: Tensor

    def __init__(
        self, spaces: Spaces | Mapping[str, Any], settings: Mapping[str, Any] | None = None, seed: int = 0
    ) -> None:
        super().__init__(spaces, settings, seed)
        if len(self.spaces.images) != 1 or self.spaces.vectors:
            raise ZooError("simple predicts one image, and this env shows more or none. Use dreamer or world_models.")
        ((self.image, shape),) = self.spaces.images.items()
        with self.initialising("model"):
            self.model = VideoModel(shape, self.spaces.frames, self.spaces.actions, self.settings.model)
        with self.initialising("ppo"):
            self.ppo = PPO(self.spaces, self.settings.ppo)
        self.register_buffer("fitted", torch.tensor(0))  # the model's updates

    @property
    def extendable(self) -> bool:
        return False

    def schedule(self, decisions: int) -> list[Phase]:
        s, model, ppo = self.settings, self.settings.model, self.settings.ppo
        first, *later = shares(decisions, s.rounds + s.last_collection)
        if (size := decisions // (s.rounds + s.last_collection)) <= max(model.targets, ppo.real_iterations):
            raise ZooError(f"Collections of {size} decisions are too short. Raise steps, or lower simple.rounds.")
        clips = Request(model.batch_size, model.targets + 1)
        starts = Request(ppo.envs, 1, recent=size)
        real = {"collect": Request(1, size // ppo.real_iterations + 1, "newest")} if ppo.real_iterations else {}
        phases = [Phase("collect", first)]
        for index in range(s.rounds):
            phases.append(Phase("model", 0, model.updates * _multiple(model.multiples, index), {"model": clips}))
            phases.append(Phase("policy", 0, ppo.iterations * _multiple(ppo.multiples, index), {"policy": starts}))
            phases += [Phase("collect", share, ppo.real_iterations, real) for share in later[index : index + 1]]
        return phases

    def optimizers_by_part(self) -> dict[str, list[Optimizer]]:
        s = self.settings.model
        optimizer = adam if s.optimizer == "adam" else torch.optim.Adafactor
        return {"model": [optimizer(self.model.parameters(), s.lr)], "ppo": self.ppo.optimizers()}

    def update(self, phase: str, batches: dict[str, Batch], optimizers: list[Optimizer]) -> Update:
        batch, owned, generator = batches[phase], self.by_part(optimizers), self.generator(phase)
        if phase == "model":
            return Update(self._fit(batch, owned["model"], generator), {})
        rollouts = self.rollouts(batch, generator) if phase == "policy" else self.ppo.clipped(batch)
        for minibatch in self.ppo.minibatches(rollouts, generator):
            forward = self.ppo.loss(minibatch, generator)
            forward.loss.backward()
            self.ppo.step(forward.encoded.features, owned["ppo"], generator, self.updates)
        return Update(forward.metrics | {f"{phase}/reward": rollouts.reward[1:].mean()}, {})

    def periods(self, phase: str) -> tuple[int, ...] | None:
        s = self.settings.model
        return None if phase == "model" and (s.warmup or s.optimizer == "adafactor") else ()  # these read the device

    @torch.no_grad()
    def rollouts(self, starts: Batch, generator: Generator) -> Batch:
        """Play inside the model from real stacks. A rollout never ends: PPO bootstraps where it is cut."""
        stacks, actions, rewards = [starts.obs[self.image][0]], [starts.action[0]], [starts.reward[0]]
        size, state = len(stacks[0]), self.model.begin(stacks[0])
        for _ in range(self.settings.ppo.rollout):
            actions.append(self._choose(stacks[-1], self.ppo.family.noise(generator, size)))
            frame, reward, state = self.model.simulate(
                stacks[-1], state, self.as_vector(actions[-1]), self._draws(size, generator)
            )
            stacks.append(_pushed(stacks[-1], frame))
            rewards.append(reward)
        never = torch.zeros(len(stacks), size, dtype=torch.bool, device=self.device)
        obs = {self.image: torch.stack(stacks)}
        return Batch(obs, torch.stack(actions), torch.stack(rewards), never, never, never, ~never, starts.weight, {})

    def policy(self, percept: Percept, memory: Tensors, behaviour: str, generator: Generator) -> Tensor:
        return self.ppo.policy(percept, memory, behaviour, generator)

    @property
    def steady_policy(self) -> bool:
        return True

    @property
    def eye(self) -> Encoder:
        return self.ppo.encoder

    def features(self, obs: Tensors) -> Tensor:
        return self.ppo.features(obs)

    def predict(self, obs: Tensors, action: Tensor, generator: Generator | None) -> Prediction:
        stack, steps = obs[self.image][-1], []
        state = self.model.begin(stack)
        for taken in action[len(obs[self.image]) :]:
            frame, reward, state = self.model.simulate(
                stack, state, taken, self._draws(len(stack), generator) if generator else None
            )
            stack = _pushed(stack, frame)
            steps.append((frame, reward))
        frames, rewards = map(torch.stack, zip(*steps, strict=True))
        return Prediction({self.image: frames}, rewards)

    def ramps(self) -> tuple[Ramps, Tensor]:
        """The bits' ramps, and the chance that the model reads its own last prediction. They scale with the budget."""
        progress = self.fitted / (self.settings.model.ramp * self._first_round())

        def linear(speed: int) -> Tensor:
            return 0.01 + 0.99 * (speed * progress).clamp(max=1)

        return Ramps(linear(1), 0.5 * linear(1), 0.8 * linear(2)), 0.01 ** (1 - 4 * progress).clamp(min=0) * linear(1)

    def _fit(self, batch: Batch, optimizers: list[Optimizer], generator: Generator) -> Tensors:
        s, (ramps, own_share), stacks = self.settings.model, self.ramps(), batch.obs[self.image]
        self.model.observe(stacks[0, :, -1])
        stack, state, terms, guesses = stacks[0], self.model.begin(stacks[0]), [], []
        with self.global_noise("model"):
            for action, frame, reward in zip(
                self.as_vector(batch.action[1:]), stacks[1:, :, -1], batch.reward[1:], strict=True
            ):
                (predicted, guess, state), losses = self.model.learn(stack, state, action, frame, reward, ramps)
                own = (uniform(generator, len(frame), 1, 1, 1) < own_share).byte()  # scheduled sampling
                stack = _pushed(stack, own * predicted + (1 - own) * frame)
                terms.append(torch.stack(list(losses.values())))
                guesses.append(guess)
        valid = batch.valid[1:]
        means = (torch.stack(terms, 1) * valid).sum((1, 2)) / valid.sum()
        means.sum().backward()
        self.fitted += 1
        if s.warmup:
            optimizers[0].param_groups[0]["lr"] = s.lr * min(1, self.fitted.item() / (s.warmup * self._first_round()))
        descend(optimizers, 1.0)

        # A head that always says 0 has a small loss where rewards are rare.
        reward = batch.reward[1:].clamp(-s.reward_limit, s.reward_limit) * valid
        recall = (torch.stack(guesses) * reward.sign()).sum() / reward.abs().sum().clamp(min=1e-6)
        return {f"model/{name}": mean for name, mean in zip(losses, means, strict=True)} | {
            "model/reward_recall": recall
        }

    @compilable
    def _choose(self, stack: Tensor, noise: Tensor) -> Tensor:
        return self.ppo.choose({self.image: stack}, noise)

    def _draws(self, size: int, generator: Generator) -> Tensor:
        return uniform(generator, size, self.settings.model.bits.bytes)

    def _first_round(self) -> int:
        return self.settings.model.updates * _multiple(self.settings.model.multiples, 0)


def _multiple(multiples: tuple[int, ...], index: int) -> int:
    return multiples[index] if index < len(multiples) else 1


def _pushed(stack: Tensor, frame: Tensor) -> Tensor:
    return torch.cat([stack[:, 1:], frame[:, None]], 1)
