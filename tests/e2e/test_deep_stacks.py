"""Stacks that are deeper than the copy get their true callers, or stay cut."""

import pytest

from harness import UNPRIVILEGED, needs_full_speed, needs_perf, run, tool
from live import prose
from waiting import wait_stacks

WORK = {"left_work": "from_left", "right_work": "from_right"}
SAMPLERS = [pytest.param("perf", marks=needs_perf), "poll"]


def judge(profile):
    """The parts of the work that have the right caller, and the wrong one."""
    right = wrong = total = 0
    for stack, weight in profile.stacks("--no-inlines").items():
        if caller := WORK.get(stack[-1]):
            total += weight
            right += weight * (caller in stack and "main" in stack and stack[1] == "_start")
            wrong += weight * any(other in stack for other in set(WORK.values()) - {caller})
    return right / total, wrong / total


def record_deep(sonde, build, sampler, *arguments, flags=()):
    program = build("deep_stacks.c", *flags)
    return sonde.record("--sampler", sampler, program, *arguments, prefix=UNPRIVILEGED)


@needs_full_speed
@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("shape, least", [("climb", 0.95), ("plunge", 0.9), ("wide", 0.9)])
def test_one_caller(sonde, build, sampler, shape, least):
    profile = record_deep(sonde, build, sampler, shape, 400, 4, 400)
    assert judge(profile)[0] >= least
    depths = {stack.count("recurse") for stack in profile.stacks() if "main" in stack}
    assert max(depths) <= 401
    if shape == "plunge":
        assert depths >= {401}
    if sampler == "perf":
        report = profile.report()
        assert report["completed"] > report["samples"] / 2
        assert "completed from other evidence" in prose(profile)


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("shape", ["climb", "plunge"])
@pytest.mark.parametrize("turns, turn_ms, callers", [
    (4, 250, "two"), (50, 20, "two"), (330, 3, "two"), (2000, 0.5, "two"), (200, 10, "rare")])
def test_two_callers_take_turns(sonde, build, sampler, shape, turns, turn_ms, callers):
    right, wrong = judge(record_deep(sonde, build, sampler, shape, 400, turns, turn_ms, callers))
    assert wrong < 0.01
    if turn_ms == 250:
        assert right > 0.7


@needs_perf
def test_frame_pointers_tell_even_quick_turns_apart(sonde, build):
    profile = record_deep(sonde, build, "perf", "wide", 1, 1000, 1, "two",
                          flags=["-fno-omit-frame-pointer", "-DWARM_UP"])
    right, wrong = judge(profile)
    assert right > 0.95 and wrong == 0


@needs_perf
@pytest.mark.parametrize("climb", [(160, 2, 800), (400, 4, 250, "two")], ids=["one", "two"])
def test_an_import_is_completed_from_its_other_samples(sonde, build, climb):
    # Each sample must hold most frames of the one before. One caller therefore climbs so slowly
    # that this holds on a fast processor too, and across ticks that fall in the kernel.
    run(tool("perf"), "record", "-N", "-e", "cpu-clock:u", "-F", 1000, "-m", 1024,
        "--call-graph", "dwarf,32768", "-o", "perf.data",
        build("deep_stacks.c"), "climb", *climb, cwd=sonde.directory)
    right, wrong = judge(sonde.convert("perf.data"))
    assert wrong == 0
    assert right > 0.7 or "two" in climb


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_recursion_of_100000_frames_is_elided(sonde, build, sampler):
    profile = record_deep(sonde, build, sampler, "thin", 100_000, 2, 600)
    stacks = profile.stacks("--no-inlines")
    assert max(map(len, stacks)) <= 2050
    elided = {stack: weight for stack, weight in stacks.items() if "[frames elided]" in stack}
    assert sum(elided.values()) > 0.8 * sum(stacks.values())
    assert sum(weight for stack, weight in elided.items() if "main" in stack) > 0
    assert profile.path.stat().st_size < 200_000


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_deep_wait_has_its_whole_stack(sonde, build, sampler):
    waits = wait_stacks(record_deep(sonde, build, sampler, "asleep", 400, 1, 300))
    longest = max(waits, key=waits.get)
    assert "main" in longest and longest.count("recurse") == 401
