"""What holds for every format of another tool: each verb reads it, however it was saved."""

import gzip
import json
import re
import subprocess

import pytest

import foreign_files
from foreign_files import FILES, TEXTS, figures, json_slabs, saved
from harness import DATA, Profile, one_line, tool, untimed
from key_reference import Reference
from serving import Server
from trace_files import known_schedule

pytestmark = untimed

each_file = pytest.mark.parametrize("kind", FILES)
each_text = pytest.mark.parametrize("kind", TEXTS)
PROMPT = "me@box:~/src$ tail -n 500\n"
WARNINGS = "Warning:\nProcessed 900 events and lost 3 chunks!\n\nCheck IO/CPU overload!\n\n"


@each_file
def test_every_verb_reads_it(sonde, start, kind):
    profile = saved(sonde, FILES[kind])
    found = figures(profile)
    hot, cool = found["hot"][0], found["cool"][0]
    assert hot == 2 * cool > 0 and found["main"] == (0, hot + cool)
    assert "hot" in sonde("report", profile.path, "--summary").stdout
    assert "cool" in sonde("report", profile.path, "--tree", "--threads", "--processes").stdout

    imported = sonde.convert(profile.path)
    assert imported.report()["functions"] == profile.report()["functions"]
    assert "swordfish" not in json.dumps(imported.json)
    merged = sonde.make("merge", profile.path, imported.path)
    assert figures(merged)["hot"][0] == 2 * hot

    weight = profile.report()["weight"]
    change = json.loads(sonde("diff", profile.path, merged.path, "--json").stdout)
    assert (change["weight"], change["total"]["percent"]) == (weight, 100)
    sonde("diff", profile.path, imported.path, "--limit", f"{weight}=5%")
    sonde("diff", profile.path, "--limit", f"{weight}@hot={hot}")
    exceeded = sonde("diff", profile.path, "--limit", f"{weight}@hot={hot * 0.9}", status=None)
    assert exceeded.returncode != 0 and re.search("FAILED|UNDECIDED", exceeded.stdout)

    for name in ("page.html", "graph.svg", "stacks.txt", "sums.pb.gz"):
        sonde("export", profile.path, "-o", name)
    assert figures(Profile(sonde, sonde.directory / "stacks.txt"))["hot"][0] == hot
    assert figures(Profile(sonde, sonde.directory / "sums.pb.gz")) == found

    server = Server(start, sonde.path, "load", "--no-open", profile.path)
    body = server.request("GET", server.prefix + "/profile.json").body
    served = json.loads(gzip.decompress(body) if body.startswith(b"\x1f\x8b") else body)
    assert "hot" in served["shared"]["stringArray"]


@each_file
def test_its_json_has_the_described_keys(sonde, kind):
    profile = saved(sonde, FILES[kind])
    disagreements = Reference("json.md", "report").disagreements(profile.report("--processes"))
    assert [each for each in disagreements if kind != "fractional" or "null" in each] == []
    saved_key = sonde.convert(profile.path).json["sonde"]
    assert Reference("profile-format.md", "the-sonde-key").disagreements(saved_key) == []


@each_file
def test_it_may_be_compressed_or_come_through_a_pipe(sonde, kind):
    expected = figures(saved(sonde, FILES[kind]))
    packed = subprocess.run([tool("zstd")], input=FILES[kind], capture_output=True).stdout
    for content in (gzip.compress(FILES[kind]), packed):
        assert figures(saved(sonde, content)) == expected
    piped = subprocess.run([sonde.path, "report", "-", "--json"], input=packed, capture_output=True)
    assert json.loads(piped.stdout)["total"] == saved(sonde, packed).report()["total"]


@each_text
def test_text_reads_alike_however_it_was_saved(sonde, kind):
    text = TEXTS[kind]
    expected = figures(saved(sonde, text))
    windows = "\ufeff" + text.replace("\n", "\r\n")
    for content in (windows, windows.encode("utf-16-le"), windows.encode("utf-16-be"),
                    PROMPT + text, ("\ufeffPS C:\\> type a\r\n" + text).encode("utf-16-le"),
                    "\n" + WARNINGS + text):
        assert figures(saved(sonde, content)) == expected
    assert "lost 3 chunks" in " ".join(saved(sonde, WARNINGS + text).report()["notes"])


@each_file
def test_a_file_that_is_cut_short_says_so(sonde, kind):
    content = FILES[kind].removesuffix(b"# strings: 5\n# ips: 3\n").rstrip()[:-3]
    result = sonde("report", saved(sonde, content).path, status=None)
    assert "cut short" in " ".join((result.stdout + result.stderr).split())


@pytest.mark.parametrize("kind", ["perf-script", "folded", "heaptrack"])
def test_a_file_that_is_cut_short_passes_no_limit(sonde, kind):
    whole = saved(sonde, FILES[kind], "whole")
    limit = f"{whole.report()['weight']}=5%"
    for content in (FILES[kind][:FILES[kind].rindex(b"cool") + 2], gzip.compress(FILES[kind])[:-8]):
        result = sonde("diff", whole.path, saved(sonde, content).path, "-l", limit, status=1)
        assert "cut short" in result.stderr


