"""The options and the definitions of `sonde analyze`, and what the other verbs make of a trace."""

import gzip
import json
import re

import pytest

from harness import Profile, one_line, untimed
from schedules import STATES, Analysis
from serving import load
from test_profiler_cli import NO_SYMBOL_SERVER, viewer  # noqa: F401 (a fixture)
from trace_files import (KERNEL_WORKER, SERVER, US, WORKER, Schedule, busy_schedule,
                         known_schedule, saved)

pytestmark = untimed


@pytest.fixture
def trace(directory):
    return saved(directory, known_schedule())


@pytest.fixture(params=["dat", "text"])
def analyze(request, sonde, directory):
    return lambda schedule: Analysis(
        sonde, saved(directory, schedule.text() if request.param == "text" else schedule))


def tids(analysis):
    return [task["tid"] for task in analysis["tasks"]]


def test_the_input_is_trace_dat_unless_another_is_named(sonde, directory):
    assert "trace.dat" in one_line(sonde("analyze", status=1).stderr)
    saved(directory, known_schedule())
    other = saved(directory, busy_schedule(2), "other.dat")
    assert "web server" in sonde("analyze").stdout
    assert sonde("analyze", "-i", other).stdout == sonde("analyze", other).stdout
    assert "left" in sonde("analyze", "-i", other).stdout


@pytest.mark.parametrize("arguments", [
    ["a", "b"], ["-i", "a", "b"], ["-i", "a", "-i", "b"], ["--sort", "size"], ["--top", "-1"],
    ["--from", "2", "--to", "1"]
], ids=" ".join)
def test_usage_errors(sonde, trace, arguments):
    result = sonde("analyze", *arguments, status=2)
    assert one_line(result.stderr) and not result.stdout


def test_times_are_microseconds_or_with_t_nanoseconds(sonde, trace):
    assert re.search(r"web server +10 +0\.402495 ", sonde("analyze").stdout)
    assert re.search(r"web server +10 +0\.402495000 ", sonde("analyze", "-t").stdout)


def test_the_worst_finding_comes_first(sonde, trace):
    lines = sonde("analyze").stdout.splitlines()
    assert "(11) was blocked in the kernel for" in lines[lines.index("FINDINGS") + 1]


@pytest.mark.parametrize("key, first", [
    ("run", SERVER), ("wakeup", WORKER), ("max-wakeup", WORKER), ("preempted", SERVER),
    ("blocked", WORKER), ("sleeping", SERVER), ("other", KERNEL_WORKER), ("faults", WORKER),
    ("migrations", SERVER), ("tid", SERVER)
])
def test_sort_and_top(sonde, trace, key, first):
    assert tids(Analysis(sonde, "--sort", key, "--top", 1)) == [first]


def test_top_says_what_it_leaves_out(sonde, trace):
    assert "and 2 more" in sonde("analyze", "--top", 1).stdout
    assert "more" not in sonde("analyze", "--top", 0).stdout


def test_filters(sonde, trace):
    assert tids(Analysis(sonde, "--thread", "kworker/0:1")) == [KERNEL_WORKER]
    assert tids(Analysis(sonde, "--thread", WORKER)) == [WORKER]
    assert tids(Analysis(sonde, "--process", SERVER)) == [SERVER, WORKER]
    assert "nobody" in one_line(sonde("analyze", "--thread", "nobody", status=1).stderr)
    part = Analysis(sonde, "--from", 0.25, "--to", 0.5)
    part.check_cpus_add_up()
    worker = part.task(WORKER)
    assert (part["duration_ns"], worker["run_ns"]) == (250_000 * US, 196_000 * US)
    assert worker["blocked"]["total_ns"] == 52_000 * US and worker["faults"] is None


def test_json_has_the_keys_that_scripts_rely_on(sonde, trace):
    analysis = Analysis(sonde)
    assert {"duration_ns", "dropped", "cpus", "processes", "tasks"} <= set(analysis)
    assert {"cpu", "idle_ns"} <= set(analysis["cpus"][0])
    assert {"pid", "name", "peak_rss_bytes"} <= set(analysis["processes"][0])
    for task in analysis["tasks"]:
        assert {"tid", "name", "run_ns", "migrations", "faults"} <= set(task)
        for state in STATES:
            assert {"count", "total_ns", "max_ns", "max_at_ns"} <= set(task[state])


