"""A memory limit is the program's: the agent and sonde take address space as they need it."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import SANITIZER, UNPRIVILEGED, needs_root, one_line, run, untimed, wait_until
from heap_sites import accesses, instrument
from heaps import Heap

pytestmark = [
    untimed, pytest.mark.skipif(bool(SANITIZER), reason="a sanitizer cannot start under a limit")]

MB = 1 << 20
MOST_AGENT_BYTES = 6 * MB
CHURN = 200


def limited(megabytes, option="-v"):
    """A prefix for a command."""
    return ["sh", "-c", f'ulimit {option} {megabytes * 1024} && exec "$@"', "sh"]


def with_allowance(megabytes):
    return {**os.environ, "SONDE_HEAP_ALLOWANCE_MB": str(megabytes)}


def assert_room_is_kept(profile, *command):
    """The program prints how much more it could map."""
    alone = [int(line) for line in run(*command).stdout.split()]
    counted = [int(line) for line in profile.result.stdout.split()]
    assert len(alone) == len(counted) > 0
    assert max(one - other for one, other in zip(alone, counted)) < MOST_AGENT_BYTES


def blocks(heap, function="produce"):
    return heap.under(function)[1]


@pytest.fixture
def program(build):
    return build("heap_limits.c")


@pytest.mark.parametrize("threads", [1, 300])
@pytest.mark.parametrize("prefix", [
    limited(1000), limited(1000, "-d"), limited(120), [*UNPRIVILEGED, *limited(120)]],
    ids=["large", "data", "small", "unprivileged"])
def test_sonde_and_the_program_under_one_limit(sonde, program, prefix, threads):
    profile = sonde.heap(program, "with_threads", threads, prefix=prefix)
    assert_room_is_kept(profile, *prefix, program, "with_threads", threads)
    heap = Heap(profile)
    assert (blocks(heap), heap.notes) == (threads * 2 * CHURN, [])


@pytest.mark.parametrize("megabytes", [8, 16, 64, 256])
def test_a_script_sets_the_limit(sonde, program, megabytes):
    command = [*limited(megabytes), program, "with_threads", 4]
    profile = sonde.heap("--", *command)
    assert_room_is_kept(profile, *command)
    heap = Heap(profile)
    assert (blocks(heap), heap.notes) == (4 * 2 * CHURN, [])


@pytest.mark.parametrize("scenario, count", [
    ("generations", 30 * CHURN), ("many_stacks", 1 << 16)])
def test_the_agent_does_not_grow_under_a_limit(sonde, program, scenario, count):
    command = [*limited(100), program, scenario]
    profile = sonde.heap("--", *command)
    assert_room_is_kept(profile, *command)
    report = profile.report("--under", "produce", "--top", "1")
    assert (report["heap"]["total_blocks"], report["notes"]) == (count, [])
    assert not any(report["damage"].values())


def test_a_program_that_lowers_its_limit_gets_the_memory_back(sonde, program):
    profile = sonde.heap(program, "lowering")
    assert_room_is_kept(profile, program, "lowering")
    heap = Heap(profile)
    assert (blocks(heap), heap.notes) == (300 * 2 * CHURN, [])


def test_the_limit_changes_while_threads_allocate(sonde, program):
    heap = Heap(sonde.heap(program, "lowering_often"))
    assert (blocks(heap), heap.notes) == (8 * 500 * CHURN, [])


@needs_root
@pytest.mark.parametrize("change, prefix", [
    ("user", []), ("user", limited(500)), ("namespace", []), ("namespace", limited(500)),
    ("filter", [])])
def test_threads_and_children_of_a_program_that_isolates_itself(sonde, program, change, prefix):
    if run(program, "isolating", change, status=None).returncode != 0:
        pytest.skip(f"the {change} cannot be changed here")
    heap = Heap(sonde.heap(program, "isolating", change, prefix=prefix))
    assert (blocks(heap), blocks(heap, "in_child"), heap.notes) == (40 * 2 * CHURN, 1, [])


def test_a_signal_handler_needs_the_only_recorder(sonde, program):
    profile = sonde.heap("--", *limited(100), program, "under_signals", env=with_allowance(0))
    heap = Heap(profile)
    assert (blocks(heap), heap.notes) == (int(profile.result.stdout) * CHURN, [])
    assert heap.totals["mapped"]["total_bytes"] > 0


def test_without_memory_counting_stops_and_says_so(sonde, program):
    heap = Heap(sonde.heap(program, "exhausted"))
    note, = heap.notes
    assert (blocks(heap), blocks(heap, "in_child")) == (CHURN, 0)
    assert note.startswith("Counting stopped in 1 process") and "ulimit -v" in note


@pytest.mark.parametrize("allowance, is_cut", [(4, False), (0, True)])
def test_a_deep_stack_is_cut_only_without_memory(sonde, program, allowance, is_cut):
    heap = Heap(sonde.heap("--", *limited(100), program, "deep", env=with_allowance(allowance)))
    assert (blocks(heap), heap.report["truncated"] > 0) == (1, is_cut)
    assert any("Deep stacks were cut" in note for note in heap.notes) == is_cut


def test_a_wrong_allowance_is_refused(sonde):
    result = sonde("heap", "-s", "true", env=with_allowance("lots"), status=1)
    assert "SONDE_HEAP_ALLOWANCE_MB is 'lots'" in one_line(result.stderr)


def written_bytes(profile, function):
    site, = (site for site in profile.report()["heap"]["sites"] if site["function"] == function)
    return accesses(site)[1]


def test_access_counts_that_do_not_fit_are_left_out(sonde):
    command = [instrument(sonde, "heap_limits.c", "-O2"), "accessing"]
    profile = sonde.heap(*command, prefix=limited(300))
    assert_room_is_kept(profile, *limited(300), *command)
    assert [written_bytes(profile, name) for name in ("few_blocks", "histograms", "many_blocks")] \
        == [1, 40, None]
    heap = Heap(profile)
    note, = heap.notes
    assert blocks(heap, "many_blocks") == 400_000
    assert note.startswith("Accesses were not counted") and "SONDE_HEAP_ALLOWANCE_MB" in note


def test_a_larger_allowance_counts_all_accesses(sonde):
    profile = sonde.heap(instrument(sonde, "heap_limits.c", "-O2"), "accessing",
                         prefix=limited(300), env=with_allowance(64))
    assert (written_bytes(profile, "many_blocks"), Heap(profile).notes) == (400_000, [])


def address_space_bytes(pid):
    return int(re.search(r"VmSize:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) << 10


def segments_made_by(*pids):
    rows = [line.split() for line in Path("/proc/sysvipc/shm").read_text().splitlines()[1:]]
    return [row for row in rows if int(row[4]) in pids]


def test_little_is_mapped_without_a_limit_and_nothing_outlives_a_kill(sonde, start):
    def start_waiting(*command):
        process = start(*command, "waiting", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        return process, int(process.stdout.readline())

    program = instrument(sonde, "heap_limits.c", "-O2")
    alone, _ = start_waiting(program)
    recorder, pid = start_waiting(sonde.path, "heap", "-s", program)
    assert address_space_bytes(pid) - address_space_bytes(alone.pid) < 3 * MB
    assert address_space_bytes(recorder.pid) < 400 * MB
    assert segments_made_by(recorder.pid) and segments_made_by(pid)
    recorder.kill()
    recorder.wait()
    recorder.stdin.close()
    wait_until(lambda: not segments_made_by(recorder.pid, pid), "the segments to go")
