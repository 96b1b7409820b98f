"""Whether the memory of a recording levels off on a program that does nothing but switch."""

import json
import os
from typing import Iterator

from measure import Setting, run
from peers import SONDE
from rows import Row
from workloads import compile_program

SECONDS = (3, 15, 40, 80)
# The kernel's count covers the exec, and ours the exit.
MOST_SWITCHES_OUTSIDE = 100


def bounded_memory(setting: Setting) -> Iterator[Row]:
    directory = setting.directory
    program = ["taskset", "-c", min(os.sched_getaffinity(0)),
               compile_program("timed_ping_pong", directory)]
    peaks_mb = {}
    for seconds in SECONDS:
        result = run([SONDE, "record", "-s", "-o", "long.json.gz", *program, seconds], directory)
        peaks_mb[f"{seconds} s"] = result.peak_rss_bytes / 1e6
    peaks = list(peaks_mb.values())
    steepest = max((peaks[i + 1] - peaks[i]) / (SECONDS[i + 1] - SECONDS[i])
                   for i in range(len(peaks) - 1))
    yield Row("Peak memory while recording a pipe ping-pong", peaks_mb, "{:.0f} MB",
              f"it grows by {steepest:.1f} MB a second at most, under 3, and stays under 300 MB",
              steepest < 3 and max(peaks) < 300)

    tasks = json.loads(run([SONDE, "analyze", "--json", "long.json.gz"], directory).stdout)["tasks"]
    first = min(tasks, key=lambda task: int(task["tid"]))
    switches = {"sonde": first["sleeping"]["count"] + first["preempted"]["count"],
                "the kernel": int(result.stdout)}
    yield Row("The context switches of its first process", switches, "{:,}", "the same",
              abs(switches["sonde"] - switches["the kernel"]) <= MOST_SWITCHES_OUTSIDE)