def test_what_was_not_recorded_is_not_zero(sonde, directory):
    schedule = known_schedule()
    schedule.events = [event for event in schedule.events if event.kind == "sched_switch"]
    analysis = Analysis(sonde, saved(directory, schedule))
    assert [analysis[key] for key in ("wakeup", "wakeup_histogram", "wakers")] == [None] * 3
    for key in ("wakeup", "wakers", "faults", "major_faults", "minor_faults"):
        assert analysis.task(SERVER)[key] is None
    assert analysis.process("web server")["peak_rss_bytes"] is None
    text = sonde("analyze").stdout
    assert "faults not recorded" in text and re.search("wakeup +not recorded", text)


def test_percentiles_and_histogram(sonde, directory):
    analysis = Analysis(sonde, saved(directory, busy_schedule(100)))
    wakeup = analysis.task("left")["wakeup"]
    assert [wakeup[f"{key}_ns"] / US for key in ("p50", "p90", "p99", "max", "average")] == [
        50, 90, 99, 100, 50.5]
    assert {row["below_ns"] // US: row["count"] // 2 for row in analysis["wakeup_histogram"]} == {
        2: 1, 4: 2, 8: 4, 16: 8, 32: 16, 64: 32, 128: 37}
    assert re.search(r"under 128 us +74 +#+\n +top wakers: interrupts 198", sonde("analyze").stdout)


def test_a_process_is_the_sum_of_its_threads(sonde, trace):
    assert Analysis(sonde).process("web server") == {
        "pid": SERVER, "name": "web server", "threads": 2, "run_ns": (402_495 + 397_870) * US,
        "runnable_ns": (505 + 2030) * US, "faults": 3, "peak_rss_bytes": 1 << 20}


@pytest.mark.parametrize("letter, state", [
    ("R", "preempted"), ("R+", "preempted"), ("S", "sleeping"), ("D", "blocked"), ("I", "other"),
    ("P", "other"), ("T", "other"), ("t", "other"), ("Z", None), ("X", None)
])
def test_only_a_runnable_task_is_preempted(analyze, letter, state):
    schedule = Schedule({1: "task"}, running={0: 1})
    schedule.wake(0, 0, 1)
    schedule.wake(1, 0, 1, "sched_wakeup")
    schedule.switch(10, 0, letter, 0)
    schedule.add(50, 0)
    task = analyze(schedule).task(1)
    assert {key: task[key]["total_ns"] for key in STATES if task[key]["count"]} == (
        {state: 40 * US} if state else {})


def test_a_woken_task_has_nothing_to_do_with_its_wakers_cpu(analyze):
    schedule = Schedule({1: "waker", 2: "woken"}, running={0: 1})
    schedule.wake(0, 0, 2)
    schedule.switch(10, 1, "R", 2)
    schedule.switch(20, 1, "S", 0)
    analysis = analyze(schedule)
    assert analysis.task("woken")["migrations"] == 0
    assert [task["name"] for task in analysis.by_cpu("tasks")[0]] == ["waker"]


def test_a_cpus_table_has_the_share_of_that_cpu(sonde, trace):
    table = sonde("analyze").stdout.split("TASKS ON EACH CPU")[1]
    shares = re.findall(r"web server \(10\) +(\S+) +(\S+)%", table)
    assert shares == [("0.002500", "<1"), ("0.399995", "40")]


def test_idle_stretches_are_counted_once_and_dated_by_their_start(analyze):
    analysis = analyze(known_schedule())
    idle = analysis.by_cpu("idle")[1]
    assert (idle["count"], idle["max_ns"]) == (2, 598_005 * US)
    assert idle["max_at_ns"] - analysis["start_ns"] == 2000 * US


def test_waking_a_task_that_keeps_running_is_no_latency(analyze):
    schedule = Schedule({1: "task", 2: "other"}, running={0: 1})
    schedule.wake(0, 0, 1, in_interrupt=True)
    schedule.switch(500, 0, "R+", 2)
    schedule.switch(600, 0, "S", 1)
    schedule.switch(700, 0, "S", 0)
    assert analyze(schedule).task(1)["wakeup"]["count"] == 0


@pytest.mark.parametrize("leaves_us, returns_us, latency_us", [
    (10, 9000, 8990), (5000, 9000, 0), (10, None, 0)
], ids=["overtakes", "long-before", "never-confirmed"])
def test_a_wakeup_before_the_switch_to_sleep(analyze, leaves_us, returns_us, latency_us):
    schedule = Schedule({1: "task"}, running={0: 1})
    schedule.wake(0, 1, 1)
    schedule.switch(leaves_us, 0, "S", 0)
    if returns_us:
        schedule.switch(returns_us, 0, "R", 1)
    schedule.add(10_000, 0)
    assert analyze(schedule).task(1)["wakeup"]["total_ns"] == latency_us * US


