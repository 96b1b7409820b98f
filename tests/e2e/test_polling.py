"""Without perf events sonde polls. test_harmless.py has what the program must not notice."""

import json
import re
import sys
import time
from pathlib import Path

import pytest

from harness import UNPRIVILEGED, holds, needs_root, one_line, wait_until
from linkages import LINKAGES, POLL, build_linked
from live import (PIPES, Recording, attach, finish_once_polled, open_gate, prose, reach_gate,
                  stat_fields, timer_count, tracks)
from margins import about_ms, about_share, between, stolen_us
from waiting import analysis, by_name, total_under, wait_stacks

SHARES = {"share_60": 0.6, "share_30": 0.3, "share_10": 0.1}


def check_timed_shares(profile, cpu_ms):
    """Each is within five points of its time by the program's clock, or of that by the ticks."""
    assert profile.report()["sampler"] == "poll"
    functions = profile.functions()
    margin_us = 0.05 * cpu_ms * 1000
    for name, ticked_us in zip(SHARES, map(int, profile.result.stdout.split()), strict=True):
        least_us, most_us = sorted([SHARES[name] * cpu_ms * 1000, ticked_us])
        assert functions[name]["total"] == between(least_us - margin_us, most_us + margin_us)


@pytest.mark.parametrize("calls", ["perf", "perf,readv", "perf,ptrace"])
def test_it_falls_back_by_itself_and_says_so(sonde, build, denying, calls):
    profile = sonde.record(build("timed_shares.c"), 1000, prefix=denying(calls))
    report = profile.report()
    check_timed_shares(profile, 1000)
    assert report["truncated"] <= 0.02 * report["samples"]
    used_ns = report["user_ns"] + report["system_ns"]
    assert report["total"] * 1000 == pytest.approx(used_ns, rel=0.15)
    assert "by polling at 250 Hz" in prose(profile)
    assert "seccomp" in prose(profile) and "--cap-add PERFMON" in prose(profile)


@pytest.mark.parametrize("linkage", LINKAGES)
def test_each_kind_of_program_has_its_shares_and_threads(sonde, build, denying, linkage):
    profile = sonde.record(build_linked(build, "timed_shares.c", linkage), 1000, 2,
                           prefix=denying())
    report = profile.report()
    assert len(report["threads"]) == 2
    used_ns = report["user_ns"] + report["system_ns"]
    assert report["total"] * 1000 == pytest.approx(used_ns, rel=0.05)
    check_timed_shares(profile, 2 * 1000)


def test_a_rate_above_the_kernels_tick_is_lowered_with_a_note(sonde, build):
    profile = sonde.record(*POLL, "--rate", 4000, build("spin.c"), 300)
    rate_hz = round(1 / time.clock_getres(6))  # CLOCK_MONOTONIC_COARSE
    assert f"Sampled at {rate_hz} Hz, not 4000" in prose(profile)
    assert profile.functions()["hot"]["total"] == about_ms(300)


def test_a_low_rate_keeps_the_total(sonde, build):
    profile = sonde.record(*POLL, "--rate", 50, build("spin.c"), 1000)
    assert profile.functions()["hot"]["total"] == pytest.approx(1_000_000, rel=0.1)
    assert 35 <= profile.report()["samples"] <= 55


@pytest.mark.parametrize("linkage", ["dynamic", "static"])
def test_kernel_time_goes_to_its_caller_or_to_none(sonde, build, denying, linkage):
    profile = sonde.record(build_linked(build, "kernel_and_user.c", linkage), prefix=denying())
    truth = json.loads(profile.result.stdout)
    cpu = profile.stacks()
    least_us = min(truth["user_us"], truth["ticked_user_us"])
    assert total_under(cpu, "in_user_space") == between(0.75 * least_us, 1.25 * truth["user_us"])
    holder = "in_kernel" if linkage == "dynamic" else "[in the kernel]"
    assert total_under(cpu, holder) == pytest.approx(truth["kernel_us"], rel=0.25)


