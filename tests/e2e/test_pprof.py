"""Go's own pprof reads our export, and finds what `report` does."""

import collections
import os
import pty
import re
import subprocess

import pytest

import binaries
from harness import DATA, Profile, needs_perf, one_line, peer, run, timed, untimed
from heap_sites import INCLUDE

pytestmark = untimed


def export(profile, *options):
    path = profile.sonde.directory / "export.pb.gz"
    profile.sonde("export", profile.path, "-o", path, *options)
    return path


def pprof(path, *options):
    environment = {"HOME": str(path.parent), "GOTOOLCHAIN": "local", "GOPROXY": "off"}
    result = run(peer("go/bin/go"), "tool", "pprof", *options, path, env=environment)
    return result.stdout


def top(path, *options):
    """The sample type, the total, and (flat, cum) by function."""
    text = pprof(path, "-top", "-nodefraction=0", "-nodecount=0", *options)
    text = re.sub(r" \((partial-)?inline\)$", "", text, flags=re.M)
    rows = re.findall(r"^ *(\d+)\S* +\S+% +\S+% +(\d+)\S* +\S+%  (.*)", text, re.M)
    return (re.search(r"^Type: (.*)", text, re.M)[1], int(re.search(r"of (\d+)\D* total", text)[1]),
            {name: (int(flat), int(cum)) for flat, cum, name in rows})


def check_agreement(profile, weight, sample_type, *options):
    report = profile.report("--weight", weight, *options)
    # pprof rounds to the unit that it is given, so times are compared in nanoseconds.
    unit, scale = {"us": ("ns", 1000), "bytes": ("B", 1), "count": ("count", 1)}[report["unit"]]
    shown_type, total, functions = top(export(profile, "--weight", weight, *options),
                                       f"-unit={unit}")
    assert shown_type == sample_type
    assert total > 0 and total / scale == pytest.approx(report["total"], abs=0.5)
    listed = [entry for entry in report["functions"] if entry["total"] > 0]
    assert {entry["name"] for entry in listed} <= set(functions)
    assert set(functions) <= {entry["name"] for entry in report["functions"]}
    # pprof makes one row of the functions that share a name.
    namesakes = collections.Counter(entry["name"] for entry in report["functions"])
    for entry in listed:
        if namesakes[entry["name"]] == 1:
            assert [figure / scale for figure in functions[entry["name"]]] == pytest.approx(
                [entry["self"], entry["total"]], abs=0.5), entry["name"]
    return functions


@timed
def test_cpu_time_agrees_with_and_without_inlined_calls(sonde, build):
    program = build("shares.c")
    profile = sonde.record(program, 30)
    functions = check_agreement(profile, "cpu", "cpu")
    assert functions["stir"][0] > functions["share_60"][1] > functions["share_10"][1] > 0
    raw = pprof(export(profile), "-raw")
    assert re.search(r"0x\w+ M=1 stir \S*shares.c:\d+.*\n +share_60 \S*shares.c:\d+", raw)
    assert re.search(rf"^1: \S+ {program} {binaries.build_id(program)} \[FN\]\[FL\]\[LN\]\[IN\]",
                     raw, re.M)
    assert "PeriodType: cpu nanoseconds\nPeriod: 1000000\n" in raw
    assert "stir" not in check_agreement(profile, "cpu", "cpu", "--no-inlines")


@timed
@needs_perf
def test_waits_faults_filters_and_labels_agree(sonde, build):
    profile = sonde.record("--faults", build("known_waits.c"))
    assert "take_nap" in check_agreement(profile, "wait", "wait")
    check_agreement(profile, "wall", "wall")
    check_agreement(profile, "faults", "event_page_faults")
    assert "take_lock" not in check_agreement(profile, "wait", "wait", "--under", "take_nap")

    # One file has every weight, whichever is its default.
    path = export(profile)
    thread = profile.report("--weight", "wait")["threads"][0]
    for label in (f"thread=^{thread['name']}$", f"tid={thread['tid']}"):
        total = top(path, "-sample_index=wait", "-unit=ns", "-relative_percentages",
                    f"-tagfocus={label}")[1]
        chosen = profile.report("--weight", "wait", "--thread", label.split("=")[1].strip("^$"))
        assert total / 1000 == pytest.approx(chosen["total"], abs=0.5)


def test_the_heap_agrees_under_the_names_that_stores_know(sonde, build):
    profile = sonde.heap(build("report_sites.c", INCLUDE))
    assert check_agreement(profile, "bytes", "alloc_space")["hoard"][1] == 4_000_000
    assert check_agreement(profile, "leaked", "inuse_space")["load_config"][1] == 900
    check_agreement(profile, "blocks", "alloc_objects")
    check_agreement(profile, "peak", "peak_space")
    assert top(export(profile), "-sample_index=inuse_objects")[1] == (
        profile.report()["heap"]["leaked_blocks"])


def test_merged_folded_stacks_keep_their_names_and_origins(sonde, directory):
    name = "std::vector<int>::at(unsigned long) const"
    (directory / "a").write_text(f"main;{name} 5000000000\n")
    (directory / "b").write_bytes(b"main;bad\xff 7\n")
    path = export(sonde.make("merge", "a", "b"))
    assert top(path, "-unit=count") == ("counts", 5_000_000_007, {
        "main": (0, 5_000_000_007), name: (5 * 10**9, 5 * 10**9), "bad\ufffd": (7, 7)})
    assert top(path, "-relative_percentages", "-tagfocus=origin=^b$")[1] == 7


def test_binary_goes_to_a_pipe_but_not_to_a_terminal(sonde, directory):
    (directory / "a").write_text("main;f 5\n")
    command = ("export", "a", "--format", "pprof")
    piped = sonde(*command, text=False, errors=None).stdout
    assert piped == export(Profile(sonde, directory / "a")).read_bytes()
    ours, terminal = pty.openpty()
    try:
        refused = sonde(*command, status=2, capture_output=False, stdout=terminal,
                        stderr=subprocess.PIPE)
    finally:
        os.close(ours)
        os.close(terminal)
    assert "terminal" in one_line(refused.stderr)


@pytest.mark.parametrize("options", [[], ["--thread", "janitor"]], ids=["whole", "filtered"])
def test_tables_are_numbered_in_order_as_parca_demands(sonde, options):
    raw = pprof(export(Profile(sonde, DATA / "format-1.json.gz"), *options), "-raw")
    for table in raw.split("\nLocations\n")[1].split("\nMappings\n"):
        numbers = [int(number) for number in re.findall(r"^ *(\d+): 0x", table, re.M)]
        assert len(numbers) > 1 and numbers == list(range(1, len(numbers) + 1))
