"""What goes round the agent's hooks is counted all the same, or is said to be missing."""

import os
import re
import shutil

import pytest

from harness import UNPRIVILEGED, one_line, peer, run, tool, untimed
from heaps import LEAKED, LIBRARY, Heap, system_library
from live import prose

pytestmark = untimed


@pytest.mark.parametrize("allocator", [None, "libjemalloc.so.2"], ids=["glibc", "jemalloc"])
@pytest.mark.parametrize("how", ["deepbind", "dlmopen"])
def test_a_plugin_that_finds_libc_first(sonde, build, how, allocator):
    plugin = build("isolated_plugin.c", "-DPLUGIN", *LIBRARY)
    preload = [f"LD_PRELOAD={system_library(allocator)}"] if allocator else []
    heap = Heap(sonde.heap(*preload, build("isolated_plugin.c"), how, plugin, prefix=UNPRIVILEGED))
    assert heap.under("plugin_leaks", LEAKED) == (3 * 7000, 3 * 7)
    assert heap.under("plugin_tidies") == (3 * 500, 3)
    assert heap.under("plugin_tidies", LEAKED) == (0, 0)
    assert heap.notes == []
    if how == "deepbind" and not allocator:
        assert heap.under("hand_over") == (3 * 50000, 3)
        assert heap.under("hand_over", LEAKED) == (0, 0)
        mapped = heap.totals["mapped"]
        assert (mapped["total_bytes"], mapped["exit_bytes"]) == (3 * 4096, 0)


def test_a_plugin_of_a_host_that_looks_nothing_up(sonde, build):
    plugin = build("isolated_plugin.c", "-DPLUGIN", "-Wl,-init,plugin_leaks", *LIBRARY)
    heap = Heap(sonde.heap(build("open_deep.c"), plugin))
    assert heap.under("plugin_leaks", LEAKED) == (7000, 7)


def test_every_program_that_is_not_counted_is_named_or_numbered(sonde, build, directory):
    for number in range(11):
        shutil.copy(build("spin.c", "-static"), directory / f"static{number}")
    notes = Heap(sonde.heap("sh", "-c", "for one in ./static*; do $one 0; done")).notes
    assert sum("is statically linked" in note for note in notes) == 8
    assert "Not counted: 3 more programs." in notes


def test_functions_that_are_looked_up_in_libc(sonde, build):
    heap = Heap(sonde.heap(build("isolated_plugin.c"), "handle", "libc.so.6"))
    assert heap.under("use_handle") == (53000, 2)
    assert heap.under("use_handle", LEAKED) == (3000, 1)


@pytest.mark.parametrize("call", ["system", "popen"])
def test_a_shell_command_after_clearenv(sonde, build, call):
    program = build("bare_shell.c")
    command = [program, call, f"""echo "$0 $#" 'a  "b"' \\'; {program}\nexit 7"""]
    profile = sonde.heap(*command, status=7, prefix=UNPRIVILEGED)
    assert profile.result.stdout == run(*command, status=7).stdout == """sh 0 a  "b" '\n"""
    heap = Heap(profile)
    assert heap.under("child_leaks", LEAKED) == (3000000, 1)
    assert heap.notes == []


def test_a_shell_command_with_no_room_for_the_agent_runs_and_is_noted(sonde, build):
    profile = sonde.heap(build("bare_shell.c"), "system", "echo ran #" + "'" * 40000)
    assert profile.result.stdout == "ran\n"
    assert "Not counted: bare_shell has dropped the agent" in prose(profile)


@pytest.mark.parametrize("engine", ["agent", "valgrind"])
def test_a_go_program_is_sent_to_its_own_profiler(sonde, engine):
    program = peer("go/bin/go").resolve().with_name("gofmt")
    environment = dict(os.environ)
    if engine == "valgrind":
        environment["VALGRIND"] = str(peer("valgrind/bin/valgrind"))
    result = sonde("heap", "-s", "--engine", engine, program, status=1, env=environment)
    assert "Go's heap profiler" in one_line(result.stderr) and "--engine" not in result.stderr


def test_java_objects_are_said_to_be_missing(sonde):
    profile = sonde.heap(tool("java"), "-Xint", "-version")
    assert "Not counted: the JVM has a heap of its own for Java objects" in prose(profile)


def test_a_line_is_split_among_the_callers_that_matter(sonde, build):
    summary = sonde.heap(build("malloc_wrapper.c")).summary
    rows = re.findall(r"(\d+)%.* checked .* from (\w+)", summary.split("AT THE PEAK")[0])
    assert rows == [("60", "load"), ("30", "parse"), ("10", "elsewhere")]
