"""The DeepMind Control Suite (Tassa et al. 2018, arXiv:1801.00690) from pixels."""

import logging
import math
import os
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from zoo.envs.base import Arrays, EnvSpec, Outcome, Simulator, from_unit_range, resized
from zoo.envs.distractors import Distractors
from zoo.envs.gl import choose_backend
from zoo.errors import MachineError
from zoo.names import DMC_SIBLINGS, DMC_TASKS
from zoo.spaces import TASK_REWARD, Spaces

EPISODE_STEPS = 1000
_REPEATS = {"cartpole": 8, "finger": 2, "walker": 2}  # PlaNet's and CURL's; 4 elsewhere
_CAMERAS = {"quadruped": 2}  # 0 elsewhere
_LARGEST = 480  # the height of the suite's frame buffer
_HIDDEN = 5  # a group of shapes that the camera leaves out
_DEPTH_LIMIT = 20.0  # metres; the sky is at the far plane


class DMControlSpec(EnvSpec):
    observation: Literal["pixels", "state"] = "pixels"  # state: the suite's own vector, as a baseline
    size: int = Field(64, ge=16, le=_LARGEST)
    frames: PositiveInt = 3
    action_repeat: int | None = Field(None, ge=1, le=EPISODE_STEPS)  # None: the benchmark's own for the task
    supersample: int = Field(1, ge=1, le=4)  # draw so many times larger and average, so that thin limbs stay whole
    small_shadows: bool = True  # several times faster in software, and about one grey level different
    distractors: bool = False  # a moving background in place of the sky and the floor
    shows_action: bool = False  # each observation also holds the action that led to it, as the vector `action`
    extras: tuple[Literal["depth"], ...] = ()
    other_tasks: tuple[str, ...] = ()  # of the same domain, whose rewards are recorded too

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.size * self.supersample > _LARGEST:
            raise ValueError(f"size times supersample must be {_LARGEST} at most")
        if self.observation == "state" and (self.extras or self.distractors):
            raise ValueError("extras and distractors are drawn by the camera, so they need observation=pixels")
        domain, task = DMC_TASKS[self.name]
        family = DMC_SIBLINGS.get(domain, ())
        siblings = [other for other in family if other != task] if task in family else []
        if len(set(self.other_tasks) & set(siblings)) < len(self.other_tasks):
            raise ValueError(f"other_tasks must share the body and scene of {self.name}. Those are {siblings}")
        return self

    @property
    def step_unit(self) -> str:
        return "simulator steps"

    @property
    def domain(self) -> str:
        return DMC_TASKS[self.name][0]

    @property
    def camera(self) -> int:
        return _CAMERAS.get(self.domain, 0)

    @property
    def steps_per_decision(self) -> int:
        return self.action_repeat or _REPEATS.get(self.domain, 4)

    @property
    def shortest_episode(self) -> int:
        return math.ceil(EPISODE_STEPS / self.steps_per_decision)

    @property
    def typical_episode(self) -> int:
        return self.shortest_episode

    @property
    def decisions_per_second(self) -> float:
        return math.ceil(100 / self.steps_per_decision)

    def simulator(self) -> Simulator:
        return _DMControl(self)

    def protocol(self) -> dict[str, Any]:
        fixed = {"action_repeat": self.steps_per_decision, "camera": self.camera, "episode_steps": EPISODE_STEPS}
        return super().protocol() | fixed

    def for_video(self) -> Self:
        return self.model_copy(update={"size": 240, "supersample": 1, "frames": 1, "small_shadows": True, "extras": ()})

    def for_task(self, task: str) -> Self:
        return self.model_copy(update={"name": f"dmc_{self.domain}_{task}", "other_tasks": ()})


class _DMControl(Simulator):
    def __init__(self, spec: DMControlSpec) -> None:
        try:
            choose_backend()
        except MachineError:
            if spec.observation == "pixels":
                raise
            os.environ["MUJOCO_GL"] = "disable"
        from dm_control import mujoco, suite

        logging.getLogger("absl").setLevel(logging.ERROR)  # notices about the suite's own XML files
        self._repeat = spec.steps_per_decision
        self._env = suite.load(*DMC_TASKS[spec.name])
        self._judges = {TASK_REWARD + task: suite.load(spec.domain, task).task for task in spec.other_tasks}
        if spec.small_shadows:
            quality = self._env.physics.model.vis.quality
            quality.shadowsize, quality.offsamples = 256, 0
        self._size, drawn = spec.size, spec.size * spec.supersample
        self._camera = None
        if spec.observation == "pixels":
            self._camera = mujoco.Camera(self._env.physics, drawn, drawn, spec.camera)
        self._spec = spec
        self._distractors: Distractors | None = None
        if self._camera and spec.distractors:  # leave black all that is not the task's own
            model = self._env.physics.model
            model.geom_group[model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE.value] = _HIDDEN
            for flag in (mujoco.mjtRndFlag.mjRND_SKYBOX, mujoco.mjtRndFlag.mjRND_HAZE):
                self._camera.scene.flags[flag] = False
        state = sum(math.prod(part.shape) for part in self._env.observation_spec().values())
        bounds = self._env.action_spec()
        self._low, self._high, actions = bounds.minimum, bounds.maximum, bounds.shape[0]
        self.spaces = Spaces(
            images={"image": (spec.size, spec.size, 3)} if self._camera else {},
            vectors=({} if self._camera else {"state": state}) | ({"action": actions} if spec.shows_action else {}),
            extras=dict.fromkeys(spec.extras, (spec.size, spec.size)) | dict.fromkeys(self._judges, ()),
            frames=spec.frames,
            actions=actions,
            discrete=False,
        )

    def reset(self, seed: int) -> Outcome:
        self._env.task.random.seed(seed)
        if self._spec.distractors:
            self._distractors = Distractors(self._size * self._spec.supersample, self._repeat, seed)
        state = self._env.reset().observation
        return Outcome(self._frame(state, dict.fromkeys(self._judges, 0.0), np.zeros(self.spaces.actions)))

    def step(self, action: np.ndarray) -> Outcome:
        control = from_unit_range(action, self._low, self._high)
        reward, others = 0.0, dict.fromkeys(self._judges, 0.0)
        for _ in range(self._repeat):
            step = self._env.step(control)
            reward += float(step.reward)
            for name, task in self._judges.items():
                others[name] += float(task.get_reward(self._env.physics))
            if step.last():
                break
        # These tasks end by the clock alone.
        return Outcome(self._frame(step.observation, others, action), reward, truncated=step.last())

    def close(self) -> None:
        self._env.physics.free()

    def _frame(self, state: Arrays, rewards: dict[str, float], action: np.ndarray) -> Arrays:
        frame = {name: np.array(x, np.float32) for name, x in rewards.items()}
        if self._spec.shows_action:
            frame["action"] = np.broadcast_to(action, self.spaces.actions).clip(-1, 1).astype(np.float32)
        if self._camera is None:
            return frame | {"state": np.concatenate([np.ravel(x) for x in state.values()], dtype=np.float32)}
        image = self._camera.render()
        frame["image"] = resized(
            self._distractors.behind(image) if self._distractors else image, self._size, self._size
        )
        if "depth" in self.spaces.extras:
            depth = np.minimum(self._camera.render(depth=True), _DEPTH_LIMIT, dtype=np.float32)
            frame["depth"] = resized(depth[..., None], self._size, self._size)[..., 0]
        return frame
