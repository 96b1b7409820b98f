"""`sonde merge` adds profiles up, and keeps where each came from."""

import collections
import gzip
import json
import re

from harness import DATA, Profile, needs_perf, one_line, timed, untimed
from heap_sites import INCLUDE
from perf_files import PerfFile
from schedules import Analysis
from trace_files import DatWriter, known_schedule, saved

pytestmark = untimed

DAY_MS = 86_400_000


def merge(sonde, *profiles):
    return sonde.make("merge", *(profile.path.name for profile in profiles))


def check_sums(merged, inputs, *weights):
    """Exact, but that each line of folded stacks is rounded to a microsecond."""
    for weight in weights:
        parts = [profile.stacks("--weight", weight) for profile in inputs]
        expected = sum(parts, collections.Counter())
        found = merged.stacks("--weight", weight)
        report = merged.report("--weight", weight)
        slack = len(inputs) if report["unit"] == "us" else 0
        assert expected and all(abs(found[stack] - expected[stack]) <= slack
                                for stack in {*found, *expected}), weight
        assert [origin["total"] for origin in report["origins"]] == [
            profile.report("--weight", weight)["total"] for profile in inputs]


def on_host(sonde, host, sample_count, start_ms=0, **own_fields):
    """A profile of pid 100, with a sample each millisecond."""
    recording = PerfFile(host)
    recording.name("solver")
    for _ in range(sample_count):
        recording.sample(0x1000, 0x2000)
    content = sonde.convert(recording.write(sonde.directory / "made.data")).json
    content["meta"]["startTime"] = start_ms
    content["sonde"].update(host=host, **own_fields)
    path = sonde.directory / f"{host}.json.gz"
    path.write_bytes(gzip.compress(json.dumps(content).encode()))
    return Profile(sonde, path)


@timed
@needs_perf
def test_cpu_waits_and_faults_add_up(sonde, build):
    inputs = [sonde.record("--faults", build("known_waits.c")),
              sonde.record("--faults", "--rate", 500, build("phases.c"))]
    merged = merge(sonde, *inputs)
    check_sums(merged, inputs, "cpu", "wait", "wall", "faults", "samples")
    assert "different rates" in merged.summary
    assert merged.report()["user_ns"] == sum(profile.report()["user_ns"] for profile in inputs)

    # Each parent is still the process that it was.
    def parent_pids(profile):
        pids = {extra["process"]: thread["pid"] for thread, extra in zip(
            profile.json["threads"], profile.json["sonde"]["threads"])}
        return [(pids[index], pids.get(process["parent"]))
                for index, process in enumerate(profile.json["sonde"]["processes"])]

    assert parent_pids(merged) == parent_pids(inputs[0]) + parent_pids(inputs[1])


def test_the_heaviest_origin_is_shown_however_few_rows_are_asked_for(sonde):
    hosts = {"light": 1, "heavy": 9, "second": 5, "third": 3}
    merged = merge(sonde, *(on_host(sonde, *entry) for entry in hosts.items()))
    text = sonde("report", merged.path, "--threads", "--top", 1).stdout
    assert re.search(r"ORIGINS\n.* heavy .*\n.*\(2 more\)\n.* light ", text), text


def test_heaps_add_up_and_share_their_tables(sonde, build):
    inputs = [sonde.heap(build("report_sites.c", INCLUDE)) for _ in range(2)]
    merged = merge(sonde, *inputs)
    check_sums(merged, inputs, "bytes", "blocks", "peak", "leaked")
    assert merged.functions()["hoard"]["total"] == 8_000_000
    alone = merge(sonde, inputs[0])
    for table in ("stackTable", "frameTable", "funcTable", "nativeSymbols"):
        assert merged.json["shared"][table] == alone.json["shared"][table]
    assert merged.json["libs"] == alone.json["libs"]


def test_traces_keep_their_tasks_and_wakers(sonde, directory):
    trace = Profile(sonde, saved(directory, DatWriter().write(known_schedule())))
    (directory / "copy.gz").write_bytes(gzip.compress(trace.path.read_bytes()))
    path = sonde.make("merge", "trace.dat", "copy.gz").path
    alone, merged = Analysis(sonde, trace.path), Analysis(sonde, path)

    def figures(analysis):
        return sorted((task["tid"], task["run_ns"], task["sleeping"]["total_ns"],
                       json.dumps(task["wakers"])) for task in analysis["tasks"])

    assert figures(merged) == sorted(figures(alone) * 2)
    assert merged["duration_ns"] == 2 * alone["duration_ns"]
    assert {cpu["idle_ns"] for cpu in merged["cpus"]} == {None}
    chosen = Analysis(sonde, path, "--origin", "copy")
    assert figures(chosen) == figures(alone)
    assert {task["origin_file"] for task in chosen["tasks"]} == {"copy.gz"}
    assert re.search(r"TASKS\n +name +origin +tid", sonde("analyze", path).stdout)


