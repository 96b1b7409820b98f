"""Reads the accounts of a heap profile."""

import collections
import json
from pathlib import Path

import pytest

from harness import peer, run

TOTAL = ("total_bytes", "total_blocks")
PEAK = ("peak_bytes", "peak_blocks")
OWN_PEAK = ("own_peak_bytes", "own_peak_blocks")
LEAKED = ("leaked_bytes", "leaked_blocks")
LIBRARY = ("-shared", "-fPIC")


def system_library(name):
    """The path of a shared library, or else the test is skipped."""
    path = Path(run("gcc", f"-print-file-name={name}").stdout.strip())
    return path.resolve() if path.is_absolute() else pytest.skip(f"{name} is not installed")


def names(site):
    """The functions of its stack, innermost first."""
    return [frame["function"] for frame in site["stack"]]


class Heap:
    """The sites of a profile, one for each stack. The profile must be undamaged."""

    def __init__(self, profile, *options):
        self.report = profile.report("--by-stack", *options)
        self.totals = self.report["heap"]
        self.sites = self.totals["sites"]
        self.notes = self.report["notes"]
        assert not any(self.report["damage"].values()), self.report["damage"]

    def figures(self, keys=TOTAL):
        return tuple(self.totals[key] for key in keys)

    def under(self, function, keys=TOTAL):
        """Sums over the stacks that hold the function."""
        sites = [site for site in self.sites if function in names(site)]
        return tuple(sum(site[key] for site in sites) for key in keys)

    def by_function(self, keys=TOTAL):
        """Sums by the function that each site is named after."""
        sites = collections.defaultdict(list)
        for site in self.sites:
            sites[site["function"]].append(site)
        return {
            function: tuple(sum(site[key] for site in own) for key in keys)
            for function, own in sites.items()
        }


def run_dhat(directory, *command, mode="heap", at_least=(), **options):
    """What the real DHAT writes. libc's clean-up is off, since it does not run natively."""
    path = directory / "dhat.json"
    valgrind = peer("valgrind/bin/valgrind", at_least)
    run(valgrind, "--tool=dhat", f"--mode={mode}", f"--dhat-out-file={path}",
        "--num-callers=200", "--run-libc-freeres=no", "--run-cxx-freeres=no", *command,
        cwd=directory, **options)
    return json.loads(path.read_text())
