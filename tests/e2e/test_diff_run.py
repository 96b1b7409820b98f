"""`sonde diff --run`, on commands whose cost is known."""

import json
import os
import signal
import subprocess

import pytest

from harness import TIMEOUT_SECONDS, UNPRIVILEGED, Profile, one_line, untimed, wait_until


def compared(sonde, before, after, *options, status=0, **more):
    result = sonde("diff", "--json", "--run", before, after, *options, status=status, **more)
    return json.loads(result.stdout)


@pytest.fixture
def spin(build):
    """Takes the milliseconds to burn in `parse`, and the blocks to allocate there."""
    return build("gate_work.c")


def test_equal_commands_are_cleared_and_a_slower_one_fails(sonde, spin):
    limit, = compared(sonde, f"{spin} 5", f"{spin} 5", "-l", "cpu=50%")["limits"]
    assert limit["settled"] and limit["runs"] >= 30
    found = compared(sonde, f"{spin} 10", f"{spin} 40", "-l", "cpu=50%", status=3,
                     prefix=UNPRIVILEGED)
    assert found["limits"][0]["change"] == pytest.approx(30_000, rel=0.25)
    assert found["limits"][0]["settled"] and found["functions"][0]["name"] == "parse"


@untimed
def test_the_commands_take_turns_and_their_output_is_not_in_the_report(sonde, directory):
    found = compared(sonde, "echo a | tee -a log; cat", "echo b | tee -a log", "--max-runs", 3,
                     input="for sonde alone")
    assert (directory / "log").read_text().split() == list("abbaabba")
    assert found["after"]["runs"] == 3


def test_limits_on_time_functions_and_the_heap_go_together(sonde, spin, directory):
    found = compared(sonde, f"{spin} 8 100", f"{spin} 60 110", "--save-profiles", "kept/here",
                     "-l", "blocks@parse=5%,cpu@parse=50%,peak=+0,elapsed=1000s,peak-rss=1GB",
                     "--max-runs", 5, status=3)
    assert [(limit["metric"], limit["failed"]) for limit in found["limits"]] == [
        ("blocks", True), ("cpu", True), ("peak", False), ("elapsed", False), ("peak-rss", False)]
    blocks = found["limits"][0]
    assert (blocks["before"], blocks["after"], blocks["runs"]) == (100, 110, 3)
    assert (found["weight"], found["total"]["change"]) == ("blocks", 10)
    kept = directory / "kept" / "here"
    assert Profile(sonde, kept / "after-heap.json.gz").functions("-w", "blocks")["parse"]
    again = json.loads(sonde("diff", "--json", kept / "before-cpu.json.gz",
                             kept / "after-cpu.json.gz").stdout)
    assert (again["after"]["runs"], again["functions"][0]["name"]) == (5, "parse")


def test_the_peak_rss_of_a_program_that_is_never_seen_can_be_limited(sonde):
    limit, = compared(sonde, "true", "true", "-l", "peak-rss=3MB", "--max-runs", 1)["limits"]
    assert 500_000 < limit["after"] < 3_000_000 and not limit["failed"]


@untimed
def test_a_script_needs_no_interpreter_line(sonde, directory):
    (directory / "script").write_text('echo "$1" >> log')
    (directory / "script").chmod(0o755)
    compared(sonde, "./script a", "true", "--max-runs", 1)
    assert (directory / "log").read_text() == "a\na\n"


def test_a_longer_sleep_fails_a_limit_on_elapsed_time(sonde):
    limit, = compared(sonde, "true", "sleep 0.2", "-l", "elapsed=+20ms", status=3)["limits"]
    assert limit["after"] >= 200_000


def test_cpu_time_that_nobody_waits_for_counts(sonde, spin):
    orphan = f"({spin} {{}} &) | cat"
    compared(sonde, orphan.format(10), orphan.format(80), "-l", "cpu=+30ms", "--max-runs", 6,
             status=3)


