"""pprof files give the figures of Go's own pprof, and an export reads back as it was."""

import os
import re
import shutil

import pytest

from foreign_files import figures, pprof, saved, two_rows
from harness import DATA, Profile, one_line, run, tool, untimed
from test_pprof import top

pytestmark = untimed


@pytest.fixture(scope="module")
def go_files(build, tmp_path_factory):
    directory = tmp_path_factory.mktemp("go")
    run(build("own_profiles.go"), cwd=directory)
    return directory


@pytest.mark.parametrize("name, sample_type, weight, unit, function", [
    ("cpu", "cpu", "cpu", "us", "main.stir"),
    ("cpu", "samples", "samples", "count", "main.spin"),
    ("heap", "alloc_space", "bytes", "bytes", "main.churn"),
    ("heap", "alloc_objects", "blocks", "count", "main.churn"),
    ("heap", "inuse_space", "leaked", "bytes", "main.keep"),
    ("block", "delay", "wait", "us", "main.awaitReply"),
    ("block", "contentions", "event:contentions", "count", "main.awaitReply"),
    ("mutex", "delay", "wait", "us", "main.holdLock"),
    ("goroutine", "goroutine", "event:goroutine", "count", "main.main"),
])
def test_gos_profiles(sonde, go_files, name, sample_type, weight, unit, function):
    profile = Profile(sonde, go_files / f"{name}.pprof")
    shown, scale = {"us": ("ns", 1000), "bytes": ("B", 1), "count": ("count", 1)}[unit]
    _, total, expected = top(profile.path, f"-sample_index={sample_type}", f"-unit={shown}")
    report = profile.report("--weight", weight)
    assert (report["unit"], report["total"]) == (unit, pytest.approx(total / scale, abs=0.5))
    found = figures(profile, "--weight", weight)
    assert found[function][1] > 0
    for each, (own, whole) in expected.items():
        assert found.get(each, (0, 0)) == pytest.approx((own / scale, whole / scale), abs=0.5), each


def test_the_summaries_of_go_name_the_users_functions(sonde, go_files):
    def summary(name):
        return sonde("report", go_files / f"{name}.pprof", "--summary").stdout

    assert re.search(r"main.spin > main.stir .*LABELS\n[^\n]* route=/search\n", summary("cpu"),
                     re.S)
    assert re.search(r"TOTAL\n.*± ?\d+%.* main.churn ", summary("heap"))
    assert re.search(r"STILL LIVE\n.* main.keep ", summary("heap"))
    assert re.search(r" ms +main.awaitReply", summary("block"))
    assert "debug=1" in one_line(sonde("report", go_files / "text.pprof", status=1).stderr)


def test_labels_choose_samples(sonde, go_files):
    profile = Profile(sonde, go_files / "cpu.pprof")
    _, _, expected = top(profile.path, "-tagfocus=route=/login", "-unit=ns")
    assert figures(profile, "--thread", "route=/login")["main.spin"][1] * 1000 == (
        expected["main.spin"][1])
    assert profile.functions()["main.stir"]["inlined"]


def test_what_a_heap_of_go_lacks_is_absent(sonde, go_files):
    profile = Profile(sonde, go_files / "heap.pprof")
    heap = profile.report()["heap"]
    assert [heap[key] for key in ("peak_bytes", "lifetimes", "mapped")] == [None] * 3
    assert "At peak" not in sonde("report", profile.path).stdout
    for command in (("report", "--rank", "peak"), ("report", "--rank", "short-lived"),
                    ("report", "--weight", "peak"), ("export", "-f", "dhat"),
                    ("diff", "--limit", "gb=1"), ("diff", "--limit", "tl=1")):
        one_line(sonde(command[0], profile.path, *command[1:], status=1).stderr)
    sonde("diff", profile.path, profile.path, "--limit", "@all=0%")


@pytest.mark.parametrize("path", sorted(DATA.glob("format-*.json.gz")), ids=lambda path: path.name)
def test_an_export_reads_back_to_the_same_figures(sonde, path):
    original = Profile(sonde, path)
    sonde("export", path, "-o", "export.pb.gz")
    again = Profile(sonde, sonde.directory / "export.pb.gz")
    refusal = sonde("report", path, "--weight", "event:none", status=1).stderr
    for weight in refusal.strip().partition("; it has ")[2].split(", "):
        weight = weight or "counts"
        if weight.startswith("event:"):
            continue
        expected, found = (profile.report("--weight", weight) for profile in (original, again))
        assert (found["unit"], found["total"]) == (expected["unit"], expected["total"])
        assert ({name: own for name, (own, _) in figures(again, "--weight", weight).items() if own}
                == pytest.approx({name: own for name, (own, _)
                                  in figures(original, "--weight", weight).items() if own}, abs=1))
    assert again.report()["weight"] == original.report()["weight"]
    if heap := original.report().get("heap"):
        keys = [f"{part}_{unit}" for part in ("total", "peak", "leaked")
                for unit in ("bytes", "blocks")]
        assert [again.report()["heap"][key] for key in keys] == [heap[key] for key in keys]


