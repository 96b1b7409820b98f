"""The profiles of Node.js, Chrome and py-spy give those tools' own figures."""

import collections
import itertools
import json
import sys

import pytest

from foreign_files import (CHROME_TRACE, CPUPROFILE, EVENTED, SAMPLED, figures, saved, speedscope,
                           v8_node)
from harness import PROGRAMS, Profile, one_line, peer, run, untimed

pytestmark = untimed


def test_a_cpuprofile_of_node(sonde, directory):
    run(peer("node/bin/node"), "--cpu-prof", "--cpu-prof-name=busy.cpuprofile",
        PROGRAMS / "busy.js", cwd=directory)
    profile = Profile(sonde, directory / "busy.cpuprofile")
    content = json.loads(profile.path.read_text())
    names = {node["id"]: node["callFrame"]["functionName"] for node in content["nodes"]}
    counts = collections.Counter(names[number] for number in content["samples"])
    report, found = profile.report(), profile.functions()
    assert report["samples"] == len(content["samples"]) - counts["(idle)"]
    for name in ("innerLoop", "outerLoop"):
        assert found[name]["self_samples"] == counts[name]
    assert report["functions"][0]["name"] == counts.most_common(1)[0][0]
    assert found["outerLoop"]["file"] == str(PROGRAMS / "busy.js")
    assert report["duration_ns"] == 1000 * (content["endTime"] - content["startTime"])
    # A sample lasts until the next. How many Node.js takes depends on the load.
    samples = sorted(zip(itertools.accumulate(content["timeDeltas"]), content["samples"]))
    loop_us = sum(later - time for (time, number), (later, _) in zip(samples, samples[1:])
                  if names[number] == "innerLoop")
    assert found["innerLoop"]["self"] == pytest.approx(loop_us, rel=0.01)
    assert 0 < loop_us <= found["outerLoop"]["total"] <= report["total"]
    assert report["total"] < report["duration_ns"] / 1000


def test_idle_time_is_no_cpu_time_and_lines_are_v8s(sonde):
    profile = saved(sonde, CPUPROFILE)
    report = profile.report("--annotate", "hot")
    assert (report["total"], report["duration_ns"]) == (3000, 9_000_000)
    (line,) = report["annotations"][0]["lines"]
    assert (line["line"], line["self"]) == (7, 2000)
    assert "0.005 s of (idle)" in report["notes"][0]
    assert figures(profile, "--from", "0.005") == {"cool": (1000, 1000), "main": (0, 1000)}


def test_samples_out_of_order_and_anonymous_functions(sonde):
    nodes = [v8_node(1, "(root)", children=[2, 3]), v8_node(2, ""), v8_node(3, "")]
    content = {"nodes": nodes, "startTime": 0, "endTime": 40, "samples": [2, 3, 2],
               "timeDeltas": [10, 20, -15]}
    assert figures(saved(sonde, content)) == {"(anonymous:3)": (20, 20), "(anonymous:4)": (10, 10)}


def test_a_sample_of_many_seconds(sonde):
    content = {**CPUPROFILE, "endTime": 15_005_000, "samples": [3, 4], "timeDeltas": [0, 10**7]}
    assert figures(saved(sonde, content))["hot"][0] == 10**7


def test_the_nested_form_of_a_cpuprofile(sonde):
    def node(number, name, *children):
        return {"id": number, "functionName": name, "url": "a.js", "children": children}

    content = {"head": node(1, "(root)", node(2, "main", node(3, "hot"))), "startTime": 9,
               "endTime": 10, "samples": [3, 2, 2],
               "timestamps": [9_000_100, 9_000_300, 9_000_400, 9_000_500]}
    assert figures(saved(sonde, content)) == {"hot": (200, 200), "main": (100, 300)}


def test_a_trace_of_chrome_that_lost_a_piece(sonde):
    events = CHROME_TRACE["traceEvents"]
    assert [(each["name"], each["tid"]) for each in saved(sonde, CHROME_TRACE).report()["threads"]
            ] == [("CrRendererMain", 8)]
    assert saved(sonde, {"traceEvents": events[:2] + events[3:]}).stacks() == {
        ("CrRendererMain", "[truncated]", "cool"): 1000}


def test_nodes_that_call_each_other_in_a_circle(sonde):
    nodes = [v8_node(3, "a", children=[4]), v8_node(4, "b", children=[3])]
    content = {**CPUPROFILE, "nodes": nodes}
    assert "circle" in one_line(sonde("report", saved(sonde, content).path, status=1).stderr)


SCRIPT = """
def hot(): return sum(i * i for i in range(3_000_000))
def main(): return [hot() for _ in range(4)]
main()
"""


@pytest.mark.parametrize("form", ["speedscope", "raw"])
def test_the_files_of_py_spy(sonde, directory, form):
    (directory / "work.py").write_text(SCRIPT)
    # It may fail to reap the program, after it has written the file.
    result = run(peer("py-spy/bin/py-spy"), "record", "-f", form, "-r", 200, "-o", "spy", "--",
                 sys.executable, "work.py", cwd=directory, status=None)
    count = int(result.stdout.rpartition("Samples: ")[2].split()[0])
    report = Profile(sonde, directory / "spy").report()
    assert report["functions"][0]["name"].startswith("<genexpr>")
    assert report["samples"] == count
    assert report["total"] == count * (5000 if form == "speedscope" else 1)


def test_each_profile_of_speedscope_is_a_thread_in_its_own_unit(sonde):
    of_bytes = {**SAMPLED, "unit": "bytes", "name": "heap"}
    profile = saved(sonde, speedscope(SAMPLED, EVENTED, of_bytes))
    report = profile.report()
    assert (report["weight"], report["unit"], report["samples"]) == ("time", "us", None)
    assert {each["name"]: each["total"] for each in report["threads"]} == {
        "worker": 3000, "timer": 3000}
    assert profile.report("--weight", "event:space")["total"] == 3


@pytest.mark.parametrize("profile, cause", [
    ({**EVENTED, "events": [EVENTED["events"][index] for index in (0, 1, 5)]}, "innermost"),
    ({**EVENTED, "events": [EVENTED["events"][index] for index in (3, 1)]}, "back in time"),
    ({**SAMPLED, "weights": [1]}, "weights"),
    ({**SAMPLED, "samples": [[0], [9], [1]]}, "frame 9"),
])
def test_a_malformed_profile_of_speedscope(sonde, profile, cause):
    path = saved(sonde, speedscope(profile)).path
    assert cause in one_line(sonde("report", path, status=1).stderr)
