"""Scheduler events from real kernels, old and new.

They are not in the repository. SONDE_TEST_DATA names the folder that holds trace/ and perf/.
trace/expected.json has the figures that `trace-cmd analyze` gives.
"""

import json
import os
import re
from pathlib import Path

import pytest

from harness import IS_ROOT, Profile, run, tool, untimed
from schedules import MS, Analysis, Replay, perf_script, trace_cmd_report
from trace_files import saved

FOLDER = Path(os.environ.get("SONDE_TEST_DATA", "/nonexistent"))
TRACES = FOLDER / "trace"
TABLE = TRACES / "expected.json"
EXPECTED = json.loads(TABLE.read_text()) if TABLE.exists() else {}
CONVERSIONS = {"v6": ("6", "none"), "v7": ("7", "none"), "zstd": ("7", "zstd")}

pytestmark = [untimed, pytest.mark.skipif(not EXPECTED, reason="SONDE_TEST_DATA names no traces")]
each_trace = pytest.mark.parametrize("name", EXPECTED or ["none"])


def converted(directory, name, kind):
    version, compression = CONVERSIONS[kind]
    # Where it may, it mounts tracefs and leaves it there.
    prefix = [tool("unshare"), "-m"] if IS_ROOT else []
    run(*prefix, tool("trace-cmd"), "convert", "-i", TRACES / name, "--file-version", version,
        "--compression", compression, "-o", directory / "converted.dat")
    return directory / "converted.dat"


def check_expected(analysis, name, rounding_ns=0):
    def near(expected_ns):
        return pytest.approx(expected_ns, abs=rounding_ns, rel=0)

    expected = EXPECTED[name]
    analysis.check_cpus_add_up()
    assert not analysis.warnings
    assert analysis["duration_ns"] == near(expected["duration_ns"])
    assert analysis.by_cpu("idle_ns") == {
        int(cpu): near(idle_ns) for cpu, idle_ns in expected["idle_ns"].items()}
    for tid, figures in expected["tasks"].items():
        task = analysis.task(int(tid))
        assert task["run_ns"] == near(figures["run_ns"]), tid
        assert task["faults"] == figures.get("faults"), tid


@each_trace
def test_the_expected_figures_before_and_after_an_import(sonde, name):
    analysis = Analysis(sonde, TRACES / name)
    check_expected(analysis, name)
    assert Analysis(sonde, sonde.convert(TRACES / name).path) == analysis


@each_trace
@pytest.mark.parametrize("kind", CONVERSIONS)
def test_each_version_of_the_format(sonde, directory, name, kind):
    check_expected(Analysis(sonde, converted(directory, name, kind)), name)


@each_trace
@pytest.mark.parametrize("options", ["", "-t", "-t -N", "-t -R", "-t -l"])
def test_the_text_of_trace_cmd_report(sonde, directory, name, options):
    text = trace_cmd_report(TRACES / name, *options.split())
    analysis = Analysis(sonde, saved(directory, text))
    check_expected(analysis, name, rounding_ns=0 if options else 50_000)
    if options:
        binary = Analysis(sonde, TRACES / name)
        for tid in map(int, EXPECTED[name]["tasks"]):
            for key in ("name", "wakeup", "preempted", "blocked", "sleeping", "other"):
                assert analysis.task(tid)[key] == binary.task(tid)[key], (tid, key)


def test_dropped_events(sonde, directory):
    analysis = Analysis(sonde, TRACES / "dropped.dat")
    analysis.check_cpus_add_up()
    assert analysis["dropped"] == 8838 and analysis.by_cpu("dropped") == {0: 4490, 1: 4348}
    assert min(analysis.by_cpu("unknown_ns").values()) > 0
    assert "8,838" in sonde("analyze", TRACES / "dropped.dat").stdout
    text = trace_cmd_report(TRACES / "dropped.dat", "-t", "-l")
    assert Analysis(sonde, saved(directory, text)).figures() == analysis.figures()


