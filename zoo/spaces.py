"""What an agent sees and does, as plain data, so that a method is built without a simulator.

An observation is a dictionary of named arrays, each a stack of the S latest frames, oldest first:
images are uint8 (S, H, W, C) and vectors float32 (S, D). Actions are an integer below `actions`,
or `actions` floats in [-1, 1]. Extras (depth, position, other tasks' rewards) are float32 targets
that arrive in `info["extras"]`; they are stored, and never shown to the policy.
"""

from typing import Literal

from pydantic import PositiveInt

from zoo.settings import Settings

TASK_REWARD = "reward/"  # an extra named so holds the reward that another task would have paid on arrival
MEMORY = "memory/"  # the extra that holds a recurrent policy's state before each row


class Spaces(Settings):
    images: dict[str, tuple[PositiveInt, PositiveInt, PositiveInt]] = {}  # noqa: RUF012
    vectors: dict[str, PositiveInt] = {}  # noqa: RUF012
    extras: dict[str, tuple[PositiveInt, ...]] = {}  # noqa: RUF012
    frames: PositiveInt = 1
    padding: Literal["repeat", "zero"] = "repeat"  # what fills a stack at the start of an episode
    actions: PositiveInt
    discrete: bool

    @property
    def frame_shapes(self) -> dict[str, tuple[int, ...]]:
        return {**self.images, **{name: (size,) for name, size in self.vectors.items()}}

    def with_memory(self, size: int) -> Spaces:
        """What the replay stores for a policy whose state has that size."""
        return self.model_copy(update={"extras": self.extras | {MEMORY: (size,)}}) if size else self

    @property
    def other_tasks(self) -> list[str]:
        return [name.removeprefix(TASK_REWARD) for name in self.extras if name.startswith(TASK_REWARD)]
