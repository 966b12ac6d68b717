"""The replay and its samplers, against a model that keeps every episode in a list."""

import numpy as np
import pytest
from helpers import toy_data
from hypothesis import given
from hypothesis import strategies as st

from zoo.batch import Phase, Request
from zoo.data import ReplayDataModule
from zoo.data.archive import Archive
from zoo.data.replay import Replay
from zoo.data.samplers import Weights, make_sampler
from zoo.errors import ZooError
from zoo.spaces import Spaces


def spaces(frames=1, padding="repeat"):
    return Spaces(vectors={"id": 1}, frames=frames, padding=padding, actions=1000, discrete=True)


def rows_of(lengths, stream=0):
    """One stream's rows. Each has an id of its own, and knows the ids of its episode so far."""
    rows = []
    for episode, length in enumerate(lengths):
        ids = []
        for age in range(length + 1):
            ids = [*ids, 1000 * stream + len(rows) + 1]
            row = {"frame/id": ids[-1], "action": ids[-1], "reward": ids[-1] % 3 - 1, "age": age, "ids": ids}
            rows.append(row | {"last": age == length, "terminal": age == length and episode % 2 == 0})
    return rows


def filled(lengths, capacity, frames=1):
    replay = Replay(spaces(frames), capacity)
    for row in rows_of(lengths):
        replay.add([row])
    return replay


def naive_window(rows, start, request, oldest, frames):
    """The rows of a window and which are real, or None where no window may start."""
    if start < (oldest + frames - 1 if oldest else 0):
        return None
    window = rows[start : start + request.length]
    if request.draw != "sequence":
        ends = [index for index, row in enumerate(window) if row["last"]]
        if ends and (ends[0] == 0 or (request.draw == "balanced" and ends[0] < request.length - 1)):
            return None
        if ends:
            return [window[min(t, ends[0])] for t in range(request.length)], ends[0] + 1
    return (window, request.length) if len(window) == request.length else None


@given(
    episodes=st.lists(st.lists(st.integers(1, 9), min_size=1, max_size=7), min_size=1, max_size=3),
    frames=st.integers(1, 4),
    padding=st.sampled_from(["repeat", "zero"]),
    length=st.integers(2, 5),
    spare=st.integers(0, 12),
    draw=st.sampled_from(["uniform", "prioritised", "balanced", "sequence"]),
    sample_every=st.sampled_from([1, 3, 20]),
)
def test_samples_are_exactly_the_naive_models_windows(episodes, frames, padding, length, spare, draw, sample_every):
    streams = [rows_of(lengths * 2, stream) for stream, lengths in enumerate(episodes)]
    replay = Replay(spaces(frames, padding), 2 * (length + frames) + spare, len(streams))
    request, rng = Request(2000, length, draw), np.random.default_rng(0)
    sampler = make_sampler(replay, request)

    def stack(row):
        fill = row["ids"][0] if padding == "repeat" else 0
        return ([fill] * frames + row["ids"])[-frames:]

    for written, new in enumerate(zip(*streams, strict=False), 1):
        replay.add(list(new))
        if written % sample_every:
            continue
        oldest = max(0, written - replay.capacity)
        expected = {
            rows[start]["action"]: found
            for rows in streams
            for start in range(written)
            if (found := naive_window(rows[:written], start, request, oldest, frames))
        }
        if not expected:
            with pytest.raises(ZooError, match="Lengthen the warm-up"):
                sampler.sample(rng)
            continue
        batch = sampler.sample(rng)
        ids, columns = np.unique(batch.action[0].numpy(), return_index=True)
        assert set(ids) == set(expected)
        for first, b in zip(ids, columns, strict=True):
            window, real = expected[first]
            assert batch.obs["id"][:, b, :, 0].tolist() == [stack(row) for row in window]
            assert batch.valid[:, b].tolist() == [t < real for t in range(length)]
            assert batch.first[:, b].tolist() == [row["age"] == 0 for row in window]
            for name in ("action", "reward", "last", "terminal"):
                assert getattr(batch, name)[:, b].tolist() == [row[name] for row in window]


