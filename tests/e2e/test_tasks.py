"""Every thread and process is followed, and named, however it starts and ends."""

import os
import shutil

import pytest

from harness import needs_perf
from live import PIPES, reach_gate, record_from_gate, tracks
from margins import about_ms


@pytest.mark.parametrize("rate", [1000, 10_000])
def test_hundreds_of_threads_that_start_at_once(sonde, build, rate):
    profile = sonde.record("-r", rate, build("task_shapes.c"), "together", 200, 5)
    lost = profile.report()["lost"]
    assert ("Lost events" in [name for _, name, *_ in profile.markers()]) == (lost > 0)
    assert len(tracks(profile, "worker")) == 200
    assert profile.functions()["work"]["total"] + lost * 10**6 / rate > 700_000


def test_the_roots_are_where_threads_start(sonde, build):
    profile = sonde.record(build("shares.c"), 20, 2)
    roots = {stack[1] for stack in profile.stacks() if "run_rounds" in stack}
    assert {root.rstrip("3").rpartition("_")[2] for root in roots} == {"start", "clone"}


@pytest.mark.parametrize("shape", ["forks", "orphans"])
def test_a_fork_keeps_its_parents_code(sonde, build, shape):
    profile = sonde.record(build("task_shapes.c"), shape, 1, 150)
    assert profile.functions()["work"]["total"] == about_ms(150)
    assert profile.share("main", shape, "work", among="work") > 0.99


def test_a_process_lives_until_its_last_thread_ends(sonde, build):
    profile = sonde.record(build("task_shapes.c"), "main_exits", 1, 150)
    assert profile.functions()["work"]["total"] == about_ms(150)
    main, worker = tracks(profile)
    assert main["unregisterTime"] + 100 < worker["unregisterTime"] == main["processShutdownTime"]


def test_exec_from_a_second_thread(sonde, build):
    profile = sonde.record(build("task_shapes.c"), "thread_execs", 1, 100)
    assert profile.functions()["work"]["total"] == about_ms(200)
    assert {track["processName"] for track in tracks(profile)} == {"task_shapes", "exe"}
    assert all(track["unregisterTime"] is not None for track in tracks(profile))


@needs_perf
def test_hundreds_of_short_children_are_named(sonde, build):
    profile = sonde.record("sh", "-c", f"for i in $(seq 500); do {build('spin.c')} 3; done")
    assert len(tracks(profile, "spin")) == 500
    assert profile.functions()["hot"]["total"] > 1_000_000
    assert profile.share("main", "outer", "middle", "hot", among="hot") > 0.99


NAMES = {
    "bad-bytes": (b"a\xff\xfez", "a\ufffd\ufffdz"),
    "cut-character": ("abcdefghijklmn\u00e9".encode(), "abcdefghijklmn\ufffd"),
    "escaped-by-proc": (b' a\\b\n"c) ', ' a\\b\n"c) '),
}


@pytest.mark.parametrize("kind", NAMES)
def test_odd_thread_names(sonde, build, start, kind):
    given, shown = NAMES[kind]
    command = [build("gated.c"), 30, os.fsdecode(given)]
    launched = sonde.record(*command)
    attached = record_from_gate(sonde, start, reach_gate(start(*command, **PIPES)))
    for profile in (launched, attached):
        assert [track["name"] for track in tracks(profile)] == [shown]


@pytest.mark.parametrize("name", [b"bad\xffbyte", b"two\nlines", b"space ", b"x (deleted)"])
def test_odd_paths(sonde, build, start, directory, name):
    path = shutil.copy(build("gated.c"), directory / os.fsdecode(name))
    launched = sonde.record(path, 50)
    attached = record_from_gate(sonde, start, reach_gate(start(path, 50, **PIPES)))
    for profile in (launched, attached):
        module = profile.functions()["gated_work"]["module"]
        assert module == name.decode(errors="replace").removesuffix(" (deleted)")
