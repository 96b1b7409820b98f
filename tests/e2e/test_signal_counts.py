"""Each signal reaches the program as often as it would without sonde."""

import contextlib
import ctypes
import os
import re
import select
import shutil
import signal
import subprocess
import time
import types
from pathlib import Path
from signal import SIGCONT, SIGHUP, SIGINT, SIGRTMIN, SIGTERM, SIGUSR1, SIGUSR2

import pytest

from harness import (SANITIZER, TIMEOUT_SECONDS, UNPRIVILEGED, Sonde, peer, run, tool, untimed,
                     wait_until)
from live import PIPES, Recording, attach, launch_to_gate, reach_gate, stat_fields

pytestmark = untimed

# sonde passes signals on in order, so any second copy of an earlier one comes before this.
LAST = SIGRTMIN + 20
NOT_PASSED_ON = {signal.SIGKILL, signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU,
                 signal.SIGCHLD, signal.SIGBUS}
FAULTS = {signal.SIGSEGV, signal.SIGFPE, signal.SIGILL}


def children_of(pid):
    return [int(child) for path in Path(f"/proc/{pid}/task").glob("*/children")
            for child in path.read_text().split()]


def has_ended(pid):
    try:
        return stat_fields(pid)[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def wait_until_taken(pid):
    """The kernel merges a signal with one of its number that is still pending."""
    status = Path(f"/proc/{pid}/status")
    wait_until(lambda: "ShdPnd:\t0000000000000000" in status.read_text(), "the signal to be taken")


class Logged:
    """signal_log.c under sonde."""

    def __init__(self, recording):
        self.recording = recording
        self.process = recording.process
        self.sonde_pid = self.process.pid
        self.pid = int(self.read_line())

    def read_line(self):
        line, output = b"", self.process.stdout.fileno()
        while not line.endswith(b"\n"):
            assert select.select([output], [], [], TIMEOUT_SECONDS)[0], "no signal came"
            line += os.read(output, 1) or pytest.fail("the program has ended")
        return line

    def next_signal(self):
        number, value = map(int, self.read_line().split())
        return (number, value) if value else number

    def signals(self):
        """All that have come or are on their way."""
        os.kill(self.sonde_pid, LAST)
        return list(iter(self.next_signal, LAST))

    def finish(self, status=7):
        self.process.stdin.close()
        assert self.process.stdout.read() == ""
        return self.recording.finish(status)


@pytest.fixture
def launch(sonde, start, build):
    def launch_logged(*arguments, options=(), **settings):
        return Logged(Recording(sonde, start, *options, build("signal_log.c"), *arguments, **PIPES,
                                **settings))

    return launch_logged


@pytest.fixture(params=["record", "unprivileged", "heap", "valgrind"])
def each_way(request, monkeypatch):
    if request.param == "valgrind":
        monkeypatch.setenv("VALGRIND", str(peer("valgrind/bin/valgrind")))
    return {"record": {}, "unprivileged": {"prefix": UNPRIVILEGED}, "heap": {"verb": "heap"},
            "valgrind": {"verb": "heap", "options": ["--engine", "valgrind"]}}[request.param]


each_target = pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["sonde", "group"])


@each_target
def test_each_signal_arrives_once(launch, each_way, send):
    logged = launch(**each_way)
    for number in (SIGUSR1, signal.SIGALRM, SIGRTMIN, SIGHUP, SIGINT, SIGTERM):
        send(logged.sonde_pid, number)
        assert logged.signals() == [number]
    assert logged.finish().path.exists()


@each_target
def test_every_signal_that_can_be_caught(launch, send):
    # A sanitized sonde keeps the faults for its reports.
    kept = NOT_PASSED_ON | (FAULTS if SANITIZER else set())
    numbers = sorted(number for number in signal.valid_signals() - kept if number < LAST)
    logged = launch()
    for number in numbers:
        send(logged.sonde_pid, number)
    assert sorted(logged.signals()) == numbers
    logged.finish()


@each_target
@pytest.mark.parametrize("number", [signal.SIGALRM, signal.SIGXCPU, SIGRTMIN + 1], ids=str)
def test_a_signal_that_kills_the_program_does_not_lose_the_profile(sonde, start, send, number):
    recording = launch_to_gate(sonde, start, "sh", "-c", "echo; exec sleep 600")
    send(recording.process.pid, number)
    assert recording.finish(128 + number).report()["exit_status"] == 128 + number


@each_target
def test_repeated_signals_all_arrive(launch, send):
    logged = launch()
    for _ in range(50):
        send(logged.sonde_pid, SIGRTMIN)
    assert logged.signals() == [SIGRTMIN] * 50
    for _ in range(5):
        send(logged.sonde_pid, SIGUSR1)
        assert logged.next_signal() == SIGUSR1
    assert logged.signals() == []


