"""A program under sonde does what it does alone."""

import functools
import os
import random
import re
import shutil
import sys
import time

import pytest

from harness import (PROGRAMS, TIMEOUT_SECONDS, UNPRIVILEGED, needs_perf, needs_root, run, tool,
                     untimed)
from linkages import LINKAGES, POLL, build_linked
from live import PIPES, Recording, attach, prose
from waiting import total_under

pytestmark = untimed

SEED = int(os.environ.get("SONDE_TEST_SEED", 1))
VERBS = [pytest.param(("record", "--sampler", "perf"), "dynamic", marks=needs_perf, id="perf"),
         pytest.param(("heap",), "dynamic", id="heap"),
         *(pytest.param(("record", *POLL), linkage, id=f"poll-{linkage}") for linkage in LINKAGES)]


@pytest.fixture(scope="module")
def blocking_calls(build):
    """The command, and the log that it gives alone."""
    @functools.cache
    def command_and_log(linkage, seed, step_count):
        command = (build_linked(build, "blocking_calls.c", linkage), seed, step_count, 2)
        log = run(*UNPRIVILEGED, *command).stdout
        assert all(moved == size for moved, size in re.findall(r"(?m)^[^s].*: (\S+) of (\d+)", log))
        assert log.count("\n") == 2 * step_count + 1 and not re.search("early|late", log)
        return command, log

    return command_and_log


@pytest.mark.parametrize("verb, linkage", VERBS)
def test_blocking_calls_give_the_same_log(sonde, blocking_calls, verb, linkage):
    command, log = blocking_calls(linkage, SEED, 150)
    profile = sonde.make(*verb, *command, prefix=UNPRIVILEGED)
    assert profile.result.stdout == log
    assert verb == ("heap",) or total_under(profile.stacks(), "compute") > 500_000


@pytest.mark.parametrize("verb, linkage", VERBS)
def test_killing_sonde_at_random_moments_changes_nothing(sonde, start, blocking_calls, verb,
                                                         linkage):
    moments = random.Random(SEED)
    command, log = blocking_calls(linkage, SEED + 1, 25)
    for _ in range(6):
        process = Recording(sonde, start, *verb[1:], "sh", "-c", 'echo; exec "$@"', "sh", *command,
                            verb=verb[0], prefix=UNPRIVILEGED, **PIPES).process
        assert process.stdout.readline() == "\n"
        # Mostly early, when threads are getting their timers.
        time.sleep(0.25 * moments.random() ** 2)
        process.kill()
        assert process.stdout.read() == log


@pytest.mark.parametrize("linkage", ["dynamic", "static"])
def test_attaching_and_being_killed_changes_nothing(sonde, start, blocking_calls, linkage):
    moments = random.Random(SEED)
    command, log = blocking_calls(linkage, SEED, 150)
    program = start(*UNPRIVILEGED, *command, **PIPES)
    first = attach(sonde, start, *POLL, "-p", program.pid, "-d", 0.5, prefix=UNPRIVILEGED)
    assert total_under(first.finish().stacks(), "compute") > 0
    while program.poll() is None:
        recording = Recording(sonde, start, *POLL, "-p", program.pid, prefix=UNPRIVILEGED)
        time.sleep(0.15 * moments.random())
        recording.process.kill()
    assert program.communicate(timeout=TIMEOUT_SECONDS)[0] == log


@pytest.mark.parametrize("linkage", ["dynamic", "static"])
@pytest.mark.parametrize("case", [
    "short_waits", "ignored_signals", "handled_signals", "long_transfers", "stopped_child",
    "sleeper_is_left_alone", "exec_from_thread", "main_ends_first", "children_of_another_thread",
    "children_of_a_busy_thread"])
def test_nothing_that_a_tracer_would_change(sonde, build, denying, case, linkage):
    program = build_linked(build, "unnoticed.c", linkage)
    profile = sonde.record("--rate", 4000, program, case, prefix=denying())
    assert profile.report()["exit_status"] == 0


@pytest.mark.parametrize("linkage", ["dynamic", "static", "musl"])
@pytest.mark.parametrize("case", re.findall(r"(?m)^  CASE\((\w+)\)",
                                            (PROGRAMS / "own_signals.c").read_text()))
def test_nothing_that_a_timer_signal_would_change(sonde, build, denying, case, linkage):
    profile = sonde.record(build_linked(build, "own_signals.c", linkage), case, prefix=denying())
    assert total_under(profile.stacks(), "work") > 150_000


def test_io_uring_without_libc_is_not_interrupted(sonde, build, denying):
    profile = sonde.record(build("own_signals.c", "-DRAW_IO_URING"), "io_uring", prefix=denying())
    assert total_under(profile.stacks(), "work") > 150_000


@pytest.mark.parametrize("linkage", LINKAGES)
@pytest.mark.parametrize("settings", [[], ["LD_PRELOAD="], ["A=1", "LD_PRELOAD=libm.so.6", "B=2"]])
def test_a_child_has_the_environment_that_it_was_given(sonde, build, denying, linkage, settings):
    command = ["env", "-i", *settings, build_linked(build, "print_environment.c", linkage)]
    assert sonde.record(*command, prefix=denying()).result.stdout == run(*command).stdout


def test_the_programs_own_preload_stays(sonde, denying):
    script = "echo $LD_PRELOAD; grep -c libm.so.6 /proc/self/maps; env | grep -c ^SONDE_; true"
    words = sonde.record("LD_PRELOAD=libm.so.6", "sh", "-c", script,
                         prefix=denying()).result.stdout.split()
    assert words[0] == "libm.so.6" and int(words[1]) > 0
    assert int(words[2]) == sum(name.startswith("SONDE_") for name in os.environ)


