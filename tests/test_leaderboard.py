"""On made-up results, whose right answers are known."""

import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import imageio.v2 as imageio
import numpy as np
import pytest
from helpers import snapshot

from zoo.leaderboard.report import Report
from zoo.leaderboard.tasks import spellings, squashed
from zoo.names import ATARI100K, DMC_TASKS, DMCONTROL, NAMES
from zoo.settings import merge

CHEETAH, WALKER = "dmc_cheetah_run", "dmc_walker_walk"
HOSTILE = r"=1+1 <script>window.hit=1</script> | $\x{$ *a* [b](c) &%#"


def put(model="curl", env=CHEETAH, seed=0, score=100.0, at=None, **changes):
    curve = [{"steps": 50_000, "score": score / 2}, {"steps": 100_000, "score": score}]
    result = {"format": 2, "model": model, "backbone": "sac", "env": env, "recipe": "fast", "seed": seed}
    result |= {"steps": 100_000, "score": score, "returns": [score], "curve": curve, "train_seconds": 600}
    result |= {"protocol": {"name": env, "episodes": 10, "action_repeat": 2 if env == WALKER else 4}}
    result |= {"settings": {"seed": seed, "env": {"name": env}, "sac": {"lr": 1e-3}}}
    folder = Path(at or f"runs/{len(list(Path().glob('runs/*'))):03}")
    folder.mkdir(parents=True)
    (folder / "result.json").write_text(json.dumps(merge(result, changes)))
    return folder


def rows(cli, more=""):
    done = cli(f"leaderboard runs --json {more}")
    assert done.code == 0, done.err
    return json.loads(done.out)


def test_seeds_are_pooled_and_published_scores_stand_apart(cli):
    for seed, score in enumerate([100, 200, 600]):
        put(seed=seed, score=score)
    (row,) = rows(cli)
    assert [row[key] for key in ("model", "env", "recipe", "seeds", "mean")] == [
        "curl",
        CHEETAH,
        "fast",
        [0, 1, 2],
        300,
    ]
    assert row["standard_error"] == pytest.approx((70_000 / 3) ** 0.5)
    assert [each["score"] for each in row["published"]] == [299]
    ours, theirs = rows(cli, "--table aggregates")
    assert (ours["mean"], ours["published"], ours["whole_suite"]) == (pytest.approx(0.3), False, False)
    assert (theirs["mean"], theirs["iqm"], theirs["label"]) == (0.299, None, "CURL (published)")
    assert "1 of 6" in cli("leaderboard runs").out


def test_times_from_different_machines_are_not_averaged(cli):
    for seed, (processor, seconds) in enumerate([("slow", 3600), ("quick", 600), ("quick", 840)]):
        put(seed=seed, train_seconds=seconds, hardware={"processor": processor, "threads": 1})
    (row,) = rows(cli)
    assert row["train_seconds"] == {"quick, threads=1": 720, "slow, threads=1": 3600}
    assert "12; 60" in cli("leaderboard runs").out


@pytest.mark.parametrize(
    "change",
    [
        {"steps": 500_000},
        {"recipe": "paper"},
        {"backbone": "a2c"},
        {"protocol": {"episodes": 1}},
        {"protocol": {"action_repeat": 1}},
        {"settings": {"sac": {"lr": 0.1}}},
        {"settings": {"sac": {"extrinsic_weight": 0}}},
        {"settings": {"sac": {"unheard_of": 1}}},
        {"extended_from": [50_000]},
    ],
    ids=str,
)
def test_runs_that_differ_are_never_pooled(cli, change):
    put(seed=0, score=100), put(seed=1, score=300, **change)
    found = rows(cli)
    assert sorted(row["mean"] for row in found) == [100, 300]
    assert len({(row["label"], row["steps"]) for row in found}) == 2


