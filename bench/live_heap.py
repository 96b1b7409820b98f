"""What the heap of a service costs: sampled, and attached beside `heaptrack -p`."""

import json
import os
import signal
import statistics
import subprocess
import time
from pathlib import Path
from typing import Iterator

from heap_cost import HEAP, compile_churn
from measure import Command, Setting, run, wall_seconds
from peers import SONDE, find_peer
from rows import Row, ratio_row
from workloads import OWN_PROGRAMS


def bytes_by_site(directory: Path) -> dict[tuple[str, str, int], int]:
    report = run([SONDE, "report", "--json", "heap.json.gz"], directory)
    return {(site["function"], site["file"], site["line"]): site["total_bytes"]
            for site in json.loads(report.stdout)["heap"]["sites"]}


def heap_sampled(setting: Setting) -> Iterator[Row]:
    """Whole processes, with the saving. A large site has a tenth of all bytes."""
    directory = setting.directory
    program: Command = [compile_churn(directory), 1000 * setting.size]
    commands = {"alone": program, "sonde": [*HEAP, "--sample", *program]}
    seconds = wall_seconds(commands, setting.rounds, directory)
    yield ratio_row("C++ containers with --sample", seconds, "{:.2f} s", "alone", 1.05)
    sampled = bytes_by_site(directory)
    run([*HEAP, *program], directory)
    exact = bytes_by_site(directory)
    errors = {f"line {site[2]}": 100 * (sampled.get(site, 0) / size - 1)
              for site, size in exact.items() if size * 10 >= sum(exact.values())}
    yield Row("The error of --sample at large sites", errors, "{:+.1f}%", "within 10%",
              all(abs(error) <= 10 for error in errors.values()))


def seconds_while_attached(program: Command, attach: Command, directory: Path) -> float:
    """Of the program's work, which starts once its heap is being recorded."""
    with subprocess.Popen([str(word) for word in program], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True) as target:
        tool = subprocess.Popen([str(word) for word in (*attach, target.pid)], cwd=directory,
                                stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                                start_new_session=True)
        maps = Path(f"/proc/{target.pid}/maps")
        while tool.poll() is None and not any(
                name in maps.read_text() for name in ("libsonde-agent", "libheaptrack")):
            time.sleep(0.05)
        time.sleep(1)  # gdb has yet to detach
        if attach != ["true"] and tool.poll() is not None:
            raise SystemExit(f"{attach[0]} could not attach")
        printed, _ = target.communicate("go")
    try:
        tool.wait(10)
    except subprocess.TimeoutExpired:
        os.killpg(tool.pid, signal.SIGTERM)
        tool.wait()
    return float(printed)


def heap_attached(setting: Setting) -> Iterator[Row]:
    directory = setting.directory
    run(["gcc", "-O2", "-g", OWN_PROGRAMS / "waiting_churn.c", "-o", "waiting_churn"], directory)
    program: Command = [directory / "waiting_churn", 5_000_000 * setting.size]
    tools: dict[str, Command] = {
        "alone": ["true"], "sonde": [*HEAP, "-p"],
        "heaptrack": [find_peer("heaptrack"), "--record-only", "-o", "heaptrack", "-p"]}
    seconds = {name: statistics.median(seconds_while_attached(program, attach, directory)
                                       for _ in range(min(setting.rounds, 3)))
               for name, attach in tools.items()}
    yield ratio_row("Attached, counting every allocation", seconds, "{:.2f} s", "heaptrack", 0.5)
