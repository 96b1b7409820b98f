"""Folded stacks, ours and other tools', are read like any other profile."""

import gzip
import json
import re

import pytest

from harness import DATA, Profile, one_line, untimed
from serving import Server

pytestmark = untimed

FOREIGN = """\
main;parse(char const*, int);operator new 30
main;parse(char const*, int) 12
main;render;draw 2 lines;write_[k] 5000000000
start_thread;work 8
main;parse(char const*, int) 100
"""
TOTAL = 5_000_000_150
SELF_AND_TOTAL = {
    "main": (0, TOTAL - 8), "parse(char const*, int)": (112, 142), "operator new": (30, 30),
    "render": (0, 5 * 10**9), "draw 2 lines": (0, 5 * 10**9), "write_[k]": (5 * 10**9, 5 * 10**9),
    "start_thread": (0, 8), "work": (8, 8)}


def saved(sonde, content):
    path = sonde.directory / "stacks"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return Profile(sonde, path)


def figures(report):
    return {entry["name"]: (entry["self"], entry["total"]) for entry in report["functions"]}


@pytest.mark.parametrize("content", [
    FOREIGN,
    FOREIGN.replace("\n", "\r\n"),
    "\ufeff" + FOREIGN,
    "\n \n" + FOREIGN.replace("\n", " \n\n").rstrip(),
    "# made on day 3\n" + re.sub(r" (\d+)\n", r"\t\1.0\n", FOREIGN) + "main;never 0\n",
    gzip.compress(FOREIGN.encode()),
    ("\ufeff" + FOREIGN).encode("utf-16-le"),
    ("\ufeff" + FOREIGN).encode("utf-16-be"),
], ids=["clean", "crlf", "bom", "blank lines", "comment, tabs and zeros", "gzip", "utf-16-le",
        "utf-16-be"])
def test_every_frame_and_count_is_read(sonde, content):
    report = saved(sonde, content).report()
    assert figures(report) == SELF_AND_TOTAL
    assert (report["total"], report["unit"], report["lost"]) == (TOTAL, "count", None)
    assert [(thread["pid"], thread["tid"]) for thread in report["threads"]] == [(None, None)]


def test_counts_survive_a_pipe_an_import_and_the_server(sonde, start):
    assert figures(json.loads(sonde("report", "-", "--json", input=FOREIGN).stdout)) == (
        SELF_AND_TOTAL)
    folded = saved(sonde, FOREIGN)
    imported = sonde.convert(folded.path)
    assert figures(imported.report()) == SELF_AND_TOTAL
    assert imported.stacks() == folded.stacks()
    server = Server(start, sonde.path, "load", "--no-open", folded.path)
    body = server.request("GET", server.prefix + "/profile.json").body
    served = json.loads(gzip.decompress(body) if body.startswith(b"\x1f\x8b") else body)
    assert sum(served["threads"][0]["samples"]["weight"]) == TOTAL


def test_counts_are_never_shown_as_a_time(sonde):
    folded = saved(sonde, FOREIGN)
    text = sonde("report", folded.path, "--tree").stdout + sonde.convert(folded.path).summary
    assert "5,000,000,150 counts" in text and "unknown unit" in text
    assert not re.search(r"\d (ms|s|Hz)\b|CPU|wall|\d thread", text)
    for options, cause in [(("--weight", "cpu"), "unknown unit"), (("--to", "1"), "no times"),
                           (("--thread", "main"), "--under")]:
        assert cause in one_line(sonde("report", folded.path, *options, status=1).stderr)
    assert folded.report("--under", "parse")["total"] == 142


@pytest.mark.parametrize("name", ["format-1.json.gz", "format-1-heap.json.gz"])
def test_exporting_an_export_changes_nothing(sonde, name):
    exported = sonde("export", DATA / name).stdout
    assert len(exported.splitlines()) > 1
    assert sonde("export", "-", input=exported).stdout == exported


@pytest.mark.parametrize("content", [
    "{closure};run 5\n", "addr2line 40\nmain;a 5\n", "worker 1 500\nworker 2 600\n",
    " 7\nmain;f 1\n", ";".join(["frame"] * 20_000) + " 3\n",
], ids=["brace", "like a warning", "bare", "stackless", "long"])
def test_odd_first_lines_are_known_for_folded(sonde, content):
    assert sonde("export", "-", input=content).stdout == content