def test_settings_that_differ_between_tasks_make_no_common_aggregate(cli):
    put(), put(env=WALKER, settings={"sac": {"lr": 0.1}})
    assert [len(row["tasks"]) for row in rows(cli, "--table aggregates") if not row["published"]] == [1, 1]


def test_what_the_recipe_or_the_benchmark_sets_for_one_task_does_not_part_a_method(cli):
    put(recipe="paper", settings={"sac": {"lr": 2e-4}}), put(recipe="paper", env=WALKER)
    assert rows(cli, "--table aggregates")[0]["tasks"] == [CHEETAH, WALKER]


def test_each_suites_table_cites_its_own_source(cli):
    put(), put(env="atari_pong")
    atari, control = cli("leaderboard runs --format latex --table scores").out.split(r"\end{table}")[:2]
    assert "CURL (published): CURL's final agent over 100 runs" in atari
    assert "CURL (published): CURL paper" in control


def test_an_older_result_pools_with_a_newer_one_that_means_the_same(cli):
    put(seed=0, format=1), put(seed=1, settings={"sac": {"extrinsic_weight": 1.0}, "evaluation": {"curve_every": 5}})
    assert [row["seeds"] for row in rows(cli)] == [[0, 1]]


def test_a_changed_setting_shows_even_when_it_stands_alone(cli):
    put(settings={"sac": {"lr": 0.1}}, changed={"sac.lr": 0.1})
    assert rows(cli)[0]["label"] == "curl (sac, fast, sac.lr=0.1)"


def test_missing_seeds_show(cli):
    put(seed=0), put(seed=1), put(seed=2), put(env=WALKER, seed=1)
    assert [row["missing_seeds"] for row in rows(cli)] == [[], [0, 2]]
    assert "1 (no 0, 2)" in cli("leaderboard runs").out


@pytest.mark.parametrize("again", [100, 900])
def test_a_run_counted_twice_is_noticed_and_the_better_is_not_preferred(cli, again):
    put(score=100), put(score=again), put(seed=1, score=300)
    Path("runs/link").symlink_to(".")
    done = cli("leaderboard runs runs/002 --json")
    assert [row["scores"] for row in json.loads(done.out)] == [[100, 300]]
    assert done.err.count("Counted once") == 1


@pytest.mark.parametrize(
    "content", ["", '{"format": 2', "[]", '{"format": 2}', '{"format": 99}', {"score": None}, {"score": float("nan")}]
)
def test_a_damaged_result_is_named_and_the_rest_are_shown(cli, content):
    put()
    path = put(seed=1) / "result.json"
    path.write_text(content if isinstance(content, str) else json.dumps(json.loads(path.read_text()) | content))
    done = cli("leaderboard runs --json")
    assert [row["seeds"] for row in json.loads(done.out)] == [[0]]
    assert str(path) in done.err


def test_each_method_is_compared_with_its_backbone_on_the_tasks_they_share(cli):
    for seed, (ours, bare) in enumerate([(200, 100), (400, 300)]):
        put(seed=seed, score=ours), put("sac", seed=seed, score=bare), put(env=WALKER, seed=seed, score=0)
    (row,) = rows(cli, "--table comparisons")
    assert (row["control"], row["tasks"], row["improvement"]) == ("sac (fast)", [CHEETAH], 0.75)
    assert row["area_ratio"] == pytest.approx(1.5)
    assert rows(cli, "--table comparisons --control curl")[0]["improvement"] == 0.25


def test_a_whole_suite_stands_beside_the_published_aggregates(cli):
    for game in ATARI100K:
        put(env=game, score={"atari_pong": 14.6}.get(game, 0))
    found = {row["label"]: row for row in rows(cli, "--table aggregates")}
    assert found["curl (sac, fast)"]["whole_suite"]
    assert found["CURL (published)"]["iqm"] == 0.113
    assert rows(cli, "--table aggregates --env atari_pong")[0]["iqm"] == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("nowhere", "nowhere is no folder"),
        ("empty", "no finished run in empty"),
        ("runs --control crul", "Did you mean 'curl'?"),
        ("runs --model dreamer", "There are: curl"),
        ("runs --scores absent.csv", "absent.csv"),
        ("runs --out runs/000/result.json", "is a file"),
    ],
)
def test_a_mistake_is_named(cli, arguments, message):
    put(), Path("empty").mkdir()
    refused = cli(f"leaderboard {arguments}")
    assert (refused.code, message in refused.err) == (1, True)


