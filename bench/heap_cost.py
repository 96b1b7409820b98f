"""What `sonde heap` costs, beside heaptrack and Valgrind's DHAT."""

import json
from pathlib import Path
from typing import Iterator

from measure import Command, Setting, run, wall_seconds
from peers import ROOT, SONDE, find_peer
from rows import Row, ratio_row
from workloads import OWN_PROGRAMS, compiler_proper, repeated

CHURN = ROOT / "tests" / "programs" / "string_churn.cc"
HEAP: Command = [SONDE, "heap", "-s", "-o", "heap.json.gz"]
PYTHON_JOB = """
import json, sys
rows = [{"name": f"row {i}", "values": list(range(i % 20))} for i in range(20000)]
for _ in range(int(sys.argv[1])):
    json.loads(json.dumps(rows))
"""


def compile_churn(directory: Path, *wrapper: object) -> Path:
    path = directory / ("churn_counted" if wrapper else "churn")
    run([*wrapper, "g++", "-O2", "-g", "-pthread", CHURN, "-o", path], directory)
    return path


def beside_floor(program: Command, directory: Path) -> dict[str, Command]:
    library = directory / "stamp_only.so"
    run(["gcc", "-O2", "-shared", "-fPIC", OWN_PROGRAMS / "stamp_only.c", "-o", library], directory)
    return {"alone": program, "time stamps only": ["env", f"LD_PRELOAD={library}", *program],
            "sonde": [*HEAP, *program]}


def heaptrack(program: Command) -> Command:
    return [find_peer("heaptrack"), "--record-only", "-o", "heaptrack", *program]


def dhat(program: Command) -> Command:
    return [find_peer("valgrind"), "--tool=dhat", "--dhat-out-file=dhat.json", *program]


def saved_heap(directory: Path) -> dict[str, object]:
    report = run([SONDE, "report", "--json", "--top", 1, "heap.json.gz"], directory)
    heap: dict[str, object] = json.loads(report.stdout)["heap"]
    return heap


def heap_churn(setting: Setting) -> Iterator[Row]:
    """Whole processes, with the saving. heaptrack is slow, and runs only once."""
    directory = setting.directory
    churn = compile_churn(directory)
    for thread_count, most in ((1, 1.4), (2, 1.8)):
        program: Command = [churn, 100 * setting.size, thread_count]
        seconds = wall_seconds(beside_floor(program, directory), setting.rounds, directory)
        if setting.size == 1:
            seconds.update(wall_seconds({"heaptrack": heaptrack(program)}, 1, directory))
        blocks = saved_heap(directory)["total_blocks"]
        title = f"{blocks:,} allocations of C++ containers on {thread_count} thread(s)"
        yield ratio_row(title, seconds, "{:.2f} s", "alone", most, "1.2")


def access_counts(setting: Setting) -> Iterator[Row]:
    """DHAT is slow, and runs only once."""
    directory, work = setting.directory, 100 * setting.size
    counted = [*HEAP, compile_churn(directory, SONDE, "cc"), work]
    seconds = {**wall_seconds({"sonde": counted}, min(setting.rounds, 3), directory),
               **wall_seconds({"DHAT": dhat([compile_churn(directory), work])}, 1, directory)}
    yield ratio_row("C++ containers with access counts", seconds, "{:.2f} s", "DHAT", 0.1, "0.05")


def heap_memory(setting: Setting) -> Iterator[Row]:
    directory = setting.directory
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


def heap_script(setting: Setting) -> Iterator[Row]:
    program = repeated(["/bin/true"], 1000 * setting.size)
    commands = beside_floor(program, setting.directory)
    yield ratio_row(f"The heap of {1000 * setting.size:,} short processes",
                    wall_seconds(commands, setting.rounds, setting.directory), "{:.2f} s", "alone",
                    1.3)


def heap_python(setting: Setting) -> Iterator[Row]:
    program: Command = ["env", "PYTHONMALLOC=malloc", "/usr/bin/python3", "-c", PYTHON_JOB,
                        8 * setting.size]
    commands = {
        "alone": program,
        "sonde": [*HEAP, *program],
        "heaptrack": [*program[:2], *heaptrack(program[2:])],  # it does not follow an exec
    }
    seconds = wall_seconds(commands, min(setting.rounds, 3), setting.directory)
    yield ratio_row("Python on malloc, reading and writing JSON", seconds, "{:.2f} s",
                    "heaptrack", 0.5, "0.33")


def heap_compiler(setting: Setting) -> Iterator[Row]:
    """heaptrack names no addresses here, since it runs out of memory on those of cc1plus."""
    program = compiler_proper(setting.directory)
    commands = {
        **beside_floor(repeated(program, setting.size), setting.directory),
        "heaptrack": repeated(heaptrack(["--raw", *program]), setting.size),
    }
    seconds = wall_seconds(commands, min(setting.rounds, 3), setting.directory)
    yield ratio_row("The compiler proper of g++", seconds, "{:.2f} s", "alone", 1.15)
