"""What recording costs: the program's time, the profiler's own, and the wait for the profile."""

import os
import re
import shutil
from typing import Iterator

from measure import Command, Run, Setting, interleave, medians, run
from peers import SONDE, recorders
from rows import Row, ratio_row
from workloads import (DEBUG_PYTHON, OWN_PROGRAMS, PROGRAMS, compilation, compile_program,
                       python_for, repeated)

CORE_COUNT = len(os.sched_getaffinity(0))


def printed_seconds(result: Run) -> float:
    """The program times itself, so that the profiler's start and end do not count."""
    return float(result.stdout)


def start_up(setting: Setting) -> Iterator[Row]:
    program = ["true"] if setting.size == 1 else repeated(["/bin/true"], setting.size)
    runs = interleave(recorders(program), setting.rounds * 3, setting.directory)
    wall_ms = medians(runs, lambda result: result.wall_seconds * 1000)
    yield ratio_row("Recording `true`, from start to saved", wall_ms, "{:.1f} ms", "samply", 0.2,
                    "0.1")


def counted(pattern: str, text: str) -> int:
    return sum(int(count.replace(",", "")) for count in re.findall(pattern, text))


def lost_count(name: str, stderr: str) -> int:
    pattern = {
        "sonde": r"([\d,]+) (?:records? lost|samples? dropped)",
        "samply": r"Lost (\d+) events",
    }[name]
    return counted(pattern, stderr)


def overhead(setting: Setting) -> Iterator[Row]:
    directory, rounds = setting.directory, setting.rounds
    program: Command = [compile_program("shares", directory), 150 * setting.size, CORE_COUNT]
    discard = compile_program("discard", directory, OWN_PROGRAMS)
    for rate_hz, most in ((1000, 1.01), (10000, 1.0)):
        profilers = recorders(program, rate_hz)
        runs = interleave({"alone": program, "discarding": [discard, rate_hz, *program],
                           **profilers}, rounds, directory)
        where = f"at {rate_hz} Hz with all {CORE_COUNT} cores busy"
        yield ratio_row(f"The program's own time {where}", medians(runs, printed_seconds),
                        "{:.3f} s", "samply", most, "1% over discarding")
        lost = {name: float(sum(lost_count(name, result.stderr) for result in runs[name]))
                for name in profilers}
        yield Row(f"Events lost in {rounds} runs", lost, "{:.0f}", "none", lost["sonde"] == 0)
        skipped = sum(counted(r"([\d,]+) samples? not taken", one.stderr) for one in runs["sonde"])
        yield Row("Samples that the kernel's timer skipped", {"sonde": skipped}, "{:.0f}")
        peak_mb = {name: max(result.peak_rss_bytes for result in runs[name]) / 1e6
                   for name in profilers}
        yield Row("Peak memory", peak_mb, "{:.0f} MB", "under 60 MB", peak_mb["sonde"] < 60)


def long_programs(setting: Setting) -> Iterator[Row]:
    """Each lasts some ten seconds, so there are at most three rounds."""
    timed = compile_program("timed", setting.directory, OWN_PROGRAMS)
    programs = {"g++": repeated(compilation(), 2 * setting.size)}
    if shutil.which(DEBUG_PYTHON):
        programs["python3.11-dbg"] = python_for(10 * setting.size)
    else:
        print(f"Python is skipped: {DEBUG_PYTHON} is not installed.")
    for name, program in programs.items():
        commands = recorders([timed, *program])
        runs = interleave(commands, min(setting.rounds, 3), setting.directory)
        own = medians(runs, lambda one: one.cpu_seconds - float(one.stdout.split()[0]))
        yield ratio_row(f"The profiler's own CPU time on {name}", own, "{:.3f} s", "samply", 0.5,
                        "0.25")
        wait = medians(runs, lambda one: one.end_seconds - float(one.stdout.split()[1]))
        seconds = medians(runs, lambda one: one.wall_seconds)["sonde"]
        most = 0.3 * setting.size
        yield Row(f"From exit to saved, after {seconds:.0f} s of {name}", wait, "{:.3f} s",
                  f"at most {most:.1f} s (the aim is a third)", wait["sonde"] <= most)