LOCK_AND_EXECUTE = """
import fcntl, os
fd = os.open("grep", os.O_RDONLY)
os.set_inheritable(fd, True)
fcntl.lockf(fd, fcntl.LOCK_SH)
os.execv("./grep", ["grep", "-c", f"READ {os.getpid()} ", "/proc/locks"])
"""


def test_a_lock_on_the_file_that_is_executed_is_kept(sonde, denying):
    shutil.copy(tool("grep"), sonde.directory)
    profile = sonde.record("/usr/bin/python3", "-c", LOCK_AND_EXECUTE, prefix=denying())
    assert profile.result.stdout == "1\n"


@needs_root
def test_the_loader_is_not_sent_for_a_library_that_it_cannot_reach(sonde):
    home = sonde.directory / "private"
    home.mkdir(0o700)
    for path in [sonde.path, *sonde.path.parent.glob("libsonde-*.so")]:
        shutil.copy(path, home)
    result = run(home / "sonde", "record", "-s", *POLL, *UNPRIVILEGED, "sh", "-c", "echo 1 >&2",
                 cwd=home)
    assert result.stderr.startswith("1\n")


@pytest.mark.parametrize("compiler, sanitizer", [
    ("gcc", "address"), ("clang", "address"), ("gcc", "thread"), ("clang", "thread"),
    ("clang", "memory"), ("gcc", "leak"), ("gcc", "undefined")])
def test_a_sanitized_program_runs_and_is_sampled(sonde, build, denying, compiler, sanitizer):
    command = [build("shares.c", f"-fsanitize={sanitizer}", compiler=compiler), 50, 2]
    if run(*command, status=None).returncode != 0:
        pytest.skip("this sanitizer does not work here")
    profile = sonde.record(*command, prefix=denying())
    assert float(profile.result.stdout) > 0 and "Sanitizer" not in profile.summary
    assert profile.share("share_60") > 0.3


def test_strace_sees_the_same_calls_and_no_signal(sonde, build, denying):
    command = [tool("strace"), "-qq", "-e", "trace=openat,timer_create", "-o", "/dev/fd/1",
               build("spin.c"), 100]
    script = ["sh", "-c", '"$@" | cat', "sh", *command]
    alone = run(*UNPRIVILEGED, *script).stdout
    assert "libc.so" in alone
    assert sonde.record(*script, prefix=denying()).result.stdout == alone


def test_gdb_runs_its_program_to_a_breakpoint(sonde, build, denying):
    result = sonde.record(tool("gdb"), "-nx", "-batch", "-ex", "break hot", "-ex", "run", "-ex",
                          "delete", "-ex", "continue", "--args", build("spin.c"), 100,
                          prefix=denying()).result
    assert "Breakpoint 1, hot" in result.stdout and "exited normally" in result.stdout


@needs_root
def test_a_set_user_id_program_has_its_rights(sonde):
    program = shutil.copy(shutil.which("id"), sonde.directory)
    os.chmod(program, 0o4755)
    if run(*UNPRIVILEGED, program, "-u").stdout != "0\n":
        pytest.skip("the file system ignores set-user-ID bits")
    for command in ([program, "-u"], ["sh", "-c", f"{program} -u"]):
        assert sonde.record(*POLL, *command, prefix=UNPRIVILEGED).result.stdout == "0\n"


def test_a_limit_on_address_space_stays_the_programs(sonde, denying):
    script = f"ulimit -v 700000; {sys.executable} -c 'print(len(bytes(600 << 20)))'"
    assert sonde.record("sh", "-c", script, prefix=denying()).result.stdout == f"{600 << 20}\n"


def test_a_stopped_sonde_does_not_hold_the_program_up(sonde, start):
    script = "echo; read go; for i in $(seq 1500); do /bin/true; done; echo finished; read go"
    recording = Recording(sonde, start, *POLL, "sh", "-c", script, **PIPES)
    process = recording.process
    assert process.stdout.readline() == "\n"
    run("kill", "-STOP", process.pid)
    print(file=process.stdin, flush=True)
    assert process.stdout.readline() == "finished\n"
    run("kill", "-CONT", process.pid)
    print(file=process.stdin, flush=True)
    assert "some short threads or processes are missing" in prose(recording.finish())


def test_java_copies_whole_files(sonde, denying):
    profile = sonde.record(tool("java"), "-XX:-UsePerfData",
                           shutil.copy(PROGRAMS / "FileCopy.java", sonde.directory),
                           prefix=denying())
    assert profile.result.stdout == "20 whole\n"


@pytest.mark.parametrize("flags", [(), ("-buildmode=pie",)], ids=["static", "pie"])
def test_go_copies_whole_files(sonde, build, denying, flags):
    # Go's own signals could cut a copy short.
    profile = sonde.record("GODEBUG=asyncpreemptoff=1", build("file_copy.go", *flags),
                           prefix=denying())
    assert profile.result.stdout == "40 whole\n"
    assert total_under(profile.stacks(), "main.compute") > 0


@pytest.mark.parametrize("flags", [(), ("-buildmode=pie",)], ids=["static", "pie"])
def test_go_survives_its_own_sandbox(sonde, build, denying, flags):
    profile = sonde.record(build("sandboxed.go", *flags), prefix=denying())
    assert profile.result.stdout == "0\n"
    assert total_under(profile.stacks(), "main.compute") > 0
    assert "seccomp filter of its own" in prose(profile)
