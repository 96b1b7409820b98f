"""Code that a program has moved to anonymous huge pages keeps its names and its callers."""

import platform

import pytest

from harness import UNPRIVILEGED
from live import PIPES, reach_gate, record_from_gate

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="it has x86-64 code")


@pytest.fixture
def program(build):
    return build("huge_page_code.c", "-fno-toplevel-reorder")


@pytest.fixture(params=["default", "polling"])
def prefix(request, denying):
    return denying() if request.param == "polling" else UNPRIVILEGED


@pytest.mark.parametrize("how", ["remap", "fixed"])
def test_launched(sonde, program, prefix, how):
    profile = sonde.record(program, how, prefix=prefix)
    assert profile.share("main", "moved_caller", "moved_leaf", among="moved_leaf") == 1
    assert "JIT code" not in profile.summary


def test_attached(sonde, start, program, prefix):
    process = reach_gate(start(*UNPRIVILEGED, program, "remap", **PIPES))
    profile = record_from_gate(sonde, start, process, prefix=prefix)
    assert profile.share("main", "moved_caller", "moved_leaf", among="moved_leaf") == 1
    assert "JIT code" not in profile.summary


def test_other_code_in_that_place_does_not_get_the_names(sonde, start, program):
    process = reach_gate(start(program, "other", **PIPES))
    profile = record_from_gate(sonde, start, process)
    assert "moved_caller" not in profile.functions()
    assert "JIT code" in profile.summary
