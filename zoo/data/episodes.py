"""Episodes outside training: scoring an agent, and fresh data to test its heads on."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np
import torch

from zoo.batch import Arrays, Batch, Learner, Request, Tensors
from zoo.data.collector import Collector, prepare, stack_observations
from zoo.data.replay import Replay
from zoo.data.samplers import make_sampler
from zoo.envs import EnvSpec, ZooEnv, make_env
from zoo.errors import NotFiniteError
from zoo.seeding import derive, episode_seed

_PARALLEL_EPISODES = 20


@dataclass
class Episode:
    seed: int
    score: float = 0.0
    actions: list[Any] = field(default_factory=list)


@dataclass
class _Seat:
    env: ZooEnv
    episode: Episode
    obs: Arrays
    reward: float = 0.0


def play(
    agent: Learner, spec: EnvSpec, episodes: int, seed: int, purpose: str = "score", limit: int | None = None
) -> list[Episode]:
    """Play whole games as a batch, for their raw scores. Every game begun is counted, however long it lasts,
    unless `limit` cuts it at that many decisions.
    """
    played = [Episode(episode_seed(seed, purpose, index)) for index in range(episodes)]
    waiting = played[::-1]
    player = agent.player(derive(seed, purpose))

    def seat(env: ZooEnv) -> _Seat:
        episode = waiting.pop()
        return _Seat(env, episode, env.reset(seed=episode.seed)[0])

    with ExitStack() as stack:
        seats = [seat(stack.enter_context(closing(make_env(spec)))) for _ in range(min(episodes, _PARALLEL_EPISODES))]
        while seats:
            actions = player(
                stack_observations([s.obs for s in seats]),
                np.array([s.reward for s in seats], np.float32),
                np.array([not s.episode.actions for s in seats]),
                "evaluate",
            )
            if not np.isfinite(actions).all():
                raise NotFiniteError("The policy's action", "in evaluation")
            prepare(zip((s.env for s in seats), actions, strict=True))
            staying = []
            for index, (s, action) in enumerate(zip(seats, actions, strict=True)):
                s.obs, s.reward, terminated, truncated, _ = s.env.step(action)
                s.episode.score += s.reward
                s.episode.actions.append(action)
                if terminated or truncated or len(s.episode.actions) == limit:
                    if not waiting:
                        continue
                    seats[index] = seat(s.env)
                staying.append(index)
            seats = [seats[index] for index in staying]
            player.keep(staying)
    if not np.isfinite([episode.score for episode in played]).all():
        raise NotFiniteError("The environment's reward", "in evaluation")
    return played


def record(
    agent: Learner, spec: EnvSpec, decisions: int, seed: int, purpose: str, behaviour: str = "explore", window: int = 1
) -> Replay:
    """New episodes, long enough in all for a `window` of that many rows."""
    with closing(make_env(spec)) as env:
        replay = Replay(env.spaces.with_memory(agent.stored_memory), 2 * (decisions + window + env.spaces.frames))
        collector = Collector([env], replay, agent.player(derive(seed, purpose)), seed, purpose)
        collector.collect_until(max(decisions, window), behaviour)
    return replay


def batches_from(
    replay: Replay, requests: Mapping[str, Request], seed: int, device: torch.device
) -> Iterator[dict[str, Batch]]:
    """Without end, from a replay that no longer grows. No rollout of it is newer than another."""
    samplers = {
        name: make_sampler(replay, replace(request, draw="sequence") if request.draw == "newest" else request)
        for name, request in requests.items()
    }
    rng = np.random.default_rng(derive(seed, "held out"))
    while True:
        yield {name: sampler.sample(rng).to(device) for name, sampler in samplers.items()}


def held_out_batches(
    agent: Learner, spec: EnvSpec, decisions: int, seed: int, device: torch.device
) -> Iterator[dict[str, Batch]]:
    """From new episodes that the agent plays itself."""
    requests = agent.held_out_requests()
    longest = max(request.length for request in requests.values())
    return batches_from(record(agent, spec, decisions, seed, "held out", window=longest), requests, seed, device)


def pooled(
    measure: Callable[[dict[str, Batch], int], Tensors], batches: Iterator[dict[str, Batch]], count: int
) -> dict[str, float]:
    """The mean of each metric. A pair is a numerator and a denominator, and is left out where nothing was counted."""
    sums: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(2))
    with torch.compiler.set_stance("force_eager"):  # a few batches do not repay another compilation
        for index, sampled in enumerate(islice(batches, count)):
            for name, value in measure(sampled, index).items():
                sums[name] += value.tolist() if value.ndim else (value.item(), 1)
    return {name: float(top / bottom) for name, (top, bottom) in sums.items() if bottom}


def held_out_metrics(
    agent: Learner, spec: EnvSpec, decisions: int, seed: int, device: torch.device, batches: int = 10
) -> dict[str, float]:
    """The metrics of the agent's self-supervised heads or world model, on episodes that training never saw."""
    if not agent.held_out_requests() or not decisions:
        return {}
    return pooled(agent.held_out_metrics, held_out_batches(agent, spec, decisions, seed, device), batches)
