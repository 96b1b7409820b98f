"""Heap and copy modes count exactly."""

import collections
import json

import pytest

from harness import PROGRAMS, run, tool, untimed
from heaps import LEAKED, LIBRARY, OWN_PEAK, PEAK, TOTAL, Heap, run_dhat, system_library

pytestmark = untimed

PAGE = 4096


@pytest.fixture(params=["glibc", "jemalloc-linked", "jemalloc-preloaded", "mimalloc-linked",
                        "mimalloc-preloaded"])
def on_allocator(request, build):
    """Makes the command that runs a program on each allocator."""
    name, _, way = request.param.partition("-")

    def command(source, *flags):
        library = system_library(f"lib{name}.so.2") if way else None
        if way == "linked":
            return [build(source, *flags, "-Wl,--no-as-needed", library)]
        return [f"LD_PRELOAD={library}"] * bool(way) + [build(source, *flags)]

    command.allocator = name
    return command


def test_malloc_family(sonde, on_allocator):
    heap = Heap(sonde.heap(*on_allocator("malloc_family.c"), "family"))
    sizes = {"by_malloc": 101, "by_calloc": 102, "by_realloc": 103, "by_reallocarray": 104,
             "by_aligned_alloc": 128, "by_memalign": 106, "by_valloc": 107,
             "by_posix_memalign": 108, "by_strdup": 8, "by_strndup": 4, "of_no_bytes": 1}
    assert {name: heap.under(name) for name in sizes} == {n: (s, 1) for n, s in sizes.items()}
    assert heap.under("main", TOTAL + LEAKED) == (sum(sizes.values()), len(sizes), 0, 0)
    assert heap.totals["mapped"]["total_bytes"] == 0
    assert heap.notes == []


def test_pvalloc(sonde, build):
    heap = Heap(sonde.heap(build("malloc_family.c"), "by_pvalloc"))
    assert heap.by_function(TOTAL + LEAKED) == {"by_pvalloc": (109, 1, 0, 0)}


def test_realloc_stays_with_the_first_site(sonde, on_allocator):
    heap = Heap(sonde.heap(*on_allocator("malloc_family.c"), "resizing"))
    assert heap.under("resized", TOTAL + PEAK + LEAKED) == (300140, 3, 300000, 1, 40, 1)
    assert heap.under("not_resized", TOTAL + LEAKED) == (70, 1, 0, 0)
    # mimalloc returns an empty block where the others free it.
    total = (61, 2) if on_allocator.allocator == "mimalloc" else (60, 1)
    assert heap.under("resized_to_nothing", TOTAL + LEAKED) == (*total, 0, 0)
    assert heap.under("resize") == (0, 0)


def test_the_last_of_equal_peaks_counts_and_each_site_has_its_own(sonde, on_allocator):
    heap = Heap(sonde.heap(*on_allocator("malloc_family.c"), "peaks"), "--under", "main")
    assert heap.by_function(PEAK + OWN_PEAK) == {
        "throughout": (10, 1, 10, 1), "first_peak": (0, 0, 5000, 1),
        "equal_peak": (5000, 1, 5000, 1), "after_peak": (0, 0, 150, 3)}


def test_lifetimes_run_through_realloc_and_until_exit(sonde, build):
    heap = Heap(sonde.heap(build("malloc_family.c"), "lifetimes"))
    one, both, leaked = (heap.under(name, ["lifetimes"])[0]
                         for name in ("over_one_sleep", "over_both_sleeps", "until_exit"))
    sleep_ns = 29_000_000
    assert sleep_ns < one < both - sleep_ns
    assert both <= leaked <= heap.report["duration_ns"]


OPERATOR_FORMS = {"single": (321, 3, 0, 0), "array": (432, 3, 0, 0),
                  "aligned_single": (896, 3, 0, 0), "aligned_array": (7168, 3, 0, 0)}


def operator_figures(heap):
    return {name: heap.under(name, TOTAL + LEAKED) for name in OPERATOR_FORMS}


