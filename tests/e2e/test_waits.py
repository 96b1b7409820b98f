"""Waits have their true lengths, stacks and kinds, for any user."""

import json
import os
import re
import signal
import time

import pytest

from harness import PROGRAMS, holds, needs_full_speed, needs_perf, run, tool, wait_until
from live import PIPES, attach, open_gate, reach_gate, stat_fields
from margins import about_share, between
from waiting import (analysis, as_each_user, by_name, kinds_by_thread, main_kinds, sleeps_of,
                     total_under, wait_stacks, waiting_section)

pytestmark = needs_perf

STATES = ("wakeup", "preempted", "blocked", "sleeping", "other")
FIXED_SHAPES = {"small_frame", "large_frame", "huge_frame"}
GROWING_SHAPES = {"aligned_frame", "with_alloca", "with_small_alloca", "with_array"}


@as_each_user
def test_known_waits(sonde, build, prefix):
    profile = sonde.record(build("known_waits.c"), prefix=prefix)
    truth = json.loads(profile.result.stdout)
    waits = wait_stacks(profile)
    for thread, name in (("napper", "nap"), ("waiter", "lock")):
        # A wait for a CPU has the stack of a CPU sample, and these threads may have none.
        whole_us, queued_us = truth[f"{name}_us"], truth[f"{name}_queued_us"]
        assert total_under(waits, thread, f"take_{name}") == between(0.9 * (whole_us - queued_us),
                                                                     1.1 * whole_us)
    assert total_under(waits, "[truncated]") < 0.02 * sum(waits.values())

    analyzed = analysis(profile)
    tasks = by_name(analyzed["tasks"])
    # It is 50 unless a page fault had to wait too.
    assert tasks["napper"]["sleeping"]["count"] == truth["napper_sleeps"] >= 50
    for task in tasks.values():
        assert task["blocked"] is None and task["wakeup"] is None
        off_cpu_ns = sum(task[state]["total_ns"] for state in STATES if task[state])
        assert task["run_ns"] + off_cpu_ns == task["lifetime_ns"]
    assert {cpu["idle_ns"] for cpu in analyzed["cpus"]} == {None}

    wall = profile.stacks("--weight", "wall")
    assert sum(wall.values()) == pytest.approx(
        sum(waits.values()) + sum(profile.stacks().values()), rel=0.001)
    assert total_under(wall, "napper") == pytest.approx(
        tasks["napper"]["lifetime_ns"] / 1000, rel=0.1)
    assert total_under(wall, "work_under_lock") > 200_000


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-O2"), ("gcc", "-O0"), ("gcc", "-fno-omit-frame-pointer"), ("gcc", "-static"),
    ("gcc", "-O0 -DDOZE_INLINE"), ("gcc", "-O0 -DDOZE_INLINE -fstack-clash-protection"),
    ("gcc", "-fno-omit-frame-pointer -DDOZE_INLINE"), ("clang", "-O2"),
    ("clang", "-O0 -DDOZE_INLINE"), ("clang", "-fno-omit-frame-pointer -DDOZE_INLINE")])
def test_wait_stacks_have_their_true_callers(sonde, build, compiler, flags):
    profile = sonde.record(build("sleeping_frames.c", *flags.split(), compiler=compiler))
    whole = set()
    for stack in profile.stacks("--weight", "wait", "--waiting-for", "sleep"):
        if "doze" not in stack or not any("nanosleep" in name for name in stack):
            continue
        *callers, shape = stack[1:stack.index("doze")]
        if callers == ["[truncated]"]:
            # Called through a pointer, these cannot be told from what earlier calls left.
            assert shape in GROWING_SHAPES or "clash" in flags, stack
        else:
            assert callers[0] == "_start" and callers[-2:] == ["main", "visit"], stack
            whole.add(shape)
    assert whole == FIXED_SHAPES | GROWING_SHAPES


def test_a_c_library_without_debug_information(sonde, build, directory):
    libc = run("gcc", "-print-file-name=libc.so.6").stdout.strip()
    run(tool("objcopy"), "-R", ".note.gnu.build-id", "-R", ".gnu_debuglink", libc,
        directory / "libc.so.6")
    profile = sonde.record(f"LD_LIBRARY_PATH={directory}", build("wait_kinds.c"))
    assert total_under(wait_stacks(profile), "__libc_start_call_main") == 0
    check_kinds(profile)


