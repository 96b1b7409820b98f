"""Recordings that are left on: --every, --keep-last, --save-when and `sonde top`."""

import os
import pty
import re
import subprocess

import pytest

from harness import Profile, needs_root, one_line, run, timed, wait_until
from live import Recording, attach
from margins import about_ms, between
from waiting import as_each_user

pytestmark = timed
each_sampler = pytest.mark.parametrize("options", [[], ["--sampler", "poll"]], ids=["any", "poll"])


def saved(sonde, pattern="p-2*.json.gz"):
    return [Profile(sonde, path) for path in sorted(sonde.directory.glob(pattern))]


def record(sonde, *arguments, **options):
    return sonde("record", "-o", "p.json.gz", *arguments, **options)


def total_us(profile, function, *options):
    found = {row["name"]: row["total"] for row in profile.report(*options)["functions"]}
    return found.get(function, 0)


@as_each_user
@each_sampler
def test_windows_have_no_gap_and_add_up_to_the_whole(sonde, build, prefix, options):
    result = record(sonde, *options, "--every", 0.5, build("left_on.c"), "two_phases",
                    prefix=prefix)
    windows = saved(sonde)
    assert f"Saved {len(windows)} windows" in result.stderr
    starts_ms = [window.json["meta"]["startTime"] for window in windows]
    assert {later - earlier for earlier, later in zip(starts_ms, starts_ms[1:])} == {500}
    assert {window.report()["duration_ns"] for window in windows[:-1]} == {500_000_000}
    # The wait began in the first, and each of the others still knows where.
    for window in windows[1:-1]:
        assert total_us(window, "wait_throughout", "--weight", "wait") == 500_000
    sonde("merge", *(window.path for window in windows), "-o", "all.json.gz")
    merged = Profile(sonde, sonde.directory / "all.json.gz")
    for function in ("early_work", "late_work"):
        assert total_us(merged, function) == about_ms(1500)
    assert "late_work" in sonde("diff", windows[1].path, windows[-2].path).stdout


@each_sampler
def test_processes_may_come_and_go(sonde, build, options):
    record(sonde, *options, "--every", 0.2, build("left_on.c"), "children")
    windows = saved(sonde)
    assert sum(total_us(window, "in_child") for window in windows) == about_ms(1300)
    assert max(len(window.report("--threads")["threads"]) for window in windows) <= 4


def test_each_span_is_in_the_window_in_which_it_ends(sonde, build):
    record(sonde, "--every", 0.1, build("left_on.c"), "one_slow")
    found = [window.report("--slowest")["slowest"] for window in saved(sonde)]
    found = [slowest for slowest in found if slowest["source"] == "markers"]
    line_count = len((sonde.directory / "marker-1.txt").read_text().splitlines())
    # One may end just before a cut, and be written just after it.
    assert sum(slowest["count"] for slowest in found) == between(line_count - 2, line_count)
    assert max(slowest["max_ns"] for slowest in found) > 150e6


def test_python_keeps_its_frames_in_every_window(sonde):
    script = ("import threading, time\ndef nap(): time.sleep(9)\n"
              "threading.Thread(target=nap, daemon=True).start()\n"
              "def spin():\n    while time.process_time() < 1.6: sum(range(9999))\nspin()\n")
    record(sonde, "--every", 0.5, "/usr/bin/python3", "-c", script)
    for window in saved(sonde)[1:3]:
        assert total_us(window, "spin") > 100_000
        assert total_us(window, "nap", "--weight", "wait") == 500_000


def test_keep_bounds_only_the_files_of_windows(sonde, start):
    others = ["p-notes.json.gz", "p-event-20200101T000000.000Z.json.gz"]
    for name in (*others, "p-20200101T000000.000Z.json.gz"):
        (sonde.directory / name).touch()
    record(sonde, "--every", 0.1, "--keep", 3, "-p", start("sleep", 60).pid, "-d", 1)
    assert [window.path.name[:6] > "p-2020" for window in saved(sonde)] == [True] * 3
    assert all((sonde.directory / name).exists() for name in others)


@as_each_user
@each_sampler
def test_the_last_seconds_can_be_read_at_any_moment(sonde, start, build, prefix, options):
    recording = Recording(sonde, start, *options, "--keep-last", 1, build("left_on.c"),
                          "two_phases", prefix=prefix)
    wait_until(recording.path.exists, "the first piece")
    seen = set()
    while recording.process.poll() is None:
        report = Profile(sonde, recording.path).report()
        assert report["duration_ns"] <= 1.5e9
        seen |= {row["name"] for row in report["functions"]}
    assert "early_work" in seen
    profile = recording.finish()
    length_ms = profile.report()["duration_ns"] / 1e6
    assert length_ms == between(1000, 1250)
    assert "early_work" not in profile.functions()
    waits = profile.report("--weight", "wait", "--under", "wait_throughout")
    assert [thread["total_samples"] <= 2 for thread in waits["threads"]] == [True]
    assert waits["total"] / 1e3 == between(length_ms - 50, length_ms)
    assert list(sonde.directory.glob("*.partial")) == []


def test_the_last_seconds_outlive_sonde(sonde, start, build):
    process = start(build("left_on.c"), "two_phases")
    recording = attach(sonde, start, "--keep-last", 60, "-p", process.pid)
    wait_until(recording.path.exists, "the first piece")
    recording.process.kill()
    assert "early_work" in Profile(sonde, recording.path).functions()


