"""`--engine valgrind` is right with the system's Valgrind too, or says what that lacks."""

from pathlib import Path

import pytest

from harness import VALGRIND_WITH_HISTOGRAMS, peer, peer_version, tool, untimed
from heap_sites import INCLUDE
from heaps import Heap, names
from live import prose

pytestmark = untimed


@pytest.fixture(params=["system", "peer"], autouse=True)
def valgrind(request, monkeypatch):
    path = Path(tool("valgrind")) if request.param == "system" else peer("valgrind/bin/valgrind")
    monkeypatch.setenv("VALGRIND", str(path))
    return path


def test_stacks_end_where_the_agents_do(sonde, build):
    def innermost(profile):
        return {(names(site)[0], site["total_bytes"])
                for site in Heap(profile, "--under", "main").sites}

    program = build("report_sites.c", INCLUDE)
    assert innermost(sonde.heap("--engine", "valgrind", program)) == innermost(sonde.heap(program))


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_histogram_is_made_or_said_to_be_missing(sonde, build, valgrind, compiler):
    program = build("access_sites.c", INCLUDE, compiler=compiler)
    profile = sonde.heap("--engine", "valgrind", program)
    (site,) = [site for site in Heap(profile).sites if site["total_bytes"] == 4096]
    is_able = peer_version(valgrind) >= VALGRIND_WITH_HISTOGRAMS
    assert (site["histogram"] is not None) == is_able
    assert ("Histograms need 3.21" in prose(profile)) != is_able


@pytest.mark.parametrize("dwarf", ["-gdwarf-4", "-gdwarf-5"])
def test_inlined_calls_are_shown_or_said_to_be_missing(sonde, build, dwarf):
    profile = sonde.heap("--engine", "valgrind", build("inlined_malloc.c", dwarf, compiler="clang"))
    is_shown = Heap(profile).under("inlined_allocation") == (777, 1)
    assert is_shown != ("-gdwarf-4" in prose(profile))
    assert is_shown or dwarf == "-gdwarf-5"


def test_a_program_of_musl_is_counted(sonde, build):
    program = build("inlined_malloc.c", compiler="musl-gcc")
    assert Heap(sonde.heap("--engine", "valgrind", program)).figures() == (777, 1)


def test_a_child_of_musl_is_counted_or_named(sonde, build):
    program = build("inlined_malloc.c", compiler="musl-gcc")
    heap = Heap(sonde.heap("--engine", "valgrind", "sh", "-c", f"{program}; true"))
    is_named = any(f"{program} is not linked with glibc" in note for note in heap.notes)
    assert (heap.under("inlined_allocation") == (777, 1)) != is_named
