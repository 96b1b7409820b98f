"""When sonde cannot keep up: what it gives up, in which order, and what it never does."""

import contextlib
import ctypes
import os
import re
import signal
from pathlib import Path

import pytest

from harness import IS_ROOT, SANITIZER, UNPRIVILEGED, needs_full_speed, needs_perf, wait_until
from heaps import LIBRARY
from live import launch_to_gate, reach_gate, stat_fields, tracks
from margins import stolen_us

pytestmark = needs_perf

PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207
WAIT_FOR_THREADS_TOO = 0x40000000
USERS = {"root": [], "nobody": UNPRIVILEGED} if IS_ROOT else {"user": []}
as_each_user = pytest.mark.parametrize("prefix", USERS.values(), ids=USERS)


class Driven:
    """A recording of overload.c."""

    def __init__(self, sonde, build, start, *options, **settings):
        self.recording = launch_to_gate(sonde, start, *options, build("overload.c"), **settings)
        self.process = self.recording.process
        self.library = build("gated.c", "-DLIBRARY", *LIBRARY)

    def tell(self, *commands):
        for command in commands:
            print(command, file=self.process.stdin, flush=True)
            reach_gate(self.process)

    def finish(self):
        self.process.stdin.close()
        return self.recording.finish()

    def anonymous_mb(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"RssAnon:\s*(\d+)", status)[1]) / 1024

    @contextlib.contextmanager
    def stopped(self):
        self.process.send_signal(signal.SIGSTOP)
        threads = os.listdir(f"/proc/{self.process.pid}/task")
        wait_until(lambda: all(stat_fields(tid)[0] == "T" for tid in threads), "sonde to stop")
        yield
        self.process.send_signal(signal.SIGCONT)

    @contextlib.contextmanager
    def unwinder_held(self):
        """Stops every thread of sonde but the one that drains the rings."""
        ptrace = ctypes.CDLL(None).ptrace
        tids = [int(task.name) for task in Path(f"/proc/{self.process.pid}/task").iterdir()
                if (task / "comm").read_text() != "sonde-reader\n"]
        with contextlib.ExitStack() as held:
            for tid in tids:
                if ptrace(PTRACE_SEIZE, tid, None, None) != 0:
                    pytest.skip("ptrace is not permitted")
                held.callback(ptrace, PTRACE_DETACH, tid, None, None)
                ptrace(PTRACE_INTERRUPT, tid, None, None)
                os.waitpid(tid, WAIT_FOR_THREADS_TOO)
            yield


def marker_names(profile):
    return {name for _, name, *_ in profile.markers()}


def assert_later_code_is_known(profile):
    assert profile.functions()["gated_work"]["module"] == "gated"
    assert profile.share("main", "gated_work", among="gated_work") > 0.5


@pytest.mark.skipif(SANITIZER == "thread", reason="TSan takes memory of its own")
def test_stacks_are_shortened_before_samples_are_dropped(sonde, build, start):
    driven = Driven(sonde, build, start, "-r", 8000, "--stack-size", "56K")
    driven.tell("deep 50")
    with driven.unwinder_held():
        sizes_mb = [driven.anonymous_mb()]
        # The queue stops growing once samples are dropped.
        while sizes_mb[-1] < sizes_mb[0] + 80 or sizes_mb[-1] > sizes_mb[-2] + 0.5:
            assert len(sizes_mb) < 80, sizes_mb
            driven.tell("deep 200")
            sizes_mb.append(driven.anonymous_mb())
        driven.tell("spawn 20", f"load {driven.library}", "deep 100")
    wait_until(lambda: driven.anonymous_mb() < sizes_mb[-1] - 50, "sonde to catch up")
    driven.tell("call 200")
    profile = driven.finish()
    damage = profile.report()["damage"]
    assert sizes_mb[-1] < sizes_mb[0] + 150
    assert damage["shortened_stacks"] > 5000 and damage["dropped_samples"] > 0
    assert "stacks shortened" in profile.summary and "samples dropped" in profile.summary
    assert "Lost events" in marker_names(profile)
    assert len(tracks(profile, "true")) == 20
    assert_later_code_is_known(profile)


