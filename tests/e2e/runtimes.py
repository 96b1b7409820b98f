"""What the tests of Java, Node.js and .NET share. Each has a program with the same cases."""

import re

import pytest

from harness import PROGRAMS
from live import whole_share
from margins import about_share
from waiting import total_under

# Enough samples for a share to be within 3 points, by five standard deviations.
FAST = ("--rate", 5000)
POLL = ("--sampler", "poll")


def line_of(source, comment):
    lines = (PROGRAMS / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f" {comment}"))


def check_split(profile, caller, names):
    """`names` are those of the three functions, largest first."""
    stacks = profile.stacks()
    total_us = sum(total_under(stacks, name) for name in names)
    count = sum(profile.functions()[name]["total_samples"] for name in names)
    assert total_us > 0.9 * total_under(stacks, caller)
    for name, share in zip(names, (0.6, 0.3, 0.1)):
        wanted = pytest.approx(share, abs=0.03) if count > 5000 else about_share(share, count)
        assert total_under(stacks, name) / total_us == wanted
        assert profile.share(caller, name, among=name) > 0.98
    assert whole_share(profile) >= 0.98
    assert "has no names" not in profile.summary


def check_callers(profile, root, callers, native):
    """`callers` has the only caller of each function under `root`. Other frames may lie between.

    `native` is one of them that the runtime's own start calls too.
    """
    stacks = {stack: us for stack, us in profile.stacks().items() if "[truncated]" not in stack}
    impossible = {}
    for stack, us in stacks.items():
        own = [name for name in stack if name in callers or name == root]
        pairs = zip([None, *own], own)
        if own != [native] and any(callers.get(inner) != outer for outer, inner in pairs):
            impossible[stack[stack.index(own[0]) - 1:]] = us
    assert sum(impossible.values()) < 0.001 * total_under(stacks, root), impossible
    assert [name for name in callers if total_under(stacks, name) == 0] == []
    assert whole_share(profile) >= 0.98


def cpu_share(profile, row_name):
    """The percentage of a row in the summary."""
    return int(re.search(rf"(?m)^ +(\d+)% .*  {re.escape(row_name)}( |$)", profile.summary)[1])
