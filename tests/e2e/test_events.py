"""Each event of -e is a weight of its own, with exact counts."""

import pytest

from harness import UNPRIVILEGED, needs_perf, needs_root, one_line, paranoid_level, run
from margins import about_ms

pytestmark = needs_perf

# So few that they fit in the buffers even if sonde gets no CPU meanwhile.
COUNT = 200


def count_in(profile, event, function):
    return profile.functions("--weight", f"event:{event}")[function]["total"]


@pytest.mark.parametrize("prefix", [[], UNPRIVILEGED], ids=["as-is", "unprivileged"])
def test_page_faults(sonde, build, prefix):
    profile = sonde.record("-e", "page-faults", build("counted_events.c"), COUNT, prefix=prefix)
    assert count_in(profile, "page-faults", "touch_pages") == COUNT
    assert profile.functions()["burn_ms"]["total"] == about_ms(50)
    assert "touch_pages" in profile.summary


@needs_root
def test_tracepoints_and_software_events_together(sonde, build, with_tracefs):
    call = "syscalls:sys_enter_getppid"
    if "sys_enter_getppid" not in run(*with_tracefs, "ls", "/sys/kernel/tracing/events/syscalls",
                                      status=None).stdout:
        pytest.skip("the kernel has no tracepoints for system calls")
    profile = sonde.record("-e", f"{call},sched:sched_switch", "-e", "cs,faults,page-faults",
                           build("counted_events.c"), COUNT)
    assert profile.report()["events"][call] == COUNT
    assert count_in(profile, call, "ask_parent") == COUNT
    assert count_in(profile, "faults", "touch_pages") == COUNT
    assert count_in(profile, "sched:sched_switch", "nap") == count_in(profile, "cs", "nap") >= 20


def test_in_a_burst_each_event_is_either_recorded_or_counted_as_lost(sonde, build):
    profile = sonde.record("-e", "page-faults", build("counted_events.c"), 30_000)
    recorded = count_in(profile, "page-faults", "touch_pages")
    assert recorded <= 30_000 <= recorded + profile.report()["lost"]


@pytest.mark.parametrize("event", ["sched:sched_switch", "context-switches"])
def test_events_of_the_kernel_are_refused_to_an_ordinary_user(sonde, event):
    if paranoid_level() < 2:
        pytest.skip("kernel.perf_event_paranoid permits them")
    result = sonde("record", "-e", event, "true", prefix=UNPRIVILEGED, status=1)
    assert "root" in one_line(result.stderr)


def test_an_unknown_tracepoint(sonde):
    assert "no:such" in one_line(sonde("record", "-e", "no:such", "true", status=1).stderr)


def test_a_hardware_event_works_or_is_explained(sonde, build):
    result = sonde("record", "-e", "instructions", build("spin.c"), 50, status=None)
    if result.returncode == 0:
        assert "samples of instructions" in " ".join(result.stderr.split())
    else:
        assert "no such counter" in one_line(result.stderr)