def test_brief_bursts_are_not_charged_to_the_wait_between_them(sonde, build, denying):
    profile = sonde.record("--rate", 1000, build("bursts.c"), prefix=denying())
    cpu = profile.stacks()
    unseen = total_under(cpu, "[ran between looks]")
    in_wait, in_serve = total_under(cpu, "await_request"), total_under(cpu, "serve")
    # What a wait costs the CPU depends on the machine. It may be less in the samples, since no
    # tick finds a thread while the kernel switches to it. A tick stands for about 4 ms.
    true_share = 1 - float(profile.result.stdout)
    deviation = (true_share * (1 - true_share) * 4000 / (in_wait + in_serve)) ** 0.5
    assert in_wait / (in_wait + in_serve) < true_share + 5 * deviation
    is_much = unseen > max(0.05 * sum(cpu.values()), 20_000)
    assert ("too brief for polling" in prose(profile)) == is_much


@pytest.mark.parametrize("linkage", ["dynamic", "static"])
def test_waits_are_told_from_cpu_time(sonde, build, denying, linkage):
    profile = sonde.record(build_linked(build, "known_waits.c", linkage), "polled",
                           prefix=denying())
    truth = json.loads(profile.result.stdout)
    waits = wait_stacks(profile)
    for thread, name in (("napper", "nap"), ("waiter", "lock")):
        # A wait for a CPU has the stack of a CPU sample, and these threads may have none.
        whole_us, queued_us = truth[f"{name}_us"], truth[f"{name}_queued_us"]
        assert total_under(waits, thread, f"take_{name}") == between(0.85 * (whole_us - queued_us),
                                                                     1.15 * whole_us)
    cpu = profile.stacks()
    assert total_under(cpu, "work_under_lock") > 10 * total_under(cpu, "take_nap")
    assert by_name(analysis(profile)["tasks"])["napper"]["migrations"] is None


@pytest.mark.parametrize("linkage", ["dynamic", "static"])
def test_naps_are_counted(sonde, build, denying, linkage):
    profile = sonde.record(build_linked(build, "naps.c", linkage), prefix=denying())
    truth = json.loads(profile.result.stdout)
    task, = analysis(profile)["tasks"]
    # Two naps are joined only if no look falls in one of them. Of its 20 ms, sonde must then have
    # been kept from the CPU for all but the 4 ms between two looks.
    joined = (truth["parent_queued_us"] + stolen_us()) // 16_000
    assert 50 - joined <= task["sleeping"]["count"] <= truth["sleeps"]


def test_children_are_followed_and_short_ones_named(sonde, build, denying):
    script = f"for i in $(seq 200); do /bin/true; done; {build('spin.c')} 200 & wait"
    profile = sonde.record("sh", "-c", script, prefix=denying())
    assert len(tracks(profile, "true")) == 200
    assert profile.functions()["hot"]["total"] == pytest.approx(200_000, rel=0.3)


@pytest.mark.parametrize("linkage", LINKAGES)
def test_a_child_of_each_kind_is_named_however_short_and_sampled(sonde, build, denying, linkage):
    program = build_linked(build, "spin.c", linkage)
    longer = build_linked(build, "timed_shares.c", linkage)
    script = f"for i in $(seq 20); do env -i {program} 0; done; {longer} 1000"
    profile = sonde.record("sh", "-c", script, prefix=denying())
    assert len(tracks(profile, "spin")) == 20
    check_timed_shares(profile, 1000)


@pytest.mark.parametrize("call", [
    "os.system('{}')", "subprocess.run('{}'.split(), env={{}})", "os.popen('{}').read()",
    "os.waitpid(os.posix_spawn('/bin/true', ['true'], {{}}), 0)"])
def test_every_way_of_starting_a_child_is_followed(sonde, denying, call):
    script = f"import os, subprocess\nfor _ in range(30): {call.format('/bin/true')}"
    profile = sonde.record(sys.executable, "-c", script, prefix=denying())
    assert len(tracks(profile, "true")) == 30


def test_an_orphan_is_followed_and_its_new_parent_is_not(sonde, build, denying):
    script = f"(sh -c 'sleep 0.1; exec sh -c \"{build('spin.c')} 200; touch done\"' &); " \
             "until [ -e done ]; do sleep 0.05; done"
    profile = sonde.record("sh", "-c", script, prefix=denying())
    assert {track["name"] for track in tracks(profile)} == {"sh", "sleep", "spin", "touch"}
    assert profile.functions()["hot"]["total"] == about_ms(200)


