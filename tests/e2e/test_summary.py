"""What saved profiles show: the summary again, kinds of waits, hints, and a narrow terminal."""

import errno
import os
import re
import subprocess

import pytest

from harness import DATA, TIMEOUT_SECONDS, Profile, one_line, untimed

pytestmark = untimed

JANITOR = DATA / "format-1.json.gz"
WAITS = DATA / "format-1-waits.json.gz"
HEAP = DATA / "format-1-heap.json.gz"


@pytest.mark.parametrize("path", [JANITOR, WAITS, HEAP], ids=lambda path: path.name)
def test_the_summary_can_be_printed_again(sonde, path):
    *summary, _ = sonde.convert(path).summary.splitlines()
    assert sonde("report", path, "--summary").stdout.splitlines() == summary


def test_the_summary_does_not_ignore_a_filter(sonde):
    whole = sonde("report", JANITOR, "--summary").stdout
    assert sonde("report", JANITOR, "--summary", "--to", "0.1").stdout != whole
    assert "--summary" in sonde("report", JANITOR, "--summary", "--under", "main", status=2).stderr


def test_the_hint_after_a_lock_leads_to_the_waits_for_it(sonde):
    command = sonde.convert(JANITOR).summary.split("Next: sonde ")[1].split()
    tree = sonde(*command).stdout
    assert re.search(r"100\.0% .* look_up", tree) and "await_work" not in tree
    assert re.search(r"^\d+ waits: ", tree, re.M) and "samples of" not in tree


def test_the_kinds_of_wait_add_up_to_all_waiting(sonde):
    profile = Profile(sonde, WAITS)
    kinds = "other lock disk network sleep child page_fault cpu idle join".split()
    parts = {kind: profile.stacks("--waiting-for", kind) for kind in kinds}
    assert {stack[0] for stack in parts["lock"]} == {"on_file_lock", "on_mutex", "on_rwlock"}
    whole = sum(profile.stacks("--weight", "wait").values())
    assert sum(sum(part.values()) for part in parts.values()) == pytest.approx(whole, abs=100)


def test_the_critical_path_has_keys_for_its_waits(sonde):
    steps = Profile(sonde, WAITS).report("--processes")["critical_path"]
    assert [step["wait"] for step in steps if step["wall_ns"] > 2e8] == ["cpu", "cpu", "sleep"]


@pytest.mark.parametrize("view", ["--annotate", "--callers", "--under"])
def test_a_function_that_only_waited_points_to_its_waits(sonde, view):
    text = sonde("report", WAITS, view, "on_socket").stdout
    assert re.search(r"No CPU samples in .*; it waited 304 ms: try --weight wait", text), text
    assert "debug information" not in text and "--min-percent" not in text


@pytest.mark.parametrize("option, typed, meant", [
    ("--callers", "refresh_cahe", "refresh_cache"), ("--thread", "janitro", "janitor")])
def test_a_misspelled_name_gets_a_suggestion(sonde, option, typed, meant):
    error = one_line(sonde("report", JANITOR, option, typed, status=1).stderr)
    assert f"did you mean {meant}?" in error


@pytest.mark.parametrize("weight, ranking", [("leaked", "at-exit"), ("bytes", "total")])
def test_a_ranking_also_goes_by_the_name_of_its_weight(sonde, weight, ranking):
    assert (sonde("report", HEAP, "--rank", weight).stdout
            == sonde("report", HEAP, "--rank", ranking).stdout)


def on_terminal(sonde, columns, *arguments):
    ours, theirs = os.openpty()
    environment = {**os.environ, "COLUMNS": str(columns), "NO_COLOR": "1"}
    process = subprocess.Popen([sonde.path, *arguments], stdout=theirs, env=environment)
    os.close(theirs)
    output = b""
    try:
        while part := os.read(ours, 65536):
            output += part
    except OSError as error:
        assert error.errno == errno.EIO  # the other end was closed
    os.close(ours)
    assert process.wait(TIMEOUT_SECONDS) == 0
    return output.decode()


@pytest.mark.parametrize("columns", [60, 80])
def test_every_table_fits_the_terminal(sonde, columns):
    views = [("report", path, *view) for path in (JANITOR, WAITS, HEAP)
             for view in ([], ["--summary"], ["--tree", "--threads"], ["--processes"])]
    for arguments in [*views, ("report", JANITOR, "-w", "wait"), ("analyze", WAITS)]:
        lines = on_terminal(sonde, columns, *arguments).splitlines()
        assert lines and [line for line in lines if len(line) > columns] == [], arguments
    assert "wait_kinds.c:43" in on_terminal(sonde, columns, "report", WAITS, "--summary")
