"""CPython's own frames, mixed with the native ones."""

import collections
import re
import shutil
from pathlib import Path

import pytest

from harness import PROGRAMS, TESTS_ALL_RUNTIMES, UNPRIVILEGED, holds, peer, run, tool, untimed
from heaps import Heap
from live import PIPES, frames_of, reach_gate, record_from_gate, whole_share
from runtimes import line_of
from waiting import total_under, wait_stacks, waiting_section

SYSTEM_PYTHON = "/usr/bin/python3"
MINORS = range(9, 15) if TESTS_ALL_RUNTIMES else (9, 14)
SAMPLERS = {"perf": (), "poll": ("--sampler", "poll")}
SOURCE = "python_cases.py"
SHARES = {"share_60": 0.6, "share_30": 0.3, "share_10": 0.1}


def fetched_python(minor):
    return peer(f"python3.{minor}/bin/python3.{minor}")


@pytest.fixture(params=["system", *MINORS])
def python(request):
    return tool(SYSTEM_PYTHON) if request.param == "system" else fetched_python(request.param)


@pytest.fixture
def script(directory):
    return shutil.copy(PROGRAMS / "python_cases.py", directory)


@pytest.fixture
def library(build):
    return build("python_callee.c", "-shared", "-fPIC")


def check_shares(profile):
    stacks = profile.stacks()
    total_us = total_under(stacks, "shares")
    assert total_us > 900_000
    for name, share in SHARES.items():
        assert total_under(stacks, name) / total_us == pytest.approx(share, abs=0.03), stacks
    assert profile.share("shares", "share_60", "spin", among="share_60") > 0.97
    assert whole_share(profile) >= 0.98
    assert profile.share("_PyEval_EvalFrameDefault", among="shares") == 0


@untimed
@pytest.mark.parametrize("minor", MINORS)
def test_the_layout_is_that_of_the_headers(build, minor):
    headers = fetched_python(minor).parent.parent / f"include/python3.{minor}"
    program = build("python_layout.c", "-w", f"-I{headers}", f"-I{headers}/internal/mimalloc")
    source = Path(__file__).parents[2] / "src/runtimes/python/interpreter.h"
    rows = re.findall(r"(?m)^    \{([\d, ]+)\},$", source.read_text())
    assert run(program).stdout.split() == rows[minor - 9].split(", ")


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_known_shares(sonde, python, script, sampler):
    profile = sonde.record(*SAMPLERS[sampler], python, script, "shares")
    check_shares(profile)
    assert ("Python", line_of(SOURCE, "the call of share_60")) in frames_of(profile, "share_60")
    assert re.search(r"\nCPU\n +\d+% .* spin +python_cases\.py:\d+", profile.summary)


@pytest.mark.parametrize("has_perf", [True, False], ids=["perf", "denied"])
def test_attached_by_an_ordinary_user(sonde, start, script, denying, has_perf):
    prefix = UNPRIVILEGED if has_perf else denying()
    program = reach_gate(start(*prefix, tool(SYSTEM_PYTHON), script, "gated", **PIPES))
    check_shares(record_from_gate(sonde, start, program, prefix=prefix))
    assert program.wait() == 0


def test_started_by_another_program(sonde, script):
    command = f"{tool(SYSTEM_PYTHON)} {script} shares; true"
    check_shares(sonde.record("sh", "-c", command, prefix=UNPRIVILEGED))


def test_no_stack_is_impossible(sonde, python, script, library):
    stacks = sonde.record(python, script, "alternate", library).stacks()
    callers = {"left": "alternate", "right": "alternate", "tiny_native": "left",
               "tiny_plain": "right", "native_work": "tiny_native"}
    # A sample that comes before sonde has found the interpreter has native frames alone.
    assert total_under(stacks, "_PyEval_EvalFrameDefault") < 0.1 * sum(stacks.values())
    for stack in (stack for stack in stacks if "_PyEval_EvalFrameDefault" not in stack):
        own = [name for name in stack if name in callers or name == "alternate"]
        assert all(callers.get(callee) == caller for caller, callee in zip(own, own[1:])), stack
        assert not own or own[0] == "alternate", stack
    assert all(total_under(stacks, name) > 0 for name in callers)


def test_calls_through_c_and_back(sonde, python, script, library):
    stacks = sonde.record(python, script, "through_c", library).stacks()
    chain = ["through_c", "call_back", "called_back", "spin"]
    assert {tuple(name for name in stack if name in chain)
            for stack in stacks if "spin" in stack} == {tuple(chain)}


def test_generators_and_names_beyond_ascii(sonde, python, script):
    profile = sonde.record(python, script, "odd_frames")
    assert profile.share("odd_frames", "generate", "größe_測定", "spin", among="spin") == 1


