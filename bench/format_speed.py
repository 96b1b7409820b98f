"""How fast the files of other tools are read, beside those tools."""

import os
import shlex
from typing import Iterator

from measure import Command, Setting, interleave, medians, run, wall_seconds
from peers import SONDE, find_peer
from reading_speed import reading, record_node
from rows import Row, ratio_row
from workloads import compilation, repeated


def perf_script_speed(setting: Setting) -> Iterator[Row]:
    path = setting.directory / "out.perf"
    recording = record_node(setting, 3 * setting.size)
    printing = ["sh", "-c", f"perf script -i {shlex.quote(str(recording))} >{path.name}"]
    run(printing, setting.directory)
    commands: dict[str, Command] = {
        "sonde": [SONDE, "report", path], "perf script": printing, "reading it": reading(path)}
    seconds = wall_seconds(commands, setting.rounds, setting.directory)
    yield ratio_row(f"A report on {path.stat().st_size / 1e6:.0f} MB of perf script, of node",
                    seconds, "{:.3f} s", "perf script", 0.1)


def pprof_speed(setting: Setting) -> Iterator[Row]:
    """The heap of a compiler has a great many stacks."""
    path = setting.directory / "large.pb.gz"
    run([SONDE, "heap", "-s", "-o", "large.json.gz", *repeated(compilation(), setting.size)],
        setting.directory)
    run([SONDE, "export", "large.json.gz", "-o", path], setting.directory)
    os.environ.update(GOTOOLCHAIN="local", GOPROXY="off")
    runs = interleave({"sonde": [SONDE, "report", "--functions", path],
                       "pprof": [find_peer("go"), "tool", "pprof", "-top", path]},
                      setting.rounds, setting.directory)
    yield ratio_row(f"The top functions of {path.stat().st_size / 1e6:.0f} MB of gzipped pprof",
                    medians(runs, lambda one: one.wall_seconds), "{:.3f} s", "pprof", 0.5)
    yield ratio_row("Its memory", medians(runs, lambda one: one.peak_rss_bytes / 1e6), "{:.0f} MB",
                    "pprof", 0.5)


def heaptrack_speed(setting: Setting) -> Iterator[Row]:
    script = f"for n in range({2_000_000 * setting.size}): words = {{str(n): [n] * (n % 50)}}"
    run(["env", "PYTHONMALLOC=malloc", find_peer("heaptrack"), "-o", "python.heaptrack",
         "/usr/bin/python3", "-c", script], setting.directory)
    path = next(setting.directory.glob("python.heaptrack.*"))
    seconds = wall_seconds({"sonde": [SONDE, "report", "--summary", path],
                            "heaptrack_print": [find_peer("heaptrack") + "_print", path]},
                           setting.rounds, setting.directory)
    yield ratio_row("The summary of a heaptrack file of Python", seconds, "{:.3f} s",
                    "heaptrack_print", 0.5)