def test_equal_pids_stay_apart_and_can_be_chosen(sonde):
    merged = merge(sonde, on_host(sonde, "node1", 10), on_host(sonde, "node10", 30))
    report = sonde.convert(merged.path, "--reuse-threads").report()
    assert [(thread["pid"], thread["total"], report["origins"][thread["origin"]]["host"])
            for thread in report["threads"]] == [(100, 30_000, "node10"), (100, 10_000, "node1")]
    for key in ("pid", "tid"):
        assert len({thread[key] for thread in merged.json["threads"]}) == 2
    assert re.search(r"ORIGINS\n +75% +30 ms +node10.json.gz +node10 ", merged.summary)
    assert re.search(r"node1.json.gz +100 +100 +solver",
                     sonde("report", merged.path, "--threads").stdout)
    for name, total in {"node1": 10_000, "node10.json.gz": 30_000, "node": 40_000}.items():
        assert merged.report("--origin", name)["total"] == total
    refused = sonde("report", merged.path, "--host", "node2", status=1)
    assert 'no origin matches "node2"' in one_line(refused.stderr)


def test_overlaps_stay_aligned_and_gaps_close_however_it_is_merged(sonde):
    unknown, late = on_host(sonde, "unknown", 10), on_host(sonde, "late", 20, 3 * DAY_MS)
    first, second = on_host(sonde, "first", 50, DAY_MS), on_host(sonde, "second", 40, DAY_MS + 30)
    length_ns = {profile: profile.report()["duration_ns"] for profile in (second, late)}
    late_ns = 30_000_000 + length_ns[second]
    expected = {"first": 0, "second": 30_000_000, "late": late_ns,
                "unknown": late_ns + length_ns[late]}
    for merged in (merge(sonde, unknown, late, second, first),
                   merge(sonde, merge(sonde, first, late), merge(sonde, unknown, second))):
        origins = merged.report()["origins"]
        assert {origin["host"]: origin["start_ns"] for origin in origins} == expected
        assert {origin["file"] for origin in origins} == {f"{host}.json.gz" for host in expected}
        early = merged.report("--to", "29.5ms")
        assert {origin["host"] for origin in early["origins"] if origin["total"]} == {"first"}
        window = ("--from", f"{late_ns / 1e6}ms", "--to", f"{expected['unknown'] / 1e6 + 0.5}ms")
        assert merged.report("--origin", "late", *window)["total"] == 20_000


@timed
def test_losses_add_up_and_what_only_some_have_is_said(sonde):
    lossy = [on_host(sonde, host, 5, damage={"lost_records": lost}, notes=notes)
             for host, lost, notes in [("a", 3, ["Both.", "Odd."]), ("b", 4, ["Both."])]]
    report = merge(sonde, *lossy).report()
    assert report["lost"] == 7 and report["notes"] == ["Both.", "In a.json.gz: Odd."]

    with_waits = sonde.record("sleep", 0.1)
    merged = merge(sonde, with_waits, lossy[0])
    assert re.search(r"weight wait is in only 1 of the 2 files.*lacks it", merged.summary)
    assert "WAITING" in with_waits.summary and "WAITING" not in merged.summary
    assert "did not record" in sonde("report", merged.path, "-w", "wait", status=1).stderr


def test_different_kinds_are_refused_and_nothing_is_lost(sonde, directory):
    (directory / "stacks").write_text("main;f 1\n")
    kinds = {DATA / "format-1.json.gz": "CPU time", DATA / "format-1-heap.json.gz": "heap mode",
             sonde.heap("--mode", "copy", "true").path: "copy mode", "stacks": "folded",
             saved(directory, DatWriter().write(known_schedule())): "scheduler trace"}
    (directory / "out").write_text("main;older 2\n")
    files = list(kinds)
    for one, other in zip(files, files[1:] + files[:1]):
        message = one_line(sonde("merge", one, other, "-o", "out", status=1).stderr)
        assert re.search(f"{one} is .*{kinds[one]}.*, but {other} is .*{kinds[other]}", message)
    assert "it is the input" in sonde("merge", "stacks", "out", "-o", "./out", status=1).stderr
    assert "cannot open gone" in sonde("merge", "stacks", "gone", "-o", "out", status=1).stderr
    assert (directory / "out").read_text() == "main;older 2\n"
    assert "no file" in sonde("merge", status=2).stderr

    sonde("merge", "stacks", "-", "out", "--profile-name", "all", input="main;f 4\n")
    merged = Profile(sonde, directory / "merged.json.gz")
    assert merged.stacks() == {("main", "f"): 5, ("main", "older"): 2}
    assert merged.report()["name"] == "all"