@each_text
def test_lines_that_end_in_a_carriage_return_alone(sonde, kind):
    result = sonde("export", saved(sonde, TEXTS[kind].replace("\n", "\r")).path, status=None)
    assert result.stdout == sonde("export", saved(sonde, TEXTS[kind]).path).stdout or (
        "carriage return" in result.stderr)


@pytest.mark.parametrize("content, named", [
    ("# callgrind format\nversion: 1\nevents: Ir\nfn=main\n16 20\n", "callgrind"),
    ("version: 1\ncreator: callgrind-3.12\nevents: Ir\n\nfl=a.c\nfn=main\n16 20\n", "callgrind"),
    (b"FLR\0\0\2\0\1" + bytes(60), "jfrconv"),
    (foreign_files.message(*[(1, foreign_files.message((6, b"\x08\x01"), (10, 1)))] * 4),
     "Perfetto"),
    ({"meta": {"version": 27, "interval": 1}, "threads": [], "libs": []}, "Gecko"),
    ({"traceEvents": [{"name": "draw", "ph": "X", "pid": 1, "tid": 1}]}, "Chrome"),
    ({"head": {"selfSize": 0, "children": []}}, "heapprofile"),
    ("goroutine profile: total 4\n1 @ 0x1 0x2\n", "debug=1"),
    ("# Samples: 1K of event 'cycles'\n# Event count (approx.): 12\n", "perf report"),
    ("v 10400 3\nx 4 /bin\nm 1 -\n", "heaptrack --interpret"),
    ("<!DOCTYPE html>\n<html><body>a;b 1\n", "web page"),
    (b"PK\3\4\x14\0", "zip"),
])
def test_a_format_that_is_not_read_is_named(sonde, content, named):
    assert named in one_line(sonde("report", saved(sonde, content).path, status=1).stderr)


@pytest.mark.parametrize("wrap", [
    lambda text: f'<script class="trace-data" type="application/text">\n{text}  </script>\n',
    lambda text: '<script>var linuxPerfData = "\\\n' + text.replace("\n", "\\n\\\n")
    + '";</script>',
], ids=["script", "string"])
def test_the_page_around_a_systrace_is_no_damage(sonde, wrap):
    text = "# tracer: nop\n" + known_schedule().text()
    page = ("<!DOCTYPE html>\n<html>\n<script>\n" + "if (/^# tracer:/.test(x)) draw();\n" * 9000
            + "</script>\n" + wrap(text) + "</html>\n")
    plain, wrapped = (json.loads(sonde("analyze", saved(sonde, content).path, "--json").stdout)
                      for content in (text, page))
    assert wrapped == plain and wrapped["tasks"] and not any(wrapped["damage"].values())


def test_the_viewers_container_reads_as_its_json(sonde):
    original = json.loads(gzip.decompress((DATA / "format-1-waits.json.gz").read_bytes()))
    del original["sonde"]
    original["threads"][0]["markers"] = {
        "name": [0, 0], "startTime": [50, 60], "endTime": [None, 70], "phase": [0, 1],
        "category": [0, 0], "data": [{"type": "Text"}] * 2, "length": 2}
    plain = sonde.convert(saved(sonde, original, "same").path)
    slabs = sonde.convert(saved(sonde, gzip.compress(json_slabs(original)), "same").path)
    assert plain.markers() and slabs.json == plain.json
    cut = saved(sonde, json_slabs(original)[:-9])
    assert "cut short" in one_line(sonde("report", cut.path, status=1).stderr)


def test_the_first_format_of_samply(sonde):
    thread = {
        "pid": 7, "tid": 7, "name": "demo", "stringArray": ["main", "hot"],
        "nativeSymbols": {"name": [], "libIndex": [], "address": []},
        "resourceTable": {"name": [], "lib": []}, "funcTable": {"name": [0, 1]},
        "frameTable": {"func": [0, 1]}, "stackTable": {"frame": [0, 1], "prefix": [None, 0]},
        "samples": {"stack": [1, 1, 0], "time": [1, 3, 5]}, "markers": {"data": [], "name": []}}
    content = {"meta": {"preprocessedProfileVersion": 41, "interval": 2}, "threads": [thread]}
    profile = saved(sonde, content)
    assert figures(profile) == {"hot": (4000, 4000), "main": (2000, 6000)}
    assert sonde.convert(profile.path).json["threads"][0]["isMainThread"]


@pytest.mark.parametrize("kind, unit", [("pprof-cpu", "us"), ("pprof-heap", "bytes")])
def test_sums_that_the_viewer_saved_again_are_not_taken_for_samples(sonde, kind, unit):
    profile = saved(sonde, FILES[kind])
    content, expected = sonde.convert(profile.path).json, figures(profile)
    del content["sonde"]
    again = saved(sonde, content)
    assert (again.report()["unit"], figures(again)) == (unit, expected)
