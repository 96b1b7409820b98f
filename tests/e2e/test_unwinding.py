"""Stacks are whole and true, or else say that they are not."""

import platform

import pytest

from harness import PROGRAMS, UNPRIVILEGED, run, tool
from live import whole_share

x86_64_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="written for x86-64")
NO_CFI = ("-g0", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")


def library_and_client(build, source, *flags, compiler="gcc"):
    library = build(source, "-DLIBRARY", "-shared", "-fPIC", *flags, compiler=compiler)
    return build(source, "-DCLIENT", str(library), *flags, compiler=compiler)


@x86_64_only
@pytest.mark.parametrize("chain", [("realigned",), ("on_r12", "spoils_r12")], ids=lambda c: c[0])
def test_unusual_rules(sonde, build, chain):
    program = build("odd_frames.c")
    assert "DW_CFA_def_cfa_expression (DW_OP_breg6" in run(tool("readelf"), "-wf", program).stdout
    profile = sonde.record(program, chain[0])
    assert profile.share("main", *chain, "leaf", among="leaf") > 0.99


@x86_64_only
@pytest.mark.parametrize("flags", [(), ("-static",)], ids=["dynamic", "static"])
@pytest.mark.parametrize("kind", ["signal", "signal_on_own_stack"])
def test_a_handler_is_shown_above_what_it_interrupted(sonde, build, kind, flags):
    stacks = sonde.record(build("odd_frames.c", *flags), kind).stacks()
    in_handler = [stack for stack in stacks if "handler" in stack]
    assert in_handler
    for stack in in_handler:
        *callers, _trampoline = stack[:stack.index("on_timer")]
        assert callers[-3:] == ["main", "interrupted", "one_instruction"], stack


@x86_64_only
@pytest.mark.parametrize("flags", [(), ("-fno-omit-frame-pointer",)], ids=["cfi", "frame-pointers"])
@pytest.mark.parametrize("kind", ["descend", "wide"])
def test_a_stack_deeper_than_the_copy_is_completed_or_marked(sonde, build, kind, flags):
    profile = sonde.record(build("odd_frames.c", *flags), kind)
    stacks = [stack for stack in profile.stacks() if "leaf" in stack]
    whole = [stack for stack in stacks if "main" in stack]
    assert len({stack.count(kind) for stack in whole}) == 1
    for stack in set(stacks) - set(whole):
        assert set(stack[1:stack.index("leaf")]) == {"[truncated]", kind}
        assert stack[1] == "[truncated]"


@x86_64_only
def test_recursion_is_counted_exactly(sonde, build):
    stacks = sonde.record(build("odd_frames.c"), "descend_a_little").stacks()
    assert {stack.count("descend") for stack in stacks if "leaf" in stack} == {101}


@x86_64_only
@pytest.mark.parametrize("prefix", [[], UNPRIVILEGED], ids=["as-is", "unprivileged"])
def test_the_vdso_is_named_and_has_callers(sonde, build, prefix):
    profile = sonde.record(build("odd_frames.c"), "read_clock", prefix=prefix)
    assert profile.share("main", "read_clock") > 0.9
    in_vdso = [entry for entry in profile.report()["functions"] if entry["module"] == "[vdso]"]
    hottest = max(in_vdso, key=lambda entry: entry["total"])
    assert "clock_gettime" in hottest["name"] and hottest["total"] > 50_000


@pytest.mark.parametrize("flags", [
    (), ("-Wl,-z,now",), ("-fuse-ld=lld",), ("-fuse-ld=mold",),
    pytest.param(("-fcf-protection", "-Wl,-z,ibtplt"), marks=x86_64_only),
], ids=" ".join)
def test_plt_stubs_have_their_caller(sonde, build, flags):
    for flag in flags:
        if flag.startswith("-fuse-ld="):
            tool(flag.replace("-fuse-ld=", "ld."))
    profile = sonde.record("-r", 4000, library_and_client(build, "stub_calls.c", *flags))
    assert profile.share("main", "call_often", "empty@plt", among="empty@plt") == 1


@pytest.mark.parametrize("linker", ["bfd", "lld", "mold"])
def test_shared_libraries_of_every_linker(sonde, build, linker):
    tool(f"ld.{linker}")
    program = library_and_client(build, "gated.c", f"-fuse-ld={linker}", compiler="clang")
    assert sonde.record(program, 150).share("main", "gated_work") > 0.9


def test_frame_pointers_serve_where_there_is_no_cfi(sonde, build):
    profile = sonde.record(build("spin.c", *NO_CFI, "-fno-omit-frame-pointer"), 200)
    assert profile.share("main", "outer", "middle", "hot", among="hot") > 0.99
    assert whole_share(profile) > 0.95


def test_with_neither_no_caller_is_invented(sonde, build):
    profile = sonde.record(build("spin.c", *NO_CFI, "-fomit-frame-pointer"), 200)
    true_callers = ("main", "outer", "middle", "hot")
    endings = {stack[1:stack.index("hot") + 1] for stack in profile.stacks() if "hot" in stack}
    assert endings
    for found in endings:
        assert found[-4:] == true_callers or (
            found[0] == "[truncated]" and found[1:] == true_callers[1 - len(found):])


def test_the_compiler(sonde, directory):
    (directory / "a.cc").write_text("#include <iostream>\n#include <map>\nstd::map<int, int> a;")
    profile = sonde.record(tool("g++"), "-O2", "-c", "a.cc")
    assert {"cc1plus"} <= {thread["name"] for thread in profile.report()["threads"]}
    assert whole_share(profile) >= 0.95


def test_python(sonde):
    script = "import json\nfor _ in range(30): json.loads(json.dumps(list(map(str, range(50000)))))"
    profile = sonde.record("--native-only", tool("/usr/bin/python3"), "-c", script)
    assert whole_share(profile) >= 0.95
    assert profile.share("_PyEval_EvalFrameDefault") > 0.7


def test_rust(sonde, directory):
    run(tool("rustc"), "-O", "-g", PROGRAMS / "word_counts.rs", cwd=directory)
    profile = sonde.record("./word_counts")
    assert whole_share(profile) >= 0.95
    assert profile.share("word_counts::main", "word_counts::count_words") > 0.9
