"""Programs run as they do alone, or sonde says why it cannot count them."""

import os
import re
import shutil
import sys

import pytest

from harness import PROGRAMS, UNPRIVILEGED, needs_root, one_line, peer, run, timed, tool, untimed
from heaps import LEAKED, LIBRARY, TOTAL, Heap, system_library

pytestmark = untimed

PYTHON_JOB = """
import hashlib, json, subprocess, threading
thread = threading.Thread(target=lambda: print(hashlib.sha1(b"x" * 9999).hexdigest()))
thread.start(), thread.join()
print(json.dumps(subprocess.check_output(["echo", "child"], text=True)))
"""
NODE_JOB = """
const rows = Array.from({length: 50000}, (_, i) => ({i, text: "row" + i}));
console.log(require("zlib").gzipSync(JSON.stringify(rows)).length);
console.log(require("child_process").execSync("echo child").toString());
"""
BASH_JOB = """
declare -A seen
for word in $(seq 50); do seen[$word]=$(echo "$word" | tr 0-9 a-j); done
sort <(printf '%s\\n' "${seen[@]}") | tail -3; no-such-command 2>/dev/null || echo "$?"
"""
GIT_JOB = """
cd "$(mktemp -d -p .)" && git init -q . && seq 1000 >file && git add file &&
git -c user.name=a -c user.email=a@example.org commit -qm first && git gc -q &&
git log --stat --format=%T
"""
REAL_PROGRAMS = {
    "python3": lambda: [sys.executable, "-c", PYTHON_JOB],
    "g++": lambda: [tool("g++"), "-O1", "-S", "-o", "-", PROGRAMS / "operator_forms.cc"],
    "node": lambda: [peer("node/bin/node"), "-e", NODE_JOB],
    "git": lambda: tool("git") and ["sh", "-c", GIT_JOB],
    "bash": lambda: [tool("bash"), "-c", BASH_JOB],
}


@pytest.mark.parametrize("name, mode", [
    *((name, "heap") for name in REAL_PROGRAMS), ("python3", "copy"), ("bash", "copy")])
def test_real_programs_have_the_same_output(sonde, name, mode):
    command = REAL_PROGRAMS[name]()
    profile = sonde.heap("--mode", mode, "--", *command)
    assert profile.result.stdout == run(*command, cwd=sonde.directory).stdout != ""
    report = profile.report()
    assert report["heap"]["total_blocks"] > 500
    assert report["truncated"] < report["samples"] / 100
    assert not any(report["damage"].values())
    notes = [note.split(",")[0] for note in report["notes"] if not note.startswith("JIT code")]
    assert notes == (["Not counted: Node.js has a heap of its own for JavaScript objects"]
                     if name == "node" else [])


def test_ldd(sonde):
    command = [tool("ldd"), tool("bash")]
    profile = sonde.heap(*command)
    libraries = [set(re.findall(r"(\S+) =>", result.stdout))
                 for result in (profile.result, run(*command))]
    assert libraries[0] == libraries[1] != set()


def test_dlopen_keeps_the_callers_runpath(sonde, build, directory):
    host = build("plugin_host.c", "-Wl,--enable-new-dtags,-rpath,$ORIGIN/sub")
    host = shutil.copy(host, directory)
    (directory / "sub").mkdir()
    shutil.copy(build("heap_plugin.c", *LIBRARY), directory / "sub" / "libplugin.so")
    assert Heap(sonde.heap(host, "keep_loaded", "libplugin.so")).under("first_work") == (30, 1)


def test_allocations_before_main_and_for_thread_locals(sonde, build):
    plugin = build("heap_plugin.c", *LIBRARY)
    heap = Heap(sonde.heap(build("early_blocks.c", "-Wl,--no-as-needed", plugin)))
    assert heap.under("before_constructors", TOTAL + LEAKED) == (111, 2, 0, 0)
    assert (heap.under("in_constructor"), heap.under("on_load")) == ((12, 1), (100, 1))
    assert heap.under("in_thread", TOTAL + LEAKED) == (512, 1, 0, 0)