def test_a_deep_stack_has_every_frame(sonde, python, script):
    stacks = sonde.record(python, script, "deep").stacks()
    whole = {stack: us for stack, us in stacks.items() if "[truncated]" not in stack}
    assert {stack.count("descend") for stack in whole if "spin" in stack} == {901}
    # Only the first has too little room, and it gets no callers that it may not have.
    assert total_under(whole, "spin") > 0.8 * total_under(stacks, "spin")
    assert not any("__libc_start_main" in stack for stack in stacks.keys() - whole.keys()
                   if "spin" in stack)


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_threads_and_children(sonde, script, sampler, method):
    stacks = sonde.record(*SAMPLERS[sampler], tool(SYSTEM_PYTHON), script, "tasks", method).stacks()
    for name in ("in_thread", "in_child"):
        assert total_under(stacks, name, "spin") == pytest.approx(300_000, rel=0.2)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_waits(sonde, python, script, sampler):
    profile = sonde.record(*SAMPLERS[sampler], python, script, "waits")
    stacks = wait_stacks(profile)
    assert sum(us for stack, us in stacks.items() if holds(stack, ["waits", "nap"])) > 280_000
    assert total_under(stacks, "take") > 200_000
    line = line_of(SOURCE, "the sleep")
    assert re.search(rf"sleep .* nap > .*python_cases\.py:{line}\n", profile.summary)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_wait_that_began_before_sonde_knew_of_the_interpreter(sonde, script, sampler):
    command = ("kill -STOP $PPID; (sleep 0.1; kill -CONT $PPID) &"
               f"exec {tool(SYSTEM_PYTHON)} {script} long_nap")
    stacks = wait_stacks(sonde.record(*SAMPLERS[sampler], "sh", "-c", command))
    assert total_under(stacks, "long_nap") > 600_000


def test_threads_have_their_names_and_the_gil_its_holder(sonde, python, script):
    profile = sonde.record(python, script, "named_threads")
    stacks = profile.stacks()
    assert {stack[0] for stack in stacks if "in_thread" in stack} == {"indexer"}
    assert {stack[0] for stack in stacks if "crunch" in stack} == {"größe"}
    waits = waiting_section(profile)
    assert re.search(r"GIL .* answer.* in server .*\n.* while größe .* in .*crunch", waits), waits


@untimed
def test_the_heap_has_small_objects_by_line(sonde, python, script):
    profile = sonde.heap(python, script, "allocate")
    heap = Heap(profile)
    kept_bytes, kept_blocks = heap.under("keep")
    # Each turn makes two objects of over 100 bytes, and a number and a buffer unless it has some.
    assert 2 * 20000 <= kept_blocks <= 5 * 20000 and kept_bytes >= 2 * 20000 * 133
    churned_bytes, churned_blocks = heap.under("churn")
    assert 2 * 3000 <= churned_blocks <= 4 * 3000
    assert churned_bytes == pytest.approx(3000 * 5100, rel=0.02)
    assert f"python_cases.py:{line_of(SOURCE, 'the kept blocks')}" in profile.summary
    assert "PYTHONMALLOC" not in profile.summary


@pytest.mark.parametrize("verb", ["record", "heap"])
def test_native_only(sonde, script, verb):
    profile = sonde.make(verb, "--native-only", tool(SYSTEM_PYTHON), script, "in_thread")
    functions = profile.functions()
    assert "_PyEval_EvalFrameDefault" in functions and "in_thread" not in functions


@untimed
def test_the_program_sees_its_own_environment(sonde):
    command = [tool(SYSTEM_PYTHON), "-c", "import os; print(os.environ); os.system('env | sort')"]
    alone = run(*command, cwd=sonde.directory).stdout
    assert sonde.record(*command).result.stdout == alone


@untimed
def test_lines_far_apart_and_out_of_order(sonde, python, directory):
    """Each block's size tells the line that made it."""
    lines = ["def make(base):", "    for _ in range(2):"]
    for gap, padding in [(0, 0), (1, 0), (2, 150), (130, 0), (300, 90), (5000, 0), (0, 0)]:
        lines += [""] * gap
        lines.append(f"        {'base = base; ' * padding}bytearray(base + {len(lines) + 1}000)")
    wanted = {number for number, line in enumerate(lines, 1) if "bytearray" in line}
    (directory / "lines.py").write_text("\n".join([*lines, "make(1000000)"]))
    bytes_by_line = collections.Counter()
    for site in Heap(sonde.heap(python, "lines.py")).sites:
        for frame in site["stack"]:
            if frame["function"] == "make":
                bytes_by_line[frame["line"]] += site["total_bytes"]
    sizes = {line: total / 2 - 1_000_000 for line, total in bytes_by_line.items() if total > 10_000}
    assert sizes == pytest.approx({line: 1000 * line for line in wanted}, abs=499)
