"""Page faults and resident memory are those that the program caused."""

import itertools
import json
import re

import pytest

from harness import UNPRIVILEGED, needs_perf, needs_root, untimed
from live import launch_to_gate
from test_profiler_cli import NO_SYMBOL_SERVER, functions, viewer  # noqa: F401
from trace_files import Schedule, saved
from waiting import analysis, as_each_user, by_name, total_under

pytestmark = needs_perf

MIB = 1 << 20
PAGE_COUNT = 16384
# With copies this short, all the events fit in the buffers even if sonde gets no CPU meanwhile.
RSS = ["--rss", "--stack-size", 512]
each_source = pytest.mark.parametrize(
    "options", [[], pytest.param(RSS, marks=needs_root)], ids=["proc", "rss"])


def a_little_over(mib):
    """The program's code and its C library are resident too."""
    return pytest.approx((mib + 1.5) * MIB, abs=2 * MIB)


def peaks(profile):
    return {entry["name"]: entry["peak_rss_bytes"] for entry in analysis(profile)["processes"]}


@as_each_user
def test_faults_and_the_peak_are_in_every_recording(sonde, build, prefix):
    profile = sonde.record(build("known_waits.c"), prefix=prefix)
    tasks = by_name(analysis(profile)["tasks"])
    assert PAGE_COUNT <= tasks["toucher"]["faults"] < PAGE_COUNT + 50
    assert tasks["napper"]["faults"] < 50
    assert peaks(profile) == {"known_waits": a_little_over(64)}
    assert re.search(r"peak RSS (6[7-9]|70) MB", profile.summary)


def check_faults_of_threads(profile):
    faults = {task["name"]: task["faults"] for task in analysis(profile)["tasks"]}
    assert 3000 <= faults.pop("faulting_thread") < 3400
    assert len(faults) == 40
    for name, count in faults.items():
        assert 0 <= count - int(name.removeprefix("pages_")) < 20


@as_each_user
def test_each_thread_tells_its_own_faults_as_it_ends(sonde, build, prefix):
    check_faults_of_threads(sonde.record(build("faulting_threads.c"), prefix=prefix))


@as_each_user
def test_threads_that_outlive_the_recording_have_their_faults(sonde, build, start, prefix):
    recording = launch_to_gate(sonde, start, build("faulting_threads.c"), "stay", prefix=prefix)
    recording.process.terminate()
    check_faults_of_threads(recording.finish(143))


def test_faults_that_were_not_counted_are_null(sonde):
    task, = analysis(sonde.record("--no-fault-counts", "sleep", "0.01"))["tasks"]
    assert task["faults"] is None


@as_each_user
def test_each_fault_has_its_stack(sonde, build, prefix):
    profile = sonde.record("--faults", build("known_waits.c"), prefix=prefix)
    stacks = profile.stacks("--weight", "faults")
    # The burst is larger than the buffers, so a reader that is kept from the CPU loses some of it.
    lost = profile.report()["lost"]
    recorded = total_under(stacks, "run_toucher", "touch")
    assert max(PAGE_COUNT - lost, 200) <= recorded < PAGE_COUNT + 5
    assert bool(re.search("records? lost|samples? dropped", profile.summary)) == (lost > 0)
    assert total_under(stacks, "touch", "[truncated]") == 0


def test_the_peak_of_a_small_program_is_not_that_of_sonde(sonde, build):
    for _ in range(5):
        assert peaks(sonde.record(build("spin.c", "-static"), 200))["spin"] < 2 * MIB


@each_source
def test_memory_is_split_into_its_parts(sonde, build, options):
    profile = sonde.record(*options, build("resident.c"), "parts",
                           prefix=[] if options else UNPRIVILEGED)
    assert profile.report()["lost"] == 0
    highest = {counter["name"]: max(itertools.accumulate(counter["samples"]["count"]))
               for counter in profile.json["counters"]}
    assert highest["RSS: anonymous"] == a_little_over(32)
    # A file in tmpfs is shared memory.
    assert highest["RSS: shared"] in (pytest.approx(16 * MIB, abs=MIB),
                                      pytest.approx(24 * MIB, abs=MIB))
    assert highest["RSS: files"] + highest["RSS: shared"] == a_little_over(24)


@each_source
@pytest.mark.parametrize("mode, expected_mib", [
    ("spike", {"resident": 32}), ("fork", {"resident": 32, "child": 48}),
    ("vfork", {"resident": 32, "small": 8}), ("exec", {"resident": 32, "small": 8})])
def test_each_process_has_its_own_peak(sonde, build, options, mode, expected_mib):
    profile = sonde.record(*options, build("resident.c"), mode)
    assert profile.report()["lost"] == 0
    assert peaks(profile) == {name: a_little_over(mib) for name, mib in expected_mib.items()}
    if options:
        for text in (profile.summary, sonde("report", profile.path, "--weight", "rss").stdout):
            assert "RSS growth is not a list of leaks" in text
        growth = profile.stacks("--weight", "rss")
        grown = {"resident": ("grow_large", 32), "child": ("grow_child", 16),
                 "small": ("grow_small", 8)}
        for name in expected_mib:
            function, mib = grown[name]
            assert total_under(growth, name, function) == pytest.approx(mib * MIB, rel=0.02)
            assert total_under(growth, name) == a_little_over(mib)


@needs_root
def test_exact_memory_needs_privilege(sonde):
    result = sonde("record", "-s", "--rss", "true", prefix=UNPRIVILEGED, status=1)
    assert "--rss" in result.stderr and "root" in result.stderr


def test_profiler_cli_shows_waits_and_memory(sonde, build, viewer):  # noqa: F811
    profile = sonde.record(build("known_waits.c"))
    viewer("load", profile.path, *NO_SYMBOL_SERVER)
    assert re.search(r"RSS: anonymous .* 6[6-9](\.\d+)?MB", viewer("counter", "list"))
    viewer("thread", "select", re.search(r"(t-\d+) +napper", viewer("thread", "list"))[1])
    nap_ms = json.loads(profile.result.stdout)["nap_us"] / 1000
    assert functions(viewer)["take_nap"]["totalSamples"] == pytest.approx(nap_ms, rel=0.1)


@untimed
def test_the_viewer_gets_levels_that_hold_and_last(sonde, directory):
    schedule = Schedule({7: "app"}, running={0: 7})
    for time_us, size in ((0, 4096), (400_000, 1 << 20), (600_000, 8192)):
        schedule.add(time_us, 0, "rss_stat", mm_id=7, curr=1, member=1, size=size)
    schedule.switch(1_000_000, 0, "S", 0)
    samples = sonde.convert(saved(directory, schedule)).json["counters"][0]["samples"]
    # The viewer joins these points with straight lines.
    assert list(zip(samples["time"], itertools.accumulate(samples["count"]))) == [
        (0, 0), (0, 4096), (399.999, 4096), (400, 1 << 20), (599.999, 1 << 20), (600, 8192),
        (1000, 8192)]
