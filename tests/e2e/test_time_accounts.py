"""Times and sizes agree with the kernel's accounts, also on processors unlike this one."""

import json
import os
import re
import resource

import pytest

from harness import (IS_ROOT, SANITIZER, UNPRIVILEGED, needs_full_speed, needs_perf, needs_root,
                     one_line, paranoid_level)
from live import prose
from waiting import analysis

USERS = pytest.mark.parametrize("prefix", [[], UNPRIVILEGED], ids=["as-is", "unprivileged"])
needs_preloading = pytest.mark.skipif(bool(SANITIZER), reason="a sanitizer must be loaded first")


@pytest.fixture
def faking(build):
    """An environment in which sonde sees another processor."""
    library = build("fake_processor.c", "-shared", "-fPIC", "-U_FORTIFY_SOURCE")
    return lambda **settings: {**os.environ, "LD_PRELOAD": str(library), **settings}


@needs_perf
@needs_full_speed
@USERS
def test_rapid_switches_leave_no_cpu_time_out(sonde, build, prefix):
    one_cpu = ["taskset", "-c", min(os.sched_getaffinity(0))]
    # So few that their records fit in the buffer even if sonde gets no CPU meanwhile.
    profile = sonde.record(*one_cpu, build("ping_pong.c"), 5000, prefix=prefix)
    report = profile.report()
    used_ns = report["user_ns"] + report["system_ns"]
    tasks = json.loads(sonde("analyze", profile.path, "--json").stdout)["tasks"]
    run_ns = sum(task["run_ns"] for task in tasks)
    assert run_ns >= used_ns - 5e6 - used_ns / 20
    wait_ns = profile.report("--weight", "wait")["total"] * 1000
    assert run_ns + wait_ns == pytest.approx(sum(task["lifetime_ns"] for task in tasks), rel=0.01)


@needs_perf
@needs_preloading
def test_user_code_is_not_given_the_kernels_time(sonde, build, faking):
    if paranoid_level() < 2:
        pytest.skip("kernel.perf_event_paranoid lets anyone sample the kernel")
    profile = sonde.record(build("brief_bursts.c"), prefix=UNPRIVILEGED, env=faking())
    assert list(profile.report()["events"]) == ["cpu-clock"]
    assert profile.report()["total"] < 75_000


@needs_perf
@needs_root
@needs_preloading
def test_cycles_are_used_where_the_kernel_is_sampled(sonde, build, faking):
    assert list(sonde.record(build("spin.c"), 20, env=faking()).report()["events"]) == ["cycles"]


@needs_perf
@needs_preloading
@pytest.mark.parametrize("settings, factor", [({}, 1), ({"FAKE_TURNS": "1"}, 4)])
def test_a_multiplexed_counter_is_scaled(sonde, build, faking, settings, factor):
    profile = sonde.record("-e", "instructions", build("spin.c"), 50, env=faking(**settings))
    report = profile.report("--weight", "event:instructions")
    unscaled = report["events"]["instructions"] * 250_000
    assert unscaled > 0 and report["total"] == pytest.approx(unscaled * factor, rel=0.02)
    assert ("had a counter for 25% of the time" in prose(profile)) == (factor == 4)
    assert "cpu-clock" in report["events"]


@needs_perf
@needs_preloading
def test_a_raw_event_is_counted_on_the_cores_that_have_it(sonde, build, faking):
    cpu = min(os.sched_getaffinity(0))
    if cpu == os.cpu_count() - 1:
        pytest.skip("needs two CPUs")
    profile = sonde.record("-e", "r01c2", "taskset", "-c", cpu, build("spin.c"), 50,
                           env=faking(FAKE_HYBRID="1"))
    assert profile.report()["events"]["r01c2"] > 0
    assert "performance cores only" in prose(profile) and "multiplexed" not in prose(profile)


@needs_perf
@needs_preloading
@pytest.mark.parametrize("added_cpu_count", [0, 2, 30], ids=["real", "counters", "records"])
def test_minor_faults_are_those_of_the_kernels_account(sonde, build, faking, added_cpu_count):
    (sonde.directory / "online").write_text(f"0-{os.cpu_count() + added_cpu_count - 1}\n")
    # On one CPU, most switches are between the children, and the kernel then swaps their events.
    one_cpu = ["taskset", "-c", min(os.sched_getaffinity(0))]
    profile = sonde.record(*one_cpu, build("faulting_children.c"),
                           env=faking(FAKE_CPU_LIST="online"))
    truth = dict(map(int, line.split()) for line in profile.result.stdout.splitlines())
    counts = {task["tid"]: task["minor_faults"] for task in analysis(profile)["tasks"]}
    assert len(truth) == 30
    # The kernel writes a child's id to its memory, and without root that fault is not seen.
    assert {pid: counts[pid] for pid in truth} == pytest.approx(truth, abs=0 if IS_ROOT else 2)


@needs_perf
@needs_root
@needs_preloading
def test_256_cpus_fit_in_the_usual_limit_of_open_files(sonde, build, faking):
    (sonde.directory / "online").write_text("0-255\n")

    def under(limit):
        # Without the capability, even root cannot raise the limit.
        return {"env": faking(FAKE_CPU_LIST="online"),
                "prefix": ["env", "-u", "LD_PRELOAD", "setpriv", "--bounding-set=-sys_resource",
                           "env", f"LD_PRELOAD={faking()['LD_PRELOAD']}"],
                "preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))}

    profile = sonde.record("--sampler", "perf", build("spin.c"), 20, **under(1024))
    assert profile.report()["samples"] > 0 and "Page faults were not counted" in prose(profile)
    refusal = sonde("record", "--sampler", "perf", "true", status=1, **under(128)).stderr
    assert "the limit is 128" in one_line(refusal) and "ulimit -n" in refusal


@needs_full_speed
@USERS
@pytest.mark.parametrize("sampler", [pytest.param("perf", marks=needs_perf), "poll"])
def test_the_peak_of_a_tiny_program(sonde, build, prefix, sampler):
    summary = sonde.record("--sampler", sampler, build("touch_and_exit.c"), prefix=prefix).summary
    assert 2.1 <= float(re.search(r"peak RSS ([\d.]+) MB", summary)[1]) < 4.5