def test_an_instance(sonde, directory):
    path = TRACES / "instance.dat"
    analysis = Analysis(sonde, path)
    Replay(trace_cmd_report(path, "-t", "-N")).check(analysis.task("napper"))
    for twin in (path, converted(directory, path.name, "v6"),
                 saved(directory, trace_cmd_report(path, "-t", "-l"))):
        assert Analysis(sonde, twin, "--instance", "second").figures() == analysis.figures()


def test_text_with_the_bare_state_numbers_of_an_old_kernel(sonde):
    text = (TRACES / "lisa-report.txt").read_text()
    analysis = Analysis(sonde, TRACES / "lisa-report.txt")
    analysis.check_cpus_add_up()
    assert not analysis.warnings
    preemptions = re.findall(r"prev_pid=[1-9]\d* prev_prio=\d+ prev_state=(?:0|4096) ", text)
    assert sum(task["preempted"]["count"] for task in analysis["tasks"]) == len(preemptions) > 0


def test_sleeps_faults_and_memory(sonde):
    analysis = Analysis(sonde, TRACES / "waits.dat")
    replay = Replay(trace_cmd_report(TRACES / "waits.dat", "-t", "-N"))
    for name in ("napper", "waiter", "holder", "toucher"):
        replay.check(analysis.task(name))
    assert analysis.task("napper")["sleeping"]["count"] == 50
    assert analysis.wakers("waiter")["holder"] >= 1
    [process] = [process for process in analysis["processes"]
                 if process["pid"] == analysis.task("toucher")["pid"]]
    assert 67166208 <= process["peak_rss_bytes"] < 67166208 + (3 << 20)


@pytest.mark.parametrize("kind", CONVERSIONS)
def test_a_truncated_trace_keeps_the_cpu_that_is_whole(sonde, directory, kind):
    whole = converted(directory, "waits.dat", kind).read_bytes()
    analysis = Analysis(sonde, saved(directory, whole[:-30_000]))
    analysis.check_cpus_add_up()
    assert "truncated" in analysis.warnings
    unknown_ns = analysis.by_cpu("unknown_ns")
    assert unknown_ns[0] == 0 < unknown_ns[1] < analysis["duration_ns"]


def test_an_instance_that_has_lost_its_table(sonde, directory):
    cut = Analysis(sonde, saved(directory, (TRACES / "instance.dat").read_bytes()[:-200]))
    assert cut.figures() == Analysis(sonde, TRACES / "instance.dat").figures()
    assert "truncated" in cut.warnings


def test_perf_data_agrees_with_perf(sonde):
    path = FOLDER / "perf" / "waits-sched.data"
    analysis, replay = Analysis(sonde, path), Replay(perf_script(path))
    analysis.check_cpus_add_up()
    history = run(tool("perf"), "sched", "timehist", "-f", "-i", path).stdout
    for task in map(analysis.task, ("napper", "waiter", "holder", "toucher")):
        replay.check(task)
        rows = re.findall(rf"\[{task['tid']}/\d+\] +\S+ +\S+ +(\S+)", history)
        # perf gives a task's last run to no one, since the task has lost its id by then.
        runs_ms = [run_ns / MS for run_ns in replay.durations_ns[task["tid"]]["run"]]
        assert list(map(float, rows)) == pytest.approx(runs_ms[:len(rows)], abs=0.002)
        assert len(rows) >= len(runs_ms) - 1
    assert analysis.task("napper")["sleeping"]["count"] == 50
    assert 64 << 20 <= analysis.process("waits")["peak_rss_bytes"] < 68 << 20


def test_simpleperfs_waits_have_stacks(sonde):
    # A sleep that was under way at the start has none. The last of those ends at 85 ms.
    stacks = Profile(sonde, FOLDER / "perf" / "simpleperf-offcpu.data").stacks(
        "--weight", "wait", "--from", "86ms")
    deep = sum(weight for stack, weight in stacks.items() if len(stack) > 5)
    assert deep > 0.9 * sum(stacks.values()) > 0