def check_kinds(profile):
    expected = {"on_mutex": "lock", "on_rwlock": "lock", "on_file_lock": "lock",
                "on_pipe": "network or pipe", "on_socket": "network or pipe", "on_timer": "sleep",
                "on_empty_poll": "sleep", "on_child": "child", "on_work": "idle"}
    kinds = main_kinds(profile)
    assert {name: kinds[name] for name in expected} == expected
    waits = wait_stacks(profile)
    for name in expected:
        own = {stack[1:]: weight for stack, weight in waits.items() if stack[0] == name}
        assert total_under(own, name) > 100_000 and total_under(own, name, "[truncated]") == 0
    assert kinds_by_thread(profile)["wait_kinds"]["join"] > 100


@as_each_user
def test_kinds_of_wait(sonde, build, prefix):
    profile = sonde.record(build("wait_kinds.c"), prefix=prefix)
    check_kinds(profile)
    counted, idle = waiting_section(profile).split("idle, not counted:")
    assert "on_work" in idle and "join in main" in idle and "on_work" not in counted
    assert "__GI_" not in counted and "_start" not in counted


@as_each_user
@pytest.mark.parametrize("thread, kind", [("on_disk", "disk"), ("on_page", "page fault")])
def test_kinds_that_need_the_machine(sonde, build, prefix, thread, kind):
    # A fast disk's waits are so short that only some are read, so there must be hundreds.
    profile = sonde.record(build("wait_kinds.c"), 1000 if kind == "disk" else 0, prefix=prefix)
    if thread in profile.result.stdout:
        pytest.skip(f"nothing here makes a thread wait for a {kind}")
    # On a busy machine some waits end before they are looked at, and are "other".
    assert set(kinds_by_thread(profile)[thread]) - {"other", "for a CPU"} == {kind}
    assert any(stack[0] == thread and thread in stack[1:] for stack in wait_stacks(profile))


@as_each_user
def test_waiting_for_a_cpu(sonde, build, prefix):
    spin = build("spin.c")
    profile = sonde.record("taskset", "-c", min(os.sched_getaffinity(0)), "sh", "-c",
                           f"{spin} 200 & {spin} 200; wait", prefix=prefix)
    assert "for a CPU" in waiting_section(profile)
    assert total_under(wait_stacks(profile), "spin", "hot") > 200_000


@as_each_user
def test_attaching_to_a_process_that_is_asleep(sonde, build, start, prefix):
    process = reach_gate(start(*prefix, build("gated.c"), 0, **PIPES))
    wait_until(lambda: stat_fields(process.pid)[0] == "S", "the program to sleep")
    recording = attach(sonde, start, "-p", process.pid, prefix=prefix)
    time.sleep(0.3)
    recording.process.send_signal(signal.SIGINT)
    profile = recording.finish()
    open_gate(process)
    assert total_under(wait_stacks(profile), "_start", "main", "wait_at_gate") >= 290_000
    assert main_kinds(profile) == {"gated": "network or pipe"}


CALLERS_BY_LETTER = {"o": "often", "s": "seldom"}


def record_short_waits(sonde, *command):
    """Returns each sleep that ended on time, with the letter of its true caller."""
    profile = sonde.record(*command)
    truth = json.loads(profile.result.stdout)
    sleeps = sleeps_of(profile)
    first = 1 + next(at for at, sleep in enumerate(sleeps) if "settle" in sleep.functions)
    paired = list(zip(truth["letters"], sleeps[first:], strict=True))
    assert [sleep for letter, sleep in paired if sleep.functions and not sleep.is_estimated
            and CALLERS_BY_LETTER[letter.lower()] not in sleep.functions] == []

    task, = analysis(profile)["tasks"]
    waited_us = sum(wait_stacks(profile).values()) - sleeps[first - 1].length_ns / 1000
    assert waited_us + task["run_ns"] / 1000 == pytest.approx(truth["total_us"], rel=0.1)
    # A sleep that ends late is mostly a wait for a CPU, in which no stack can be read.
    return [(letter, sleep) for letter, sleep in paired if letter.islower()]


