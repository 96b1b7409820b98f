"""Whether `sonde diff --run` passes equal commands and fails slower ones, with and without load."""

import collections
import contextlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import Iterator

from measure import Setting, run
from peers import SONDE
from rows import Row
from workloads import OWN_PROGRAMS, compile_program

PAIR_COUNT = 40
RUN_SECONDS = 0.005
OUTCOMES = {0: "passed", 1: "undecided", 3: "failed"}

# Bursts that sweep the caches, so that the machine's speed keeps changing.
LOAD = """
import random, time
block = bytearray(32 << 20)
while True:
    end = time.monotonic() + random.uniform(0.02, 0.4)
    while time.monotonic() < end:
        bytes(block)
    time.sleep(random.uniform(0, 0.2))
"""


@contextlib.contextmanager
def load(process_count: int) -> Iterator[None]:
    processes = [subprocess.Popen([sys.executable, "-c", LOAD]) for _ in range(process_count)]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def check(directory: Path, before: str, after: str) -> tuple[str, int]:
    """The outcome, and the runs of each command that it took."""
    result = subprocess.run([SONDE, "diff", "--json", "--run", before, after, "--limit", "cpu=5%"],
                            cwd=directory, capture_output=True, text=True)
    if not result.stdout:
        raise SystemExit(result.stderr)
    return OUTCOMES[result.returncode], json.loads(result.stdout)["limits"][0]["runs"]


def gate(setting: Setting, pair_count: int = PAIR_COUNT) -> Iterator[Row]:
    directory = setting.directory
    # Static, so that starting it is a small part of a run.
    program = compile_program("fixed_work", directory, OWN_PROGRAMS, static=True)
    trial_steps = 200_000_000
    steps = int(trial_steps * RUN_SECONDS / run([program, trial_steps], directory).cpu_seconds)
    # The regressions are a tenth of all that a run costs, and not of its arithmetic alone.
    start_seconds = median(run([program, 0], directory).cpu_seconds for _ in range(21))
    tenth = int(steps * (1 + start_seconds / RUN_SECONDS) / 10)
    before = f"./{program.name} {steps}"
    cases = [("identical", before, "passed"),
             ("with a steady +10%", f"./{program.name} {steps + tenth}", "failed"),
             ("with +20% in half of the runs", f"{before} {2 * tenth}", "failed")]
    cpu_count = len(os.sched_getaffinity(0))
    for machine, load_count, at_once in (("quiet", 0, 1), ("loaded", cpu_count, 3 * cpu_count)):
        for title, after, expected in cases:
            with load(load_count), ThreadPoolExecutor(at_once) as pool:
                futures = [pool.submit(check, directory, before, after) for _ in range(pair_count)]
                results = [future.result() for future in futures]
            counts = collections.Counter(outcome for outcome, _ in results)
            figures: dict[str, float] = {name: counts[name] for name in OUTCOMES.values()}
            figures["median runs"] = median(run_count for _, run_count in results)
            yield Row(f"{pair_count} pairs {title} against cpu=5%, on a {machine} machine", figures,
                      "{:.0f}", f"all {expected}", counts[expected] == pair_count)
