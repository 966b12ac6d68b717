"""Draws a world model's open-loop prediction under the truth, on episodes that training never saw."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from pytorch_lightning import Callback, LightningModule, Trainer

from zoo.batch import OPEN_LOOP, Batch, Predictor, Tensors
from zoo.callbacks.base import data_of
from zoo.data.episodes import held_out_batches
from zoo.files import write_atomically

_DECISIONS, _WINDOWS, _GAP = 100, 3, 2


class Predictions(Callback):
    """Every `every` steps and at the end, it rewrites the picture at `path`, and gives it to loggers that take one."""

    def __init__(self, path: Path, every: int = 10_000) -> None:
        self._path, self._every = path, every
        self._drawn_at = 0

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, outputs: Any, *_: Any) -> None:
        data = data_of(trainer)
        if data.steps_done // self._every > self._drawn_at // self._every and data.collector.decisions < data.budget:
            self._draw(trainer, pl_module)

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._draw(trainer, pl_module)

    def state_dict(self) -> dict[str, Any]:
        return {"drawn_at": self._drawn_at}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._drawn_at = state_dict["drawn_at"]

    def _draw(self, trainer: Trainer, agent: LightningModule) -> None:
        data = data_of(trainer)
        self._drawn_at = data.steps_done
        if not isinstance(agent, Predictor) or not data.spaces.images:
            return
        batch = next(held_out_batches(agent, data.env_spec, _DECISIONS, data.seed, agent.device))[OPEN_LOOP]
        with torch.compiler.set_stance("force_eager"):
            picture = strips(batch, agent.open_loop(batch), next(iter(data.spaces.images)))
        file = io.BytesIO()
        Image.fromarray(picture).save(file, "png")
        write_atomically(self._path, file.getvalue())
        for logger in trainer.loggers:
            if log_image := getattr(logger, "log_image", None):
                log_image(key=OPEN_LOOP, images=[picture], step=data.steps_done)


def strips(batch: Batch, predicted: Tensors, name: str) -> np.ndarray:
    """RGB. For each window a strip of the truth, and under it the prediction, which is blank where the model looked."""
    truth, guess = batch.obs[name][:, :_WINDOWS, -1], predicted[name][:, :_WINDOWS]
    guess = torch.cat([torch.full_like(truth[len(guess) :], 255), guess])
    frames = torch.stack([truth, guess], 2).numpy(force=True)  # (T, B, 2, H, W, C)
    frames = frames[..., :3] if frames.shape[-1] >= 3 else frames[..., :1].repeat(3, -1)
    framed = np.pad(frames, [(0, 0)] * 3 + [(0, _GAP), (0, _GAP), (0, 0)], constant_values=255)
    return framed.transpose(1, 2, 3, 0, 4, 5).reshape(-1, len(framed) * framed.shape[4], 3)
