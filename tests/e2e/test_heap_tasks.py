"""The agent follows threads and processes, and the accounts survive their ends."""

import signal
import subprocess

import pytest

from harness import TIMEOUT_SECONDS, untimed
from heaps import LEAKED, OWN_PEAK, TOTAL, Heap

pytestmark = untimed


@pytest.fixture
def tasks(build):
    return build("heap_tasks.c")


@pytest.mark.parametrize("count", [4, 300])
def test_blocks_are_resized_and_freed_on_other_threads(sonde, tasks, count):
    heap = Heap(sonde.heap(tasks, "threads", count))
    assert heap.under("produce", TOTAL + LEAKED) == (count * 5 * 8000, count * 5 * 150, 0, 0)
    assert heap.under("produce", OWN_PEAK) == (count * 6400, count * 100)
    assert heap.under("resize") == (0, 0)
    assert heap.notes == []


def test_more_threads_in_turn_than_there_are_lanes(sonde, tasks):
    heap = Heap(sonde.heap(tasks, "brief_threads"))
    assert heap.under("before", TOTAL + LEAKED) == (1_200_000, 1200, 0, 0)
    assert heap.under("at_thread_end", TOTAL + LEAKED) == (6000, 1200, 0, 0)


def test_a_forked_child_counts_only_its_own(sonde, tasks):
    heap = Heap(sonde.heap(tasks, "forking"))
    assert heap.by_function(TOTAL + LEAKED) == {
        "before": (2000, 2, 1000, 1), "in_child": (300, 1, 300, 1), "resize": (77, 1, 77, 1),
        "after": (20, 1, 20, 1)}
    assert len(heap.totals["processes"]) == 2


def test_threads_fork_while_others_allocate(sonde, tasks):
    heap = Heap(sonde.heap(tasks, "forking_threads"))
    assert (heap.under("produce"), heap.under("in_child")) == ((640_000, 10_000), (30_000, 100))


@pytest.mark.parametrize("way", [
    "posix_spawn", "posix_spawnp", "vfork", "execl", "execle", "execlp",
    "execv", "execvp", "fexecve", "execveat", "proc_self_exe"])
def test_programs_started_with_an_empty_environment(sonde, tasks, way):
    heap = Heap(sonde.heap(tasks, "starting", way))
    assert heap.by_function() == {"before": (1000, 1), "in_child": (300, 1), "after": (20, 1)}
    assert len({thread["pid"] for thread in heap.report["threads"]}) == 2
    assert heap.notes == []


def test_env_i(sonde, tasks):
    assert Heap(sonde.heap("env", "-i", tasks, "in_child")).under("in_child") == (300, 1)


def test_blocks_that_an_exec_ends_are_no_leaks(sonde, tasks):
    heap = Heap(sonde.heap(tasks, "replacing"))
    assert heap.by_function(TOTAL + LEAKED) == {
        "before": (1000, 1, 0, 0), "after": (20, 1, 0, 0), "in_child": (300, 1, 300, 1)}
    assert heap.notes == []


def test_each_iteration_is_counted(sonde, tasks):
    heap = Heap(sonde.heap("--iteration-count", 3, tasks, "in_child"))
    assert heap.by_function() == {"in_child": (900, 3)}


@pytest.mark.parametrize("number", [0, signal.SIGSEGV, signal.SIGABRT, signal.SIGKILL])
def test_accounts_survive_a_sudden_end(sonde, tasks, number):
    profile = sonde.heap(tasks, "ending", int(number), status=128 + number if number else 3)
    assert Heap(profile).by_function(TOTAL + LEAKED) == {
        "produce": (3_200_000, 50_000, 0, 0), "before": (1000, 1, 1000, 1)}


def test_the_program_carries_on_if_sonde_is_killed(sonde, tasks, start):
    process = start(sonde.path, "heap", "-s", tasks, "outliving",
                    stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert process.stdout.readline() == "ready\n"
    process.kill()
    process.wait()
    assert process.communicate(timeout=TIMEOUT_SECONDS)[0] == "done\n"


def test_frequent_signals_without_restart(sonde, tasks):
    heap = Heap(sonde.heap(tasks, "under_signals"))
    assert heap.by_function(TOTAL + LEAKED) == {"produce": (32_000_000, 500_000, 0, 0)}
