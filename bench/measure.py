"""Runs commands in turn, and measures them."""

import os
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Mapping, Sequence

Command = Sequence[object]


@dataclass
class Setting:
    directory: Path
    rounds: int
    size: int  # how many times the usual work to do
    baseline: Path | None


@dataclass
class Run:
    wall_seconds: float
    end_seconds: float  # on CLOCK_MONOTONIC
    cpu_seconds: float  # with its descendants
    peak_rss_bytes: int  # of the largest process
    stdout: str
    stderr: str


def run(command: Command, directory: Path) -> Run:
    words = [str(word) for word in command]
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        start = time.monotonic()
        process = subprocess.Popen(
            words, cwd=directory, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr
        )
        _, status, usage = os.wait4(process.pid, 0)
        end = time.monotonic()
        process.returncode = os.waitstatus_to_exitcode(status)
        stdout.seek(0)
        stderr.seek(0)
        result = Run(end - start, end, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024,
                     stdout.read(), stderr.read())
    if process.returncode != 0:
        raise SystemExit(f"{' '.join(words)} failed:\n{result.stderr}")
    return result


def interleave(
    commands: Mapping[str, Command], rounds: int, directory: Path
) -> dict[str, list[Run]]:
    """Each round runs every command once, starting with another, so that drift hits all alike."""
    names = list(commands)
    runs: dict[str, list[Run]] = {name: [] for name in names}
    for number in range(rounds):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            runs[name].append(run(commands[name], directory))
    return runs


def medians(runs: Mapping[str, list[Run]], figure: Callable[[Run], float]) -> dict[str, float]:
    return {name: statistics.median(map(figure, results)) for name, results in runs.items()}


def wall_seconds(commands: Mapping[str, Command], rounds: int, directory: Path) -> dict[str, float]:
    return medians(interleave(commands, rounds, directory), lambda result: result.wall_seconds)
