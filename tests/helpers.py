"""Small agents, trained under a plain Lightning Trainer as a user's would be."""

import re
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import torch
from pytorch_lightning import Trainer
from torch.utils._python_dispatch import TorchDispatchMode

import zoo
from zoo.data import ReplayDataModule
from zoo.data.collector import Collector
from zoo.data.replay import Replay
from zoo.data.samplers import make_sampler
from zoo.methods import Dreamer, Plan2Explore, SimPLe, WorldModels
from zoo.recipes import resolve
from zoo.settings import merge
from zoo.train import compose

NEEDS_BOX2D = pytest.mark.skipif(not find_spec("Box2D"), reason="needs the extra `car`")
DOCS = Path(__file__).parent.parent / "docs"
TOYS = {"rainbow": "toys:Seek-v0", "sac": "toys:SeekContinuous-v0"}
ON_WORLD_MODELS = (
    "reconstruction",
    "contrastive_state",
    "contrastive_dynamics",
    "contrastive_reward",
    "verified_dynamics",
)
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


def random_play(agent, env):
    replay = Replay(agent.spaces, 300)
    Collector([zoo.make_env({"name": "gym", "id": env, "frames": 1})], replay, None, 0, "test").collect_until(
        200, "random"
    )
    return {k: make_sampler(replay, r).sample(np.random.default_rng(0)) for k, r in agent.held_out_requests().items()}


def small(method, data, settings=None, **arguments):
    return method(data.spaces, settings=merge(SMALL, settings or {}), seed=data.seed, **arguments)


ENCODER, DECODER = {"patch": 8, "convs": [[32, 2, 2]]}, {"deconvs": [[32, 2, 2]]}
DREAMER = {
    "encoder": ENCODER,
    "rssm": {"recurrent": 32, "hidden": 32, "latents": 4},
    "reward_head": [32],
    "reward_bins": 1,
    "reward_weight": 2000,  # the toy's rewards are small
    "continuation_head": [8],
    "gamma": 0.8,
    "lr": 5e-3,
    "behaviour": {"actor": [32], "critic": [32], "bins": 1, "horizon": 3, "actor_lr": 5e-3, "critic_lr": 5e-3},
    "start_every": 1,
    "batch_size": 16,
    "length": 4,
    "warmup_decisions": 200,
    "updates_per_decision": 0.75,
}
SMALL_PPO = {"encoder": {"convs": [[8, 4, 4]]}, "hidden": 32, "gamma": 0.8, "lr": 3e-3, "batch_size": 64, "epochs": 2}
MODEL_BASED = {
    Dreamer: DREAMER,
    Plan2Explore: DREAMER | {"ensemble": {"hidden": [16]}},
    WorldModels: {
        "rounds": 1,
        "redraw": 1,
        "vision": {
            "encoder": ENCODER,
            "decoder": DECODER,
            "latents": 4,
            "updates": 200,
            "lr": 5e-3,
            "log_error_weight": 5,
        },
        "memory": {"units": 32, "components": 2, "length": 4, "updates": 800, "lr": 1e-2},
        "controller": {"population": 16, "rollouts": 16, "generations": 40, "horizon": 4, "context": 2, "sigma": 0.3},
    },
    SimPLe: {
        "rounds": 1,
        "model": {
            "channels": [16, 24],
            "bits": {"bytes": 1, "convs": [[8, 2, 2]], "units": 8},
            "reward_bins": 3,
            "reward_limit": 0.05,
            "targets": 2,
            "updates": 150,
            "lr": 5e-3,
        },
        "ppo": SMALL_PPO | {"envs": 32, "rollout": 4, "iterations": 30, "entropy": 0.01},
    },
}


SMALL_A2C = {
    "encoder": {"convs": [[16, 4, 4]], "dense": 32},
    "lstm": [32],
    "envs": 4,
    "rollout": 8,
    "warmup": 8,
    "gamma": 0.8,
    "lr": 5e-3,
}


def corridor(steps, name="Corridor", frames=2, seed=0):
    return ReplayDataModule(
        {"name": "gym", "id": f"toys:{name}-v0", "frames": frames, "extras": ["depth", "loop"]}, steps, seed
    )


# One update of each phase.
BRIEF = {
    Dreamer: {},
    Plan2Explore: {"few_shot": 0.2},
    WorldModels: {"vision": {"updates": 1}, "memory": {"updates": 1}, "controller": {"generations": 1}},
    SimPLe: {"model": {"updates": 1}, "ppo": {"iterations": 1}},
}


def small_model_based(method, data, settings=None):
    decoder = {"reconstruction": {"decoder": DECODER, "lr": 5e-3, "image_weight": 0.3}}
    objectives = {"objectives": decoder} if issubclass(method, Dreamer) else {}
    return method(data.spaces, merge(MODEL_BASED[method], settings or {}), seed=data.seed, **objectives)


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


def experiment(model, env, recipe, /, **settings):
    return resolve(compose([f"model={model}", f"env={env}", f"recipe={recipe}"]) | settings)[0]


def batches_by_phase(agent, data):
    """The first batches of each kind of phase, collected without any learning."""
    data.attach(agent)
    found = {}
    for tick in data.ticks():
        if tick.batches:
            found.setdefault(tick.phase, tick.batches)
    data.teardown("fit")
    return found


def same_weights(one, other):
    one, other = one.state_dict(), other.state_dict()
    return one.keys() == other.keys() and all(torch.equal(one[name], other[name]) for name in one)


def examples(page):
    return re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        # Numbers among the arguments are baked into a graph, so they are part of the record.
        numbers = [x for x in args if isinstance(x, int | float)]
        self.calls.append((op, [x.shape for x in args if torch.is_tensor(x)], numbers))
        assert torch.Tag.data_dependent_output not in op.tags, f"{op} reads the device"
        assert torch.Tag.dynamic_output_shape not in op.tags or op is torch.ops.aten.index.Tensor, op
        return op(*args, **(kwargs or {}))
