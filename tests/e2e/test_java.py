"""The JVM's interpreted, compiled and inlined methods, with no flag."""

import re

import pytest

from harness import PEERS, PROGRAMS, TESTS_ALL_RUNTIMES, UNPRIVILEGED, peer, run, tool
from live import PIPES, attach, frames_of, reach_gate
from runtimes import FAST, POLL, check_callers, check_split, cpu_share, line_of
from waiting import total_under, waiting_section

SPLIT = ("Cases.split", ["Cases.sixty", "Cases.thirty", "Cases.ten"])
NATIVE_METHOD = "java.lang.Runtime.totalMemory"
CALLERS = {"Cases.left": "Cases.alternate", "Cases.leftLeaf": "Cases.left",
           NATIVE_METHOD: "Cases.leftLeaf",
           "Cases.right": "Cases.alternate", "Cases.rightLeaf": "Cases.right"}


@pytest.fixture(scope="module")
def classes(session_directory):
    path = session_directory / "java-cases"
    run(tool("javac"), "--release", 17, "-d", path, PROGRAMS / "Cases.java")
    return path


@pytest.fixture(params=["system", 21, 25] if TESTS_ALL_RUNTIMES else ["system"])
def java(request, classes):
    version = request.param
    path = tool("java") if version == "system" else peer(f"java{version}/bin/java", (version,))
    return [path, "-cp", classes]


@pytest.mark.parametrize("options", [FAST, POLL], ids=["perf", "poll"])
def test_known_shares_of_inlined_methods(sonde, java, options):
    profile = sonde.record(*options, *java, "Cases", "split", 2)
    check_split(profile, *SPLIT)
    assert ("JIT", line_of("Cases.java", "line of split")) in frames_of(profile, "Cases.split")
    line = line_of("Cases.java", "line of sixty")
    first_row = rf"\nCPU\n.* Cases.sixty +Cases.java:{line} +from Cases.split"
    assert re.search(first_row, profile.summary)
    assert "-XX:" not in profile.summary
    assert profile.result.stdout == "\n" and list(sonde.directory.iterdir()) == [profile.path]


@pytest.mark.parametrize("flag", ["-Xint", "-XX:TieredStopAtLevel=1", "-XX:-Inline", "-Xmixed"])
def test_no_stack_is_impossible(sonde, java, flag):
    profile = sonde.record(*FAST, *java, flag, "Cases", "alternate", 1)
    check_callers(profile, "Cases.alternate", CALLERS, NATIVE_METHOD)


def test_lines_of_the_interpreter(sonde, java):
    profile = sonde.record(*java, "-Xint", "Cases", "split", 0.5)
    line = line_of("Cases.java", "line of sixty")
    assert ("Interpreter", line) in frames_of(profile, "Cases.sixty")
    assert f"Cases.java:{line} " in profile.summary


@pytest.mark.parametrize("has_perf", [True, False], ids=["perf", "denied"])
def test_attached_by_an_ordinary_user(sonde, start, classes, denying, has_perf):
    """This JVM records safepoints only. With G1, each of the inlined loops has one."""
    prefix = UNPRIVILEGED if has_perf else denying()
    program = reach_gate(start(*prefix, tool("java"), "-XX:+UseG1GC", "-cp", classes, "Cases",
                               "split", 2, **PIPES))
    profile = attach(sonde, start, "-p", program.pid, prefix=prefix).finish()
    check_split(profile, *SPLIT)
    assert "-XX:+DebugNonSafepoints" in profile.summary
    assert program.wait() == 0


def test_without_exact_debug_information_no_method_gets_the_time_of_another(sonde, java):
    profile = sonde.record(*java, "-XX:+UnlockDiagnosticVMOptions", "-XX:-DebugNonSafepoints",
                           "-XX:+UseSerialGC", "Cases", "split", 1)
    stacks = profile.stacks()
    for name, share in zip(SPLIT[1], (0.6, 0.3, 0.1)):
        assert total_under(stacks, name) < (share + 0.08) * total_under(stacks, SPLIT[0])
    assert total_under(stacks, SPLIT[0], "java.lang.System.nanoTime") < 50_000


def test_a_stack_that_is_deeper_than_a_sample(sonde, java):
    stacks = sonde.record(*java, "Cases", "deep", 1).stacks()
    whole = {stack: us for stack, us in stacks.items() if "[truncated]" not in stack}
    assert {stack.count("Cases.descend") for stack in whole if "Cases.sixty" in stack} == {1501}


@pytest.mark.parametrize("kind", ["monitor", "lock"])
def test_locks_are_at_the_users_method_and_a_queue_is_idle(sonde, java, kind):
    waits = waiting_section(sonde.record(*java, "Cases", kind, 1))
    assert re.search(r"^  lock .* Cases.handle .* in worker .*\n.* slept in Cases.refresh", waits,
                     re.M), waits
    assert not re.search(r"^  lock .*Cases.consume", waits, re.M), waits


@pytest.mark.parametrize("collector", ["G1", "Serial", "Parallel"])
def test_the_share_of_the_collector(sonde, java, collector):
    profile = sonde.record(*java, f"-XX:+Use{collector}GC", "-Xmx200m", "Cases", "churn", 1)
    own_us = total_under(profile.stacks(), "Cases.main")
    outside_percent = 100 - 100 * own_us / profile.report()["total"]
    assert cpu_share(profile, "(garbage collection)") > max(outside_percent - 15, 20)
    assert cpu_share(profile, "Cases.churn") > 1


def test_the_share_of_the_compilers(sonde, java):
    profile = sonde.record(*java, "-Xcomp", "-XX:TieredStopAtLevel=1", "Cases", "split", 0)
    report = profile.report()
    compilers_us = sum(thread["total"] for thread in report["threads"]
                       if "Compiler" in thread["name"])
    wanted = pytest.approx(100 * compilers_us / report["total"], abs=1)
    assert 20 < cpu_share(profile, "(JIT compilation)") == wanted


@pytest.mark.skipif(not TESTS_ALL_RUNTIMES, reason="./dev test-runtimes fetches it")
def test_an_unknown_version_has_native_frames_and_says_so(sonde, directory):
    javac = PEERS / "java8/bin/javac"
    (directory / "Empty.java").write_text("class Empty {}")
    profile = sonde.record(javac, "Empty.java")
    assert "Java 8 has native frames only" in profile.summary
    assert "[java]" not in [module["name"] for module in profile.report()["modules"]]
