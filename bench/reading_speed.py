"""How fast recordings and saved profiles are read."""

import json
import os
from pathlib import Path
from typing import Iterator

from measure import Command, Setting, interleave, medians, run, wall_seconds
from peers import SONDE, find_peer, mount_tracefs
from rows import Row, ratio_row
from workloads import OWN_PROGRAMS, compilation, compile_program, repeated


def perf_record(setting: Setting, name: str, *arguments: object) -> Path:
    """A kept directory may have it already."""
    path = setting.directory / f"{name}.data"
    if not path.exists():
        run(["perf", "record", "-N", "-m", 4096, "-o", path, *arguments], setting.directory)
        os.sync()  # or the writing would go on during the measurement
    return path


def sample_count(path: Path) -> int:
    return int(json.loads(run([SONDE, "report", "--json", "--top", 1, path], path.parent).stdout)
               ["samples"])


def reading(path: Path) -> Command:
    return ["dd", f"if={path}", "of=/dev/null", "bs=128K"]


def importers(path: Path) -> dict[str, Command]:
    return {
        "sonde": [SONDE, "import", "-s", "-o", "sonde.json.gz", path],
        "samply": [find_peer("samply"), "import", "-s", "-o", "samply.json.gz", path],
    }


def import_dwarf(setting: Setting) -> Iterator[Row]:
    path = perf_record(setting, f"dwarf-{setting.size}", "-F", 8000, "--call-graph", "dwarf,16384",
                       "--", *repeated(compilation(), setting.size))
    commands = importers(path)
    commands["reading it"] = reading(path)
    seconds = wall_seconds(commands, setting.rounds, setting.directory)
    title = f"Importing {path.stat().st_size / 1e6:.0f} MB, {sample_count(path):,} DWARF samples"
    yield ratio_row(f"{title} of g++", seconds, "{:.3f} s", "samply", 0.33, "2 times reading it")


def record_node(setting: Setting, seconds: int) -> Path:
    return perf_record(setting, f"node-{seconds}", "-F", 20000, "-g", "--", find_peer("node"),
                       "--perf-prof", OWN_PROGRAMS / "queries.js", seconds)


def import_callchains(setting: Setting) -> Iterator[Row]:
    path = record_node(setting, 15 * setting.size)
    runs = interleave(importers(path), setting.rounds, setting.directory)
    yield ratio_row(f"Importing {sample_count(path):,} callchain samples of node",
                    medians(runs, lambda one: one.wall_seconds), "{:.3f} s", "samply", 0.2, "0.1")
    yield ratio_row("Its memory", medians(runs, lambda one: one.peak_rss_bytes / 1e6), "{:.0f} MB",
                    "samply", 1.0)


def report_speed(setting: Setting) -> Iterator[Row]:
    """A larger profile is that many copies, merged."""
    path = setting.directory / "million.json.gz"
    writer = setting.baseline or SONDE  # so that both can read it
    run([writer, "import", "-s", "-o", path, record_node(setting, 50)], setting.directory)
    if setting.size > 1:
        copies, path = [path] * setting.size, setting.directory / "millions.json.gz"
        run([writer, "merge", "-s", "-o", path, *copies], setting.directory)
    builds = {"sonde": SONDE, **({"the baseline": setting.baseline} if setting.baseline else {})}
    verbs: dict[str, Command] = {
        "report": [path], "diff": [path, path], "export": [path, "-o", "report.html"],
    }
    for verb, arguments in verbs.items():
        commands = {name: [build, verb, *arguments] for name, build in builds.items()}
        runs = interleave(commands, setting.rounds, setting.directory)
        title = f"`{verb}` on a saved profile of {sample_count(path):,} samples of node"
        seconds = medians(runs, lambda one: one.wall_seconds)
        yield (ratio_row(title, seconds, "{:.3f} s", "the baseline", 0.5) if setting.baseline
               else Row(title, seconds, "{:.3f} s"))
        yield Row("Its memory", medians(runs, lambda one: one.peak_rss_bytes / 1e6), "{:.0f} MB")


def analyze_speed(setting: Setting) -> Iterator[Row]:
    if not mount_tracefs():
        print("The analysis is skipped: it needs root for tracepoints.")
        return
    events = "sched:sched_switch,sched:sched_waking,sched:sched_wakeup,sched:sched_stat_runtime"
    path = perf_record(setting, f"sched-{setting.size}", "-R", "-c", 1, "-e", events, "--",
                       "taskset", "-c", min(os.sched_getaffinity(0)),
                       compile_program("ping_pong", setting.directory), 240000 * setting.size)
    commands: dict[str, Command] = {
        "sonde": [SONDE, "analyze", path],
        "perf": ["perf", "sched", "-i", path, "latency"],
        "reading it": reading(path),
    }
    runs = interleave(commands, setting.rounds, setting.directory)
    yield ratio_row(f"`analyze` beside `perf sched latency`, on {sample_count(path):,} events",
                    medians(runs, lambda one: one.wall_seconds), "{:.3f} s", "perf", 0.5, "0.25")
    yield ratio_row("Its memory", medians(runs, lambda one: one.peak_rss_bytes / 1e6), "{:.0f} MB",
                    "perf", 0.5)
