"""What a stored run meant by a setting that did not exist yet."""

from functools import cache
from typing import Any

# By the end of the dotted name. Every new setting gets a line, or older folders are refused and never pooled.
_MEANT: dict[str, Any] = {
    "a2c.memory_span": 0,
    "env.action_repeat": 1,
    "env.distractors": False,
    "env.extras": [],
    "env.grey": False,
    "env.height": None,
    "env.loop_distance": 64.0,
    "env.observation": "pixels",
    "env.other_tasks": [],
    "env.render": False,
    "env.shows_action": False,
    "env.supersample": 1,
    "encoder.activation": "relu",
    "encoder.dense": 0,
    "encoder.dense_norm": False,
    "encoder.padded": False,
    "loop_closure.batch_size": None,
    "loop_closure.threshold": 0.5,
    "plan2explore.settling": 0.0,
    "vae.standardise": False,
    "bigan.standardise": False,
    "extrinsic_weight": 1.0,
    "as_reward": "none",
    "as_reward_scale": 0.01,
    "evaluation.held_out_batches": 10,
}


@cache
def meant(key: str) -> Any:
    return next((value for end, value in _MEANT.items() if f".{key}".endswith(f".{end}")), "unset")
