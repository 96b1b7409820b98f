"""Generated code is named from jitdumps and perf maps, and marker files become spans."""

import os
import platform
import shutil
from pathlib import Path

import pytest

from harness import PROGRAMS, UNPRIVILEGED, peer, run, tool
from live import (PIPES, attach, frames_of, open_gate, prose, reach_gate, record_from_gate, tracks,
                  whole_share)
from margins import about_ms

# Keeps perf maps from piling up in /tmp.
TIDY = "--unlink-aux-files"
# A runtime is then treated as one of an unknown version is, or one in an imported recording.
NATIVE = "--native-only"


@pytest.fixture
def jit(build):
    if platform.machine() != "x86_64":
        pytest.skip("it generates x86-64 code")
    return build("tiny_jit.c")


def test_a_jitdump_gives_names_lines_and_callers(sonde, jit):
    profile = sonde.record(jit, "load", "first", "run")
    assert profile.functions()["first"]["total"] == about_ms(100)
    # On the few instructions before its frame is set up, generated code loses its caller.
    assert profile.share("main", "run_code", "first", among="first") > 0.97
    assert "script.js:42" in profile.summary
    assert len(list(sonde.directory.glob("jit-*.dump"))) == 1


def test_code_that_moves_and_addresses_that_are_reused(sonde, jit):
    profile = sonde.record(jit, *"load first run load second run move run load third run".split())
    totals = {name: profile.functions()[name]["total"] for name in ("first", "second", "third")}
    assert totals == {"first": about_ms(100), "second": about_ms(200), "third": about_ms(100)}


@pytest.mark.parametrize("polls", [False, True], ids=["default", "polling"])
def test_unwinding_records_give_the_callers_of_code_without_a_frame_pointer(
        sonde, jit, denying, polls):
    """The second function takes the place of the first, with another size of frame."""
    steps = "bare small 24 run bare large 56 run move fork run".split()
    profile = sonde.record(jit, *steps, prefix=denying() if polls else ())
    for name in ("small", "large"):
        assert profile.share("main", "run_code", name, "called_back", among=name) > 0.97


@pytest.mark.parametrize("how", ["load", "map"])
def test_a_fork_keeps_its_parents_generated_code(sonde, jit, how):
    profile = sonde.record(TIDY, jit, how, "inherited", "fork", "run")
    assert profile.functions()["inherited"]["total"] == about_ms(100)


def test_a_perf_map_with_bad_lines(sonde, jit):
    bad_lines = os.fsdecode(b"\n\r\n\xff\xfe nonsense\n12 zz name\n")
    profile = sonde.record(TIDY, jit, "map", "with spaces\r", "run", "text", bad_lines,
                           "map", os.fsdecode(b"bad\xffbyte"), "run")
    for name in ("with spaces", "bad\ufffdbyte"):
        assert profile.functions()[name]["total"] == about_ms(100)
    assert profile.report()["damage"]["bad_lines"] == 2


@pytest.mark.parametrize("how", ["load", "map"])
def test_code_from_before_an_attach(sonde, jit, start, how):
    program = reach_gate(start(jit, how, os.fsdecode(b"old\xff"), "gate", "run", **PIPES))
    profile = record_from_gate(sonde, start, program, TIDY)
    assert profile.functions()["old\ufffd"]["total"] == about_ms(100)


@pytest.mark.parametrize("prefix", [[], UNPRIVILEGED], ids=["as-is", "unprivileged"])
def test_a_jitdump_that_its_runtime_has_deleted(sonde, jit, start, prefix):
    program = reach_gate(start(*prefix, jit, "load", "first", "unlink", "gate", "run", **PIPES))
    profile = record_from_gate(sonde, start, program, prefix=prefix)
    assert profile.functions()["first"]["total"] == about_ms(100)


def test_the_files_of_a_process_that_runs_on_are_read(sonde, jit, start):
    program = reach_gate(start(jit, "gate", "map", "late", "run", "gate", **PIPES))
    recording = attach(sonde, start, TIDY, "-p", program.pid)
    open_gate(program)
    reach_gate(program)
    recording.process.terminate()
    assert recording.finish().functions()["late"]["total"] == about_ms(100)


def test_many_runtimes_under_a_low_limit_on_files(sonde, jit):
    script = f"for i in $(seq 150); do {jit} load unused; done; {jit} load last run"
    profile = sonde.record("sh", "-c", script, prefix=[tool("prlimit"), "--nofile=100:"])
    assert profile.functions()["last"]["total"] == about_ms(100)


def test_names_give_categories(sonde, jit):
    expected = {"JS:~slow": ("slow", "Interpreter"), "JS:*fast": ("fast", "JIT"),
                "py::f:a.py": ("py::f:a.py", "Python"), "Wasm: add": ("add", "Wasm")}
    profile = sonde.record(jit, *(word for name in expected for word in ("load", name, "run")))
    for name, category in expected.values():
        assert {found for found, _ in frames_of(profile, name)} == {category}


def test_markers_for_compiled_functions(sonde, jit):
    profile = sonde.record("--jit-markers", jit, "load", "first", "run", "load", "second")
    first, second = [(text, start) for _, name, text, start, _ in profile.markers()
                     if name == "JitFunctionAdd"]
    assert (first[0], second[0]) == ("first", "second")
    assert 0 < first[1] < second[1] - 99