def test_a_signal_to_the_group_does_not_hide_the_next_to_sonde(launch):
    logged = launch()
    os.killpg(logged.sonde_pid, SIGUSR1)
    assert logged.signals() == [SIGUSR1]
    os.kill(logged.sonde_pid, SIGUSR1)
    assert logged.signals() == [SIGUSR1]


def test_nor_does_one_to_sondes_children(launch):
    logged = launch()
    for pid in children_of(logged.sonde_pid):
        os.kill(pid, SIGUSR1)
    assert logged.signals() == [SIGUSR1]
    os.kill(logged.sonde_pid, SIGUSR1)
    assert logged.signals() == [SIGUSR1]


def test_the_value_of_sigqueue_is_kept(launch):
    logged = launch()
    assert ctypes.CDLL(None).sigqueue(logged.sonde_pid, SIGRTMIN, ctypes.c_void_p(42)) == 0
    assert logged.signals() == [(SIGRTMIN, 42)]


def test_timeout_signals_its_child_and_then_the_group(launch, each_way):
    prefix = [*each_way.get("prefix", ()), tool("timeout"), 600]
    logged = launch(**{**each_way, "prefix": prefix})
    (logged.sonde_pid,) = children_of(logged.process.pid)
    logged.process.send_signal(signal.SIGALRM)  # its time is up
    assert sorted([logged.next_signal(), logged.next_signal()]) == [SIGTERM, SIGCONT]
    assert logged.signals() == []
    logged.finish(124)


@pytest.mark.parametrize("how", ["stay", "setsid"])
@pytest.mark.parametrize("order", [list, reversed], ids=["sonde-first", "sonde-last"])
def test_a_signal_to_each_process_as_of_a_cgroup(launch, how, order):
    logged = launch(how)
    for pid in order([logged.sonde_pid, *children_of(logged.sonde_pid)]):
        os.kill(pid, SIGTERM)
    assert logged.signals() == [SIGTERM]


@pytest.mark.parametrize("pattern", [["sonde"], ["-f", "sonde record"], ["-f", "signal_log"]],
                         ids=" ".join)
def test_a_signal_by_name(launch, pattern):
    logged = launch()
    assert logged.signals() == []
    run(tool("pkill"), "-USR1", "--session", logged.sonde_pid, *pattern)
    assert logged.signals() == [SIGUSR1]


def test_a_signal_by_executable_as_of_pidof(sonde, launch):
    logged = launch()
    assert logged.signals() == []
    for pid in [logged.sonde_pid, *children_of(logged.sonde_pid)]:
        if sonde.path.samefile(f"/proc/{pid}/exe"):
            os.kill(pid, SIGUSR1)
    assert logged.signals() == [SIGUSR1]


def test_a_sonde_that_was_copied_without_its_witness_program(sonde, start, build, directory):
    alone = Sonde(shutil.copy(sonde.path, directory), directory)
    logged = Logged(Recording(alone, start, build("signal_log.c"), **PIPES))
    os.killpg(logged.sonde_pid, SIGUSR1)
    assert logged.signals() == [SIGUSR1]
    for pattern in (["sonde"], ["-f", "sonde record"], ["-f", "signal_log"]):
        run(tool("pkill"), "-USR1", "--session", logged.sonde_pid, *pattern)
        assert logged.signals() == [SIGUSR1]


@each_target
@pytest.mark.parametrize("how", ["setsid", "setpgid"])
def test_a_program_that_has_left_the_group(launch, how, send):
    logged = launch(how)
    send(logged.sonde_pid, SIGTERM)
    assert logged.signals() == [SIGTERM]
    logged.finish()


def test_the_group_that_a_program_made_gets_what_is_sent_to_sondes(launch):
    script = "import os, sys; os.setpgid(0, 0); os.execvp('sh', ['sh', '-c', *sys.argv[1:]])"
    logged = launch(options=["python3", "-c", script, "trap : USR1; $0; exit $?"])
    os.killpg(logged.sonde_pid, SIGUSR1)
    assert logged.next_signal() == SIGUSR1
    logged.finish()


def test_a_signal_to_the_parent_does_not_come_back(launch):
    assert launch("tell_parent").signals() == []


