"""The files of heaptrack and massif give those tools' own figures, and no others."""

import gzip
import re
import subprocess

import pytest

from foreign_files import HEAPTRACK, MASSIF, figures, saved
from harness import Profile, one_line, peer, run, tool, untimed

pytestmark = untimed


@pytest.fixture
def heaptrack_file(directory):
    def record(*command):
        run(tool("heaptrack"), "-o", directory / "heaptrack", *command)
        return next(directory.glob("heaptrack.*"))

    return record


def stacks_by_heaptrack(path, cost):
    """By the innermost function."""
    run(tool("heaptrack_print"), "--disable-builtin-suppressions", "--merge-backtraces=0",
        "--flamegraph-cost-type", cost, "-F", path.parent / "stacks", path)
    found = {}
    for line in (path.parent / "stacks").read_text().splitlines():
        stack, count = line.rsplit(" ", 1)
        name = stack.rstrip("; ").rpartition(";")[2].rpartition(" (")[0]
        found[name] = found.get(name, 0) + int(count)
    return found


@pytest.mark.parametrize("source", ["known_blocks.c", "string_churn.cc"])
def test_heaptracks_own_figures(sonde, build, heaptrack_file, source):
    path = heaptrack_file(build(source))
    profile = Profile(sonde, path)
    heap = profile.report()["heap"]
    for cost, weight, key in [
            ("allocations", "blocks", "total_blocks"), ("peak", "peak", "peak_bytes"),
            ("leaked", "leaked", "leaked_bytes"), ("temporary", "", "temporary_blocks")]:
        expected = stacks_by_heaptrack(path, cost)
        # heaptrack takes any free of the very first block, here libstdc++'s pool, as temporary.
        miscounted = cost == "temporary" and source.endswith(".cc")
        assert heap[key] + miscounted == sum(expected.values()) > 0
        if weight and source.endswith(".c"):
            found = figures(profile, "--weight", weight)
            for name in ("brief", "at_peak", "growing", "lost"):
                assert found.get(name, (0,))[0] == expected.get(name, 0), (cost, name)
    assert heap["lifetimes"] is None
    plain = subprocess.run([tool("zstd"), "-dcf", path], capture_output=True).stdout
    assert saved(sonde, gzip.compress(plain)).report()["heap"] == heap


def test_the_summary_of_a_heaptrack_file(sonde, build, heaptrack_file):
    summary = sonde("report", heaptrack_file(build("known_blocks.c")), "--summary").stdout
    assert re.search(r"AT THE PEAK\n.* 12 MB +6 blocks +at_peak +known_blocks.c:\d+", summary)
    assert re.search(r"SHORT-LIVED\n.* 700 blocks +brief", summary)


def test_heaptracks_times_show_what_grows(sonde):
    steps = "".join(f"c {100 * step:x}\n" + "+ 0\n" * 20 + "+ 1\n- 1\n" for step in range(1, 60))
    text = HEAPTRACK[:HEAPTRACK.index("+ 0")] + steps + "# strings: 5\n"
    (site,) = saved(sonde, text).report("--rank", "growing")["heap"]["sites"]
    assert site["function"] == "hot"
    assert site["growth"]["bytes_per_second"] == pytest.approx(200_000, rel=0.1)


@pytest.mark.parametrize("change, cause", [
    (("+ 1", "+ 9"), "line 20: it refers to allocation 9"), (("t 2 1", "t 2 x"), "line 13"),
    (("400 3", "400 4"), "format 4")])
def test_a_damaged_heaptrack_file(sonde, change, cause):
    path = saved(sonde, HEAPTRACK.replace(*change)).path
    assert cause in one_line(sonde("report", path, status=1).stderr)


@pytest.mark.parametrize("unit", ["i", "ms", "B"])
def test_massifs_own_figures(sonde, build, directory, unit):
    valgrind = peer("valgrind/bin/valgrind")
    run(valgrind, "--tool=massif", f"--time-unit={unit}", "--massif-out-file=massif.out",
        "--peak-inaccuracy=0", build("known_blocks.c"), cwd=directory)
    profile = Profile(sonde, directory / "massif.out")
    printed = run(tool("perl"), valgrind.with_name("ms_print"), profile.path).stdout
    printed = printed.replace(",", "")
    peak = re.search(r"(\d+) \(peak\)", printed)[1]
    useful_bytes, first_bytes = map(int, re.search(
        rf"^ *{peak} +\d+ +\d+ +(\d+) .*\n.*\n->\S+ \((\d+)B\) \w+: at_peak", printed,
        re.M).groups())
    report = profile.report()
    assert (report["weight"], report["total"]) == ("peak", useful_bytes)
    assert figures(profile)["at_peak"][0] == first_bytes == 12_000_000
    heap = report["heap"]
    lacking = ("total_bytes", "total_blocks", "peak_blocks", "leaked_bytes")
    assert [heap[key] for key in lacking] == [None] * 4
    assert (report["samples"], report["functions"][0]["self_samples"]) == (None, None)
    text = sonde("report", profile.path).stdout + sonde("report", profile.path, "--summary").stdout
    assert not re.search(r"block|exit|Total|thread", text.replace("known_blocks", ""))


def test_a_peak_that_massif_has_no_stacks_for(sonde):
    last = "snapshot=2\ntime=50\nmem_heap_B=9010\nheap_tree=empty\n"
    profile = saved(sonde, MASSIF.replace("=peak", "=detailed") + last)
    assert profile.report()["total"] == 9010
    assert figures(profile)["[after the last detailed snapshot]"] == (6000, 6000)
