"""Runs the built sonde as a user would, and reads what it made."""

import collections
import functools
import gzip
import json
import os
import re
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests" / "programs"
DATA = ROOT / "tests" / "data"
BUILT_SONDE = Path(os.environ.get("SONDE", ROOT / "build" / "sonde"))
PEERS = Path(
    os.environ.get("SONDE_PEERS")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sonde" / "peers"
)
TIMEOUT_SECONDS = 120
SANITIZER = os.environ.get("SONDE_SANITIZER")
IS_ROOT = os.geteuid() == 0

# A prefix that runs a command without privilege. Root hides faults of permission and of limits.
UNPRIVILEGED = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] if IS_ROOT else []

# A test is timed unless it, or else its file, is marked untimed. setup.cfg says what each means.
timed, untimed = pytest.mark.timed, pytest.mark.untimed
needs_root = pytest.mark.skipif(not IS_ROOT, reason="needs root")
needs_full_speed = pytest.mark.skipif(bool(SANITIZER), reason="a sanitizer slows sonde too much")


def paranoid_level():
    return int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())


@functools.cache
def can_use_perf_events():
    """Asked of the kernel, since a sonde that wrongly gave up on them must not go unnoticed."""
    probe = ("import ctypes, platform, struct, sys\n"
             "call = 298 if platform.machine() == 'x86_64' else 241\n"
             "clock = struct.pack('IIQ24xQ80x', 1, 128, 0, 0b1100001)\n"
             "sys.exit(ctypes.CDLL(None).syscall(call, clock, 0, -1, -1, 0) < 0)")
    return subprocess.run([*UNPRIVILEGED, sys.executable, "-c", probe], cwd="/").returncode == 0


needs_perf = pytest.mark.skipif(not can_use_perf_events(),
                                reason="an ordinary user may not use perf events here")


def tool(name):
    """The path of a program, or else the test is skipped."""
    if name == "perf" and not can_use_perf_events():
        pytest.skip("an ordinary user may not use perf events here")
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


# For each peer: the argument that prints its version, the oldest that will do, and the first that
# will not. Tests compare with the very options and output of samply and profiler-cli.
PEER_VERSIONS = {
    "dotnet": ("--list-runtimes", (8,), None),
    "java": ("--version", (17,), None),
    "go": ("version", (1, 22), None),
    "node": ("--version", (20,), None),
    "profiler-cli": ("--version", (0, 10), (0, 11)),
    "py-spy": ("--version", (0, 4), None),
    "samply": ("--version", (0, 13, 1), (0, 13, 2)),
    "valgrind": ("--version", (3, 19), None),
    **{f"python3.{minor}": ("--version", (3, minor), None) for minor in range(9, 15)},
}
# `./dev test-runtimes` sets it, and fetches every version of each runtime that sonde reads.
TESTS_ALL_RUNTIMES = bool(os.environ.get("SONDE_TEST_ALL_RUNTIMES"))
VALGRIND_WITH_HISTOGRAMS = (3, 21)


@functools.cache
def peer_version(path):
    """Empty if it tells none."""
    # profiler-cli is a script for the node beside it.
    environment = {**os.environ, "PATH": f"{path.parent}:{os.environ['PATH']}"}
    text = run(path, PEER_VERSIONS[path.name][0], status=None, env=environment).stdout
    found = re.search(r"\d+(\.\d+)+", text)
    return tuple(map(int, found[0].split("."))) if found else ()