@pytest.mark.parametrize("kind", ["sched_waking", "sched_wakeup", "sched_wakeup_new"])
def test_each_kind_of_wakeup_starts_the_latency(analyze, kind):
    schedule = Schedule({1: "task"})
    schedule.wake(0, 0, 1, kind)
    schedule.switch(25, 0, "R", 1)
    assert analyze(schedule).task(1)["wakeup"]["total_ns"] == 25 * US


def test_a_missed_switch_invents_no_wait(analyze):
    schedule = Schedule({33: "task", 2: "other"})
    schedule.switch(0, 0, "R", 33)
    schedule.running[0] = 2
    schedule.switch(400, 0, "S", 33)
    schedule.switch(500, 0, "X", 0)
    analysis = analyze(schedule)
    analysis.check_cpus_add_up()
    task = analysis.task(33)
    assert (task["run_ns"], task["unknown_ns"]) == (100 * US, 400 * US)


def test_names_follow_renames_and_a_reused_tid_is_another_task(analyze):
    schedule = Schedule({1: "shell"})
    schedule.switch(0, 0, "R", 1)
    schedule.names[1] = "compiler"
    schedule.switch(100, 0, "Z", 0)
    schedule.names[1] = "linker"
    schedule.switch(1000, 0, "R", 1)
    schedule.switch(1030, 0, "S", 0)
    assert [(task["tid"], task["name"], task["run_ns"]) for task in analyze(schedule)["tasks"]] == [
        (1, "compiler", 100 * US), (1, "linker", 30 * US)]


def test_a_trace_of_one_instant(sonde, directory):
    schedule = Schedule({1: "task"})
    schedule.switch(0, 0, "R", 1)
    assert Analysis(sonde, saved(directory, schedule))["duration_ns"] == 0
    text = sonde("analyze").stdout
    assert "total time 0.000000" in text and "nan" not in text


def test_an_imported_trace_has_a_track_for_each_cpu_and_the_states_of_threads(sonde, trace):
    profile = sonde.convert(trace)
    runs = [(text, round(end - start, 3)) for thread, _, text, start, end in profile.markers()
            if thread == "CPU 0"]
    assert sorted(runs) == [("a-1 [2] b:3", 396), ("kworker/0:1", 0.5), ("web server", 1),
                            ("web server", 1.5)]
    waits = {(name, round(end - start, 3)) for thread, name, _, start, end in profile.markers()
             if thread == "a-1 [2] b:3"}
    assert ("Blocked", 300) in waits
    assert "FINDINGS" in profile.summary


@pytest.mark.parametrize("loses_events", [False, True])
def test_an_imported_trace_is_analyzed_as_the_trace_is(sonde, directory, loses_events):
    schedule = known_schedule()
    if loses_events:
        schedule.lose(0, 5, then_running=KERNEL_WORKER)
        schedule.switch(1_200_000, 0, "I", 0)
    path = saved(directory, schedule)
    imported = sonde.convert(path).path
    assert Analysis(sonde, imported) == Analysis(sonde, path)
    assert sonde("analyze", "-t", imported).stdout == sonde("analyze", "-t", path).stdout


def test_report_export_and_load_take_a_trace(sonde, start, trace):
    assert "web server" in sonde("report", trace, "--weight", "wait", "--threads").stdout
    stacks = Profile(sonde, trace).stacks("--weight", "wait")
    assert sum(weight for stack, weight in stacks.items() if stack[0] == "web server") == 597_505
    server = load(sonde, start, trace)
    response = server.request("GET", f"{server.prefix}/profile.json")
    served = json.loads(gzip.decompress(response.body))
    assert {"CPU 0", "CPU 1", "web server"} <= {thread["name"] for thread in served["threads"]}
    server.stop()


def test_profiler_cli_loads_an_imported_trace(sonde, trace, viewer):  # noqa: F811
    viewer("load", sonde.convert(trace).path, *NO_SYMBOL_SERVER)
    listing = viewer("thread", "list")
    assert "web server" in listing
    viewer("thread", "select", re.search(r"(t-\d+) +CPU 0", listing)[1])
    assert "Running on CPU" in viewer("thread", "markers")
