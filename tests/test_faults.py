"""A machine that lets a run down: the message is clear, and nothing is lost."""

import errno
import os
import re
import signal
from pathlib import Path

import pytest
from helpers import same_weights

import zoo
from zoo import doctor, memory
from zoo.errors import EXTRAS

TOY = "train recipe=debug env=gym env.id=toys:Seek-v0 steps=60 video_decisions=0 save_every_seconds=0 run_dir=run"


@pytest.mark.parametrize(("number", "fix"), [(errno.ENOSPC, "Free some space"), (errno.EACCES, "permissions")])
def test_a_run_that_cannot_write_stops_and_later_ends_as_an_unbroken_one(cli, at_update, monkeypatch, number, fix):
    def fail(descriptor):
        raise OSError(number, os.strerror(number))

    with monkeypatch.context() as disk:
        at_update(5, lambda agent: disk.setattr(os, "fsync", fail))
        stopped = cli(TOY)
    assert (stopped.code, fix in stopped.err, len(stopped.err.splitlines())) == (1, True, 1)
    assert not list(Path().rglob("*.partial"))
    assert "Resuming from step" in cli(TOY).out
    cli(TOY, "run_dir=unbroken")
    assert same_weights(zoo.load("run"), zoo.load("unbroken"))


@pytest.mark.parametrize("pattern", ["state.ckpt", "replay-*"])
def test_a_few_wrong_bits_in_a_save_are_noticed_and_the_save_is_left_alone(cli, at_update, pattern):
    at_update(5, lambda agent: signal.raise_signal(signal.SIGTERM))
    cli(TOY)
    path = max(Path("run/resume").glob(pattern), key=lambda path: path.stat().st_size)
    content = bytearray(whole := path.read_bytes())
    for offset in (0, 70, 140):  # one alone might fall in an archive's padding
        content[len(content) // 2 + offset] ^= 1
    path.write_bytes(content)
    assert f"{path} is" in cli(TOY).err
    assert path.read_bytes() == content
    path.write_bytes(whole)
    assert cli(TOY).code == 0


def test_a_damaged_result_is_made_again_from_the_save(cli):
    cli(TOY)
    before = cli("evaluate run --json").out
    Path("run/result.json").write_text('{"format": 2, "score": "high"}')
    assert "Delete it" in cli(TOY).err
    Path("run/result.json").unlink()
    assert "Resuming from step 60" in cli(TOY).out
    assert cli("evaluate run --json").out == before


def test_a_replay_past_a_jobs_memory_limit_is_refused_with_the_figures(cli, monkeypatch):
    Path("groups/job/step").mkdir(parents=True)
    Path("groups/job/step/memory.max").write_text("max\n")
    Path("groups/job/memory.max").write_text(f"{4 * 10**9}\n")
    Path("membership").write_text("0::/job/step\n")
    monkeypatch.setattr(memory, "_MEMBERSHIP", Path("membership"))
    monkeypatch.setattr(memory, "_GROUPS", Path("groups"))
    assert re.search(r"needs 4\.\d GB and [0-3]\.\d GB is free", cli("train env=atari_pong steps=1000000").err)
    assert not Path("runs").exists()


def test_the_doctor_passes_a_sound_machine_and_names_each_fix(cli, monkeypatch):
    sound = cli("doctor")
    assert sound.code == 0
    assert {"device", "OpenGL", "ROMs", "compiler", "doom", "onnx"} <= set(sound.out.split())

    monkeypatch.setenv("CXX", "no-such-compiler")
    monkeypatch.setattr("ale_py.roms.get_rom_path", lambda game: None)
    monkeypatch.setattr(doctor, "EXTRAS", ["doom"])
    monkeypatch.setitem(EXTRAS, "doom", "no_such_package")
    unsound = cli("doctor")
    assert unsound.code == 1
    assert all(fix in unsound.out for fix in ("--force-reinstall ale-py", "apt-get install g++", '".[doom]"'))
