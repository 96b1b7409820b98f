"""`-o` expands %p, %h and %q{VAR}, so that each rank of a job saves a file of its own."""

import os

import pytest

from harness import DATA, one_line, untimed

pytestmark = untimed

PROFILE = DATA / "format-1.json.gz"


@pytest.mark.parametrize("command", [
    ("record", "-s", "true"), ("heap", "-s", "true"), ("import", "-s", PROFILE),
    ("merge", "-s", PROFILE), ("export", PROFILE)], ids=lambda command: command[0])
def test_every_verb_expands_its_output(sonde, directory, start, command):
    process = start(sonde.path, command[0], "-o", "r%q{RANK}-%h-%p-%%p-%d-%q-5%", *command[1:],
                    env={**os.environ, "RANK": "7%h"})
    assert process.wait() == 0
    assert [path.name for path in directory.glob("r*")] == [
        f"r7%h-{os.uname().nodename}-{process.pid}-%p-%d-%q-5%"]


@pytest.mark.parametrize("name, cause", [
    ("r%q{NOT_SET}", "NOT_SET, which is unset"), ("r%q{EMPTY}", "or empty"), ("r%q{RANK", "lacks")])
def test_a_bad_name_stops_before_the_program_runs(sonde, directory, name, cause):
    refused = sonde("record", "-s", "-o", name, "touch", "ran", status=2, prefix=["env", "EMPTY="])
    assert cause in one_line(refused.stderr)
    assert not list(directory.iterdir())


@pytest.mark.parametrize("name, command", [
    ("t.html", ("record", "-s", "touch", "ran")), ("t.svg", ("heap", "-s", "touch", "ran")),
    ("t.pb.gz", ("merge", "-s", PROFILE)), ("x.PNG", ("export", PROFILE)),
    ("x.json", ("export", PROFILE)), ("x.png", ("diff", PROFILE, PROFILE))])
def test_a_name_that_promises_another_format_is_refused(sonde, directory, name, command):
    assert ", and not " in one_line(sonde(command[0], "-o", name, *command[1:], status=2).stderr)
    assert not list(directory.iterdir())


@pytest.mark.parametrize("name, options, kind", [
    ("x.htm", [], "html"), ("x.txt", [], "folded"), ("x.folded", [], "folded"),
    ("x.png", ["-f", "folded"], "folded")])
def test_other_names_are_taken(sonde, directory, name, options, kind):
    sonde("export", PROFILE, "-o", name, *options)
    assert (directory / name).read_text() == sonde("export", PROFILE, "-f", kind).stdout
