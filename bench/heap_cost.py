"""What `sonde heap` costs, beside heaptrack and Valgrind's DHAT."""

import json
from pathlib import Path
from typing import Iterator

from measure import Command, interleave, medians, run
from peers import ROOT, SONDE, find_peer
from rows import Row, ratio_row

CHURN = ROOT / "tests" / "programs" / "string_churn.cc"
HEAP: Command = [SONDE, "heap", "-s", "-o", "heap.json.gz"]
PYTHON_JOB = """
import json
rows = [{"name": f"row {i}", "values": list(range(i % 20))} for i in range(20000)]
for _ in range(8):
    json.loads(json.dumps(rows))
"""


def compile_churn(directory: Path, *wrapper: object) -> Path:
    path = directory / ("churn_counted" if wrapper else "churn")
    run([*wrapper, "g++", "-O2", "-g", "-pthread", CHURN, "-o", path], directory)
    return path


def heaptrack(program: Command) -> Command:
    return [find_peer("heaptrack"), "--record-only", "-o", "heaptrack", *program]


def dhat(program: Command) -> Command:
    return [find_peer("valgrind"), "--tool=dhat", "--dhat-out-file=dhat.json", *program]


def wall_seconds(commands: dict[str, Command], rounds: int, directory: Path) -> dict[str, float]:
    return medians(interleave(commands, rounds, directory), lambda result: result.wall_seconds)


def saved_heap(directory: Path) -> dict[str, object]:
    report = run([SONDE, "report", "--json", "--top", 1, "heap.json.gz"], directory)
    heap: dict[str, object] = json.loads(report.stdout)["heap"]
    return heap


def heap_churn(directory: Path, rounds: int) -> Iterator[Row]:
    """Whole processes, with the saving. The peers are too slow to run more than once."""
    churn = compile_churn(directory)
    for thread_count, most in ((1, 2.0), (2, 2.5)):
        program: Command = [churn, 100, thread_count]
        seconds = wall_seconds({"alone": program, "sonde": [*HEAP, *program]}, rounds, directory)
        peers = {"heaptrack": heaptrack(program)}
        if thread_count == 1:
            peers["DHAT"] = dhat(program)
        seconds.update(wall_seconds(peers, 1, directory))
        blocks = saved_heap(directory)["total_blocks"]
        title = f"{blocks} allocations of C++ containers on {thread_count} thread(s)"
        yield ratio_row(title, seconds, "{:.2f} s", "alone", most)
        if thread_count == 1:
            counted = [*HEAP, compile_churn(directory, SONDE, "cc"), 100, 1]
            figures = {**wall_seconds({"sonde": counted}, 3, directory), "DHAT": seconds["DHAT"]}
            yield ratio_row("The same with access counts", figures, "{:.2f} s", "DHAT", 0.1)


def heap_memory(directory: Path, rounds: int) -> Iterator[Row]:
    churn = compile_churn(directory)
    program_mb, sonde_mb, file_kb = {}, {}, {}
    for round_count in (21, 2100):
        result = run([*HEAP, churn, round_count], directory)
        heap = saved_heap(directory)
        name = f"{heap['total_blocks']} allocations"
        assert isinstance(heap["processes"], list)
        program_mb[name] = heap["processes"][0]["peak_rss_bytes"] / 1e6
        sonde_mb[name] = result.peak_rss_bytes / 1e6
        file_kb[name] = (directory / "heap.json.gz").stat().st_size / 1e3
    few, many = program_mb.values()
    yield Row("Peak RSS of the program with the agent in it", program_mb, "{:.1f} MB",
              "within 1 MB of each other", many - few < 1)
    yield Row("Peak RSS of sonde", sonde_mb, "{:.0f} MB")
    yield Row("The profile", file_kb, "{:.0f} kB")


def heap_python(directory: Path, rounds: int) -> Iterator[Row]:
    program: Command = ["env", "PYTHONMALLOC=malloc", "/usr/bin/python3", "-c", PYTHON_JOB]
    commands = {
        "alone": program,
        "sonde": [*HEAP, *program],
        "heaptrack": [*program[:2], *heaptrack(program[2:])],  # it does not follow an exec
    }
    seconds = wall_seconds(commands, min(rounds, 3), directory)
    yield ratio_row("Python on malloc, reading and writing JSON", seconds, "{:.2f} s",
                    "heaptrack", 0.5)