def test_the_shipped_results_need_no_argument_and_no_torch():
    code = "import sys, zoo.cli; sys.argv[1:] = ['leaderboard']; zoo.cli.main(); assert 'torch' not in sys.modules"
    out = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "curl (sac, fast)" in out
    assert "Left out" not in out
    assert "Counted once" not in out


def mine(cli, text, more=""):
    Path("mine.csv").write_text(text, newline="")
    done = cli(f"leaderboard --json --scores mine.csv {more}")
    if done.code:
        return done.err
    return [(r["model"], r["env"], r["seeds"], r["scores"]) for r in json.loads(done.out) if r["source"] == "mine.csv"]


@pytest.mark.parametrize(
    "text",
    [
        "method,task,seed,score\nOurs,atari_ms_pacman,0,1234.5\nOurs,atari_ms_pacman,1,-20\n",
        "\ufeffMethod;Game;Seed;Score\r\nOurs;Ms. Pac-Man;0;1234,5\r\nOURS;MsPacman;1;-20\r\n",
        'Table 1\n,,\n,Score,Algo,Env,Run,Note\n,"1,234.5",Ours,ALE/MsPacman-v5,0.0,x\n\n,−20,Ours,ms pacman,1,',
        "method\ttask\tseed\tscore\nOurs \tMsPacmanNoFrameskip-v4\t0\t1 234,50\nOurs\tMsPacman\t1\t-2e1\nOurs\tPong\t2",
        "sep=;\nmethod;task;seed;score;steps\nOurs;MsPacman;0;1.234,5;100.000\nOurs;MsPacman;1;-20;100k\n",
    ],
)
def test_a_spreadsheet_is_read_as_people_save_it(cli, text):
    assert mine(cli, text) == [("Ours", "atari_ms_pacman", [0, 1], [1234.5, -20])]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ('Ours,Pong,0,"1,234"', "line 2: '1,234' may be 1234 or 1.234"),
        ("Ours,Pong,0,1,234", "line 2 has more cells"),
        ("Ours,Pnog,0,1", "line 2: Unknown task 'Pnog'. Did you mean 'atari_pong'?"),
        ("Ours,Pong,0,12 ± 3", "line 2: the score '12 ± 3' is no number"),
        ("Ours,Pong,0,nan", "no number"),
        ("Ours,Pong,0,1\n,Pong,1,2", "line 3: the method is empty"),
        ("Ours,Pong,0,1\nOurs,pong,0,2", "line 2 and line 3 give one run two scores"),
        ("", "has no scores"),
    ],
)
def test_a_faulty_spreadsheet_is_refused_by_line(cli, lines, message):
    assert message in mine(cli, f"method,task,seed,score\n{lines}\n")


def test_an_ambiguous_mark_can_be_named_and_a_wide_table_is_refused(cli):
    text = "method;task;seed;score\nOurs;Qbert;0;1.234\n"
    assert "--decimal" in mine(cli, text)
    assert [mine(cli, text, f"--decimal {mark}")[0][3] for mark in ".,"] == [[1.234], [1234]]
    assert "one line for each run" in mine(cli, "game,Ours,Theirs\nPong,1,2\n")