def test_the_last_samples_of_brief_processes_have_names(sonde, build, denying):
    script = f"for i in $(seq 100); do {build('spin.c')} 6; done"
    profile = sonde.record("sh", "-c", script, prefix=denying())
    cpu = profile.stacks()
    assert total_under(cpu, "hot") > 200_000
    assert total_under(cpu, "[truncated]") < 0.02 * total_under(cpu, "hot")


def test_a_process_that_ends_while_it_is_read_keeps_its_command(sonde, build, denying):
    script = f"for i in $(seq 400); do {build('many_mappings.c')} 7; done"
    profile = sonde.record("sh", "-c", script, prefix=denying())
    children = profile.report("--processes")["processes"][2:]  # after the shell and seq
    commands = [(child["name"], (child["arguments"] or [])[1:]) for child in children]
    assert commands == [("many_mappings", ["7"])] * 400


def test_go_has_its_stacks_and_its_child(sonde, build, denying):
    profile = sonde.record(build("file_copy.go"), prefix=denying())
    # Time in the kernel has no stack, nor has that before a thread gets its timer.
    stacks = {stack: us for stack, us in profile.stacks().items() if not stack[-1].startswith("[")}
    whole_us = sum(us for stack, us in stacks.items()
                   if any(holds(stack, [caller, "main.compute"])
                          for caller in ("main.main.func1", "main.main")))
    assert whole_us > 0.75 * sum(stacks.values()) > 0
    assert tracks(profile, "sleep")
    assert "The children of file_copy were found by looking at /proc" in prose(profile)


def test_a_child_that_is_first_seen_in_its_exec_is_found(sonde, build):
    profile = sonde.record(*POLL, build("slow_exec.c", "-static"))
    assert len(profile.report("--processes")["processes"]) == 1 + 6


@needs_root
def test_a_child_in_another_pid_namespace_is_sampled(sonde, build):
    profile = sonde.record(*POLL, "unshare", "--pid", "--fork", build("spin.c"), 500)
    assert profile.functions()["hot"]["total"] == about_ms(500)


@pytest.mark.parametrize("calls, wrapper, cause", [
    ("perf,ptrace", [], "may not trace"), ("perf", ["deny_calls.c", "readv"], "seccomp filter")])
def test_what_cannot_be_sampled_keeps_its_time_and_says_why(sonde, build, denying, calls, wrapper,
                                                            cause):
    command = [build(wrapper[0]), wrapper[1]] if wrapper else []
    profile = sonde.record(*command, build("spin.c", "-static"), 300, prefix=denying(calls))
    assert re.search(f"Not sampled: spin [^.]*{cause}", prose(profile))
    assert total_under(profile.stacks(), "[ran between looks]") == about_ms(300)


def test_many_busy_threads_are_all_sampled(sonde, build):
    profile = sonde.record(*POLL, build("shares.c"), 12, 50)
    report = profile.report()
    assert len(report["threads"]) >= 50
    assert report["total"] * 1000 == pytest.approx(report["user_ns"] + report["system_ns"], rel=0.3)
    totals = {name: profile.functions()[name]["total"] for name in SHARES}
    sampled_us = sum(totals.values())
    assert sampled_us > 0.85 * report["total"]
    for name, share in SHARES.items():
        assert totals[name] / sampled_us == about_share(share, report["samples"])
    assert report["truncated"] <= 0.02 * report["samples"]


@pytest.mark.parametrize("script, status", [
    ("exit 7", 7), ("kill -SEGV $$", 139), ("kill -KILL $$", 137), ("no-such-program", 127)])
def test_the_status_is_the_programs(sonde, script, status):
    assert sonde.record(*POLL, "sh", "-c", script, status=status).report()["exit_status"] == status


def test_runs_are_repeated_and_timed_out(sonde, build):
    assert len(tracks(sonde.record(*POLL, "--iteration-count", 3, "true"), "true")) == 3
    profile = sonde.record(*POLL, "-d", 0.3, build("spin.c"), 60_000, status=143)
    assert profile.functions()["hot"]["total"] > 0


def test_killing_sonde_leaves_the_program_running(sonde, start):
    script = "echo $$; while [ ! -e done ]; do :; done; echo finished"
    for _ in range(10):
        (sonde.directory / "done").unlink(missing_ok=True)
        process = Recording(sonde, start, *POLL, "-r", 5000, "sh", "-c", script, **PIPES).process
        assert process.stdout.readline()
        time.sleep(0.02)
        process.kill()
        process.wait()
        (sonde.directory / "done").touch()
        assert process.stdout.readline() == "finished\n"


