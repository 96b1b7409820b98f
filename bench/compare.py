"""Compares sonde's cost with that of its peers in one run. Exits 1 if a target is missed."""

import argparse
import multiprocessing
import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Callable, Iterator

from bounded_memory import bounded_memory
from diff_noise import diff_noise
from format_speed import heaptrack_speed, perf_script_speed, pprof_speed
from gate import gate
from heap_cost import (access_counts, heap_churn, heap_compiler, heap_memory, heap_python,
                       heap_script)
from left_on import left_on_cost, left_on_memory
from live_heap import heap_attached, heap_sampled
from measure import Setting
from merging import merging
from page_speed import page_speed
from peers import let_samply_start
from program_cost import PROGRAM_GROUPS, own_footprint
from reading_speed import analyze_speed, import_callchains, import_dwarf, report_speed
from recording_cost import (fault_cost, long_programs, overhead, polling_cost, start_up,
                            switch_cost, thread_cost)
from rows import Row
from runtime_cost import RUNTIME_GROUPS
from scale import scale
from symbol_speed import symbol_speed

Group = Callable[[Setting], Iterator[Row]]

# These do --size times their usual work.
SIZED_GROUPS: dict[str, Group] = {
    **PROGRAM_GROUPS,
    **RUNTIME_GROUPS,
    "footprint": own_footprint,
    "start-up": start_up,
    "overhead": overhead,
    "long": long_programs,
    "switches": switch_cost,
    "threads": thread_cost,
    "import": import_dwarf,
    "callchains": import_callchains,
    "perf-script": perf_script_speed,
    "pprof": pprof_speed,
    "heaptrack-file": heaptrack_speed,
    "symbols": symbol_speed,
    "analyze": analyze_speed,
    "heap": heap_churn,
    "heap-sampled": heap_sampled,
    "heap-attached": heap_attached,
    "left-on": left_on_cost,
    "left-on-memory": left_on_memory,
    "heap-script": heap_script,
    "heap-python": heap_python,
    "heap-g++": heap_compiler,
    "accesses": access_counts,
    "report": report_speed,
}
GROUPS: dict[str, Group] = {
    **SIZED_GROUPS,
    "polling": polling_cost,
    "faults": fault_cost,
    "heap-memory": heap_memory,
    "scale": scale,
    "bounded": bounded_memory,
    "merge": merging,
    "page": page_speed,
    "diff": diff_noise,
    "gate": gate,
}
GROUPS_WITH_PERF = {"left-on", "import", "callchains", "perf-script", "analyze", "report",
                    "switches"}


def run_group(name: str, setting: Setting) -> None:
    """Exits with 1 if a target is missed."""
    all_met = True
    for row in GROUPS[name](setting):
        row.show()
        all_met &= row.is_met
    sys.exit(0 if all_met else 1)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--only", action="append", choices=GROUPS)
    parser.add_argument("--rounds", type=int, default=9, help="the median of how many runs")
    parser.add_argument("--size", type=int, default=1, help="how many times the usual work")
    parser.add_argument("--keep", type=Path, help="a directory in which recordings are reused")
    parser.add_argument("--baseline", type=Path, help="another build of sonde, for `report`")
    options = parser.parse_args()
    available = GROUPS if options.size == 1 else SIZED_GROUPS
    if unsized := [name for name in options.only or [] if name not in available]:
        parser.error(f"--size does not apply to {', '.join(unsized)}")
    all_met = True
    with tempfile.TemporaryDirectory(prefix="sonde-bench-") as path:
        let_samply_start(Path(path))
        setting = Setting((options.keep or Path(path)).resolve(), options.rounds, options.size,
                          options.baseline and options.baseline.resolve())
        setting.directory.mkdir(exist_ok=True)
        for name in options.only or available:
            if name in GROUPS_WITH_PERF and not shutil.which("perf"):
                print(f"{name} is skipped: perf is not installed.")
                continue
            os.environ["XDG_CACHE_HOME"] = tempfile.mkdtemp(dir=path)
            # A program's peak memory starts at that of its parent, so ours must not grow.
            process = multiprocessing.get_context("fork").Process(
                target=run_group, args=(name, setting))
            process.start()
            process.join()
            all_met &= process.exitcode == 0
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