@pytest.mark.parametrize("rounds, often_us, seldom_us", [(6000, 20, 20), (300, 300, 2000)])
def test_short_waits_are_shared_fairly(sonde, build, rounds, often_us, seldom_us):
    # A recording has a budget of CPU time for such waits, which buys few reads on a slow machine.
    command = (build("short_waits.c"), rounds, often_us, seldom_us)
    punctual = record_short_waits(sonde, *command) + record_short_waits(sonde, *command)
    total_ns = sum(sleep.length_ns for _, sleep in punctual)
    read_count = sum(bool(sleep.functions) and not sleep.is_estimated for _, sleep in punctual)
    assert read_count > 100
    for own_letter, caller in CALLERS_BY_LETTER.items():
        true_ns = sum(sleep.length_ns for letter, sleep in punctual if letter == own_letter)
        found_ns = sum(sleep.length_ns for _, sleep in punctual if caller in sleep.functions)
        # Those that were read stand for unequal numbers of others, which doubles the variance.
        assert found_ns / total_ns == about_share(true_ns / total_ns, read_count / 2)
    assert sum(sleep.length_ns for _, sleep in punctual if sleep.functions) > 0.9 * total_ns


@as_each_user
@needs_full_speed
def test_both_sides_of_a_ping_pong_have_true_stacks(sonde, build, prefix):
    cpus = sorted(os.sched_getaffinity(0))
    profile = sonde.record("taskset", "-c", cpus[0], build("ping_pong.c"), 100_000,
                           prefix=[*prefix, "taskset", "-c", cpus[-1]])
    tasks = analysis(profile)["tasks"]
    assert len(tasks) == 2
    for task in tasks:
        waits = profile.stacks("--weight", "wait", "--thread", task["tid"])
        assert total_under(waits, "receive_ball") > 0.9 * task["sleeping"]["total_ns"] / 1000
        assert not [stack for stack in waits if holds(stack, ["send_ball", "read"])]


def test_make_and_a_pipeline(sonde, directory):
    (directory / "Makefile").write_text("all:\n\tsleep 0.3 | cat\n")
    kinds = main_kinds(sonde.record(tool("make")))
    assert kinds == {"make": "child", "sh": "child", "sleep": "sleep", "cat": "network or pipe"}


def test_python(sonde):
    script = ("import queue, threading, time; jobs = queue.Queue(); "
              "threading.Thread(target=jobs.get).start(); time.sleep(0.3); jobs.put(1)")
    profile = sonde.record(tool("/usr/bin/python3"), "-c", script)
    assert re.search(r"^  sleep ", waiting_section(profile), re.M)
    assert kinds_by_thread(profile)["Thread-1 (get)"]["idle"] > 100
    waits = wait_stacks(profile)
    assert total_under(waits, "[truncated]") < 0.05 * sum(waits.values())


def test_the_pools_of_node_are_idle(sonde):
    profile = sonde.record(tool("node"), "-e", "setTimeout(() => 0, 300)")
    counted, idle = waiting_section(profile).split("idle, not counted:")
    assert re.search(r"^  network or pipe .*(epoll|io_poll)", counted, re.M)
    # The remarks under a row are indented further, and say what other threads did meanwhile.
    assert not re.search(r"^  \S.*cond_wait", counted, re.M) and idle


def test_rust(sonde, directory):
    run(tool("rustc"), "-O", "-g", PROGRAMS / "waiting_threads.rs", cwd=directory)
    counted, idle = waiting_section(sonde.record("./waiting_threads")).split("idle, not counted:")
    assert re.search(r"^  lock .*add_one", counted, re.M)
    assert re.search(r"^  sleep .*hold_and_rest", counted, re.M)
    assert "await_job" in idle and "join in " in idle


def test_java(sonde, directory):
    run(tool("javac"), "-d", directory, PROGRAMS / "Waiting.java")
    profile = sonde.record(tool("java"), "Waiting")
    assert main_kinds(profile)["on_monitor"] == "lock"
    section = waiting_section(profile)
    assert re.search(r"^  lock .* Waiting\.", section, re.M)
    assert re.search(r"^  sleep .*Thread\.sleep", section, re.M)
