"""Recording and reading take bounded memory, and running out of it loses little."""

import json
import os
import resource
from pathlib import Path

from harness import (TIMEOUT_SECONDS, Profile, needs_full_speed, needs_perf, needs_root, tool,
                     wait_until)
from live import Recording
from perf_files import long_recording


@needs_perf
@needs_full_speed
def test_a_million_switches_are_folded_and_still_counted(sonde, build):
    rounds = 500_000
    profile = sonde.record("taskset", "-c", min(os.sched_getaffinity(0)), build("ping_pong.c"),
                           rounds)
    assert "folded into slices" in profile.summary
    tasks = json.loads(sonde("analyze", "--json", profile.path).stdout)["tasks"]
    switches = sum(task[state]["count"] for task in tasks for state in ("sleeping", "preempted"))
    # On one CPU, each of the two leaves it once in a round, and else only for another program.
    assert 2 * rounds - profile.report()["lost"] - 10 <= switches < 2.2 * rounds
    threads = profile.json["sonde"]["schedule"]["threads"]
    assert sum(len(thread["spans"]["shape"]) for thread in threads) < 1.4 * switches


@needs_full_speed
def test_reading_a_sample_back_takes_under_40_bytes(sonde, directory):
    def peak_bytes(count):
        path = sonde.convert(long_recording(directory / "long.data", count)).path
        result = sonde("report", path, prefix=[tool("time"), "-f", "%M"])
        return int(result.stderr.split()[-1]) * 1024

    few, many = 2**18, 2**20
    assert peak_bytes(many) - peak_bytes(few) < 40 * (many - few)


@needs_root
@needs_perf
def test_the_partial_file_has_the_growth_of_memory(sonde, start, directory):
    fill = "import time; kept = bytearray(b'x') * 50_000_000; time.sleep(600)"
    start(sonde.path, "record", "-s", "--rss", "--stack-size", 512, "-o", "p.json.gz",
          "/usr/bin/python3", "-c", fill)
    partial = directory / "p.json.gz.partial"

    def grown_bytes():
        result = sonde("report", "--json", "--weight", "rss", partial, status=None)
        return json.loads(result.stdout)["total"] if result.returncode == 0 else 0

    wait_until(lambda: grown_bytes() >= 50_000_000, "the growth to be saved")
    assert grown_bytes() < 70_000_000


@needs_perf
@needs_full_speed
def test_running_out_of_memory_names_the_partial_file(sonde, start, build):
    recording = Recording(sonde, start, build("timed_ping_pong.c"), 600)
    partial = Path(f"{recording.path}.partial")
    wait_until(partial.exists, "progress to be saved")
    resource.prlimit(recording.process.pid, resource.RLIMIT_DATA, (1, 1))
    assert recording.process.wait(TIMEOUT_SECONDS) == 1
    assert str(partial) in recording.process.stderr.readline()
    assert Profile(sonde, partial).report()["duration_ns"] > 0