@pytest.mark.parametrize("case, condition, function, weight", [
    ("one_slow", "span>100ms", "slow_request", "cpu"),
    ("one_slow", "turn > 100 ms", "slow_request", "cpu"),
    ("one_stall", "wait>200ms", "stall", "wait"),
    ("one_growth", "rss>100MB", "grow", "cpu")])
def test_an_event_is_saved_with_its_surroundings(sonde, build, case, condition, function, weight):
    result = record(sonde, "--keep-last", 1, "--save-when", condition, build("left_on.c"), case)
    event, = saved(sonde, "p-event-*")
    assert total_us(event, function, "--weight", weight) > 0
    assert total_us(event, "usual_request") > 0
    assert f"{event.path.name} for {condition}" in result.stderr
    assert "Saved for" in sonde("report", event.path, "--summary").stdout
    assert function not in Profile(sonde, sonde.directory / "p.json.gz").functions()


@each_sampler
def test_a_process_that_already_hangs_has_its_wait_in_every_window(sonde, start, build, options):
    process = start(build("left_on.c"), "deadlock", stdout=subprocess.PIPE)
    process.stdout.readline()
    record(sonde, *options, "--every", 0.5, "--save-when", "wait>200ms",
           "-p", process.pid, "-d", 1.7)
    waits_us = [total_us(window, "wait_throughout", "--weight", "wait") for window in saved(sonde)]
    assert waits_us[1:3] == [500_000] * 2 and waits_us[0] > 400_000
    event, = saved(sonde, "p-event-*")
    assert total_us(event, "wait_throughout", "--weight", "wait") > 900_000


def test_nothing_is_saved_without_an_event(sonde, build):
    record(sonde, "--save-when", "span>100ms,turn>100ms", "--save-when", "wait>100ms,rss>1GB",
           build("left_on.c"), "calm")
    assert saved(sonde, "p-event-*") == []


def test_many_events_make_few_files(sonde, build):
    result = record(sonde, "--keep-last", 1, "--save-when", "turn>100ms", "--keep", 2,
                    build("left_on.c"), "all_slow")
    assert result.stderr.count("sonde: saved") == between(2, 4)
    assert len(saved(sonde, "p-event-*")) == 2


@needs_root
def test_a_full_disk_is_named_and_what_was_saved_stays(sonde, build):
    if run("unshare", "--mount", "true", status=None).returncode != 0:
        pytest.skip("needs a mount namespace")
    script = f"""mkdir small && mount -t tmpfs -o size=64k none small || exit 77
        {sonde.path} record --every 0.1 -o small/p.json.gz {build("left_on.c")} calm
        echo $?; cp small/* ."""
    result = run("unshare", "--mount", "sh", "-c", script, cwd=sonde.directory, status=None)
    if result.returncode == 77:
        pytest.skip("cannot mount a tmpfs")
    assert result.stdout == "1\n"
    # A smaller window may still fit. Only the first failure in a row is told.
    notes = re.findall("No space left on device. The recording goes on|saving works again",
                       result.stderr)
    assert notes and all(note.startswith("No") == (at % 2 == 0) for at, note in enumerate(notes))
    assert re.search(r"\d+ profiles could not be saved: .*No space left on device\n", result.stderr)
    assert saved(sonde) and all(window.report()["duration_ns"] for window in saved(sonde))


@pytest.mark.parametrize("words, cause", [
    (["--save-when", "turn"], "Quote it"), (["--save-when", "trun>5ms"], "turn"),
    (["--save-when", "turn>5"], "needs a unit"), (["--save-when", "rss>lots"], "not a size"),
    (["--every", "0.001"], "0.1 s to an hour"), (["--keep", "3"], "needs --every"),
    (["--keep-last", "5", "--save-when", "wait>4s"], "twice as long"),
    (["--every", "1", "-o", "-"], "needs a file"), (["--label", "a=b"], "need --push")])
def test_options_that_cannot_work_are_refused(sonde, words, cause):
    assert cause in one_line(sonde("record", *words, "true", status=2).stderr)


@as_each_user
def test_top_shows_each_phase_as_it_comes(sonde, build, prefix):
    result = sonde("top", "--last", 1, build("left_on.c"), "two_phases", prefix=prefix)
    views = re.split(r"\n\n(?=\S+left_on)", result.stdout)
    assert "early_work" in views[1] and "late_work" not in views[1]
    assert "late_work" in views[-1] and "early_work" not in views[-1]
    assert re.search(r"lock .* wait_throughout", views[-1])
    assert list(sonde.directory.iterdir()) == []


def test_top_redraws_a_terminal(sonde, start, build):
    process = start(build("left_on.c"), "two_phases")
    ours, theirs = pty.openpty()
    top = start(sonde.path, "top", "-p", process.pid, "-d", 1.5, stdout=theirs,
                stderr=subprocess.DEVNULL)
    assert top.wait(30) == 0
    screens = os.read(ours, 1 << 16).decode(errors="replace").split("\033[H")[1:]
    os.close(ours)
    os.close(theirs)
    assert len(screens) >= 2 and "early_work" in screens[0]