def test_a_budget_that_ends_leaves_a_doubtful_limit_undecided(sonde, spin):
    every_other = f"if rm seen; then exec {spin} 200; else touch seen; exec {spin} 5; fi"
    result = sonde("diff", "--run", f"{spin} 20", every_other, "-l", "cpu=5%", "--max-runs", 3,
                   "--markdown", status=1)
    assert result.stdout.startswith("### UNDECIDED") and "limit undecided: cpu" in result.stderr
    assert "runs of each would decide it: raise --budget" in result.stdout
    found = compared(sonde, "true", "true", "-l", "cpu=10s", "--budget", "1ms")
    assert (found["limits"][0]["runs"], found["limits"][0]["settled"]) == (1, False)


@untimed
def test_a_command_that_fails_ends_the_comparison(sonde):
    result = sonde("diff", "--run", "true", "echo it broke >&2; exit 3", "-l", "cpu=5%", status=1)
    assert result.stderr.startswith("it broke\nsonde: the AFTER command ended with status 3")
    assert not result.stdout
    later = sonde("diff", "--run", "mkdir once", "true", "-l", "cpu=5%", status=1)
    assert "the BEFORE command ended with status 1" in later.stderr
    notes = compared(sonde, "true", "exit 3", "-i", "--max-runs", 1)["notes"]
    assert any("ended with status 3" in note for note in notes)
    assert "not found" in sonde("diff", "-i", "--run", "./nothing", "true", status=127).stderr


@untimed
@pytest.mark.parametrize("arguments,cause", [
    (["--run", "true", "true", "hunter2"], "two commands"), (["--run", "true", " "], "is empty"),
    (["--run", "true", "true", "--from", "1"], "whole runs"), (["a", "b", "--budget=1"], "--run")])
def test_mistakes_are_refused(sonde, arguments, cause):
    message = one_line(sonde("diff", *arguments, status=2).stderr)
    assert cause in message and "hunter2" not in message


@untimed
def test_arguments_stay_out_of_the_output_and_paths_stay_text(sonde, directory):
    scratch = directory / "a %p $(touch x) b"
    scratch.mkdir()
    commands = ["true --token hunter2", "true 'hunter2 too'"]
    options = {"env": {**os.environ, "TMPDIR": str(scratch)}}
    result = sonde("diff", "--run", *commands, "--max-runs", 1, "--save-profiles", ".", **options)
    saved = [Profile(sonde, path).json for path in directory.glob("*-cpu.json.gz")]
    assert len(saved) == 2 and "hunter2" not in f"{result.stdout}{result.stderr}{saved}"
    assert not list(scratch.iterdir()) and not (directory / "x").exists()
    plain = (commands[0], "true", "--max-runs", 1)
    assert compared(sonde, *plain)["before"]["file"] == "true --token <omitted>"
    assert compared(sonde, *plain, "--include-args")["before"]["file"] == commands[0]


@untimed
@pytest.mark.parametrize("quick_runs,number,send", [
    (0, signal.SIGTERM, os.kill), (2, signal.SIGINT, os.killpg)])
def test_a_signal_ends_the_command_and_is_no_pass(sonde, directory, quick_runs, number, send):
    (directory / "tmp").mkdir()
    after = (f"echo >> runs; test $(wc -l < runs) -le {quick_runs} ||"
             " { echo $$ > new; mv new pid; exec sleep 100; }")
    process = subprocess.Popen(
        [sonde.path, "diff", "--run", "true", after, "-l", "cpu=10s"], cwd=directory, text=True,
        env={**os.environ, "TMPDIR": str(directory / "tmp")}, start_new_session=True,
        stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    wait_until((directory / "pid").exists, "the slow run")
    send(process.pid, number)
    stdout, stderr = process.communicate(timeout=TIMEOUT_SECONDS / 2)
    assert process.returncode == 128 + number and "interrupted" in stderr
    assert ("LIMITS" in stdout) == (quick_runs != 0)
    assert not os.path.exists(f"/proc/{int((directory / 'pid').read_text())}")
    assert not list((directory / "tmp").iterdir())
