"""How far a live figure may lie from the truth, and why."""

import math
import os
from pathlib import Path

import pytest

DEVIATIONS = 5
_stolen_before_us = 0


def _stolen_since_boot_us():
    return int(Path("/proc/stat").read_text().split()[8]) * 10**6 // os.sysconf("SC_CLK_TCK")


def start_counting_stolen_time():
    global _stolen_before_us
    _stolen_before_us = _stolen_since_boot_us()


def stolen_us():
    """How long the host of a virtual machine has kept its CPUs from this test.

    A thread's CPU clock leaves that time out. Switches and perf's clock count it, though a long
    stretch of it gives just one sample.
    """
    return _stolen_since_boot_us() - _stolen_before_us


def between(least, most):
    return pytest.approx((least + most) / 2, abs=(most - least) / 2)


def about_ms(cpu_ms, rel=0.3):
    """Matches the weight, in microseconds, of work that took so long by the program's CPU clock."""
    return between(cpu_ms * 1000 * (1 - rel), cpu_ms * 1000 * (1 + rel) + stolen_us())


def about_share(share, count):
    """Matches the part of `count` samples that hit, if each does so with the chance `share`."""
    return pytest.approx(share, abs=DEVIATIONS * math.sqrt(share * (1 - share) / count))
