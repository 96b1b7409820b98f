"""The functions of Node.js, in each of V8's tiers, with no flag."""

import os
import re
import shutil

import pytest

from harness import (PROGRAMS, TESTS_ALL_RUNTIMES, UNPRIVILEGED, peer, peer_version, run, tool,
                     untimed)
from live import PIPES, attach, frames_of, reach_gate
from runtimes import FAST, POLL, check_callers, check_split, cpu_share, line_of
from waiting import total_under, waiting_section

SPLIT = ("split", ["sixty", "thirty", "ten"])
TIERS = {"interpreter": ["--jitless"],
         "baseline": ["--always-sparkplug", "--max-optimized-bytecode-size=0"],
         "optimized": ["--no-turbo-inlining"], "inlined": []}


@pytest.fixture(params=[18, 20, 22, 24, 26] if TESTS_ALL_RUNTIMES else [24])
def node(request):
    return peer(f"node{'' if request.param == 24 else request.param}/bin/node", (request.param,))


@pytest.fixture
def script(directory):
    return shutil.copy(PROGRAMS / "cases.js", directory)


@pytest.mark.parametrize("options", [FAST, POLL], ids=["perf", "poll"])
def test_known_shares_of_inlined_functions(sonde, node, script, options):
    profile = sonde.record(*options, node, script, "split", 2)
    check_split(profile, *SPLIT)
    assert ("JIT", line_of("cases.js", "line of split")) in frames_of(profile, "split")
    line = line_of("cases.js", "line of sixty")
    assert re.search(rf"\nCPU\n.* sixty +cases.js:{line} +from split", profile.summary)
    assert {path.name for path in sonde.directory.iterdir()} == {profile.path.name, "cases.js"}


def check_node_callers(profile):
    parse = next(name for name in profile.functions() if "::Builtin_JsonParse(" in name)
    check_callers(profile, "alternate", {
        "toLeft": "alternate", "left": "toLeft", "leftLeaf": "left", parse: "leftLeaf",
        "toRight": "alternate", "right": "toRight", "rightLeaf": "right"}, parse)


@pytest.mark.parametrize("flags", TIERS.values(), ids=list(TIERS))
def test_no_stack_is_impossible(sonde, node, script, flags):
    if peer_version(node)[0] == 24:
        flags = [*flags, "--no-maglev-inlining"]  # it keeps no record of what that tier inlines
    check_node_callers(sonde.record(*FAST, node, *flags, script, "alternate", 1))


@pytest.mark.parametrize("has_perf", [True, False], ids=["perf", "denied"])
def test_attached_by_an_ordinary_user(sonde, start, script, denying, has_perf):
    prefix = UNPRIVILEGED if has_perf else denying()
    program = reach_gate(start(*prefix, tool("node"), script, "split", 2, **PIPES))
    check_split(attach(sonde, start, "-p", program.pid, prefix=prefix).finish(), *SPLIT)
    assert program.wait() == 0


def test_a_worker_thread_under_a_shell(sonde, node, script):
    check_split(sonde.record("sh", "-c", f"{node} {script} worker 1; true"), *SPLIT)


def test_names_beyond_ascii_and_closures_without_one(sonde, node, script):
    stacks = sonde.record(node, script, "names", 0.3).stacks()
    closure = f"(anonymous:{line_of('cases.js', 'line of the closure')})"
    assert total_under(stacks, "(top level)", "測る", closure, "sixty") == total_under(
        stacks, "sixty") > 0


def test_waits_are_at_the_users_function(sonde, node, script):
    waits = waiting_section(sonde.record(node, script, "block", 0.6))
    assert re.search(r" pause > execFileSync", waits), waits


def test_the_share_of_the_collector(sonde, node, script):
    profile = sonde.record(node, script, "churn", 1)
    assert cpu_share(profile, "(garbage collection)") > 15 and cpu_share(profile, "churn") > 1


@untimed
def test_the_program_sees_its_own_environment(sonde, node):
    command = [node, "-p", "JSON.stringify([process.env, process.execArgv])"]
    options = {"env": {**os.environ, "NODE_OPTIONS": "--max-old-space-size=99"}}
    alone = run(*command, cwd=sonde.directory, **options).stdout
    assert sonde.record(*command, **options).result.stdout == alone