def test_threads_come_back_from_an_export(sonde):
    sonde("export", DATA / "format-1.json.gz", "-o", "export.pb.gz")
    original, again = (Profile(sonde, path).report()["threads"]
                       for path in (DATA / "format-1.json.gz", sonde.directory / "export.pb.gz"))
    assert [{**thread, "total_samples": None} for thread in original] == again


@pytest.mark.parametrize("types, period, weight, total, samples", [
    ([("cpu", "nanoseconds")], ("cpu", "nanoseconds", 10**6), "cpu", 3000, 3),
    ([("cpu", "microseconds")], ("", "", 0), "cpu", 3 * 10**6, None),
    ([("samples", "count")], ("cpu", "nanoseconds", 10), "cpu", 30_000, 3 * 10**6),
    ([("wall", "nanoseconds")], ("", "", 0), "wall", 3000, None),
    ([("space", "bytes")], ("", "", 0), "event:space", 3 * 10**6, None),
    ([("cpu", "count")], ("", "", 0), "event:cpu_count", 3 * 10**6, None),
    ([("inuse_space", "bytes")], ("space", "bytes", 4096), "leaked", 3 * 10**6, None),
], ids=["Pyroscope", "no rate", "samples alone", "wall", "bytes", "taken name", "half a heap"])
def test_types_and_units(sonde, types, period, weight, total, samples):
    report = saved(sonde, pprof(types, two_rows(10**6), period[:2], period[2])).report()
    assert (report["weight"], report["total"], report["samples"]) == (weight, total, samples)


def test_waits_are_not_taken_for_samples(sonde):
    types = [("contentions", "count"), ("delay", "nanoseconds")]
    before, after = (saved(sonde, pprof(types, two_rows(5, delay_ns)), str(delay_ns))
                     for delay_ns in (10**9, 2 * 10**9))
    sonde("diff", before.path, after.path, "--limit", "wait=10%", status=3)


def test_a_label_with_a_value_for_each_request_is_left_out(sonde):
    rows = [(["hot"], [1], {"span": f"s{number}", "zone": "ab"[number % 2]})
            for number in range(1200)]
    report = saved(sonde, pprof([("samples", "count")], rows)).report()
    assert {each["name"]: each["total"] for each in report["threads"]} == {
        "zone=a": 600, "zone=b": 600}
    assert '"span" is left out' in report["notes"][0]


def test_negative_values_are_not_dropped_in_silence(sonde):
    types = [("alloc_space", "bytes"), ("inuse_space", "bytes")]
    report = saved(sonde, pprof(types, two_rows(5, -5))).report()
    assert (report["total"], report["heap"]["leaked_bytes"]) == (15, None)
    assert "negative" in report["notes"][0]
    difference = saved(sonde, pprof([("cpu", "nanoseconds")], two_rows(-5)))
    assert "sonde diff" in one_line(sonde("report", difference.path, status=1).stderr)


def with_gperftools(library, **settings):
    found = re.search(rf"=> (\S+/{library}\.so\.\d+)$", run("/sbin/ldconfig", "-p").stdout, re.M)
    return {**os.environ, "LD_PRELOAD": found[1] if found else pytest.skip(f"needs {library}"),
            **settings}


def by_gperftools(program, path, *options):
    text = run(tool("google-pprof"), "--text", *options, program, path).stdout
    rows = re.findall(r"^ *(\d+) +\S+% +\S+% +(\d+) +\S+% (\S+)", text, re.M)
    return int(re.search(r"Total: (\d+)", text)[1]), {name: int(whole) for _, whole, name in rows}


def test_a_cpu_profile_of_gperftools(sonde, directory, build):
    program = shutil.copy(build("shares.c"), directory)
    path = directory / "cpu.prof"
    run(program, 40, env=with_gperftools("libprofiler", CPUPROFILE=str(path)))
    total, expected = by_gperftools(program, path)
    profile = Profile(sonde, path)
    assert profile.report()["total"] == total * 10_000
    assert profile.functions()["share_60"]["total_samples"] == expected["share_60"]

    # The inode stays.
    with open(program, "r+b") as file:
        file.write(build("spin.c").read_bytes())
    os.utime(program, (path.stat().st_mtime + 5,) * 2)
    assert all(name.startswith("shares+0x") for name, entry in profile.functions().items()
               if entry["module"] == "shares")


def test_a_heap_profile_of_gperftools(sonde, directory, build):
    program = build("known_blocks.c")
    run(program, env=with_gperftools("libtcmalloc", HEAPPROFILE=str(directory / "heap")))
    profile = Profile(sonde, sorted(directory.glob("heap.*.heap"))[-1])
    total, expected = by_gperftools(program, profile.path, "--alloc_space", "--show_bytes")
    found = figures(profile)
    assert profile.report()["total"] == total
    assert (found["brief"][1], found["at_peak"][1]) == (expected["brief"], 12_000_000)
    assert figures(profile, "--weight", "leaked")["lost"][1] == 3000