@pytest.mark.parametrize("flags", [(), ("-DREPLACES",)], ids=["plain", "replaced"])
def test_all_forms_of_new_and_delete(sonde, on_allocator, flags):
    command = [*on_allocator("operator_forms.cc", *flags), "forms"]
    profile = sonde.heap(*command)
    assert operator_figures(Heap(profile)) == OPERATOR_FORMS
    # The program prints how often its own operators were called.
    assert profile.result.stdout == run("env", *command).stdout


def test_failed_new_calls_the_handler_and_throws(sonde, on_allocator):
    command = [*on_allocator("operator_forms.cc"), "failure"]
    if run("env", *command, status=None).returncode != 0:
        pytest.skip("this allocator aborts instead")
    heap = Heap(sonde.heap(*command))
    assert (heap.under("in_handler"), heap.under("after_failure")) == ((66, 2), (44, 1))
    assert heap.totals["total_bytes"] < 100_000


def test_new_in_a_library_of_a_c_program(sonde, build):
    heap = Heap(sonde.heap(build("plugin_host.c"), "keep_loaded",
                           build("operator_forms.cc", *LIBRARY)))
    assert operator_figures(heap) == OPERATOR_FORMS
    assert heap.under("after_failure") == (44, 1)


def test_anonymous_mappings_are_apart_from_the_heap(sonde, build):
    profile = sonde.heap(build("heap_mappings.c"), "anonymous")
    assert Heap(profile).by_function() == {"through_malloc": (1 << 20, 1)}
    mapped = Heap(profile, "--rank", "mapped")
    pages = {"unmapped": (3, 0), "with_hole": (10, 8), "remapped": (20, 20),
             "not_remapped": (2, 2), "opened": (5, 4)}
    assert mapped.by_function(["total_bytes", "exit_bytes"]) == {
        name: (total * PAGE, left * PAGE) for name, (total, left) in pages.items()}
    assert mapped.totals["mapped"] == {
        "total_bytes": 40 * PAGE, "calls": 6, "peak_bytes": 35 * PAGE, "exit_bytes": 34 * PAGE}


@pytest.mark.parametrize("flag", ["-fno-builtin", "-D_FORTIFY_SOURCE=2"])
def test_copies(sonde, build, flag):
    heap = Heap(sonde.heap("--mode", "copy", build("copy_kinds.c", flag)))
    sizes = {"memcpy": 7, "empty_memcpy": 0, "memmove": 6, "mempcpy": 5, "bcopy": 4, "strcpy": 10,
             "stpcpy": 10, "padding_strncpy": 10, "cutting_strncpy": 3, "stpncpy": 10,
             "stopping_memccpy": 5, "whole_memccpy": 9, "wcscpy": 20, "wcsncpy": 20, "wcpncpy": 8,
             "wmemcpy": 12, "wmemmove": 16, "wmempcpy": 4, "strdup": 10}
    assert {n: heap.under(f"by_{n}") for n in sizes} == {n: (s, 1) for n, s in sizes.items()}
    assert heap.figures() == (sum(sizes.values()), len(sizes))


def assert_same_sites_as_dhat(sonde, *command):
    """The two name frames differently, so the sites are matched by their figures."""
    dhat = run_dhat(sonde.directory, *command)
    theirs = collections.Counter((point["tb"], point["tbk"]) for point in dhat["pps"])
    profile = sonde.heap(*command)
    ours = sonde("export", profile.path, "--format", "dhat").stdout
    ours = collections.Counter((point["tb"], point["tbk"]) for point in json.loads(ours)["pps"])
    assert len(theirs) > 10
    assert ours == theirs


def test_same_sites_as_dhat_on_churn(sonde, build):
    assert_same_sites_as_dhat(sonde, build("string_churn.cc"), 1)


def test_same_sites_as_dhat_on_a_real_program(sonde, monkeypatch):
    monkeypatch.setenv("LC_ALL", "C")
    assert_same_sites_as_dhat(
        sonde, tool("sed"), "-E", r"s/([a-z_]+)\((.*)\)/\2 \1/g", PROGRAMS / "heap_tasks.c")
