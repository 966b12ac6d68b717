"""What a CUDA graph needs of an update or a decision, checked on a CPU. benchmarks/gpu.py replays real ones."""

from collections import defaultdict

import pytest
import torch
from helpers import ON_WORLD_MODELS, SMALL, SMALL_A2C, Recorder, corridor, experiment

from zoo.methods import CURL, ModelFree
from zoo.nn.rssm import GRU
from zoo.objectives import OBJECTIVES, Objective


class Checker:
    """Stands in for `Graphs`, and keeps the operations of each kind of call."""

    def __init__(self, agent):
        self.agent, self.records = agent, defaultdict(list)

    def run(self, kind, function, inputs, generators):
        with Recorder() as recorder:
            result = function(inputs)
        self.records[kind].append(recorder.calls)
        assert all(p.grad is None for p in self.agent.parameters()), "the next replay would not see this gradient"
        return result


class Captured(torch.Generator):
    """As a CUDA generator behaves while a graph is recorded."""

    def clone_state(self):
        raise RuntimeError("Cannot call CUDAGeneratorImpl::clone_impl during CUDA graph capture")


def replayable_kinds(agent, data):
    data.attach(agent)
    agent._graphs, optimizers = Checker(agent), agent.configure_optimizers()
    for tick in filter(lambda tick: tick.batches, data.ticks()):
        agent.learn(tick.phase, tick.batches, optimizers)
    for kind, (_, *later) in agent._graphs.records.items():  # in the first, the optimisers make their state
        assert len(later) > 1 or kind[0] == "decide", kind  # the first decision has no memory, and a kind of its own
        assert all(record == later[0] for record in later), kind
    return set(agent._graphs.records)


@pytest.mark.parametrize(
    ("model", "env", "phases"),
    [
        ("curl", "SeekContinuous", {"learn", "decide"}),
        ("curl", "Seek", {"learn", "decide"}),
        ("loss_is_reward", "Corridor", {"pretrain", "learn", "decide"}),
        ("contrastive_dreamer", "Seek", {"learn", "decide"}),
        ("verified_dreamer", "Seek", {"learn", "decide"}),
        ("plan2explore", "SeekContinuous", {"explore", "few-shot", "decide"}),
        ("world_models", "Seek", {"vision", "memory"}),
        ("simple", "Seek", {"model", "policy", "collect", "decide"}),
    ],
)
def test_calls_of_one_kind_are_one_sequence_of_operations_with_no_host_read(model, env, phases):
    more = (
        {"loss_is_reward": {"batch_size": 4, "epochs": 4}, "steps": 96} if model == "loss_is_reward" else {"steps": 48}
    )
    run = experiment(model, "gym", "debug", env={"name": "gym", "id": f"toys:{env}-v0"}, **more)
    assert {phase for phase, *_ in replayable_kinds(run.build_method(), run.build_data())} == phases


def test_so_are_those_of_every_objective(monkeypatch):
    monkeypatch.setattr("zoo.methods.base.Generator", Captured)
    data = corridor(260)
    objectives = {name: {} for name in sorted(OBJECTIVES.keys() - {*ON_WORLD_MODELS, "value_replay"})}
    objectives |= {"vae": {"as_reward": "loss"}, "feature_control": {"refresh_every": 2}}
    assert len(replayable_kinds(ModelFree(data.spaces, "a2c", SMALL_A2C, objectives), data)) == 2 + 2


def test_updates_that_pay_for_progress_are_not_replayed():
    agent = ModelFree(corridor(10).spaces, "a2c", SMALL_A2C, {"vae": {"as_reward": "progress"}})
    assert agent.periods("learn") is None


def test_decisions_are_not_replayed_while_the_exploration_noise_shrinks():
    exploration = {"start": 0.4, "end": 0.1, "updates": 1000}
    run = experiment(
        "dreamer",
        "gym",
        "debug",
        env={"name": "gym", "id": "toys:Seek-v0"},
        steps=48,
        dreamer={"exploration": exploration},
    )
    assert {phase for phase, *_ in replayable_kinds(run.build_method(), run.build_data())} == {"learn"}


class Counting(Objective):
    pass


class Declared(Objective):
    capturable, periods = True, (7,)


def test_a_users_objective_is_replayed_only_if_it_says_so():
    def periods(name):
        return CURL(corridor(10).spaces, settings=SMALL, objectives={f"{__name__}:{name}": {}}).periods("learn")

    assert periods("Counting") is None
    assert periods("Declared") == (4, 2, 7)


@pytest.mark.parametrize("allowed", [False, True])
def test_so_is_a_users_method_under_their_own_trainer(monkeypatch, allowed):
    made = []
    monkeypatch.setattr("zoo.methods.base.Graphs", lambda: made.append("graphs"))
    mine = type("Mine", (CURL,), {"capturable": allowed, "__module__": __name__})
    with mine(corridor(10).spaces, settings=SMALL).capturing():
        assert made == ["graphs"] * allowed


def test_the_written_out_gru_is_torchs():
    torch.manual_seed(0)
    cell, x, h = GRU(5, 7), torch.randn(3, 5), torch.randn(3, 7)
    torch.testing.assert_close(cell(x, h), torch.nn.GRUCell.forward(cell, x, h))
