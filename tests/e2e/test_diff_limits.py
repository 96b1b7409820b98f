"""A limit of `sonde diff` must not pass wrongly. Most profiles here are saved ones, edited."""

import json
import os
import re

import pytest

from harness import DATA, Profile, one_line, untimed

pytestmark = untimed

CPU, HEAP, DHAT = (DATA / f"format-1{kind}.json.gz" for kind in ("", "-heap", "-dhat"))


@pytest.fixture
def edited(sonde, directory):
    """Saves a copy of a profile, whose `sonde` key has these values and went through `change`."""
    def save(path, name, change=lambda key: None, **values):
        content = Profile(sonde, path).json
        content["sonde"].update(values)
        change(content["sonde"])
        (directory / name).write_text(json.dumps(content))
        return name

    return save


def checked(sonde, *arguments, status=0):
    return json.loads(sonde("diff", "--json", *arguments, status=status).stdout)


def refusal(sonde, *arguments):
    result = sonde("diff", *arguments, status=1)
    assert not result.stdout
    return one_line(result.stderr)


def scaling(column, factor):
    def scale(key):
        for thread in key["heap"]["threads"]:
            thread["sites"][column] = [value * factor for value in thread["sites"][column]]

    return scale


def with_peak_rss(size_bytes):
    def change(key):
        key["outcome"]["peakResidentBytes"] = size_bytes
        for process in key["schedule"]["memory"]:
            process["peakResidentBytes"] = size_bytes or None

    return change


def test_a_plus_makes_an_amount_a_limit_on_growth(sonde, edited):
    size = Profile(sonde, HEAP).report()["total"]
    doubled = edited(HEAP, "doubled", scaling("bytes", 2))
    limit, = checked(sonde, HEAP, doubled, "-l", f"bytes=+{size}")["limits"]
    assert (limit["kind"], limit["limit"], limit["change"]) == ("growth", size, size)
    text = sonde("diff", HEAP, doubled, "-l", f"bytes=900%|+{size - 1}|1GB", status=3).stdout
    assert f"FAILED  bytes: +{size:,} B, from {size:,} B" in text and f"is +{size - 1:,} B" in text
    checked(sonde, HEAP, HEAP, "-l", "peak=+1kB,blocks=+0")
    assert "two files" in sonde("diff", HEAP, "-l", "peak=+1MB", status=2).stderr


def test_a_program_that_is_no_longer_counted_passes_no_limit(sonde, build):
    before, after, again = (
        sonde.heap("sh", "-c", f"{build('regression.c', *flags)} 1; true").path
        for flags in ([], ["-static"], ["-static", "-O1"]))
    for files in ((before, after), (after,)):
        assert "is statically linked" in refusal(sonde, *files, "-l", "peak=1MB")
    for arguments in ((before, after, "--ignore-uncounted"), (after, again)):
        notes = checked(sonde, *arguments, "-l", "peak=1MB")["notes"]
        assert any("is statically linked" in note for note in notes)
    checked(sonde, before, after, "-l", "elapsed=1000s")


def test_nor_does_one_with_its_own_allocator_or_an_unfinished_recording(sonde, build):
    own = sonde.heap(build("own_malloc.c")).path
    assert "its own allocator" in refusal(sonde, HEAP, own, "-l", "bytes=5%")
    assert "was not finished" in refusal(sonde, DATA / "format-1.partial", "-l", "cpu=100s")


def test_nor_do_fewer_samples_for_the_same_work(sonde, edited):
    whole = edited(CPU, "whole", kernelSampled=True)
    lossy = edited(CPU, "lossy", lambda key: key["damage"].update(lost_records=500),
                   kernelSampled=True)
    assert "lost 500 records" in refusal(sonde, whole, lossy, "-l", "samples=5%")
    checked(sonde, lossy, whole, "-l", "samples=5%")
    partial = edited(CPU, "user", kernelSampled=False)
    assert "user space only" in refusal(sonde, whole, partial, "-l", "cpu@main=5%")
    for after in (lossy, partial):
        checked(sonde, whole, after, "-l", "cpu=5%")  # by the kernel's accounts
    merged = sonde.make("merge", HEAP, HEAP).path
    assert "fewer recordings" in refusal(sonde, merged, HEAP, "-l", "bytes=5%")


def test_nor_does_a_function_that_is_only_out_of_sight(sonde, directory):
    (directory / "a").write_text("main;parse(Text const&);scan 1000\n")
    (directory / "b").write_text("main;parse(Text);scan 9000\n")
    (directory / "c").write_text("main;parse(Text const&);scan 500\n[truncated];scan 8500\n")
    message = refusal(sonde, "a", "b", "-l", "counts@parse(Text const&)=5%")
    assert '"parse(Text)" in place' in message
    checked(sonde, "a", "b", "-l", "counts@parse=5%", status=3)
    assert "--under" in refusal(sonde, "a", "b", "--under", "parse(Text const&)", "-l", "counts=5%")
    assert "truncated" in refusal(sonde, "a", "c", "-l", "counts@parse=5%")