def test_markers_follow_their_process_through_exec_and_onto_a_reused_track(sonde, jit):
    script = f"i=0; while [ $i -lt 50000 ]; do i=$((i+1)); done; exec {jit} load first run"
    profile = sonde.record("--jit-markers", "--reuse-threads", "--iteration-count", 2,
                           "sh", "-c", script)
    assert [thread for thread, name, *_ in profile.markers()
            if name == "JitFunctionAdd"] == ["tiny_jit"] * 2


def test_equal_functions_of_reused_processes_are_shared(sonde, jit):
    profile = sonde.record("--reuse-threads", "--iteration-count", 3, jit, "load", "same", "run")
    assert len(tracks(profile)) == 1
    assert [entry["total"] for entry in profile.report()["functions"]
            if entry["name"] == "same"] == [about_ms(300)]


def test_aux_files_can_be_deleted(sonde, jit, build):
    script = f"{build('spans.c')} '\n'; exec {jit} load first run map second run"
    profile = sonde.record("--unlink-aux-files", "sh", "-c", script)
    assert {"first", "second"} <= profile.functions().keys()
    assert "first phase" in [name for _, name, *_ in profile.markers()]
    assert list(sonde.directory.iterdir()) == [profile.path]
    assert not Path(f"/tmp/perf-{tracks(profile)[0]['tid']}.map").exists()


def test_aux_files_are_sought_in_a_given_directory(sonde, jit, start, directory):
    program = reach_gate(start(jit, "map", "moved", "gate", "run", **PIPES))
    shutil.move(f"/tmp/perf-{program.pid}.map", directory)
    profile = record_from_gate(sonde, start, program, "--aux-file-dir", directory)
    assert profile.functions()["moved"]["total"] == about_ms(100)


def test_code_that_nothing_describes(sonde, jit):
    profile = sonde.record(jit, "run")
    assert profile.share("run_code", "[unnamed JIT code]") > 0.8
    assert "jitdump" in profile.summary


def test_coreclr_asks_dotnet_for_names(sonde):
    assert sonde.record("--coreclr", "printenv", "DOTNET_PerfMapEnabled").result.stdout == "1\n"


@pytest.mark.parametrize("separator, bad_lines", [("\r\n\r\n\n", 0), ("\n9 x\n5 4 back\n", 2)])
def test_marker_files(sonde, build, separator, bad_lines):
    profile = sonde.record(build("spans.c"), separator)
    spans = {name: (start, end) for _, name, _, start, end in profile.markers() if name != "mmap"}
    assert list(spans) == ["first phase", "second phase"]
    for name, (start_ms, end_ms) in spans.items():
        during = profile.functions("--from", start_ms / 1000, "--to", end_ms / 1000)
        assert during[name.replace(" ", "_")]["total"] > 0.9 * during["main"]["total"]
    assert profile.report()["damage"]["bad_lines"] == bad_lines


@pytest.fixture(params=["system", "peer"])
def node(request):
    return tool("node") if request.param == "system" else peer("node/bin/node")


def share_of_calls(profile, caller, callee):
    """Of all the weight, that under both in turn. A runtime adds places and types to names."""
    stacks = profile.stacks()
    return sum(weight for stack, weight in stacks.items()
               if any(caller in outer and callee in inner
                      for outer, inner in zip(stack, stack[1:]))) / sum(stacks.values())


@pytest.mark.parametrize("flag", ["--perf-prof", "--perf-basic-prof"])
def test_node(sonde, node, flag):
    profile = sonde.record(NATIVE, TIDY, node, flag, "--no-turbo-inlining", "--no-use-osr",
                           "--interpreted-frames-native-stack", PROGRAMS / "busy.js")
    assert share_of_calls(profile, "outerLoop", "innerLoop") > 0.5
    assert whole_share(profile) >= 0.95
    assert "\ufffd" not in profile.summary
    assert "has no names" not in prose(profile)


def test_node_without_a_flag_is_told_which(sonde, node):
    assert "--perf-prof" in sonde.record(NATIVE, node, PROGRAMS / "busy.js").summary


JAVA_MAP = ("-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit")


@pytest.fixture(scope="module")
def java(session_directory):
    run(tool("javac"), "-d", session_directory / "classes", PROGRAMS / "Busy.java")
    return [tool("java"), "-cp", session_directory / "classes", "-XX:-Inline"]


def test_java(sonde, java):
    profile = sonde.record(NATIVE, TIDY, *java, *JAVA_MAP, "-XX:+PreserveFramePointer", "Busy")
    assert share_of_calls(profile, "", "Busy.innerLoop") > 0.5
    assert share_of_calls(profile, "Busy.outerLoop", "Busy.innerLoop") > 0.1
    assert whole_share(profile) >= 0.95
    assert "-XX:" not in " ".join(profile.report()["notes"])


@pytest.mark.parametrize("flags, missing", [
    ((), "-XX:+DumpPerfMapAtExit"), (JAVA_MAP, "-XX:+PreserveFramePointer")
])
def test_java_without_a_flag_is_told_which(sonde, java, flags, missing):
    notes = sonde.record(NATIVE, TIDY, *java, *flags, "Busy").report()["notes"]
    assert " ".join(notes).count(missing) == 1