@pytest.mark.parametrize("linkage", LINKAGES)
@pytest.mark.parametrize("prefix", [[], UNPRIVILEGED], ids=["self", "unprivileged"])
def test_attaching_and_letting_go_again_and_again(sonde, start, build, linkage, prefix):
    program = build_linked(build, "gated.c", linkage)
    process = reach_gate(start(*UNPRIVILEGED, program, 600_000, **PIPES))
    open_gate(process)
    sizes = []
    for _ in range(4):
        recording = attach(sonde, start, *POLL, "-p", process.pid, prefix=prefix)
        assert finish_once_polled(recording, process.pid).share("gated_work") > 0.5
        assert stat_fields(process.pid)[0] == "R"
        wait_until(lambda: timer_count(process.pid) == 0, "the program to delete our timer")
        sizes.append(stat_fields(process.pid)[20])
    assert sizes[-1] == sizes[-2]
    assert "TracerPid:\t0\n" in Path(f"/proc/{process.pid}/status").read_text()


def test_a_second_sonde_leaves_a_polled_program_alone(sonde, start, build):
    process = reach_gate(start(build("gated.c"), 600_000, **PIPES))
    open_gate(process)
    first = attach(sonde, start, *POLL, "-p", process.pid)
    wait_until(lambda: timer_count(process.pid) == 1, "the program to get its timer")
    assert "is being polled by another sonde" in prose(
        sonde.record(*POLL, "-p", process.pid, "-d", 0.3))
    assert finish_once_polled(first, process.pid).share("gated_work") > 0.5


def test_an_exec_that_fails_leaves_the_program_as_it_was(sonde, build, denying):
    script = f"import os\ntry: os.execv('{build('spin.c', '-static')}', ['spin', 'x' * 999999])\n" \
             "except OSError: sum(range(9999999))"
    profile = sonde.record("/usr/bin/python3", "-c", script, prefix=denying())
    assert [track["name"] for track in tracks(profile)] == ["python3"]


@pytest.mark.parametrize("calls, options, cause", [
    ("perf", ["--sampler", "perf"], "seccomp"),
    ("perf", ["--faults"], "--faults needs perf events"),
    ("perf,shm", [], "shared memory")])
def test_what_cannot_work_is_refused_before_the_program_runs(sonde, denying, calls, options, cause):
    result = sonde("record", *options, "touch", "ran", prefix=denying(calls), status=1)
    assert cause in one_line(result.stderr)
    assert not (sonde.directory / "ran").exists()


def test_attaching_without_ptrace_is_refused(sonde, start, denying):
    process = start(*UNPRIVILEGED, "sleep", 600)
    result = sonde("record", "-p", process.pid, prefix=denying("perf,ptrace"), status=1)
    assert "seccomp" in one_line(result.stderr)


@pytest.mark.parametrize("calls, sampler", [
    ("perf", "poll"), ("perf,ptrace", "poll"), ("perf,shm", None)])
def test_doctor_names_what_is_missing(sonde, denying, calls, sampler):
    options = {"prefix": denying(calls), "status": 0 if sampler else 1}
    findings = json.loads(sonde("doctor", "--json", **options).stdout)
    checks = by_name(findings["checks"])
    assert findings["sampler"] == sampler
    assert "PERFMON" in checks["perf_events"]["remedy"]
    assert checks["ptrace"]["works"] == ("ptrace" not in calls)
    assert checks["polling"]["works"] == checks["heap_agent"]["works"] == bool(sampler)
    assert not checks["tracepoints"]["works"]
    assert "--cap-add PERFMON" in sonde("doctor", **options).stdout
    assert list(sonde.directory.iterdir()) == []


@pytest.mark.parametrize("prefix", [[], UNPRIVILEGED], ids=["self", "unprivileged"])
def test_doctor_agrees_with_record(sonde, prefix):
    findings = json.loads(sonde("doctor", "--json", prefix=prefix).stdout)
    report = sonde.record("true", prefix=prefix).report()
    assert findings["sampler"] == report["sampler"]
    assert by_name(findings["checks"])["kernel_frames"]["works"] == report["kernel_sampled"]
