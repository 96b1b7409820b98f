"""Recording processes that are running already."""

import os

import pytest

from harness import UNPRIVILEGED, needs_perf, needs_root, one_line, tool, wait_until
from live import PIPES, attach, open_gate, reach_gate, record_from_gate, stat_fields, tracks
from margins import about_ms


@pytest.mark.parametrize("prefix", [[], UNPRIVILEGED], ids=["as-is", "unprivileged"])
def test_a_process_is_recorded_until_it_ends(sonde, build, start, prefix):
    program = reach_gate(start(*prefix, build("gated.c"), 200, **PIPES))
    profile = record_from_gate(sonde, start, program, prefix=prefix)
    assert profile.functions()["gated_work"]["total"] == about_ms(200)
    assert profile.share("main", "gated_work", among="gated_work") > 0.99


def test_a_time_limit_leaves_the_process_running_and_never_stopped(sonde, build, start):
    program = reach_gate(start(build("gated.c"), 1e6, **PIPES))
    open_gate(program)
    profile = sonde.record("-p", program.pid, "-d", 0.5)
    assert profile.report()["duration_ns"] >= 0.5e9
    assert profile.share("main", "gated_work") > 0.95
    changes = os.WEXITED | os.WSTOPPED | os.WCONTINUED | os.WNOHANG | os.WNOWAIT
    assert os.waitid(os.P_PID, program.pid, changes) is None


@pytest.mark.parametrize("spelling", ["-p {0},{1}", "-p {0} -p {1} -p {0}"])
def test_several_processes(sonde, build, start, spelling):
    programs = [reach_gate(start(build("gated.c"), ms, **PIPES)) for ms in (100, 200)]
    recording = attach(sonde, start, *spelling.format(*(p.pid for p in programs)).split())
    for program in programs:
        open_gate(program)
        program.wait()
    totals = {thread["pid"]: thread["total"] for thread in recording.finish().report()["threads"]}
    assert totals == {programs[0].pid: about_ms(100), programs[1].pid: about_ms(200)}


def test_children_old_and_new(sonde, build, start):
    script = f"({build('gated.c')} 100; true); {build('spin.c')} 100; true"
    functions = record_from_gate(sonde, start,
                                 reach_gate(start("sh", "-c", script, **PIPES))).functions()
    assert functions["gated_work"]["total"] == about_ms(100)
    assert functions["hot"]["total"] == about_ms(100)


def test_thousands_of_threads_under_a_low_limit_on_files(sonde, build, start):
    program = reach_gate(start(build("task_shapes.c"), "among_idlers", 2000, 200, **PIPES))
    profile = record_from_gate(sonde, start, program, prefix=[tool("prlimit"), "--nofile=1024:"])
    assert len(tracks(profile, "idler")) == 2000
    workers = profile.report("--thread", "worker")["threads"]
    assert [thread["total"] for thread in workers] == [about_ms(200)] * 2
    for track in tracks(profile, "worker"):
        assert sum(track["samples"]["threadCPUDelta"]) == about_ms(200)
    # Ending is all the work that an idler does.
    idle_us = [sum(track["samples"]["threadCPUDelta"]) for track in tracks(profile, "idler")]
    assert sum(idle_us) / len(idle_us) < 1000


@needs_perf
def test_a_limit_on_files_that_cannot_be_raised_is_explained(sonde, build, start):
    command = [*UNPRIVILEGED, build("task_shapes.c"), "among_idlers", 300, 0]
    program = reach_gate(start(*command, **PIPES))
    prefix = [tool("prlimit"), "--nofile=256:256", *UNPRIVILEGED]
    message = one_line(sonde("record", "-p", program.pid, prefix=prefix, status=1).stderr)
    assert "302 threads" in message and "ulimit -n" in message


def test_threads_that_start_during_the_attach_are_recorded_once(sonde, build, start):
    program = reach_gate(start(build("task_shapes.c"), "relay", 8, 100, **PIPES))
    # The duplicates pass through the buffers too, and must not overflow them.
    profile = record_from_gate(sonde, start, program, "--stack-size", "2K")
    workers = profile.report("--thread", "worker")["threads"]
    assert [thread["total"] for thread in workers] == [about_ms(100)] * 8


def test_a_process_whose_main_thread_has_ended(sonde, build, start):
    program = reach_gate(start(build("task_shapes.c"), "main_exits", 1, 100, **PIPES))
    profile = record_from_gate(sonde, start, program)
    assert profile.functions()["work"]["total"] == about_ms(100)


def test_a_zombie_and_a_missing_process(sonde, start):
    program = start("true")
    wait_until(lambda: stat_fields(program.pid)[0] == "Z", "the program to end")
    assert "zombie" in one_line(sonde("record", "-p", program.pid, status=1).stderr)
    program.wait()
    assert "no such process" in one_line(sonde("record", "-p", program.pid, status=1).stderr)


@needs_perf
def test_a_process_that_is_not_dumpable(sonde, build, start):
    program = reach_gate(start(*UNPRIVILEGED, build("task_shapes.c"), "undumpable", 0, 0, **PIPES))
    result = sonde("record", "-p", program.pid, prefix=UNPRIVILEGED, status=1)
    assert "non-dumpable" in one_line(result.stderr)
    open_gate(program)
    assert program.wait() == 0


@needs_root
@needs_perf
def test_another_users_process(sonde, build, start):
    program = reach_gate(start(build("gated.c"), 0, **PIPES))
    result = sonde("record", "-p", program.pid, prefix=UNPRIVILEGED, status=1)
    assert "permission denied" in one_line(result.stderr)
