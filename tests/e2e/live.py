"""Recordings that a test acts on while they run, and a closer look at tracks."""

import itertools
import os
import subprocess
from pathlib import Path

from harness import TIMEOUT_SECONDS, Profile, wait_until

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
_recording_numbers = itertools.count()


def reach_gate(process):
    """Waits for a program that calls wait_at_gate, and was started with PIPES."""
    assert process.stdout.readline() == "\n"
    return process


def open_gate(process):
    process.stdin.write("\n")
    process.stdin.flush()


class Recording:
    """A `sonde record` or `sonde heap` in the background."""

    def __init__(self, sonde, start, *arguments, verb="record", prefix=(), **options):
        self.sonde = sonde
        self.path = sonde.directory / f"live-{next(_recording_numbers)}.json.gz"
        self.process = start(*prefix, sonde.path, verb, "-s", "-o", self.path, *arguments,
                             stderr=subprocess.PIPE, errors="replace", **options)

    def finish(self, status=0):
        self.process.wait(TIMEOUT_SECONDS)
        profile = Profile(self.sonde, self.path)
        profile.summary = self.process.stderr.read()
        assert self.process.returncode == status, profile.summary
        return profile


def launch_to_gate(sonde, start, *arguments, **options):
    recording = Recording(sonde, start, *arguments, **PIPES, **options)
    reach_gate(recording.process)
    return recording


def attach(sonde, start, *arguments, **options):
    """Returns once sonde says that it is recording."""
    recording = Recording(sonde, start, *arguments, **options)
    line = recording.process.stderr.readline()
    assert "Ctrl-C stops" in line, line
    return recording


def record_from_gate(sonde, start, process, *arguments, **options):
    """Attaches to a program at its gate, and records it from there to its end."""
    recording = attach(sonde, start, "-p", process.pid, *arguments, **options)
    open_gate(process)
    return recording.finish()


def stat_fields(pid):
    """Those of /proc/PID/stat from the state on."""
    return Path(f"/proc/{pid}/stat").read_bytes().rsplit(b") ", 1)[1].decode().split()


def timer_count(pid):
    return Path(f"/proc/{pid}/timers").read_text().count("ClockID:")


def finish_once_polled(recording, pid):
    """Ends it when the process has run for most of the recording with a timer."""
    def cpu_ms():
        return sum(map(int, stat_fields(pid)[11:13])) * 1000 / os.sysconf("SC_CLK_TCK")

    start_ms = cpu_ms()
    wait_until(lambda: timer_count(pid) > 0, "the program to get a timer")
    end_ms = cpu_ms() + 2 * (cpu_ms() - start_ms) + 200
    wait_until(lambda: cpu_ms() >= end_ms, "the program to be sampled")
    recording.process.terminate()
    return recording.finish()


def tracks(profile, name=None):
    return [thread for thread in profile.json["threads"] if name in (None, thread["name"])]


def sample_times_ms(track):
    return list(itertools.accumulate(track["samples"]["timeDeltas"]))


def frames_of(profile, function):
    """(category, line) for each frame of a function."""
    shared = profile.json["shared"]
    names = [shared["stringArray"][index] for index in shared["funcTable"]["name"]]
    categories = [category["name"] for category in profile.json["meta"]["categories"]]
    frames = shared["frameTable"]
    return [(categories[category], line)
            for index, category, line in zip(frames["func"], frames["category"], frames["line"])
            if names[index] == function]


def whole_share(profile):
    report = profile.report()
    return 1 - report["truncated"] / report["samples"]


def prose(profile):
    """The summary, with its wrapped lines joined."""
    return " ".join(profile.summary.split())