def polling_cost(setting: Setting) -> Iterator[Row]:
    directory, rounds = setting.directory, setting.rounds
    shares = compile_program("shares", directory)
    static_shares = compile_program("shares", directory, static=True)
    timed = compile_program("timed", directory, OWN_PROGRAMS)
    record = [SONDE, "record", "-s", "--sampler", "poll", "-o", "sonde.json.gz"]
    programs: dict[str, Command] = {
        "one busy thread": [shares, 250, 1],
        f"all {CORE_COUNT} cores busy": [shares, 250, CORE_COUNT],
        "a static program": [static_shares, 250, 1],
    }
    for name, program in programs.items():
        runs = interleave({"alone": program, "sonde": [*record, *program]}, rounds, directory)
        yield ratio_row(f"The program's own time when polled: {name}",
                        medians(runs, printed_seconds), "{:.3f} s", "alone", 1.02)
    script = [timed, *repeated(["/bin/true"], 1000 * setting.size)]
    runs = interleave({"alone": script, "sonde": [*record, *script]}, rounds * 2, directory)
    yield ratio_row(f"A script of {1000 * setting.size:,} short processes when polled",
                    medians(runs, lambda one: float(one.stdout.split()[2])), "{:.3f} s", "alone",
                    1.25)


def switch_cost(setting: Setting) -> Iterator[Row]:
    """perf takes only the records of context switches."""
    directory, rounds = setting.directory, setting.rounds
    ping_pong = compile_program("ping_pong", directory)
    first_cpu = min(os.sched_getaffinity(0))
    placements: dict[str, Command] = {
        "left to the scheduler": [ping_pong, 30000 * setting.size],
        "on one CPU": ["taskset", "-c", first_cpu, ping_pong, 100000 * setting.size],
    }
    for placement, program in placements.items():
        commands: dict[str, Command] = {
            "alone": program,
            "sonde": recorders(program)["sonde"],
            "--no-fault-counts": recorders(["--no-fault-counts", *program])["sonde"],
            "perf": ["perf", "record", "-N", "-e", "dummy", "--switch-events", "--", *program],
        }
        seconds = medians(interleave(commands, rounds, directory), printed_seconds)
        title = f"A pipe ping-pong with wait stacks on, {placement}"
        yield ratio_row(title, seconds, "{:.3f} s", "perf", 1.03, "1.2 of alone")


def thread_cost(setting: Setting) -> Iterator[Row]:
    """A new thread copies each event, and there are some for each CPU."""
    directory = setting.directory
    program = [compile_program("thread_starts", directory, OWN_PROGRAMS), 2000 * setting.size]
    run(["gcc", "-shared", "-fPIC", PROGRAMS / "fake_processor.c", "-o", "fake.so"], directory)
    (directory / "online").write_text("0-63\n")
    record = recorders(program)["sonde"]
    commands: dict[str, Command] = {
        "alone": program,
        f"with the real {CORE_COUNT}": record,
        "sonde": ["env", f"LD_PRELOAD={directory}/fake.so", "FAKE_CPU_LIST=online", *record],
    }
    times_us = medians(interleave(commands, setting.rounds, directory),
                       lambda one: printed_seconds(one) * 1e6)
    yield ratio_row("Creating a thread, with 64 CPUs faked", times_us, "{:.0f} µs", "alone", 4.3)


def fault_cost(setting: Setting) -> Iterator[Row]:
    directory, rounds = setting.directory, setting.rounds
    program = compile_program("fault_storm", directory)
    record = [SONDE, "record", "-s", "-o", "sonde.json.gz"]
    commands: dict[str, Command] = {
        "alone": [program],
        "sonde": [*record, program],
        "--no-fault-counts": [*record, "--no-fault-counts", program],
        "--faults": [*record, "--faults", program],
    }
    seconds = medians(interleave(commands, rounds, directory), printed_seconds)
    yield Row("A program that does nothing but page faults", seconds, "{:.3f} s")
