"""The scheduler's tracepoints for one program, recorded by sonde or by perf."""

import re

import pytest

from harness import UNPRIVILEGED, needs_perf, needs_root, one_line, paranoid_level, run, tool
from schedules import MS, Analysis

pytestmark = needs_perf


def check_states(analysis):
    spawner, dozer = analysis.task("spawner"), analysis.task("dozer")
    assert spawner["blocked"]["max_ns"] >= 50 * MS
    assert dozer["sleeping"]["total_ns"] >= 150 * MS
    assert set(analysis.by_cpu("idle_ns").values()) == {None}


@needs_root
@pytest.mark.parametrize("namespace", [[], ["--pid", "--fork", "--mount-proc"]], ids=["own", "pid"])
def test_sched_tells_blocked_from_sleeping_and_names_wakers(sonde, build, with_tracefs, namespace):
    prefix = [tool("unshare"), *namespace]
    if run(*prefix, "true", status=None).returncode != 0:
        pytest.skip("a pid namespace cannot be made")
    profile = sonde.record("--sched", build("sleepers.c"), prefix=prefix)
    analysis = Analysis(sonde, profile.path)
    check_states(analysis)
    assert 15 <= analysis.task("dozer")["sleeping"]["count"] <= 25
    assert analysis.wakers("hearer")["ringer"] >= 3
    # No recorded thread wakes it: timers do.
    dozer = analysis.task("dozer")
    assert dozer["unseen_wakeups"] + sum(analysis.wakers("dozer").values()) >= 15
    for task in analysis["tasks"]:
        assert task["wakeup"] is None or task["wakeup"]["count"] > 0 or not task["unseen_wakeups"]
    assert len(analysis["tasks"]) == 7


def test_sched_is_refused_without_privilege(sonde, directory):
    if paranoid_level() < 0:
        pytest.skip("everyone may read tracepoints here")
    result = sonde("record", "--sched", "-s", "touch", "ran", prefix=UNPRIVILEGED, status=1)
    assert "root" in one_line(result.stderr)
    assert not (directory / "ran").exists()


@needs_root
@pytest.mark.parametrize("mode", ["file", "pipe"])
@pytest.mark.parametrize("options", [[], ["--switch-events"]], ids=["samples", "switches"])
def test_perfs_switch_stacks_become_waits(sonde, build, directory, with_tracefs, options, mode):
    path = directory / "perf.data"
    result = run(*with_tracefs, tool("perf"), "record", "--no-buildid", "--no-bpf-event",
                 "-e", "cpu-clock", "-e", "sched:sched_switch", "-g", *options,
                 "-o", path if mode == "file" else "-",
                 build("sleepers.c", "-fno-omit-frame-pointer"), text=False, errors=None)
    if mode == "pipe":
        path.write_bytes(result.stdout)
    profile = sonde.convert(path)
    check_states(Analysis(sonde, profile.path))
    assert ("--switch-events" in profile.summary) is not bool(options)
    stacks = profile.stacks("--weight", "wait")
    for thread, call, kind, least_us in [("dozer", "clock_nanosleep", "sleep", 150_000),
                                         ("hearer", "read", "network or pipe", 100_000),
                                         ("spawner", "vfork", "child", 50_000)]:
        assert sum(weight for (name, *frames), weight in stacks.items()
                   if name == thread and "play" in frames
                   and any(frame.endswith(call) for frame in frames)) >= least_us, stacks
        assert re.search(rf"^  {kind} .*{call}", profile.summary, re.MULTILINE), profile.summary