@pytest.mark.parametrize("path", [CPU, HEAP], ids=["cpu", "heap"])
def test_peak_rss_can_be_limited_and_is_mentioned_when_it_moves(sonde, edited, path):
    small, near, large, unknown = (edited(path, str(size), with_peak_rss(size))
                                   for size in (18_000_000, 18_200_000, 51_000_000, 0))
    limit, = checked(sonde, small, large, "-l", "peak-rss=5%", status=3)["limits"]
    assert (limit["before"], limit["after"], limit["unit"]) == (18_000_000, 51_000_000, "bytes")
    checked(sonde, large, "-l", "peak-rss=50MB", status=3)
    assert checked(sonde, small, near, "-l", "peak-rss=0%", status=1)["undecided"]
    checked(sonde, small, near, "-l", "peak-rss=+1MB")
    assert "Peak RSS grew from 18 MB to 51 MB" in sonde("diff", small, large).stdout
    assert "RSS" not in sonde("diff", small, near).stdout
    assert "did not record it" in refusal(sonde, small, unknown, "-l", "peak-rss=5%")
    assert "no function or filter" in refusal(sonde, small, large, "-l", "peak-rss@main=5%")
    assert "limit peak-rss" in refusal(sonde, HEAP, "-l", "rss=5MB")


def test_mapped_memory_is_mentioned_when_it_moves(sonde):
    before, after = (
        sonde.heap("/usr/bin/python3", "-Sc", f"import mmap; kept = mmap.mmap(-1, {size})").path
        for size in (4096, 50_000_000))
    notes = checked(sonde, before, after, "-l", "peak=50%")["notes"]
    assert any(re.match(r"Memory mapped .* grew from .* to 5\d MB", note) for note in notes)
    assert not any("mapped" in note for note in checked(sonde, before, before)["notes"])
    checked(sonde, before, after, "-l", "mapped=5%", status=3)


def test_lifetimes_are_times_unless_they_are_instructions(sonde, edited):
    base, slower, slowest = (edited(HEAP, str(factor), scaling("lifetimes", factor))
                             for factor in (1000, 1088, 2000))
    limit, = checked(sonde, base, slower, "-l", "tl=5%", status=1)["limits"]
    total_ns = Profile(sonde, sonde.directory / base).report()["heap"]["lifetimes"]
    assert limit["unit"] == "us" and limit["before"] == pytest.approx(total_ns / 1000)
    text = sonde("diff", base, slowest, "-l", "@all=5%", status=3).stdout
    assert re.search(r"FAILED  totallifetimes: \+100%, from [\d.,]+ m?s", text) and "busy" in text

    steps = Profile(sonde, DHAT).report()["heap"]["lifetimes"]
    dhat = edited(DHAT, "dhat", lambda key: key["heap"].update(timeUnit="instrs"))
    assert checked(sonde, dhat, "-l", f"tl={steps}")["limits"][0]["unit"] == "count"
    assert f"{steps:,} instrs" in sonde("diff", dhat, "-l", f"tl={steps - 1}", status=3).stdout
    assert "bare number" in refusal(sonde, dhat, "-l", "tl=1s")


@pytest.mark.parametrize("limit,status", [("blocks=1", 3), ("blocks=1%", 0)])
def test_a_reader_that_leaves_does_not_change_the_status(sonde, limit, status):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        sonde("diff", HEAP, HEAP, "-l", limit, capture_output=False, stdout=pipe, status=status)


def test_repeats_are_not_advised_where_they_would_not_count(sonde):
    runs = DATA / "format-1-runs.json.gz"
    assert "--iteration-count" in sonde("diff", CPU, CPU).stdout
    text = sonde("diff", runs, runs, "--from", "0.01").stdout
    assert "--iteration-count" not in text and "counts as one run" in text


def test_json_names_the_unit_of_a_clock_and_has_no_duration_without_times(sonde):
    clock = "event:cpu-clock"
    found = checked(sonde, CPU, CPU, "-l", f"{clock}=5%")
    report = Profile(sonde, CPU).report("--weight", clock)
    assert (found["unit"], found["limits"][0]["unit"], report["unit"]) == ("ns", "ns", "ns")
    assert report["total"] / 1000 == pytest.approx(Profile(sonde, CPU).report()["total"], rel=0.01)
    assert Profile(sonde, DHAT).report()["duration_ns"] is None