def peer(relative_path, at_least=()):
    """The path of something that `./dev peers` fetches, or else the test is skipped.

    A program on PATH can stand in for it. Either must be of a version that will do.
    """
    fetched = PEERS / relative_path
    problem = "is missing"
    if fetched.name == "vmlinuz":
        if fetched.exists():
            return fetched
    else:
        _, oldest, too_new = PEER_VERSIONS[fetched.name]
        for found in filter(None, map(shutil.which, (fetched, fetched.name))):
            version = peer_version(Path(found))
            if version >= (at_least or oldest) and (not too_new or version < too_new):
                return Path(found)
            problem = f"{'.'.join(map(str, version)) or 'of an unknown version'} will not do"
    reason = f"{fetched.name} {problem}; run ./dev peers"
    return pytest.fail(reason) if os.environ.get("SONDE_REQUIRE_PEERS") else pytest.skip(reason)


def run(*command, status=0, **options):
    """Runs a command to its end. `status=None` accepts any."""
    options = {"capture_output": True, "text": True, "errors": "replace", **options}
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run([str(word) for word in command], timeout=TIMEOUT_SECONDS, **options)
    assert status is None or result.returncode == status, (result.returncode, result.stderr)
    return result


def wait_until(condition, what):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.01)


def limit_memory(megabytes=1024):
    """For `preexec_fn`. A sanitizer could not start under it."""
    if not SANITIZER:
        resource.setrlimit(resource.RLIMIT_DATA, (megabytes << 20, megabytes << 20))


def one_line(text):
    """The only line of an error message."""
    assert len(text.splitlines()) == 1, text
    return text.strip()


class Sonde:
    """The program, run in one directory."""

    def __init__(self, path, directory):
        self.path = path
        self.directory = directory
        self.saved_count = 0

    def __call__(self, *arguments, prefix=(), **options):
        return run(*prefix, self.path, *arguments, **{"cwd": self.directory, **options})

    def make(self, verb, *arguments, **options):
        self.saved_count += 1
        path = self.directory / f"profile-{self.saved_count}.json.gz"
        return Profile(self, path, self(verb, "-s", "-o", path, *arguments, **options))

    def record(self, *arguments, **options):
        return self.make("record", *arguments, **options)

    def heap(self, *arguments, **options):
        return self.make("heap", *arguments, **options)

    def convert(self, *arguments, **options):
        return self.make("import", *arguments, **options)


class Profile:
    """A file that sonde can read, and the run that made it."""

    def __init__(self, sonde, path, result=None):
        self.sonde = sonde
        self.path = path
        self.result = result
        self.summary = result.stderr if result else ""

    @functools.cached_property
    def json(self):
        return json.loads(gzip.decompress(self.path.read_bytes()))

    def report(self, *options):
        return json.loads(self.sonde("report", self.path, "--json", *options).stdout)

    def functions(self, *options):
        """By name. Of several with one name, the heaviest."""
        return {entry["name"]: entry for entry in reversed(self.report(*options)["functions"])}

    def stacks(self, *options):
        """Weights by (thread, outermost, ..., innermost)."""
        stacks = collections.Counter()
        for line in self.sonde("export", self.path, "-f", "folded", *options).stdout.splitlines():
            frames, weight = line.rsplit(" ", 1)
            stacks[tuple(frames.split(";"))] += int(weight)
        return stacks

    def share(self, *chain, among=None):
        """The part of the weight whose stacks hold `chain`, as direct calls.

        With `among`, only the stacks that hold that function count.
        """
        stacks = {s: weight for s, weight in self.stacks().items() if not among or among in s}
        assert stacks, f"no stack holds {among}" if among else "there are no samples"
        matching = sum(weight for stack, weight in stacks.items() if holds(stack, chain))
        return matching / sum(stacks.values())

    def markers(self):
        """(thread, name, text, start in ms, end in ms) for each marker."""
        strings = self.json["shared"]["stringArray"]
        return [
            (thread["name"], strings[name], strings[data.get("text", name)], start, end)
            for thread in self.json["threads"]
            for name, data, start, end in zip(
                *(thread["markers"][key] for key in ("name", "data", "startTime", "endTime"))
            )
        ]


def holds(stack, chain):
    return any(stack[at:at + len(chain)] == tuple(chain) for at in range(1, len(stack)))
