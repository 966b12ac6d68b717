"""What every method with a world model offers: predictions from actions alone, and their test."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Generator, Tensor

from zoo.batch import OPEN_LOOP, Arrays, Batch, Request, Tensors
from zoo.errors import ZooError
from zoo.methods.base import Method
from zoo.nn.distributions import action_vector
from zoo.nn.measures import masked_mean
from zoo.settings import Settings as AnySettings
from zoo.spaces import Spaces

CONTEXT, HORIZON = 5, 15  # rows seen, and rows predicted, in the open-loop test


class Prediction(NamedTuple):
    frames: Tensors  # (N, B, ...): the newest frame of each observation, in the env's own units
    reward: Tensor  # (N, B), as the learner sees it


class Imagined(NamedTuple):
    frames: Arrays  # images uint8 (N, H, W, C), vectors (N, D)
    rewards: np.ndarray  # (N,)


class ModelBased(Method):
    """`settings` are the method's own. The defaults are the `fast` recipe."""

    name: ClassVar[str]
    Settings: ClassVar[type[AnySettings]]

    def __init__(self, spaces: Spaces | Mapping[str, Any], settings: Mapping[str, Any] | None, seed: int) -> None:
        super().__init__(spaces, seed)
        self.settings: Any = self.Settings.parse(settings or {}, self.name)
        self.save_hyperparameters(
            {"spaces": self.spaces.plain(), "settings": self.settings.plain(), "seed": seed}, logger=False
        )

    @classmethod
    def core(cls, backbone: str, spaces: Spaces) -> tuple[str, type[AnySettings]]:
        if backbone not in ("auto", cls.name):
            raise ZooError(f"{cls.name} is a learner of its own, and takes no backbone. Leave model.backbone out.")
        return cls.name, cls.Settings

    @abstractmethod
    def predict(self, obs: Tensors, action: Tensor, generator: Generator | None) -> Prediction:
        """From K observations (K, B, S, ...) and the actions (K + N, B, A) that led to them and go on, the next N
        rows. Without a generator it takes the likeliest path.
        """

    def as_vector(self, action: Tensor) -> Tensor:
        return action_vector(action, self.spaces)

    @torch.no_grad()
    def imagine(
        self, observations: Sequence[Mapping[str, Any]], actions: Sequence[Any], seed: int | None = None
    ) -> Imagined:
        """Predict what follows the last of some consecutive observations from `zoo.make_env`.

        `actions[i]` is the action taken at `observations[i]`. The actions go on past the observations, and each
        from the last observation on gives one frame and reward. A `seed` samples a future; None takes the likeliest.
        """
        if isinstance(observations, Mapping) or not 0 < len(observations) <= len(actions):
            raise ZooError("imagine takes a list of observations, and a list of at least as many actions.")
        seen = [self._batched(obs) for obs in observations]
        if not all(single for _, single in seen):
            raise ZooError("imagine takes the observations of one environment, not batches.")
        obs = {name: torch.from_numpy(np.stack([x[name] for x, _ in seen])).to(self.device) for name in seen[0][0]}
        taken = self.as_vector(self._checked(actions))[:, None]
        generator = None if seed is None else Generator(self.device).manual_seed(seed)
        frames, reward = self.predict(obs, torch.cat([torch.zeros_like(taken[:1]), taken]), generator)
        return Imagined({name: x[:, 0].numpy(force=True) for name, x in frames.items()}, reward[:, 0].numpy(force=True))

    def held_out_requests(self) -> dict[str, Request]:
        return {OPEN_LOOP: Request(32, CONTEXT + HORIZON)}

    @torch.no_grad()
    def open_loop(self, batch: Batch) -> Tensors:
        """The frames (HORIZON, B, ...) that end the batch's windows, predicted from their starts."""
        context = {name: stacks[:CONTEXT] for name, stacks in batch.obs.items()}
        return self.predict(context, self.as_vector(batch.action), None).frames

    @torch.no_grad()
    def held_out_metrics(self, batches: dict[str, Batch], index: int) -> Tensors:
        """The mean squared error of 15 predicted frames, with pixels in [0, 1]. Beside it stand the errors of
        repeating the last frame seen, and of predicting with another window's actions.
        """
        batch = batches[OPEN_LOOP]
        valid = batch.valid[CONTEXT:]

        def error(frames: Tensors) -> Tensor:
            errors = []
            for name, x in frames.items():
                unit = 255 if name in self.spaces.images else 1
                errors.append(((x.float() - batch.obs[name][CONTEXT:, :, -1]) / unit).square().flatten(2).mean(2))
            return masked_mean(torch.stack(errors).mean(0), valid)

        shuffled = torch.cat([batch.action[:CONTEXT], batch.action[CONTEXT:].roll(1, 1)])
        return {
            f"{OPEN_LOOP}/model": error(self.open_loop(batch)),
            f"{OPEN_LOOP}/last_frame": error({name: x[CONTEXT - 1, :, -1] for name, x in batch.obs.items()}),
            f"{OPEN_LOOP}/shuffled_actions": error(self.open_loop(batch._replace(action=shuffled))),
        }

    def _checked(self, actions: Sequence[Any]) -> Tensor:
        count, discrete = self.spaces.actions, self.spaces.discrete
        shape = () if discrete else (count,)
        if all(np.shape(action) == shape for action in actions):
            values = np.array(actions)
            if (
                values.dtype.kind in "iuf"
                and (np.isin(values, range(count)) if discrete else np.isfinite(values)).all()
            ):
                return torch.as_tensor(values, dtype=torch.int64 if discrete else torch.float32, device=self.device)
        wanted = f"an integer from 0 to {count - 1}" if discrete else f"{count} finite numbers"
        raise ZooError(f"Each action must be {wanted}, as env.action_space gives them.")
