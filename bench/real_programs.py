"""Programs of eight kinds, each of which does a fixed amount of work in about a second."""

import random
import shlex
import shutil
from pathlib import Path

from measure import Command
from peers import ROOT
from workloads import OWN_PROGRAMS, PROGRAMS, repeated

TOOLS = ["/usr/bin/python3", "node", "g++", "make", "sqlite3", "redis-server", "xz"]
QUERIES = """
CREATE TABLE item AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {})
  SELECT i AS id, i * 7919 % 10007 AS kind, printf('item %x', i * 2654435761) AS name FROM n;
CREATE INDEX by_name ON item(name);
SELECT count(*) FROM (SELECT kind, max(name) FROM item GROUP BY kind) JOIN item USING (kind);
"""
SERVE = """
redis-server --port 0 --unixsocket redis.socket --save '' >/dev/null &
until [ -S redis.socket ]; do sleep 0.01; done
redis-benchmark -s redis.socket -t set,get -n "$1" -r 10000 -q >/dev/null
redis-cli -s redis.socket shutdown nosave
wait
"""
MAKEFILE = "%.done: %.c\n\t@gcc -O2 -g -c $< -o /dev/null\n"
BUILT_FILES = ["known_waits", "shares", "spin", "phases", "ping_pong", "naps", "bursts",
               "counted_events", "fault_storm", "kernel_and_user", "timed_shares", "deny_calls"]


def write_text_to_compress(path: Path) -> None:
    words = (ROOT / "README.md").read_text().split()
    path.write_text(" ".join(random.Random(1).choices(words, k=600_000)))


def real_programs(directory: Path, size: int) -> dict[str, Command]:
    """All that they read is copied to `directory`, where any user can reach it."""
    if missing := [name for name in TOOLS if not shutil.which(name)]:
        raise SystemExit(f"{shlex.join(missing)} must be installed")
    for path in [*OWN_PROGRAMS.iterdir(), *PROGRAMS.glob("*.h"),
                 *(PROGRAMS / f"{name}.c" for name in BUILT_FILES)]:
        if path.is_file():
            shutil.copy(path, directory)
    (directory / "Makefile").write_text(MAKEFILE)
    write_text_to_compress(directory / "words.txt")
    return {
        "python": ["/usr/bin/python3", "objects.py", 5 * size],
        "node": ["node", "objects.js", 8 * size],
        "g++": repeated(["g++", "-std=c++20", "-fsyntax-only", "templates.cc"], size),
        "make": repeated(["make", "-s", "-j4", *(f"{name}.done" for name in BUILT_FILES)],
                         2 * size),
        "sqlite": ["sqlite3", ":memory:", QUERIES.format(500_000 * size)],
        "redis": ["sh", "-c", SERVE, "sh", 100_000 * size],
        "xz": repeated(["xz", "-1kf", "-T64", "--block-size=64KiB", "words.txt"], 2 * size),
        "script": repeated(["/bin/true"], 1500 * size),
    }
