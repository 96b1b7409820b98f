"""The scheduler of a whole machine, recorded by each tool. All of it runs in one boot."""

import struct

import pytest

from foreign_files import saved
from guest import run_in_guest
from harness import Profile, run, tool
from schedules import MS, Analysis, Replay, perf_script, trace_cmd_report

THREADS = ("dozer", "hearer", "ringer", "spawner", "filler")
RECORD = "sonde record -r 100 -a"
# A thread is reaped before its last switch, which the trace must hold too.
TO_THE_END = "sh -c 'sleepers && sleep 0.5'"
STEPS = {
    "mount": "mount -t tracefs none /sys/kernel/tracing",
    "sched": f"{RECORD} --sched -o sched.gz sleepers",
    "plain": f"{RECORD} -o plain.gz sleepers",
    "rss": f"{RECORD} --rss -o rss.gz sleepers",
    "perf": f"perf sched record --no-buildid --no-bpf-event -o perf.data {TO_THE_END}",
    "tracefs": f"""cd /sys/kernel/tracing; echo 1 >options/record-tgid; echo 1 >events/sched/enable
        {TO_THE_END}; echo 0 >tracing_on; cat trace >/results/tracefs.txt
        echo 0 >options/record-tgid; echo 8 >per_cpu/cpu1/buffer_size_kb; echo >trace
        echo 1 >tracing_on; taskset 1 sleepers; taskset 2 sleepers; echo 0 >tracing_on
        cat trace >/results/overwritten.txt; echo 0 >events/enable; echo 1408 >buffer_size_kb""",
    "trace_cmd": f"trace-cmd record -e sched -e task -e page_fault_user -o trace.dat {TO_THE_END}",
}


@pytest.fixture(scope="module")
def results(session_directory, build, tmp_path_factory):
    directory = tmp_path_factory.mktemp("guest")
    programs = [session_directory / "sonde", build("sleepers.c"), tool("trace-cmd"), tool("perf")]
    run_in_guest(STEPS, programs, directory)
    return directory


@pytest.fixture
def made_by(results):
    def file_of_step(step, name):
        output = (results / f"{step}.output").read_text(errors="replace")
        assert int((results / f"{step}.status").read_text()) == 0, output
        return results / name

    return file_of_step


def check_whole_machine(analysis):
    analysis.check_cpus_add_up()
    assert set(analysis.by_cpu("idle_ns")) == {0, 1}
    assert sum(analysis.by_cpu("idle_ns").values()) > 0
    assert analysis["dropped"] == 0
    assert analysis.task("dozer")["sleeping"]["count"] >= 15


def check_wakeups(analysis):
    dozer = analysis.task("dozer")
    assert dozer["wakeup"]["count"] >= 15 and dozer["wakeup"]["total_ns"] > 0
    assert analysis.wakers("dozer")[None] >= 10
    assert analysis.wakers("hearer")["ringer"] >= 3
    assert analysis.task("spawner")["blocked"]["max_ns"] >= 50 * MS


def test_trace_cmds_recording_agrees_with_its_report(sonde, made_by):
    path = made_by("trace_cmd", "trace.dat")
    analysis, replay = Analysis(sonde, path), Replay(trace_cmd_report(path, "-t", "-N"))
    check_whole_machine(analysis)
    check_wakeups(analysis)
    for task in map(analysis.task, THREADS):
        replay.check(task)
        assert task["faults"] == replay.faults[task["tid"]]
    assert analysis.task("filler")["faults"] >= 2048
    assert analysis.process("sleepers")["threads"] == 1 + len(THREADS)


def test_the_text_of_tracefs(sonde, made_by):
    path = made_by("tracefs", "tracefs.txt")
    analysis, replay = Analysis(sonde, path), Replay(path.read_text())
    check_whole_machine(analysis)
    check_wakeups(analysis)
    for task in map(analysis.task, THREADS):
        replay.check(task)
    assert analysis.process("sleepers")["threads"] == 1 + len(THREADS)
    assert not analysis.warnings


def test_a_cpu_whose_events_were_overwritten_is_unknown_until_they_start(sonde, made_by):
    path = made_by("tracefs", "overwritten.txt")
    assert "buffer started" in path.read_text()
    analysis = Analysis(sonde, path)
    analysis.check_cpus_add_up()
    assert analysis.by_cpu("uncounted_gaps") == {0: 0, 1: 1}
    assert analysis.by_cpu("unknown_ns")[1] > 200 * MS
    assert "overwrote the trace's oldest events" in analysis.warnings


def test_perf_sched_record_agrees_with_perf_script(sonde, made_by):
    path = made_by("perf", "perf.data")
    analysis, replay = Analysis(sonde, path), Replay(perf_script(path))
    check_whole_machine(analysis)
    check_wakeups(analysis)
    for task in map(analysis.task, THREADS):
        replay.check(task)


@pytest.mark.parametrize("options", [("--ns",), ("--ns", "-F", "+pid")], ids=["tids", "pids"])
def test_the_text_of_perf_script_gives_what_its_recording_does(sonde, made_by, options):
    path = made_by("perf", "perf.data")
    text = sonde.directory / "out.perf"
    text.write_text(run(tool("perf"), "script", "-f", "-i", path, *options).stdout)
    analysis, expected = Analysis(sonde, text), Analysis(sonde, path)
    check_whole_machine(analysis)
    keys = ("run_ns", "sleeping", "blocked", "preempted", "wakeup")
    for name in THREADS:
        assert [analysis.task(name)[key] for key in keys] == [
            expected.task(name)[key] for key in keys]


def test_a_tracepoint_has_perfs_name_without_a_table_of_names(sonde, made_by):
    content = bytearray(made_by("perf", "perf.data").read_bytes())
    # Feature 12 is that table, and starts with its length.
    features = int.from_bytes(content[72:104], "little")
    assert features >> 12 & 1
    table = sum(struct.unpack_from("<QQ", content, 40)) + 16 * bin(features & 4095).count("1")
    struct.pack_into("<I", content, struct.unpack_from("<Q", content, table)[0], 0)
    events = saved(sonde, bytes(content)).report()["events"]
    assert {"sched:sched_switch", "sched:sched_stat_runtime"} <= set(events)


def test_sched_gives_wakeup_latency_and_idle_time(sonde, made_by):
    analysis = Analysis(sonde, made_by("sched", "sched.gz"))
    check_whole_machine(analysis)
    check_wakeups(analysis)
    for task in map(analysis.task, THREADS):
        assert task["unknown_ns"] == 0 and task["run_ns"] >= 3 * MS


def test_without_sched_there_is_idle_time_but_no_wakeup_latency(sonde, made_by):
    analysis = Analysis(sonde, made_by("plain", "plain.gz"))
    check_whole_machine(analysis)
    spawner = analysis.task("spawner")
    assert spawner["wakeup"] is None and spawner["blocked"] is None
    assert spawner["sleeping"]["max_ns"] >= 50 * MS


def test_rss_gives_the_peak_and_the_stack_that_made_it(sonde, made_by):
    path = made_by("rss", "rss.gz")
    assert 8 << 20 <= Analysis(sonde, path).process("sleepers")["peak_rss_bytes"] < 12 << 20
    stacks = Profile(sonde, path).stacks("--weight", "rss")
    assert sum(weight for stack, weight in stacks.items() if stack[0] == "filler") >= 7 << 20
