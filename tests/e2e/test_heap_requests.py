"""One program in all three modes, and client requests."""

import pytest

from harness import PROGRAMS, UNPRIVILEGED, VALGRIND_WITH_HISTOGRAMS, peer, run, tool, untimed
from heaps import LEAKED, LIBRARY, OWN_PEAK, PEAK, TOTAL, Heap, names, run_dhat

pytestmark = untimed

EVENTS = {"heavy_event": (400, 80), "weightless_event": (0, 30)}
SECOND_PLUGIN = ("-DWORK=other_work", "-DFRAME_BYTES=80")


@pytest.fixture(params=["valgrind-header", "c", "c++", "clang", "no-pie"])
def known_blocks(request, build):
    if request.param == "valgrind-header":
        headers = peer("valgrind/bin/valgrind", VALGRIND_WITH_HISTOGRAMS).parents[1] / "include"
        return build("known_blocks.c", "-DWITH_VALGRIND_HEADER", f"-I{headers}")
    compiler = {"c++": "g++", "clang": "clang"}.get(request.param)
    flags = {"no-pie": ["-no-pie", "-O0"], "clang": ["-Dnoipa=noinline"]}.get(request.param, [])
    return build("known_blocks.c", *flags, compiler=compiler)


@pytest.mark.parametrize("prefix", [[], UNPRIVILEGED], ids=["as-is", "unprivileged"])
def test_exact_figures_in_all_modes(sonde, known_blocks, prefix):
    def count(mode):
        return Heap(sonde.heap("--mode", mode, known_blocks, prefix=prefix), "--under", "main")

    heap = count("heap")
    assert heap.by_function(TOTAL + OWN_PEAK + PEAK + LEAKED) == {
        "brief": (63000, 700, 90, 1, 0, 0, 0, 0),
        "at_peak": (12_000_000, 6, 12_000_000, 6, 12_000_000, 6, 0, 0),
        "growing": (600, 3, 400, 1, 0, 0, 0, 0),
        "lost": (3000, 1, 3000, 1, 0, 0, 3000, 1)}
    assert heap.totals["read_bytes"] is None
    assert ["sonde cc" in note for note in heap.notes] == [True]
    assert count("copy").by_function() == {"copy_line": (7500, 25)}
    assert count("ad-hoc").by_function() == EVENTS


@pytest.mark.parametrize("compiler", ["gcc", "g++"])
def test_our_header_works_alone_and_under_valgrind(build, directory, compiler):
    program = build("known_blocks.c", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-Wno-volatile"
                    if compiler == "g++" else "-std=c99", compiler=compiler)
    run(program)
    points = run_dhat(directory, program, at_least=VALGRIND_WITH_HISTOGRAMS)["pps"]
    assert 3000 in [point["tb"] for point in points if "acc" in point]
    # Valgrind aborts on a histogram request in its other modes.
    program = build("known_blocks.c", "-DNO_HISTOGRAM", compiler=compiler)
    points = run_dhat(directory, program, mode="ad-hoc")["pps"]
    assert {(point["tb"], point["tbk"]) for point in points} == set(EVENTS.values())


def test_rust(sonde, directory):
    program = directory / "requests"
    run(tool("rustc"), "-O", "-g", PROGRAMS / "heap_requests.rs", "-o", program)
    assert Heap(sonde.heap("--mode", "ad-hoc", program)).figures() == (280, 40)
    assert Heap(sonde.heap(program)).under("blocks", TOTAL + LEAKED) == (6812, 4, 512, 1)


@pytest.mark.parametrize("flags", [(), ("-Wl,-z,noseparate-code",)], ids=["apart", "data-in-code"])
def test_requests_keep_registers_red_zone_and_defaults(sonde, build, flags):
    program = build("request_state.c", *flags)
    heap = Heap(sonde.heap("--mode", "ad-hoc", program))
    assert heap.figures() == heap.under("main") == (22, 2)
    assert Heap(sonde.heap(program)).figures() == (0, 0)


@pytest.mark.parametrize("mode", ["heap", "ad-hoc"])
def test_library_with_its_constructor_and_destructor(sonde, build, mode):
    plugin = build("heap_plugin.c", *LIBRARY)
    heap = Heap(sonde.heap("--mode", mode, build("plugin_host.c"), "keep_loaded", plugin))
    assert [heap.under(name) for name in ("on_load", "first_work", "on_unload")] == [
        (100, 1), (30, 1), (200, 1)]


@pytest.mark.parametrize("mode", ["heap", "ad-hoc"])
def test_another_library_at_the_same_address(sonde, build, mode):
    first, other = (build("heap_plugin.c", *LIBRARY, *flags) for flags in ((), SECOND_PLUGIN))
    heap = Heap(sonde.heap("--mode", mode, build("plugin_host.c"), "one_after_another",
                           first, other, first))
    assert (heap.under("first_work"), heap.under("other_work")) == ((60, 2), (30, 1))
    assert heap.under("on_load") == (300, 3)
    callers = {tuple(names(site)[names(site).index(site["function"]) + 1:][:3])
               for site in heap.sites if "work" in site["function"]}
    assert callers == {
        ("run_plugin", "use_library", "one_after_another")}


@pytest.mark.parametrize("mode", ["heap", "ad-hoc"])
def test_libraries_come_and_go_while_threads_allocate(sonde, build, mode):
    plugins = [build("heap_plugin.c", *LIBRARY, *flags) for flags in ((), SECOND_PLUGIN)]
    heap = Heap(sonde.heap("--mode", mode, build("plugin_host.c"), "among_threads", *plugins))
    assert heap.under("first_work") == heap.under("other_work") == (3000, 100)
    assert heap.under("counted") == ((320_000, 40_000) if mode == "heap" else (0, 0))
