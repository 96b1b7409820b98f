"""Signals and terminals: the program gets what it would alone, and the profile is never lost."""

import contextlib
import os
import pty
import select
import signal
from pathlib import Path

import pytest

from harness import TIMEOUT_SECONDS, Profile, untimed, wait_until
from live import PIPES, attach, launch_to_gate, open_gate, reach_gate, stat_fields

pytestmark = untimed

WORK_THEN_WAIT = "{} 100; echo; exec sleep 600"


class Terminal:
    """`sonde record` or `sonde heap` in the foreground of a pseudo-terminal."""

    def __init__(self, sonde, start, *arguments, verb="record", **settings):
        self.profile = Profile(sonde, sonde.directory / "profile.json.gz")
        self.text = ""
        self.master, slave = os.openpty()
        environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
        # A session's leader that opens a terminal gets it as its controlling one.
        script = f'exec "$@" <>{os.ttyname(slave)} >&0 2>&0'
        self.process = start(
            "sh", "-c", script, "sh", sonde.path, verb, "-s", *arguments,
            env={**environment, "TERM": "xterm", **settings}, stdout=slave)
        os.close(slave)

    def expect(self, text):
        while text not in self.text:
            assert select.select([self.master], [], [], TIMEOUT_SECONDS)[0], self.text
            self.text += os.read(self.master, 4096).decode(errors="replace")

    def type(self, keys):
        os.write(self.master, keys.encode())

    def wait_until_signals_are_taken(self):
        status = Path(f"/proc/{self.process.pid}/status")
        wait_until(lambda: "ShdPnd:\t0000000000000000" in status.read_text(),
                   "sonde to take the signal")

    def finish(self):
        self.expect("Saved")
        return self.process.wait(TIMEOUT_SECONDS)


@pytest.fixture
def on_terminal(sonde, start):
    with contextlib.ExitStack() as stack:
        def start_on_terminal(*arguments, **settings):
            terminal = Terminal(sonde, start, *arguments, **settings)
            stack.callback(os.close, terminal.master)
            return terminal

        yield start_on_terminal


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT], ids=str)
@pytest.mark.parametrize("verb", ["record", "heap"])
def test_a_signal_ends_the_program_and_saves(sonde, build, start, verb, number):
    recording = launch_to_gate(sonde, start, build("mishaps.c"), "gates", verb=verb)
    recording.process.send_signal(number)
    assert recording.finish(128 + number).functions()["first_phase"]["total"] > 60_000


def test_a_program_that_ignores_the_signal_does_not_hold_up_the_profile(sonde, build, start):
    script = "trap '' TERM; exec 2>&-; " + WORK_THEN_WAIT.format(build("spin.c"))
    recording = launch_to_gate(sonde, start, "sh", "-c", script)
    recording.process.terminate()
    profile = recording.finish(143)
    assert profile.functions()["hot"]["total"] > 60_000
    assert "is still running" in profile.summary


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT], ids=str)
def test_a_signal_saves_and_leaves_an_attached_program_running(sonde, build, start, number):
    program = reach_gate(start(build("gated.c"), 1e6, **PIPES))
    recording = attach(sonde, start, "-p", program.pid)
    open_gate(program)
    wait_until(lambda: int(stat_fields(program.pid)[11]) >= 10, "ten ticks of work")
    recording.process.send_signal(number)
    assert recording.finish().functions()["gated_work"]["total"] > 50_000
    assert stat_fields(program.pid)[0] == "R"


def test_the_program_has_the_terminal(on_terminal):
    terminal = on_terminal("sh", "-c", "test -t 0 -a -t 1 && read word </dev/tty && echo got $word")
    terminal.type("hello\n")
    terminal.expect("got hello")
    assert terminal.finish() == 0


@pytest.mark.parametrize("verb", ["record", "heap"])
def test_ctrl_c_ends_the_program_and_saves(on_terminal, build, verb):
    terminal = on_terminal(build("mishaps.c"), "gates", verb=verb)
    terminal.expect("\n")
    terminal.type("\x03")
    assert terminal.finish() == 130
    assert terminal.profile.functions()["first_phase"]["total"] > 60_000


@pytest.mark.parametrize("verb", ["record", "heap"])
def test_a_second_ctrl_c_stops_a_program_that_survives_the_first(on_terminal, build, verb):
    terminal = on_terminal(build("mishaps.c"), "stubborn", verb=verb)
    terminal.expect("\n")
    terminal.type("\x03")
    terminal.expect("interrupted")
    # Two that come before sonde has taken the first would count as one.
    terminal.wait_until_signals_are_taken()
    assert terminal.text.count("interrupted") == 1 and terminal.process.poll() is None
    terminal.type("\x03")
    assert terminal.finish() == 143
    assert terminal.profile.functions()["first_phase"]["total"] > 60_000


def test_colour_is_only_for_a_terminal_that_wants_it(sonde, on_terminal, build):
    def has_colour(**settings):
        terminal = on_terminal(build("spin.c"), 30, **settings)
        terminal.finish()
        return "\x1b[1m" in terminal.text

    assert has_colour()
    assert not has_colour(NO_COLOR="1")
    assert "\x1b" not in sonde.record(build("spin.c"), 30).summary


def test_a_program_gets_the_time_to_clean_up_after_a_signal(sonde, start):
    script = "trap 'sleep 3; exit 7' HUP; echo; while :; do sleep 0.05; done"
    recording = launch_to_gate(sonde, start, "sh", "-c", script)
    recording.process.send_signal(signal.SIGHUP)
    assert "SIGTERM" not in recording.finish(status=7).summary


def test_an_earlier_ctrl_c_does_not_cut_the_clean_up_short(on_terminal):
    script = "trap 'echo survived' INT; trap 'sleep 2.5; exit 7' HUP; echo ready; " \
             "while :; do sleep 0.05; done"
    terminal = on_terminal("sh", "-c", script)
    terminal.expect("ready")
    terminal.type("\x03")
    terminal.expect("survived")
    terminal.wait_until_signals_are_taken()
    terminal.process.send_signal(signal.SIGHUP)
    assert terminal.finish() == 7


@pytest.mark.parametrize("verb", ["record", "record --sampler poll", "heap"])
def test_ctrl_z_and_fg_in_a_shell(sonde, verb):
    (sonde.directory / "job").write_text(
        "trap 'sleep 0.3; echo suspending; kill -STOP $$' TSTP\n"
        "echo $$ >pid; while [ ! -e done ]; do :; done; exit 5\n")
    shell, terminal = pty.fork()
    if shell == 0:
        os.chdir(sonde.directory)
        os.execvp("bash", ["bash", "--norc", "-i"])
    seen = bytearray()

    def shows(text):
        if select.select([terminal], [], [], 0)[0]:
            seen.extend(os.read(terminal, 65536))
        return text in seen

    try:
        os.write(terminal, f"{sonde.path} {verb} -s bash job\n".encode())
        path = sonde.directory / "pid"
        wait_until(lambda: path.exists() and path.read_text(), "the program to start")
        os.write(terminal, b"\x1a")
        wait_until(lambda: shows(b"Stopped"), "the shell to report the stop")
        assert seen.index(b"suspending") < seen.index(b"Stopped")
        assert stat_fields(int(path.read_text()))[0] == "T"
        os.write(terminal, b"touch done; fg; echo status=$?\n")
        wait_until(lambda: shows(b"status=5"), "the program to finish")
    finally:
        (sonde.directory / "done").touch()
        os.kill(shell, signal.SIGHUP)
        os.close(terminal)
        os.waitpid(shell, 0)
