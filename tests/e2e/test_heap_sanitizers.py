"""A program with a sanitizer runs as it does alone, and makes the same reports."""

import os
import re
import sys

import pytest

from harness import run, untimed
from heaps import LEAKED, Heap, system_library

pytestmark = untimed

NAMES = {"address": "AddressSanitizer", "leak": "LeakSanitizer", "thread": "ThreadSanitizer",
         "memory": "MemorySanitizer"}
MISTAKES = {"address": ["overflow", "leak"], "leak": ["leak"], "thread": ["race"],
            "memory": ["uninitialized"]}
BUILDS = [
    *((compiler, kind, ()) for compiler in ("gcc", "g++", "clang", "clang++") for kind in NAMES
      if kind != "memory" or "clang" in compiler),
    ("gcc", "address", ("-static-libasan",)), ("gcc", "leak", ("-static-liblsan",)),
    ("g++", "thread", ("-static-libtsan",)), ("g++", "address", ("-Wl,-z,now", "-no-pie")),
    ("gcc", "address", ("-DOWN_OPTIONS",))]

# PR_SET_MDWE: no page may be both written and run, as under systemd's MemoryDenyWriteExecute.
DENY_WRITE_EXECUTE = [sys.executable, "-c", """import ctypes, os, sys
if ctypes.CDLL(None).prctl(65, 1, 0, 0, 0) == 0: os.execvp(sys.argv[1], sys.argv[1:])
sys.exit(1)"""]


@pytest.fixture
def sanitized(build):
    def build_sanitized(compiler, kind, *flags):
        # Without frame pointers, a sanitizer may walk on into the strings of the environment.
        program = build("sanitized.c", f"-fsanitize={kind}", "-w", "-fno-omit-frame-pointer",
                        *flags, compiler=compiler)
        if run(program, "correct", status=None).returncode != 0:
            pytest.skip(f"-fsanitize={kind} of {compiler} does not work here")
        return program

    return build_sanitized


def without_addresses(report):
    """Also without pids, and without the dump of the memory around an address."""
    report = report.partition("Shadow bytes around")[0]
    return re.sub(r"0x[0-9a-f]+|==\d+==|[pt]id=\d+", "", report)


def assert_runs_as_alone(sonde, *command, **options):
    """Returns the profile, and the sanitizer's report."""
    alone = run(*command, status=None, **options)
    profile = sonde.heap("--", *command, status=alone.returncode, **options)
    assert profile.result.stdout == alone.stdout
    report = without_addresses(alone.stderr)
    assert without_addresses(profile.summary).startswith(report)
    assert "libsonde" not in profile.summary
    return profile, report


@pytest.mark.parametrize("compiler, kind, flags", BUILDS, ids=lambda value: "".join(value))
def test_status_output_and_reports_are_the_same(sonde, sanitized, compiler, kind, flags):
    program = sanitized(compiler, kind, *flags)
    for prefix in [], ["sh", "-c", '"$@"; exit $?', "sh"]:
        profile, report = assert_runs_as_alone(sonde, *prefix, program, "correct")
        note, = Heap(profile).notes
        assert report == "" and note.startswith(f"Not counted: {program}") and NAMES[kind] in note
    mistakes = MISTAKES[kind] + ["mismatch"] * (kind == "address" and "++" in compiler)
    for mistake in mistakes:
        assert "SUMMARY" in assert_runs_as_alone(sonde, program, mistake)[1]


@pytest.mark.parametrize("compiler", ["gcc", "g++", "clang", "clang++"])
def test_undefined_behavior_sanitizer_is_counted(sonde, sanitized, compiler):
    profile, report = assert_runs_as_alone(sonde, sanitized(compiler, "undefined"), "undefined")
    heap = Heap(profile)
    assert "signed integer overflow" in report and heap.notes == []
    sizes = {site["total_bytes"] for site in heap.sites}
    assert sizes >= ({5, 20} if "++" in compiler else {5})


def test_the_users_options_hold(sonde, sanitized):
    options = {**os.environ, "ASAN_OPTIONS": "verify_asan_link_order=1:exitcode=7"}
    profile, _ = assert_runs_as_alone(sonde, sanitized("gcc", "address"), "leak", env=options)
    assert profile.result.returncode == 7


@pytest.mark.parametrize("preload", ["{}", "{}:$LD_PRELOAD"])
def test_a_preloaded_runtime(sonde, build, preload):
    setting = preload.format(system_library("libasan.so"))
    program = build("sanitized.c", "-w")
    profile, report = assert_runs_as_alone(
        sonde, "sh", "-c", f"LD_PRELOAD={setting} {program} leak; exit $?")
    note, = Heap(profile).notes
    assert "SUMMARY" in report and f"{program} is run with AddressSanitizer" in note


def test_another_library_in_the_way_still_fails_the_check(sonde, sanitized):
    command = ["env", "LD_PRELOAD=libresolv.so.2", sanitized("gcc", "address"), "correct"]
    assert "does not come first" in assert_runs_as_alone(sonde, *command)[1]


def test_where_code_may_not_be_made_writable(sonde, sanitized):
    if run(*DENY_WRITE_EXECUTE, "true", status=None).returncode != 0:
        pytest.skip("the kernel has no PR_SET_MDWE")
    command = [*DENY_WRITE_EXECUTE, sanitized("g++", "address"), "mismatch"]
    assert "alloc-dealloc-mismatch" in assert_runs_as_alone(sonde, *command)[1]


def test_what_it_starts_is_counted(sonde, sanitized, build):
    child = [build("heap_tasks.c"), "in_child"]
    heap = Heap(sonde.heap(sanitized("gcc", "address"), "starting", *child))
    assert heap.under("in_child") == (300, 1)


def test_blocks_that_its_exec_ends_are_no_leaks(sonde, sanitized):
    heap = Heap(sonde.heap("sh", "-c", f"exec {sanitized('gcc', 'address')} correct"))
    assert heap.figures() > (0, 0) == heap.figures(LEAKED)
