"""The options that shape a profile's tracks."""

import os
import platform
import shutil

import pytest

from harness import needs_perf
from live import PIPES, reach_gate, record_from_gate, sample_times_ms, tracks
from margins import about_ms
from perf_files import perf_record


def spans_ms(profile, track, name):
    strings = profile.json["shared"]["stringArray"]
    markers = track["markers"]
    return sorted((start, end) for index, start, end
                  in zip(markers["name"], markers["startTime"], markers["endTime"])
                  if strings[index] == name)


def are_disjoint(spans):
    return all(earlier[1] <= later[0] for earlier, later in zip(spans, spans[1:]))


def test_the_profiles_name(sonde):
    assert sonde.record("true").json["meta"]["product"] == "true"
    assert sonde.record("--profile-name", "a test", "true").json["meta"]["product"] == "a test"


@pytest.mark.parametrize("option, name", [
    ("--include-args", "renamed 200 renamed"), ("--include-args=1", "renamed 200"),
    ("--include-args=0", "renamed"),
])
def test_arguments_in_names(sonde, build, start, option, name):
    command = [build("gated.c"), 200, "renamed"]
    launched = sonde.record(option, *command)
    attached = record_from_gate(sonde, start, reach_gate(start(*command, **PIPES)), option)
    for profile in (launched, attached):
        assert [track["processName"] for track in tracks(profile)] == [name]


def test_arguments_of_children(sonde, build, directory):
    shutil.copy(build("spin.c"), directory / "back\\slash")
    profile = sonde.record("--include-args", "sh", "-c", "./back*slash 100; ./back*slash 101; :")
    assert [track["name"] for track in tracks(profile)][1:] == [
        "back\\slash 100", "back\\slash 101"]


def test_only_main_threads(sonde, build):
    profile = sonde.record("--main-thread-only", build("shares.c"), 10, 3)
    assert [track["isMainThread"] for track in tracks(profile)] == [True]
    assert profile.share("main", "run_rounds", among="run_rounds") == 1


@pytest.mark.skipif(platform.machine() != "x86_64", reason="written for x86-64")
def test_recursion_is_folded_only_at_the_root(sonde, build):
    def depths(kind):
        # An import of one phase has nothing to complete its stacks from.
        data = perf_record(sonde.directory, "-e", "cpu-clock:u", "--call-graph", "dwarf,60000",
                           "-F", 200, build("odd_frames.c"), kind, name=f"{kind}.data")
        stacks = sonde.convert("--fold-recursive-prefix", data).stacks()
        return {stack.count("descend") for stack in stacks if "leaf" in stack}

    # The innermost call is made from another place, so it is another frame.
    assert depths("descend") <= {1, 2}
    assert depths("descend_a_little") == {101}


@needs_perf
def test_a_track_for_each_cpu(sonde, build):
    cpus = sorted(os.sched_getaffinity(0))[:2]
    script = "; ".join(f"taskset -c {cpu} {build('spin.c')} 100" for cpu in cpus)
    profile = sonde.record("--per-cpu-threads", "sh", "-c", script)
    for cpu in cpus:
        (track,) = tracks(profile, f"CPU {cpu}")
        assert sum(track["samples"]["threadCPUDelta"]) == about_ms(100)
    assert tracks(profile, "CPU")[0]["samples"]["length"] == profile.report()["samples"]
    assert profile.functions()["hot"]["total"] == about_ms(100 * len(cpus))


@needs_perf
def test_markers_say_when_a_thread_ran(sonde, build):
    profile = sonde.record("--cswitch-markers", "--per-cpu-threads", build("counted_events.c"), 1)
    (track,) = tracks(profile, "counted_events")
    runs = spans_ms(profile, track, "Running on CPU")
    assert len(runs) > 20 and are_disjoint(runs)
    assert 45 < sum(end - start for start, end in runs) < runs[-1][1] - runs[0][0] - 90
    on_cpus = [span for other in tracks(profile) if other["name"].startswith("CPU ")
               for span in spans_ms(profile, other, "Running on CPU")]
    assert sorted(on_cpus) == runs


@needs_perf
def test_a_build_of_hundreds_of_processes_becomes_a_few_tracks(sonde, build):
    script = f"seq 500 | xargs -P 4 -I . {build('spin.c')} 2"
    profile = sonde.record("--reuse-threads", "sh", "-c", script)
    lifetimes = [spans_ms(profile, track, "Lifetime") for track in tracks(profile, "spin")]
    assert 2 <= len(lifetimes) <= 4 and sum(map(len, lifetimes)) == 500
    assert all(map(are_disjoint, lifetimes))
    for track in tracks(profile):
        assert sample_times_ms(track) == sorted(sample_times_ms(track))
    assert profile.functions()["hot"]["total"] > 600_000


def test_threads_are_reused_within_their_reused_process(sonde, build):
    command = [build("task_shapes.c"), "in_turn", 5, 10]
    profile = sonde.record("--reuse-threads", "--iteration-count", 3, *command)
    lifetimes = [spans_ms(profile, track, "Lifetime") for track in tracks(profile, "worker")]
    # A thread can be joined before the kernel has finished with it.
    assert len(lifetimes) <= 3 and sum(map(len, lifetimes)) == 15
    assert all(map(are_disjoint, lifetimes))
    assert len({track["pid"] for track in tracks(profile)}) == 1


def test_threads_that_live_at_once_are_not_merged(sonde, build):
    profile = sonde.record("--reuse-threads", build("task_shapes.c"), "among_idlers", 6, 50)
    assert len(tracks(profile, "idler")) == 6
