"""What holds for every method: seeding, objectives as plug-ins, and an update that can be traced."""

import pytest
import torch
from helpers import TOYS, first_batches, fit, same_weights, small, toy_data
from pytorch_lightning import Callback

from zoo.batch import Request
from zoo.errors import ZooError
from zoo.methods import CURL, ModelFree
from zoo.nn.compiling import compile_marked
from zoo.objectives import Objective

pytestmark = pytest.mark.parametrize("backbone", TOYS)


def trained(method, backbone, seed=0, settings=None, **arguments):
    data = toy_data(TOYS[backbone], 60, seed)
    agent = small(method, data, settings, **arguments)
    fit(agent, data)
    return agent


def test_one_seed_fixes_a_run_whatever_the_global_generator_holds(backbone):
    def run(seed, global_seed):
        torch.manual_seed(global_seed)
        return trained(CURL, backbone, seed)

    assert same_weights(run(0, 1), run(0, 2))
    assert not same_weights(run(0, 1), run(1, 1))


@pytest.mark.parametrize("augment", [True, False])
def test_curl_differs_from_its_backbone_by_the_contrastive_loss_alone(backbone, augment):
    def curl(weight):
        return trained(CURL, backbone, 0, {"augment": augment}, objectives={"contrastive": {"weight": weight}})

    bare = trained(ModelFree, backbone, 0, {"augment": augment})
    assert same_weights(curl(0).backbone, bare.backbone)
    assert not same_weights(curl(1).backbone.encoder, bare.backbone.encoder)


def test_the_budget_goes_by_our_own_counters(backbone):
    data = toy_data(TOYS[backbone], 100)
    agent = small(CURL, data, {"warmup_decisions": 20, "updates_per_decision": 0.25})
    trainer = fit(agent, data)
    assert (data.collector.decisions, agent.updates) == (100, 20)
    assert trainer.global_step > agent.updates


def test_a_users_own_trainer_and_checkpoint_resume_exactly(backbone, tmp_path):
    class Midway(Callback):
        def on_train_batch_end(self, trainer, agent, *_):
            if agent.updates == 11:
                trainer.save_checkpoint(tmp_path / "midway.ckpt")

    data = [toy_data(TOYS[backbone], 60) for _ in range(2)]
    whole, resumed = (small(CURL, each) for each in data)
    fit(whole, data[0], Midway())
    fit(resumed, data[1], ckpt_path=tmp_path / "midway.ckpt")
    assert same_weights(whole, resumed)


class Praise(Objective):
    """A bonus and a batch of its own, as later objectives need."""

    gives_bonus = True
    request = Request(5, 3, "sequence")

    def bonus(self, batch, generator):
        assert len(batch.obs["observation"]) == len(batch.reward)
        return torch.full_like(batch.reward[1:], 3.0)

    def loss(self, batch, encoded, generator):
        return {"rows": torch.tensor(float(batch.reward.numel()))}


def test_an_objective_gets_its_own_batch_and_its_bonus_outlives_reward_clipping(backbone):
    data = toy_data(TOYS[backbone], 60)
    agent = small(ModelFree, data, {"gamma": 0, "clip_rewards": True}, objectives={f"{__name__}:Praise": {"weight": 2}})
    batches = first_batches(agent, data)
    batches["backbone"].reward.fill_(50)
    metrics = agent.update("learn", batches, agent.configure_optimizers()).metrics
    assert metrics["Praise/rows"] == 15
    assert metrics["q/value" if backbone == "rainbow" else "critic/value"].item() == pytest.approx(1 + 2 * 3, abs=1e-3)


def test_contrastive_is_refused_without_images(backbone):
    with pytest.raises(ZooError, match="this env has none"):
        small(CURL, toy_data(f"toys:Treadmill{'Continuous' * (backbone == 'sac')}-v0", 60))


def test_the_traced_update_has_no_graph_break_and_equals_the_eager_one(backbone, monkeypatch):
    """Tracing is where our code can fail. benchmarks/ runs the generated kernels, which need a minute to build."""
    real = torch.compile
    monkeypatch.setattr(torch, "compile", lambda function, **options: real(function, backend="aot_eager", **options))
    data = toy_data(TOYS[backbone], 60)
    agents = [small(CURL, data) for _ in range(2)]
    batches = first_batches(agents[0], data)
    compile_marked(agents[1])
    eager, traced = (agent.update("learn", batches, agent.configure_optimizers()).metrics for agent in agents)
    torch.testing.assert_close(traced, eager)
    torch.testing.assert_close(agents[1].state_dict(), agents[0].state_dict(), atol=1e-4, rtol=0)
