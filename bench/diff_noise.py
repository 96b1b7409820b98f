"""How often `sonde diff` raises a false alarm, and how often it finds a planted regression."""

import json
import subprocess
from pathlib import Path
from typing import Iterator

from measure import Command, Setting, run
from peers import SONDE
from rows import Row
from workloads import compile_program

PAIR_COUNT = 20


def failed_at(directory: Path, verb: str, before: Command, after: Command, limit: str) -> str:
    """The function that heads the diff if the limit fails, and else an empty string."""
    for name, program in (("before", before), ("after", after)):
        run([SONDE, verb, "-s", "--iteration-count", 5, "-o", name, *program], directory)
    result = subprocess.run([SONDE, "diff", "--json", "--limit", limit, "before", "after"],
                            cwd=directory, capture_output=True, text=True)
    if not result.stdout:
        raise SystemExit(result.stderr)
    found = json.loads(result.stdout)
    return str(found["functions"][0]["name"]) if found["failed"] else ""


def diff_noise(setting: Setting) -> Iterator[Row]:
    directory = setting.directory

    def outcomes(verb: str, before: Command, after: Command, limit: str) -> list[str]:
        return [failed_at(directory, verb, before, after, limit) for _ in range(PAIR_COUNT)]

    shares: Command = [compile_program("shares", directory), 30, 1]
    python: Command = ["/usr/bin/python3", "-c", "sorted(str(n * n) for n in range(600000))"]
    for name, program in (("arithmetic", shares), ("Python", python)):
        alarms = sum(map(bool, outcomes("record", program, program, "cpu=5%")))
        yield Row(f"Of {PAIR_COUNT} equal pairs of {name}, those that fail cpu=5%",
                  {"sonde": alarms}, "{:.0f}", "at most 1", alarms <= 1)
    blocks = compile_program("regression", directory)
    found = {
        "30% more CPU": outcomes("record", shares, [*shares, 3], "cpu=5%").count("share_30"),
        "10% more bytes":
            outcomes("heap", [blocks, 1], [blocks, 1, 1500], "bytes=5%").count("parse"),
    }
    yield Row(f"Of {PAIR_COUNT} planted regressions, those that fail 5% and head the diff", found,
              "{:.0f}", "all", set(found.values()) == {PAIR_COUNT})
