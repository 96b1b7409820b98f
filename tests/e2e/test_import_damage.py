"""A damaged perf.data yields what can be read, and a warning that says where that ended."""

import gzip
import json
import os
import random
import re
import signal
import struct
import subprocess

import pytest

from harness import limit_memory, one_line, run, timed, tool, untimed, wait_until
from perf_files import LOAD_BIAS, PerfFile, perf_record

pytestmark = untimed

KINDS = {
    "callchains": ("-g", "-e", "cpu-clock:u,page-faults:u"),
    "dwarf": ("-e", "cpu-clock:u", "--call-graph", "dwarf,1024"),
    "zstd": ("-z", "-m", 2, "-g", "-e", "cpu-clock:u"),
}


def read(sonde, content):
    (sonde.directory / "damaged.data").write_bytes(content)
    return sonde("report", "--json", "damaged.data", status=None, preexec_fn=limit_memory)


def sample_count(result):
    assert result.returncode == 0, result.stderr
    return sum(json.loads(result.stdout)["events"].values())


def stop_offset(text):
    return int(re.search(r"Warning: .*stopped at byte (\d+)", text)[1])


def record(directory, build, kind):
    return perf_record(directory, "--no-buildid-cache", *KINDS[kind], build("spin.c"), 60)


@pytest.mark.parametrize("kind", KINDS)
def test_truncation_at_any_point(sonde, build, directory, kind):
    content = record(directory, build, kind).read_bytes()
    begin, size = struct.unpack_from("<QQ", content, 40)
    for length in (3, 8, 20, 103, 150):
        result = read(sonde, content[:length])
        assert result.returncode == 1 and "damaged.data" in one_line(result.stderr)

    counts = []
    for length in range(begin, begin + size, size // 20 + 1):
        result = read(sonde, content[:length])
        counts.append(sample_count(result))
        assert length - 65536 < stop_offset(result.stderr) <= length
    whole = sample_count(read(sonde, content))
    assert counts == sorted(counts) and whole / 2 < counts[-1] <= whole

    for length in (begin + size, begin + size + 200, len(content) - 300):
        result = read(sonde, content[:length])
        assert sample_count(result) == whole and "Warning" in result.stderr


def test_a_truncated_gzip_file_yields_its_start(sonde, build, directory):
    packed = gzip.compress(record(directory, build, "dwarf").read_bytes(), 0)
    result = read(sonde, packed[:len(packed) // 2])
    assert sample_count(result) > 0 and stop_offset(result.stderr) > 0


@timed
def test_a_killed_writer(sonde, start, build, directory):
    perf_record(directory, "-e", "cpu-clock:u", "true", name="probe.data")
    path = directory / "killed.data"
    perf = start(tool("perf"), "record", "-o", path, "-e", "cpu-clock:u", "--call-graph", "dwarf",
                 build("spin.c"), 60_000, stderr=subprocess.DEVNULL)
    wait_until(lambda: path.exists() and path.stat().st_size > 2_000_000, "samples")
    os.killpg(perf.pid, signal.SIGKILL)
    perf.wait()
    profile = sonde.convert(path)
    assert profile.share("main", "outer", "middle", "hot") > 0.8
    assert "never finished" in profile.summary and stop_offset(profile.summary) > 1_900_000


@pytest.mark.parametrize("garbage", [bytes(64), b"perf: some message on the wrong stream\n" * 999],
                         ids=["zeros", "text"])
def test_garbage_among_the_records_is_not_passed_over_in_silence(sonde, directory, garbage):
    recording = PerfFile()
    for _ in range(10):
        recording.sample(LOAD_BIAS)
    recording.records.insert(7, garbage)
    content = recording.write(directory / "made.data").read_bytes()
    result = read(sonde, content)
    assert sample_count(result) == 7
    assert "damaged" in result.stderr
    assert content[stop_offset(result.stderr):].startswith(garbage)


def check_random_damage(sonde, content, regions):
    for seed in range(80):
        chance = random.Random(seed)
        damaged = bytearray(content)
        begin, end = chance.choice(regions)
        for _ in range(chance.choice([1, 5, 50])):
            at = chance.randrange(begin, end - 8)
            junk = chance.choice([b"\xff" * 8, b"\xff\xff\xff\x7f", bytes(4), chance.randbytes(1)])
            damaged[at:at + len(junk)] = junk
        result = read(sonde, damaged)
        assert result.returncode in (0, 1), (seed, result.stderr)
        assert not re.search("alloc|memory|internal", result.stderr), seed
        if result.returncode == 1:
            assert "damaged.data" in one_line(result.stderr), seed


@pytest.mark.parametrize("kind", KINDS)
def test_random_damage_to_a_file(sonde, build, directory, kind):
    content = record(directory, build, kind).read_bytes()
    begin, size = struct.unpack_from("<QQ", content, 40)
    end = begin + size
    check_random_damage(sonde, content, [(8, begin), (begin, begin + 2000), (begin, end),
                                         (end, end + 1000)])


def test_random_damage_to_a_stream(sonde, build):
    piped = run(tool("perf"), "record", "-o", "-", *KINDS["callchains"], build("spin.c"), 30,
                text=False, errors=None, status=None)
    if piped.returncode != 0:
        pytest.skip("perf cannot record here")
    check_random_damage(sonde, piped.stdout, [(8, 500), (8, len(piped.stdout))])