def test_every_task_has_a_spelling_of_its_own():
    names = spellings()
    assert all(names[squashed(name)] == name for name in (*ATARI100K, *DMC_TASKS))
    assert len({squashed(name) for name in NAMES}) == len(NAMES)
    spelt = ["Cheetah, Run", "dm_control/cartpole-swingup-v0", "walker-walk", "Finger", "ReacherEasy", "cup-catch"]
    assert tuple(names[squashed(name)] for name in spelt) == DMCONTROL


@pytest.fixture
def site(cli):
    for seed in (0, 1):
        put(seed=seed, score=900 + seed), put("sac", seed=seed, score=95 + seed), put(env=WALKER, seed=seed, score=1000)
        put("sac", WALKER, seed)
    with Path("mine.csv").open("w") as file:
        csv.writer(file).writerows(
            [["method", "task", "seed", "score"], *([HOSTILE, t, 0, 5] for t in (CHEETAH, WALKER))]
        )

    imageio.mimwrite("runs/000/video.mp4", [np.full((32, 32, 3), 8 * i, np.uint8) for i in range(30)], fps=10)
    assert cli("leaderboard runs --scores mine.csv --out site").code == 0
    return Path("site").resolve()


def test_every_form_is_written_and_text_stays_text(cli, site):
    for name in ("aggregates", "profiles", "improvement", "steps", "compute", "tasks"):
        assert (site / f"dmcontrol-100000-{name}.pdf").read_bytes().startswith(b"%PDF")
        assert (site / f"dmcontrol-100000-{name}.png").read_bytes().startswith(b"\x89PNG")
    assert f"'{HOSTILE}" in [row["model"] for row in csv.DictReader((site / "scores.csv").read_text().splitlines())]
    assert r"\<script\>window.hit=1\</script\> \| \$\\x{\$ \*a\* \[b\](c)" in (site / "leaderboard.md").read_text()
    assert r"\$\textbackslash{}x\{\$ {*}a{*} {[}b](c) \&\%\#" in (site / "leaderboard.tex").read_text()

    (site / "notes.txt").write_text("mine")
    put(env="doom_take_cover")
    assert cli("leaderboard runs --env doom_take_cover --out site").code == 0
    assert not list(site.glob("*.pdf"))  # they would be stale
    (site / ".leaderboard").unlink()
    before = snapshot(site)
    assert "which this command did not write" in cli("leaderboard runs --env doom_take_cover --out site").err
    assert snapshot(site) == before
    assert (site / "notes.txt").read_text() == "mine"


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_the_page_sorts_filters_and_plays_in_a_browser(site):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(offline=True)
        fetched, errors = [], []
        page.on("request", lambda request: fetched.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto((site / "index.html").as_uri())
        scores = page.locator("table").first

        def column(number):
            return scores.locator(f"tbody tr:visible td:nth-child({number})").all_inner_texts()

        assert f"{HOSTILE} (mine.csv)" in column(3)
        scores.get_by_text("Mean ± s.e.").click()
        assert [float(text.split()[0]) for text in column(5)] == pytest.approx([1000, 900, 100, 95.5, 5, 5])
        scores.get_by_text("Mean ± s.e.").click()
        assert column(5)[0] == "5.00"

        page.get_by_label("Filter").fill("CURL cheetah")
        assert (column(1), column(3)) == ([CHEETAH], ["curl (sac, fast)"])
        assert page.locator(".chart polyline:visible").count() == 1
        page.locator("video").scroll_into_view_if_needed()
        page.wait_for_function("document.querySelector('video').currentTime > 0")
        page.get_by_label("Filter").fill("no such thing")
        assert page.get_by_text("Nothing matches").is_visible()
        assert page.evaluate("window.hit") is None
    assert not errors
    assert [url for url in fetched if not url.startswith("data:")] == [(site / "index.html").as_uri()]


def test_what_the_recipe_sets_by_domain_does_not_split_a_model():
    rows = [row for row in Report().rows("scores") if row["model"] == "fusion"]
    assert {"dmc_cheetah_run", "dmc_walker_walk"} <= {row["env"] for row in rows if not row["variant"]}
