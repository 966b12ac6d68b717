"""The LightningDataModules. They follow a method's schedule: collect what is due, then sample a batch."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from pytorch_lightning import LightningDataModule

from zoo.batch import Learner, Phase, Request, Tick
from zoo.data.archive import Archive
from zoo.data.collector import Collector
from zoo.data.replay import Replay
from zoo.data.samplers import Sampler, make_sampler
from zoo.envs import EnvSpec, ZooEnv, env_spec, make_env
from zoo.seeding import derive
from zoo.spaces import Spaces

_COLLECT_TICK = 50  # decisions in a tick with no update, so that callbacks still get their turn


class ReplayDataModule(LightningDataModule):
    """`steps` is in the suite's own unit. `capacity` is in rows, and by default holds all that the method
    replays. `num_envs` is by default what the method asks for.

    With a `folder`, checkpoints keep the replay there in pieces; without one, each holds all of it.
    """

    def __init__(
        self,
        env: EnvSpec | Mapping[str, Any] | str,
        steps: int = 100_000,
        seed: int = 0,
        capacity: int | None = None,
        num_envs: int | None = None,
        folder: Path | None = None,
    ) -> None:
        super().__init__()
        self.env_spec, self.seed = env_spec(env), seed
        self.budget = steps // self.env_spec.steps_per_decision  # in decisions
        self._capacity, self._num_envs, self._folder = capacity, num_envs, folder
        self._envs: list[ZooEnv] = []
        self._samplers: dict[tuple[str, Request], Sampler] = {}
        self.phases: list[Phase] = []
        self._phase = self.tick = 0

    @cached_property
    def spaces(self) -> Spaces:
        with closing(make_env(self.env_spec)) as env:
            return env.spaces

    @property
    def steps_done(self) -> int:
        return self.collector.decisions * self.env_spec.steps_per_decision

    @property
    def phase(self) -> Phase:
        """`tick` of its ticks are done."""
        return self.phases[self._phase]

    @property
    def phases_left(self) -> list[Phase]:
        """After the present one."""
        return self.phases[self._phase + 1 :]

    @property
    def finished(self) -> bool:
        return self._phase == len(self.phases) - 1 and self.tick >= ticks_in(self.phases[-1])

    def setup(self, stage: str) -> None:
        assert self.trainer is not None
        self.attach(cast(Learner, self.trainer.lightning_module))
        self.replay.mirror_on(self.trainer.strategy.root_device)

    def attach(self, learner: Learner) -> None:
        """Get ready to follow `learner`'s schedule from its start."""
        self.phases = learner.schedule(self.budget)
        self._phase = self.tick = 0
        envs = self._num_envs or learner.num_envs
        # Each episode adds a row to its decisions. Pages never written cost no memory.
        kept = learner.replayed(self.budget)
        rows = self._capacity or kept + kept // self.env_spec.shortest_episode + 256 * envs
        self.replay = Replay(self.spaces.with_memory(learner.stored_memory), -(-rows // envs), envs)
        self._samplers = {
            (name, request): make_sampler(self.replay, request)
            for phase in self.phases
            for name, request in phase.requests.items()
        }
        self.archive = Archive(self.replay, self._folder) if self._folder else None
        self._envs = [make_env(self.env_spec) for _ in range(envs)]
        self.collector = Collector(self._envs, self.replay, learner.player(derive(self.seed, "train")), self.seed)

    def teardown(self, stage: str) -> None:
        while self._envs:
            self._envs.pop().close()

    def train_dataloader(self) -> _Loader:
        return _Loader(self)

    def ticks_left(self) -> int:
        return max(0, sum(map(ticks_in, self.phases[self._phase :])) - self.tick)

    def ticks(self) -> Iterator[Tick]:
        while not self.finished:
            phase = self.phase
            if self.tick >= ticks_in(phase):
                self._phase, self.tick = self._phase + 1, 0
                continue
            self.tick += 1
            due = -(-self.tick * phase.decisions // (ticks_in(phase) * phase.chunk)) * phase.chunk
            before = sum(earlier.decisions for earlier in self.phases[: self._phase])
            self.collector.collect_until(before + min(due, phase.decisions), phase.behaviour)
            batches = {}
            for name, request in phase.requests.items() if phase.updates else ():
                rng = np.random.default_rng(derive(self.seed, "sample", name, self._phase, self.tick))
                batches[name] = self._samplers[name, request].sample(rng, self.tick / ticks_in(phase))
            if self.finished and self.trainer is not None:
                self.trainer.should_stop = True  # the schedule is one epoch, whatever max_epochs says
            yield Tick(phase.name, batches, self._reprioritise)

    def transfer_batch_to_device(self, batch: Tick, device: torch.device, dataloader_idx: int) -> Tick:
        if device.type == "cpu":
            return batch
        return batch._replace(batches={name: part.to(device) for name, part in batch.batches.items()})

    def state_dict(self) -> dict[str, Any]:
        replay = self.replay
        if self.archive:
            rows: dict[str, Any] = {"pieces": self.archive.save()}
        else:
            held = replay.read(replay.oldest, replay.written)
            rows = {"start": replay.oldest, "rows": {name: torch.from_numpy(x) for name, x in held.items()}}
        return {
            "position": [self._phase, self.tick],
            "replay": rows,
            "samplers": [sampler.state_dict() for sampler in self._samplers.values()],
            "collector": self.collector.state_dict(),
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._phase, self.tick = state_dict["position"]
        rows = state_dict["replay"]
        if self.archive:
            self.archive.load(rows["pieces"])
            self.archive.rewrite_newest()  # the collector may have to cut its episode there
        else:
            self.replay.restore(rows["start"], {name: x.numpy() for name, x in rows["rows"].items()})
        for sampler, state in zip(self._samplers.values(), state_dict["samplers"], strict=True):
            sampler.load_state_dict(state)
        self.collector.load_state_dict(state_dict["collector"])

    def _reprioritise(self, name: str, errors: torch.Tensor) -> None:
        self._samplers[name, self.phase.requests[name]].reprioritise(errors.cpu().numpy())


class Atari100kDataModule(ReplayDataModule):
    def __init__(self, game: str, **options: Any) -> None:
        super().__init__(f"atari_{game}", **options)


class DMControlDataModule(ReplayDataModule):
    def __init__(self, task: str, **options: Any) -> None:
        super().__init__(f"dmc_{task}", **options)


class _Loader:
    """It has a length because Lightning would otherwise fetch, and so act, one update ahead."""

    def __init__(self, data: ReplayDataModule) -> None:
        self._data, self._length = data, data.ticks_left()

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Tick]:
        return self._data.ticks()


def ticks_in(phase: Phase) -> int:
    return phase.updates or -(-phase.decisions // _COLLECT_TICK)