def test_newest_gives_each_streams_latest_rows():
    replay = Replay(spaces(), 8, streams=2)
    for pair in zip(rows_of([4, 7]), rows_of([12], stream=1), strict=True):
        replay.add(list(pair))
    batch = make_sampler(replay, Request(0, 3, "newest")).sample(np.random.default_rng(0))
    assert batch.action.T.tolist() == [[11, 12, 13], [1011, 1012, 1013]]


@given(st.lists(st.sampled_from([0, 0, 1e-3, 1, 7.5]), min_size=1, max_size=400).filter(any))
def test_weights_draw_like_a_plain_cumulative_sum(values):
    table = Weights(len(values))
    table.set(np.arange(len(values)), values)
    shares = np.random.default_rng(0).random(50)
    assert table.draw(shares).tolist() == np.cumsum(values).searchsorted(shares * sum(values), "right").tolist()
    assert all(values[slot] for slot in table.draw(np.array([0, 1 - 1e-17])))


def test_priorities_set_the_frequencies_and_the_importance_weights():
    sampler = make_sampler(filled([3], 16), Request(6000, 2, "prioritised", importance_start=0.4))
    rng = np.random.default_rng(0)
    sampler.reprioritise(sampler.sample(rng).action[0].numpy() ** 2.0)  # to the power 0.5, these are 1, 2, 3
    batch = sampler.sample(rng, progress=0.5)
    ids = batch.action[0].numpy()
    assert np.bincount(ids)[1:] == pytest.approx([1000, 2000, 3000], abs=2)
    assert batch.weight.numpy() == pytest.approx(ids**-0.7)


def test_a_new_row_gets_the_largest_priority_so_far():
    rows, replay, rng = rows_of([9]), Replay(spaces(), 16), np.random.default_rng(0)
    sampler = make_sampler(replay, Request(1000, 2, "prioritised"))
    for row in rows[:2]:
        replay.add([row])
    for error in (81.0, 1.0):
        sampler.sample(rng)
        sampler.reprioritise(np.full(1000, error))
    replay.add([rows[2]])
    assert (sampler.sample(rng).action[0] == 2).sum() == pytest.approx(900, abs=2)


@pytest.mark.parametrize(("written", "capacity"), [(9, 12), (12, 12), (29, 12), (29, 40)])
def test_saved_priorities_stay_with_their_rows_in_a_replay_that_wraps_or_grows(written, capacity):
    replay, request = Replay(spaces(), 12, streams=2), Request(200, 2, "prioritised", priority_exponent=1.0)
    for rows in zip(rows_of([40])[:written], rows_of([40], stream=1), strict=False):
        replay.add(rows)
    sampler = make_sampler(replay, request)
    sampler.reprioritise(sampler.sample(np.random.default_rng(0)).action[0].numpy())  # each row's id
    sampler.reprioritise(sampler.sample(np.random.default_rng(1)).action[0].numpy())

    other = Replay(spaces(), capacity, streams=2)
    other.restore(replay.oldest, replay.read(replay.oldest, replay.written))
    restored = make_sampler(other, request)
    restored.load_state_dict(sampler.state_dict())
    batch = restored.sample(np.random.default_rng(2))
    ids = batch.action[0].numpy()
    assert (ids > 1000).mean() > 0.9
    assert batch.weight.numpy() == pytest.approx(ids.min() / ids)


def test_balanced_batches_lift_a_rare_reward_to_an_equal_share():
    replay = Replay(spaces(), 200)
    for row in rows_of([150]):
        replay.add([row | {"reward": row["age"] == 70}])
    batch = make_sampler(replay, Request(2000, 3, "balanced")).sample(np.random.default_rng(0))
    assert batch.reward[-1].mean() == pytest.approx(0.5, abs=0.05)


