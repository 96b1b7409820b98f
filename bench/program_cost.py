"""What recording costs real programs, for root, for an ordinary user and without perf events."""

import functools
import heapq
import json
import math
import operator
import os
import shutil
import statistics
import subprocess
import time
from pathlib import Path
from typing import Callable, Iterator

from measure import Command, Run, Setting, interleave, medians, run
from peers import SONDE, recorders
from real_programs import real_programs
from rows import Row, ratio_row
from workloads import OWN_PROGRAMS, compile_program

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
NAMES = ["python", "node", "g++", "make", "sqlite", "redis", "xz", "script"]


def timed_figure(result: Run, index: int) -> float:
    """One of the three that programs/timed.c prints last."""
    return float(result.stdout.split()[-3:][index])


def slowdown_points(runs: list[Run], base: list[Run]) -> tuple[float, float]:
    """The median of the ratios within each round, and its standard error."""
    points = [100 * (timed_figure(one, 2) / timed_figure(other, 2) - 1)
              for one, other in zip(runs, base)]
    middle = statistics.median(points)
    deviation = 1.48 * statistics.median(abs(point - middle) for point in points)
    return middle, 1.25 * deviation / math.sqrt(len(points))


def own_peak_mb(command: Command, directory: Path) -> float:
    """The kernel's account of a process includes its children, so this watches /proc."""
    process = subprocess.Popen([str(word) for word in command], cwd=directory,
                               stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peak_kb = 0
    while process.poll() is None:
        _, found, rest = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")
        peak_kb = int(rest.split()[0]) if found else peak_kb
        time.sleep(0.001)
    return peak_kb / 1000


def as_nobody(setting: Setting) -> Command:
    """A prefix for running in that user's home, which has its own cache and a copy of sonde."""
    home = setting.directory / "nobody"
    shutil.rmtree(home, ignore_errors=True)
    home.mkdir()
    for path in (SONDE, *SONDE.parent.glob("*.so"), SONDE.parent / "sigwitness"):
        shutil.copy(path, home)
    real_programs(home, setting.size)
    setting.directory.chmod(0o755)
    for path in (home, *home.iterdir()):
        os.chown(path, 65534, 65534)
    return [*NOBODY, "env", "-C", home, f"HOME={home}", f"XDG_CACHE_HOME={home}/.cache"]


def program_cost(name: str, setting: Setting) -> Iterator[Row]:
    """samply runs as root, since it needs more than an ordinary user is allowed by default."""
    directory = setting.directory
    program = [compile_program("timed", directory, OWN_PROGRAMS),
               *real_programs(directory, setting.size)[name]]
    profilers = recorders(program)
    nobody, own_copy = as_nobody(setting), ["./sonde", *profilers["sonde"][1:]]
    profilers["as nobody"] = [*nobody, *own_copy]
    profilers["polled"] = [*nobody, compile_program("deny_calls", directory), "perf", *own_copy]
    discarding = [compile_program("discard", directory, OWN_PROGRAMS), 1000, *program]
    cold = interleave(profilers, 1, directory)
    runs = interleave({"alone": program, "discarding": discarding, **profilers}, setting.rounds,
                      directory)

    alone = runs.pop("alone")
    seconds = statistics.median(timed_figure(one, 2) for one in alone)
    gaps = {key: slowdown_points(runs[key], runs["samply"]) for key in ("sonde", "as nobody")}
    yield Row(f"Slowdown of {name}, which takes {seconds:.2f} s alone",
              {key: slowdown_points(runs[key], alone)[0] for key in runs}, "{:+.1f}%",
              ", ".join(f"{key} {gap:+.1f} ± {error:.1f}" for key, (gap, error) in gaps.items())
              + " points over samply, at most 1", all(gap <= 1 for gap, _ in gaps.values()))
    own = {**{key: runs[key] for key in profilers}, "sonde with a cold cache": cold["sonde"]}
    yield ratio_row("The profiler's own CPU time",
                    medians(own, lambda one: one.cpu_seconds - timed_figure(one, 0)), "{:.3f} s",
                    "samply", 0.5, "0.25")
    peaks = {key: own_peak_mb(command, directory) for key, command in profilers.items()}
    yield ratio_row("Its peak memory", peaks, "{:.0f} MB", "samply", 1, "0.5")


def own_footprint(setting: Setting) -> Iterator[Row]:
    """What the kernel does for sonde is in the profile, as if the program had done it."""
    directory = setting.directory
    programs = real_programs(directory, 10 * setting.size)
    for name in ("python", "g++"):
        run(recorders(programs[name])["sonde"], directory)
        report = json.loads(run([SONDE, "report", "--json", "--top", 0, "sonde.json.gz"],
                                directory).stdout)
        shares = {entry["name"]: 100 * entry["self"] / report["total"]
                  for entry in report["functions"]
                  if entry["module"] == "[kernel]" and "perf_" in entry["name"]}
        largest = dict(heapq.nlargest(3, shares.items(), key=operator.itemgetter(1)))
        yield Row(f"The kernel's perf code in a profile of {name}", largest, "{:.2f}%",
                  "at most 0.5% each", bool(shares) and max(shares.values()) <= 0.5)


PROGRAM_GROUPS: dict[str, Callable[[Setting], Iterator[Row]]] = {
    name: functools.partial(program_cost, name) for name in NAMES
}
