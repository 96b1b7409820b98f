"""What a recording that is left on costs a Redis under full load."""

import contextlib
import math
import re
import socket
import statistics
import subprocess
import time
from pathlib import Path
from typing import Iterator

from measure import Command, Setting
from peers import SONDE
from rows import Row

WINDOW_SECONDS = 2


@contextlib.contextmanager
def running(command: Command, directory: Path) -> Iterator[int]:
    """Gives its pid."""
    with subprocess.Popen([str(word) for word in command], cwd=directory,
                          stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield process.pid
            if process.poll() is not None:
                raise SystemExit(f"{command[0]} ended early")
        finally:
            process.terminate()


@contextlib.contextmanager
def loaded_redis(directory: Path) -> Iterator[int]:
    server = ["redis-server", "--port", 0, "--unixsocket", "redis.socket", "--save", ""]
    load = ["redis-benchmark", "-s", "redis.socket", "-t", "get", "-n", 2_000_000_000, "-l", "-q"]
    with running(server, directory) as pid:
        while not (directory / "redis.socket").exists():
            time.sleep(0.01)
        with running(load, directory):
            yield pid


def recorder(pid: int) -> Command:
    return [SONDE, "record", "-p", pid, "--rate", 100, "--every", WINDOW_SECONDS, "--keep", 3]


def request_count(directory: Path) -> int:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(directory / "redis.socket"))
        connection.sendall(b"info stats\r\n")
        return int(re.findall(rb"total_commands_processed:(\d+)", connection.recv(1 << 16))[0])


def requests_per_second(directory: Path) -> float:
    first_count, start = request_count(directory), time.monotonic()
    time.sleep(WINDOW_SECONDS)
    return (request_count(directory) - first_count) / (time.monotonic() - start)


def cpu_seconds(pid: int) -> float:
    return sum(int(path.read_text().split()[0])
               for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def left_on_cost(setting: Setting) -> Iterator[Row]:
    """Each tool has one window in turn, after its first, between two stretches without any.

    perf takes no stacks and no context switches here, so it is the kernel's floor."""
    directory = setting.directory
    with loaded_redis(directory) as pid:
        tools: dict[str, Command] = {
            "sonde": recorder(pid),
            "perf": ["perf", "record", "-F", 100, "-p", pid, "-o", "floor.data"]}
        losses: dict[str, list[float]] = {name: [] for name in tools}
        own_seconds = []
        before = requests_per_second(directory)
        for name, command in list(tools.items()) * 4 * setting.rounds:
            with running(command, directory) as tool_pid:
                time.sleep(WINDOW_SECONDS + 0.5)
                start_seconds = cpu_seconds(tool_pid)
                recorded = requests_per_second(directory)
                if name == "sonde":
                    own_seconds.append(cpu_seconds(tool_pid) - start_seconds)
            after = requests_per_second(directory)
            losses[name].append(100 * (1 - 2 * recorded / (before + after)))
            before = after
    figures = {}
    for name, values in losses.items():
        figures[name] = statistics.mean(values)
        figures[f"± for {name}"] = statistics.stdev(values) / math.sqrt(len(values))
    yield Row("Fewer requests to Redis with --every at 100 Hz", figures, "{:.1f}%",
              "under 1%, with its error", figures["sonde"] + figures["± for sonde"] < 1)
    yield Row("sonde's share of a CPU meanwhile",
              {"sonde": 100 * statistics.median(own_seconds) / WINDOW_SECONDS}, "{:.1f}%")


def left_on_memory(setting: Setting) -> Iterator[Row]:
    """Three minutes, and 30 with --size 10. Each figure is the highest in a third of that."""
    third_seconds = 60 * setting.size
    peaks_mb = {}
    with loaded_redis(setting.directory) as pid, running(recorder(pid), setting.directory) as own:
        for third in (1, 2, 3):
            pages = []
            for _ in range(third_seconds):
                time.sleep(1)
                pages.append(int(Path(f"/proc/{own}/statm").read_text().split()[1]))
            peaks_mb[f"by minute {third * setting.size}"] = max(pages) * 4096 / 1e6
    first, _, last = peaks_mb.values()
    yield Row("Resident memory of sonde with --every", peaks_mb, "{:.1f} MB",
              "the last within 10% of the first", last <= 1.1 * first)