@pytest.mark.parametrize("content, message", [
    ("a;b 1\r\n\r\na;c\r\n", 'line 3 ends in "a;c"'),
    ("$ cat stacks\n\na;b 1\na;c\n", 'line 4 ends in "a;c"'),
    ("a;b\na;c 2\n", 'line 1 ends in "a;b"'),
    ("a;b 1e400\n", 'line 1 ends in "1e400"'),
    ("a;b 1,5\n", "decimal point"),
    ("a;b 1\na;c -2\n", 'line 2 ends in "-2"'),
    ("a;b 1\ra;c 2\r", "line 1 has a carriage return"),
    (f"a;b {2**59}\na;c 1\n", "line 2 takes the total past"),
    (f"a;b {10**30}\n", "line 1 takes the total past"),
])
def test_a_bad_line_is_named(sonde, content, message):
    assert message in one_line(sonde("report", saved(sonde, content).path, status=1).stderr)


def test_fractional_counts(sonde):
    profile = saved(sonde, "main;parse 2.5\nmain;emit 7.5\nmain;tick 1e-04\nmain;emit 1\n")
    assert figures(profile.report())["emit"] == (8.5, 8.5) and profile.report()["samples"] is None
    assert re.search(r" 2\.5  parse\n.* 0\.0001  tick", sonde("report", profile.path).stdout)
    assert sonde("export", profile.path).stdout == (
        "main;emit 8.5\nmain;parse 2.5\nmain;tick 0.0001\n")
    change = json.loads(sonde("diff", "-", profile.path, "--json", input="main;emit 8\n").stdout)
    assert {entry["name"]: entry["change"] for entry in change["functions"]}["emit"] == 0.5
    assert "8.5" in sonde("diff", profile.path, "--limit", "counts@emit=8.6").stdout


def test_diff_takes_two_counts_as_before_and_after(sonde):
    content = "main;parse 10 30\nmain;load;parse 5 20\nmain;emit 40 10\n"
    change = json.loads(sonde("diff", "-", "--json", input=content).stdout)
    assert {entry["name"]: (entry["before"], entry["after"]) for entry in change["functions"]
            if entry["after"]} == {"parse": (15, 50), "emit": (40, 10)}
    sonde("diff", "-", "--limit", "counts@parse=10%", input=content, status=3)
    assert "two files" in one_line(sonde("diff", "-", input=FOREIGN, status=2).stderr)


@pytest.mark.parametrize("names, shown", [
    ([f"main (/srv/{'directory/' * 15}app.py:{line})" for line in (4, 5)],
     ["main (app.py:4)", "main (app.py:5)"]),
    ([f"main (/srv/{part}/{'directory/' * 15}app.py:4)" for part in ("north", "south")],
     ["north", "south"]),
    ([f"draw({'Canvas const&, ' * 9}{last})" for last in ("int", "long")], ["int)", "long)"]),
], ids=["lines", "directories", "overloads"])
def test_long_names_can_be_told_apart(sonde, names, shown):
    text = sonde("report", "-", input=f"a;{names[0]} 60\na;{names[1]} 40\n").stdout
    rows = [line for line in text.splitlines() if "0.0%" in line]
    assert shown[0] in rows[0] and shown[1] in rows[1] and max(map(len, rows)) <= 120


def test_two_columns_of_counts_get_a_warning(sonde):
    assert "two numbers" in sonde("export", "-", input="a;b 1 2\na;c 3 4\n").stderr
    assert sonde("export", "-", input=FOREIGN).stderr == ""


def test_of_two_columns_the_counts_after_the_change_are_read(sonde):
    result = sonde("export", "-", input="a 5 6\na;b 1 2\na;gone 3 0\n")
    assert result.stdout == "a 6\na;b 2\n" and "9 in all" in " ".join(result.stderr.split())


@pytest.mark.parametrize("content, read", [
    ("a;b 1\na;c 50", "a;b 1\na;c 50\n"), ("a;b 1\na;", "a;b 1\n"), ("a;b 1 2\na;c 3", "a;b 2\n")])
def test_a_file_that_ends_inside_a_line_gets_a_warning(sonde, content, read):
    result = sonde("export", "-", input=content)
    assert result.stdout == read and "cut short" in " ".join(result.stderr.split())


def test_a_byte_order_mark_before_json(sonde):
    exported = sonde("export", DATA / "format-1-heap.json.gz", "-f", "dhat").stdout
    assert (sonde("export", "-", input="\ufeff" + exported).stdout
            == sonde("export", "-", input=exported).stdout)
