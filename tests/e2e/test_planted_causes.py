"""The default summary names the planted cause, or says that it cannot, and never names another."""

import re
import shutil

import pytest

from harness import PROGRAMS, UNPRIVILEGED, needs_perf, run, tool

pytestmark = needs_perf


def lock_row(waiter, cause, kind="lock"):
    """Without wake-up events and on a busy machine, timing may not tell who woke the waiter."""
    return (rf"^  {kind} .*{waiter}.*\n(    .*\n)?"
            rf"    (\S+ of the lock time while .*{cause}|for .* the waker is not known)")


def out_of_balance(count, function):
    return rf"Out of balance: of {count} threads that run .*{function}"


NO_LOCK = r"^  (lock|barrier) "
# What must be found, and what must not.
CAUSES = {
    ("c", "helper_of_two_callers"): (
        [r"^  lock .*consult.* in reader x2 .*\n    \S+ of the lock time .* rebuild > rest",
         r"^  sleep .* rebuild > rest .*in keeper", r"^  sleep .* cool_down > rest"],
        r"lock time.*cool_down"),
    ("c", "two_locks"): (
        [r"^  lock .*consult.*\n    .* slept in rebuild > rest",
         r"^  lock .*append.*\n    .* slept in rotate > rest"],
        r"consult.*\n(    .*\n)?    .*rotate|append.*\n(    .*\n)?    .*rebuild"),
    ("c", "semaphore_of_one"): ([lock_row("with_database", "query > rest")], "idle.*with_database"),
    ("c", "turnstile"): (
        [lock_row("enter_gate", "query > rest") + "|enter_gate may wait for work"], None),
    # Of its 4 s, a few ms are true waits for the queue's mutex if the feeder is preempted with it.
    ("c", "idle_pool"): ([r"CPU\n.*grind", r"idle, not counted: stand_by [3-9]\.\d+ s"],
                         NO_LOCK + r" *(\d{3} ms|\S+ s) .*stand_by"),
    ("c", "uneven_barrier"): (
        [out_of_balance(2, "relax"), lock_row("solver", "relax", "barrier")], None),
    ("c", "late_writer"): ([r"^  network or pipe .*open_channel"], r"^  disk .*open_channel"),
    ("c", "slow_backend"): ([r"^  network or pipe .*call_backend"], "idle.*call_backend"),
    ("c", "hot_helper"): ([r"digest .* [67]\d% from sign"], r"digest .*  from sign"),
    ("c", "sleeps_through_wrappers"): (
        [r"^  sleep .* retry > \.\.\. > rest.*\n(.*\n)?  sleep .* throttle > \.\.\. > rest"], None),
    ("cc", "pool_of_one"): ([lock_row("open_session", "export_all")], "idle.*open_session"),
    ("cc", "busy_writer"): ([lock_row("search", "reindex")], None),
    ("cc", "limiter_of_one"): ([lock_row("ping", "upload")], "idle.*ping"),
    ("cc", "triangle"): ([out_of_balance(2, "sum_row"), r"^  barrier "], None),
    ("cc", "serial_part"): ([r"CPU\n(.*\n)?.*prepare"], "Out of balance"),
    ("cc", "uneven_chunks"): ([out_of_balance(3, "encode")], NO_LOCK),
    ("rs", "mutex"): ([lock_row("bump", r"flush > \S*rest")], r"lock time.*cool_down"),
    ("rs", "rwlock"): ([lock_row("look_up", r"reload > \S*rest")], r"lock time.*cool_down"),
    ("rs", "iterators"): ([r"CPU\n.*score"], None),
    ("rs", "idle_channel"): ([r"^  sleep .*rest", "idle, not counted"], NO_LOCK),
}


@pytest.fixture(scope="module")
def planted(build, session_directory):
    def program_in(language):
        if language != "rs":
            return build(f"planted.{language}", *["-std=c++20", "-fopenmp"] * (language == "cc"))
        path = session_directory / "planted"
        if not path.exists():
            run(tool("rustc"), "-O", "-g", "--edition=2021", PROGRAMS / "planted.rs", "-o", path)
        return path

    return program_in


@pytest.mark.parametrize("language, case", CAUSES)
def test_the_summary_names_the_cause(sonde, planted, language, case):
    summary = sonde.record(planted(language), case, prefix=UNPRIVILEGED).summary
    wanted, wrong = CAUSES[language, case]
    for pattern in wanted:
        assert re.search(pattern, summary, re.M), summary
    assert not wrong or not re.search(wrong, summary, re.M), summary


PYTHON_THREADS = """
import queue, threading, time
lock, jobs, end = threading.Lock(), queue.Queue(), time.monotonic() + 0.7
def repeat(step):
    while time.monotonic() < end: step()
def hold():
    with lock: time.sleep(0.04)
    time.sleep(0.01)
def use():
    with lock: pass
    time.sleep(0.001)
def compute(): sum(i for i in range(10000))
def feed():
    time.sleep(0.02)
    jobs.put(1)
def consume():
    jobs.get()
    time.sleep(0.001)
for step in [{}]: threading.Thread(target=repeat, args=[step], daemon=True).start()
time.sleep(0.8)
"""


@pytest.mark.parametrize("steps, wanted, wrong", [
    ("hold, use, use, use", r"^  lock .* use > ", r"^  GIL "),
    ("compute, compute", r"^  GIL ", r"^  lock .*(PyThread|sem_wait)"),
    ("feed, consume, consume, consume", "idle, not counted: consume", r"^  lock .*consume")])
def test_python(sonde, steps, wanted, wrong):
    summary = sonde.record(tool("/usr/bin/python3"), "-c", PYTHON_THREADS.format(steps)).summary
    assert re.search(wanted, summary, re.M) and not re.search(wrong, summary, re.M), summary


def test_a_java_lock_that_threads_pass_around(sonde):
    source = shutil.copy(PROGRAMS / "Contended.java", sonde.directory)
    run(tool("javac"), source)
    summary = sonde.record(tool("java"), "Contended").summary
    assert re.search(r"^  lock .* Contended\..*lock", summary, re.M), summary


def test_read_and_write_stay_apart_in_a_libc_that_shares_their_code(sonde, build):
    program = build("ping_pong.c", "-static", "-fasynchronous-unwind-tables", compiler="musl-gcc")
    profile = sonde.record(program, 30_000)
    assert {"read", "write"} <= set(profile.functions())
    # A sample in the helper's assembly has no caller that could take its place.
    whole = [stack for stack in profile.stacks() if "[truncated]" not in stack]
    assert not [name for stack in whole for name in stack if "syscall_cp" in name or name == "sccp"]