def test_a_library_that_also_asks_to_start_first(sonde, build):
    plugin = build("heap_plugin.c", *LIBRARY, "-Wl,-z,initfirst", "-DWORK=w", "-DFRAME_BYTES=8")
    heap = Heap(sonde.heap(build("early_blocks.c", "-Wl,--no-as-needed", plugin)))
    assert (heap.under("in_constructor"), heap.under("on_unload")) == ((12, 1), (200, 1))


def test_the_file_does_not_grow_with_the_calls(sonde, build):
    profile = sonde.heap(build("malloc_family.c"), "many")
    assert Heap(profile).figures() == (480_000_000, 20_000_000)
    assert profile.path.stat().st_size < 50_000


def test_a_program_with_its_own_libunwind(sonde, build):
    program = build("operator_forms.cc", "-Wl,--no-as-needed", system_library("libunwind.so.8"))
    heap = Heap(sonde.heap(program, "failure"), "--under", "main")
    assert (heap.under("in_handler"), heap.under("after_failure")) == ((66, 2), (44, 1))


def test_the_agent_needs_libc_alone_and_exports_only_hooks(sonde):
    def defined(path):
        lines = run(tool("nm"), "-D", "--defined-only", path).stdout.splitlines()
        return {line.split()[-1].partition("@")[0] for line in lines}

    agent = sonde.path.parent / "libsonde-agent.so"
    needed = re.findall(r"NEEDED.*\[(.*)\]", run(tool("readelf"), "-d", agent).stdout)
    assert set(needed) - {"ld-linux-x86-64.so.2"} == {"libc.so.6"}
    others = defined(agent) - defined(system_library("libc.so.6"))
    hooks = r"_Z(nw|na|dl|da).*|free(_aligned)?_sized|sonde_(connect_access_hooks|attach_1)"
    assert [name for name in others if not re.fullmatch(hooks, name)] == []


@timed
def test_a_mapped_file_is_no_heap(sonde, build):
    profile = sonde.heap(build("heap_mappings.c"), "of_file")
    heap = Heap(profile)
    assert (heap.figures(), heap.totals["mapped"]["total_bytes"], heap.notes) == ((0, 0), 0, [])
    assert re.search(r"kB anonymous, and (6[7-9]|7\d) MB of files", profile.summary)


@timed
def test_rss_that_no_allocation_explains(sonde, build):
    note, = Heap(sonde.heap(build("heap_mappings.c"), "by_brk")).notes
    assert "far more than its allocations explain" in note


def test_own_allocator(sonde, build):
    assert "has its own allocator built in" in sonde.heap(build("own_malloc.c")).summary


@pytest.mark.parametrize("flag", ["-static", "-static-pie"])
def test_unreachable_program_is_refused(sonde, build, flag):
    result = sonde("heap", "-s", build("known_blocks.c", flag), status=None)
    assert result.returncode != 0 and "statically linked" in one_line(result.stderr)
    assert not (sonde.directory / "profile.json.gz").exists()


def test_static_child_is_named(sonde, build):
    program = build("known_blocks.c", "-static")
    note, = Heap(sonde.heap("sh", "-c", f"{program}; true")).notes
    assert f"{program} is statically linked" in note and "--engine valgrind" in note


@needs_root
def test_setuid_program_is_refused(sonde, build, directory):
    if os.statvfs(directory).f_flag & os.ST_NOSUID:
        pytest.skip("the file system ignores setuid")
    program = shutil.copy(build("known_blocks.c"), directory)
    os.chmod(program, 0o4755)
    result = sonde("heap", "-s", program, prefix=UNPRIVILEGED, status=None)
    assert result.returncode != 0 and "setuid" in one_line(result.stderr)