@as_each_user
@pytest.mark.parametrize("options", [[], ["--no-fault-counts"]], ids=["usual", "no-faults"])
def test_full_sample_rings_lose_no_mapping_and_no_task(sonde, build, start, prefix, options):
    one_cpu = ["taskset", "-c", min(os.sched_getaffinity(0))]
    driven = Driven(sonde, build, start, *options, prefix=[*one_cpu, *prefix])
    driven.tell("deep 50")
    with driven.stopped():
        # The switches fill what is too small for another sample.
        driven.tell("deep 300", "switch 1500", "spawn 20", f"load {driven.library}")
    driven.tell("call 200")
    profile = driven.finish()
    assert profile.report()["lost"] > 0 and "Lost events" in marker_names(profile)
    assert [bool(track["unregisterTime"]) for track in tracks(profile, "true")] == [True] * 20
    assert_later_code_is_known(profile)
    assert "read again" not in profile.summary


@as_each_user
@pytest.mark.parametrize("switch_count", [0, 3000])
def test_a_loss_cuts_a_wait_only_if_it_may_hold_switches(sonde, build, start, prefix, switch_count):
    one_cpu = ["taskset", "-c", min(os.sched_getaffinity(0))]
    driven = Driven(sonde, build, start, prefix=[*one_cpu, *prefix])
    driven.tell("nap 100000", "deep 100")
    with driven.stopped():
        driven.tell("deep 300", f"switch {switch_count}")
    driven.tell("deep 400")
    profile = driven.finish()
    assert profile.report()["lost"] > 0
    nap_us = profile.functions("--weight", "wait")["nap"]["total"]
    assert (nap_us > 0.95 * profile.report()["duration_ns"] / 1000) == (switch_count == 0)


def test_mappings_are_read_again_if_their_own_ring_overflows(sonde, build, start):
    driven = Driven(sonde, build, start, prefix=["taskset", "-c", min(os.sched_getaffinity(0))])
    driven.tell("deep 50")
    with driven.stopped():
        driven.tell("map 30000", f"load {driven.library}")
    driven.tell("call 300")
    profile = driven.finish()
    assert profile.report()["lost"] > 0 and "Lost events" in marker_names(profile)
    assert_later_code_is_known(profile)
    assert "read again" in profile.summary


@as_each_user
@needs_full_speed
@pytest.mark.parametrize("has_room", [False, True], ids=["usual", "short-copies"])
def test_200_busy_threads_lose_no_task_and_no_sample_uncounted(sonde, build, prefix, has_room):
    # Among so many, the reader can wait for longer than the usual buffers last. With short copies
    # they hold a quarter of the samples, so it must still get its turns.
    options = ["--stack-size", "4K"] if has_room else []
    # A thread leaves a part of a period unsampled on each CPU that it has run on.
    one_cpu = ["taskset", "-c", min(os.sched_getaffinity(0))]
    profile = sonde.record(*options, build("task_shapes.c"), "together", 200, 8.5,
                           prefix=[*one_cpu, *prefix])
    assert [bool(track["unregisterTime"]) for track in tracks(profile, "worker")] == [True] * 200
    lost = profile.report()["lost"]
    assert lost == 0 or not has_room
    # Each thread can be off by a sample. A lost record may have been a sample, or a switch.
    work_us = profile.functions()["work"]["total"]
    assert 200 * 7500 - 1000 * lost <= work_us <= 200 * 9500 + stolen_us()


@as_each_user
def test_5000_short_processes_lose_nothing(sonde, build, prefix):
    script = f"for i in 1 2 3 4 5; do echo spawn 1000 | {build('overload.c')} & done; wait"
    profile = sonde.record("sh", "-c", script, prefix=prefix)
    report = profile.report()
    assert report["lost"] == 0 and report["truncated"] is not None
    assert [bool(track["unregisterTime"]) for track in tracks(profile, "true")] == [True] * 5000
