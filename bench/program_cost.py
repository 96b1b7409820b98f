"""What recording costs real programs, for root, for an ordinary user and without perf events."""

import functools
import math
import os
import shutil
import statistics
import subprocess
import time
from pathlib import Path
from typing import Callable, Iterator, Mapping

from measure import Command, Run, Setting, interleave, medians
from peers import SONDE, find_peer, recorders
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


def for_nobody(command: Command, home: Path, prefix: Command = ()) -> Command:
    """Runs a copy of the profiler, with files and a cache of that user's own."""
    copy = home / Path(str(command[0])).name
    return [*NOBODY, "env", "-C", home, f"HOME={home}", f"XDG_CACHE_HOME={home}", *prefix, copy,
            *command[1:]]


def make_home(setting: Setting) -> Path:
    home = setting.directory / "nobody"
    home.mkdir(exist_ok=True)
    for path in (SONDE, *SONDE.parent.glob("*.so"), SONDE.parent / "sigwitness",
                 find_peer("samply")):
        shutil.copy(path, home)
    real_programs(home, setting.size)
    setting.directory.chmod(0o755)
    for path in (home, *home.iterdir()):
        os.chown(path, 65534, 65534)
    return home


def comparison(title: str, runs: Mapping[str, list[Run]], commands: Mapping[str, Command],
               user: str, directory: Path) -> Iterator[Row]:
    pair = {name: f"{name} as {user}" for name in ("sonde", "samply")}
    points = {name: slowdown_points(runs[key], runs["alone"])[0] for name, key in pair.items()}
    gap, error = slowdown_points(runs[pair["sonde"]], runs[pair["samply"]])
    yield Row(f"{title} as {user}: slowdown", points, "{:+.1f}%",
              f"{gap:+.1f} ± {error:.1f} points over samply, at most 1", gap <= 1)
    own = medians({name: runs[key] for name, key in pair.items()},
                  lambda one: one.cpu_seconds - timed_figure(one, 0))
    yield ratio_row("Own CPU time", own, "{:.3f} s", "samply", 0.5, "0.25")
    peaks = {name: own_peak_mb(commands[key], directory) for name, key in pair.items()}
    yield ratio_row("Own peak memory", peaks, "{:.0f} MB", "samply", 1, "0.5")


def program_cost(name: str, setting: Setting) -> Iterator[Row]:
    directory = setting.directory
    program = [compile_program("timed", directory, OWN_PROGRAMS),
               *real_programs(directory, setting.size)[name]]
    profilers = recorders(program)
    home = make_home(setting)
    commands = {
        "alone": program,
        "discarding": [compile_program("discard", directory, OWN_PROGRAMS), 1000, *program],
        **{f"{key} as root": command for key, command in profilers.items()},
        **{f"{key} as nobody": for_nobody(command, home) for key, command in profilers.items()},
        "polled": for_nobody(profilers["sonde"], home,
                             [compile_program("deny_calls", directory), "perf"]),
    }
    interleave(commands, 1, directory)  # fills the caches
    runs = interleave(commands, setting.rounds, directory)
    others = {key: slowdown_points(runs[key], runs["alone"])[0] for key in ("discarding", "polled")}
    seconds = medians(runs, lambda one: timed_figure(one, 2))["alone"]
    yield Row(f"{name}, {seconds:.2f} s alone: slowdown", others, "{:+.1f}%")
    for user in ("root", "nobody"):
        yield from comparison(name, runs, commands, user, directory)


PROGRAM_GROUPS: dict[str, Callable[[Setting], Iterator[Row]]] = {
    name: functools.partial(program_cost, name) for name in NAMES
}
