"""The agent's stacks are whole."""

import pytest

from harness import holds, untimed
from heaps import Heap, names

pytestmark = untimed


@pytest.fixture(params=["-O2", "-O0"])
def walk(request, sonde, build):
    return lambda scenario: Heap(sonde.heap(build("heap_stacks.c", request.param), scenario))


def blocks_by_stack(heap):
    """By the functions inside main, innermost first."""
    assert heap.report["truncated"] == 0
    assert {names(site)[-1] for site in heap.sites} == {"_start"}
    return {tuple(names(s)[:names(s).index("main")]): s["total_blocks"] for s in heap.sites}


def test_a_hundred_frames(walk):
    assert blocks_by_stack(walk("deep")) == {("leaf", *["recurse"] * 100, "deep"): 1}


def test_alloca_and_realigned_frames(walk):
    assert blocks_by_stack(walk("odd_frames")) == {
        ("leaf", "with_alloca", "realigned", "odd_frames"): 4}


def test_signal_handler_on_either_stack(walk):
    (stack, count), = blocks_by_stack(walk("in_handler")).items()
    assert (stack[:2], stack[-2:], count) == (("leaf", "handler"), ("interrupted", "in_handler"), 2)


def test_coroutine(walk):
    heap = walk("switching")
    assert (heap.under("coroutine"), heap.under("main")) == ((50, 5), (5, 5))
    assert heap.report["truncated"] == 0


def test_two_callers_reach_the_same_depth(walk):
    inner = ("leaf", "recurse", "recurse", "recurse", "shared")
    assert blocks_by_stack(walk("two_callers")) == {
        (*inner, "left", "two_callers"): 200, (*inner, "right", "two_callers"): 100}


def test_thread_with_the_smallest_stack(walk):
    assert walk("small_stack").under("on_small_stack") == (30, 3)


def test_endless_recursion_is_cut_and_still_counted(sonde, build):
    profile = sonde.heap(build("heap_stacks.c"), "very_deep")
    report = profile.report()
    assert (report["heap"]["total_bytes"], report["heap"]["total_blocks"]) == (1_000_000, 100_000)
    assert 0 < report["truncated"] < 95_000
    assert profile.path.stat().st_size < 2_000_000


@pytest.mark.parametrize("version", [4, 5])
def test_call_that_ends_an_inlined_function(sonde, build, version):
    profile = sonde.heap(build("heap_stacks.c", f"-gdwarf-{version}"), "inlining")
    stack, = profile.stacks()
    assert holds(stack, ("main", "inlining", "ends_in_call"))
    site, = Heap(profile).sites
    with open(site["stack"][0]["file"]) as source:
        assert "return malloc(10)" in source.readlines()[site["stack"][0]["line"] - 1]
