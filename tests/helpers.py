"""Small agents, trained under a plain Lightning Trainer as a user's would be."""

import torch
from pytorch_lightning import Trainer

from zoo.data import ReplayDataModule
from zoo.settings import merge

TOYS = {"rainbow": "toys:Seek-v0", "sac": "toys:SeekContinuous-v0"}
SMALL = {
    "encoder": {"convs": [[8, 4, 4], [8, 3, 1]]},
    "augmentation": {"pixels": 1},
    "batch_size": 32,
    "n_step": 1,
    "hidden": 32,
    "warmup_decisions": 300,
    "updates_per_decision": 1,
}


def toy_data(env_id, steps, seed=0, **options):
    return ReplayDataModule({"name": "gym", "id": env_id, "frames": 1}, steps, seed, **options)


def small(method, data, settings=None, **arguments):
    return method(data.spaces, settings=merge(SMALL, settings or {}), seed=data.seed, **arguments)


def fit(agent, data, *callbacks, precision="32-true", ckpt_path=None):
    trainer = Trainer(
        accelerator="cpu",
        precision=precision,
        max_epochs=1,
        callbacks=list(callbacks),
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(agent, datamodule=data, ckpt_path=ckpt_path)
    return trainer


def first_batches(agent, data):
    data.attach(agent)
    batches = next(tick.batches for tick in data.ticks() if tick.batches)
    data.teardown("fit")
    return batches


def same_weights(one, other):
    one, other = one.state_dict(), other.state_dict()
    return one.keys() == other.keys() and all(torch.equal(one[name], other[name]) for name in one)


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