@pytest.mark.parametrize("how, number", [("stay", SIGHUP), ("stay", SIGTERM), ("signalfd", SIGINT)])
def test_a_program_that_goes_on_gets_nothing_of_sondes_and_is_waited_for(launch, how, number):
    logged = launch(how)
    os.killpg(logged.sonde_pid, number)
    next(line for line in logged.process.stderr if "waiting for the program" in line)
    assert logged.recording.path.exists()
    assert logged.signals() == [number]
    for send in (os.kill, os.killpg):
        send(logged.sonde_pid, SIGTERM)
        assert logged.signals() == [SIGTERM]
    logged.finish()


def test_a_signal_is_passed_on_while_sonde_saves(sonde, start, build, directory):
    os.mkfifo(directory / "output")
    process = start(sonde.path, "record", "-s", "-o", "output", "-d", 1, build("signal_log.c"),
                    **PIPES)
    logged = Logged(types.SimpleNamespace(process=process))
    assert logged.next_signal() == SIGTERM  # and sonde waits for a reader of the FIFO
    os.kill(logged.sonde_pid, SIGUSR2)
    assert logged.signals() == [SIGUSR2]


def test_the_time_limit_holds_for_a_program_that_goes_on(launch):
    logged = launch(options=["-d", 4])
    os.kill(logged.sonde_pid, SIGHUP)
    assert [logged.next_signal(), logged.next_signal()] == [SIGHUP, SIGTERM]
    logged.finish()


def test_under_nohup_a_handler_still_gets_sighup_and_the_recording_goes_on(launch):
    logged = launch(prefix=["nohup"])
    os.kill(logged.sonde_pid, SIGHUP)
    assert logged.signals() == [SIGHUP]
    time.sleep(2.5)
    assert logged.finish().report()["duration_ns"] > 2.5e9


def test_a_hang_up_of_the_terminal(launch):
    master, slave = os.openpty()
    # A session's leader that opens a terminal gets it as its controlling one.
    logged = launch(prefix=["sh", "-c", f'exec "$@" 3<>{os.ttyname(slave)}', "sh"])
    os.close(slave)
    os.close(master)
    assert [logged.next_signal(), logged.next_signal()] == [SIGHUP, SIGCONT]
    assert logged.signals() == []
    logged.finish()


@pytest.mark.parametrize("how", ["stay", "setpgid"])
def test_ctrl_c_arrives_once(launch, how):
    master, slave = os.openpty()
    with open(master, "wb", 0) as keyboard, open(slave):
        logged = launch(how, prefix=["sh", "-c", f'exec "$@" 3<>{os.ttyname(slave)}', "sh"])
        keyboard.write(b"\x03")
        assert logged.next_signal() == SIGINT
        assert logged.signals() == []
        logged.finish()


def test_a_signal_to_the_group_while_sonde_is_stopped(launch):
    logged = launch()
    os.kill(logged.sonde_pid, signal.SIGSTOP)
    wait_until(lambda: stat_fields(logged.sonde_pid)[0] == "T", "sonde to stop")
    os.killpg(logged.sonde_pid, SIGUSR1)
    time.sleep(0.3)
    os.kill(logged.sonde_pid, SIGCONT)
    assert logged.signals() == [SIGUSR1, SIGCONT]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stopped"])
def test_signals_are_passed_on_without_the_witnesses(launch, number):
    logged = launch()
    for pid in set(children_of(logged.sonde_pid)) - {logged.pid}:
        os.kill(pid, number)
    os.kill(logged.sonde_pid, SIGUSR1)
    assert logged.signals() == [SIGUSR1]
    logged.finish()


@pytest.mark.parametrize("ending", ["exit", "kill"])
def test_the_witnesses_hold_no_file_and_end_with_sonde(launch, ending):
    logged = launch()
    assert logged.signals() == []
    witnesses = set(children_of(logged.sonde_pid)) - {logged.pid}
    assert witnesses
    for pid in witnesses:
        with contextlib.suppress(PermissionError):
            for descriptor in Path(f"/proc/{pid}/fd").iterdir():
                assert re.match(r"socket:|anon_inode:\[signalfd", os.readlink(descriptor))
        os.kill(pid, signal.SIGSTOP)
    logged.process.kill() if ending == "kill" else logged.finish()
    wait_until(lambda: all(map(has_ended, witnesses)), "the witnesses to end")


def test_a_user_signal_does_not_end_an_attached_recording(sonde, start):
    program = reach_gate(start("sh", "-c", "echo; read line", **PIPES))
    recording = attach(sonde, start, "-p", program.pid)
    for number in (SIGUSR1, SIGUSR2, signal.SIGWINCH):
        recording.process.send_signal(number)
    wait_until_taken(recording.process.pid)
    with pytest.raises(subprocess.TimeoutExpired):
        recording.process.wait(0.5)
    recording.process.send_signal(signal.SIGALRM)
    assert recording.finish().path.exists() and program.poll() is None