def test_the_archive_restores_a_wrapped_replay_and_writes_only_what_is_new(tmp_path):
    replay, rows = Replay(spaces(), 8), rows_of([5, 6])
    archive = Archive(replay, tmp_path)
    for index, row in enumerate(rows):
        replay.add([row])
        if index % 3 == 0:
            pieces = archive.save()
            archive.prune()
    assert [(piece["start"], piece["stop"]) for piece in pieces] == [(4, 7), (7, 10), (10, 13)]
    assert len(list(tmp_path.iterdir())) == 3
    copy = Replay(spaces(), 8)
    Archive(copy, tmp_path).load(pieces)
    assert copy.read(copy.oldest, copy.written)["action"].tolist() == list(range(6, 14))

    (tmp_path / pieces[0]["file"]).write_bytes(b"torn")
    with pytest.raises(ZooError, match="missing or damaged"):
        Archive(Replay(spaces(), 8), tmp_path).load(pieces)


class Watcher:
    """A recurrent learner with two phases, which records all that it is shown."""

    num_envs, stored_memory = 1, 0

    def __init__(self, request):
        self.request, self.seen = request, {}

    def replayed(self, decisions):
        return decisions

    def schedule(self, decisions):
        half = decisions // 2
        return [Phase("collect", half), Phase("learn", decisions - half, 5, {"main": self.request}, chunk=6)]

    def player(self, seed):
        def act(obs, reward, first, behaviour):
            for state, camera, start in zip(obs["state"], obs["camera"], first, strict=True):
                assert start == (state[-1, 1] == 0)
                self.seen[tuple(state[-1, :2])] = camera
            return obs["state"][:, -1, 1].astype(int) % 3 + 1

        return act


@pytest.mark.parametrize("num_envs", [1, 3])
def test_collected_rows_line_up_and_the_replay_shows_what_the_policy_saw(num_envs):
    env = {"name": "gym", "id": "toys:Counter-v0", "frames": 3, "extras": ["position"]}
    data, watcher = ReplayDataModule(env, 120, num_envs=num_envs), Watcher(Request(500, 2, extras=("position",)))
    data.attach(watcher)
    *_, last = data.ticks()
    batch = last.batches["main"]
    episode, time, action = batch.obs["state"][:, :, -1].unbind(-1)

    assert 120 - num_envs < data.collector.decisions <= 120
    assert (episode[0] == episode[1]).all(), "no transition joins an end to the next start"
    assert (time[1] == time[0] + 1).all(), "an episode's true last frame is kept"
    assert batch.last[1].any()
    assert not batch.terminal.any(), "a time limit is not terminal"
    assert (batch.action == action).all()
    assert (batch.action[1] == time[0] % 3 + 1).all()
    assert (batch.reward == 10 * time).all()
    assert (batch.extras["position"][..., 0] == time).all()
    for b in range(500):
        assert np.array_equal(batch.obs["camera"][0, b], watcher.seen[episode[0, b].item(), time[0, b].item()])


def test_100k_atari_steps_fit_in_a_gigabyte_at_the_papers_size():
    data = ReplayDataModule({"name": "atari_pong", "size": 84})
    data.attach(Watcher(Request(32, 21)))
    data.teardown("fit")
    assert data.replay.capacity > 100_000
    assert sum(column.nbytes for column in data.replay.columns.values()) < 1e9


def test_a_replay_too_large_for_the_memory_is_refused_at_the_start():
    with pytest.raises(ZooError, match=r"needs .* GB .* replay_capacity"):
        toy_data("toys:Seek-v0", 10**11).attach(Watcher(Request(8, 2)))


@pytest.mark.parametrize(
    ("request_", "starts"),
    [
        (Request(300, 4, "whole"), {1, 2, 9, 10, 11}),
        (Request(300, 4, "opening"), {1, 6, 9}),
        (Request(300, 1, recent=3), {11, 12, 13}),
    ],
)
def test_whole_opening_and_recent_windows_start_where_they_say(request_, starts):
    batch = make_sampler(filled([4, 2, 5], 50), request_).sample(np.random.default_rng(0))
    assert set(batch.action[0].tolist()) == starts
