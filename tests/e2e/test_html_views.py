"""What the HTML report has beyond the summary: lines, searches, spans, targets, sites and diffs."""

import json
import os
import re

import pytest

from harness import DATA, Profile, one_line, run, tool, untimed
from html_page import STACKS, Page, dhat_file, number_in
from perf_files import PerfFile
from serving import load
from trace_files import saved

pytestmark = untimed

SECRET = "only in the source"


def neighbors(page, position):
    rows = page.of_each(f"#function-parts > :nth-child({position}) tr",
                        "[...it.cells].map(cell => cell.textContent)")
    return {name: amount for amount, _, name in rows}


def lines(page):
    """Self, total and text, by line."""
    rows = page.of_each(".lines tbody tr", "[...it.cells].map(cell => cell.textContent)")
    return {int(line): (own, total, text) for own, total, _, line, text in rows}


def open_function(page, name):
    page.click_text("#function-table td.name", name)


def test_a_function_has_its_callers_and_callees(show, directory):
    page = show(dhat_file(directory, {**STACKS, ("main", "render", "log", "render", "log"): 50}))
    open_function(page, "grow")
    assert (neighbors(page, 1), neighbors(page, 2)) == ({"parse": "400 B", "render": "300 B"}, {})
    page.click_text("#function-parts button", "render")
    assert page.text("#function-name") == "render" and page.focused() == "function-name"
    # A recursion counts each stack once.
    assert neighbors(page, 1) == {"main": "350 B"}
    assert neighbors(page, 2) == {"grow": "300 B", "render": "300 B", "log": "50 B"}
    assert [figures[:2] for figures in lines(page).values()] == [("", "350 B")]


@pytest.fixture
def allocating(sonde, directory):
    """A heap profile, whose lines have exact figures, and whose source is at hand."""
    (directory / "two_lines.c").write_text(f"""#include <stdlib.h>
void* volatile kept;
__attribute__((noinline)) void helper(void) {{ kept = malloc(50); }}
__attribute__((noinline)) void work(void) {{
  kept = malloc(700);  // <b>{SECRET}</b>
  helper();
  kept = malloc(250);
}}
int main(void) {{ work(); }}
{os.linesep * 9}// far from any sample
""")
    run(tool("gcc"), "-O1", "-g", "two_lines.c", "-o", "two_lines", cwd=directory)
    return sonde.heap("./two_lines")


def test_lines_have_their_weights_and_source_only_on_request(show, sonde, allocating):
    page = show(allocating.path)
    open_function(page, "work")
    assert lines(page) == {5: ("700 B", "700 B", ""), 6: ("", "50 B", ""),
                           7: ("250 B", "250 B", "")}
    assert SECRET not in page.data() and "made without source" in page.text(".lines")

    page = show(allocating.path, "--source")
    open_function(page, "work")
    assert lines(page)[5] == ("700 B", "700 B", f"  kept = malloc(700);  // <b>{SECRET}</b>")
    assert list(lines(page)) == list(range(2, 11)) and "far from any" not in page.data()
    assert "may have moved" not in page.text(".lines")
    page.click_text(".lines button", "7")
    assert page.of_each("#frame-detail span")[:2] == ["work", "250 B (25.0%), self 250 B (25.0%)"]

    (sonde.directory / "two_lines.c").touch()
    page = show(allocating.path, "--source")
    open_function(page, "work")
    assert "may have moved" in page.text(".lines")
    (sonde.directory / "two_lines.c").unlink()
    page = show(allocating.path, "--source")
    open_function(page, "work")
    assert "not found" in page.text(".lines")


def test_embedding_source_is_announced_and_needs_a_page(sonde, allocating):
    note = sonde("export", allocating.path, "--source", "-o", "page.html").stderr
    assert f"source code from {sonde.directory}" in one_line(note)
    assert "html" in one_line(sonde("export", allocating.path, "--source", status=2).stderr)


def test_the_server_supplies_source_to_its_own_page_alone(sonde, start, browser, allocating):
    server = load(sonde, start, allocating.path)
    page = Page(browser, f"{server.base}/report.html")
    open_function(page, "work")
    assert SECRET not in page.data()
    page.leave_by(".lines button", "Show the source", f"{server.base}/report-with-source.html")
    assert SECRET in lines(page)[5][2]
    response = server.request("GET", server.prefix + "/report-with-source.html")
    assert response.status == 200 and not response.getheader("Access-Control-Allow-Origin")


def test_an_inverted_graph_has_no_blank(show, directory):
    stacks = "main;hot 72000\n" + "".join(f"main;f{number} 4\n" for number in range(7000))
    page = show(saved(directory, stacks, "stacks.txt"))
    narrow = ["7,000 functions too narrow to draw", "28,000 (28.0%)"]
    assert page.point_at("#graph canvas", 0.9, 2.5 * 18) == narrow
    page.click("#invert")
    assert page.point_at("#graph canvas", 0.9, 1.5 * 18) == narrow
    assert page.frame_color(1, 0.99)[3] == 255


def test_matched_counts_only_the_graph_that_is_shown(show, directory):
    page = show(dhat_file(directory, STACKS))
    open_function(page, "parse")
    page.click("#focus")
    for query, outcome in (("grow", "Matched 400 B (66.7% of parse)"),
                           ("main", "No match in this graph")):
        page.type_into("#search", query)
        assert page.text("#matched") == outcome
    page.click("#invert")
    assert page.text("#matched") == "Matched 600 B (100.0% of parse)"


def test_a_name_that_was_copied_is_found(show):
    page = show(DATA / "format-1.json.gz", "--weight", "wall")
    names = page.of_each("#function-table td.name")
    copied = [name for name in names if re.search(r"\.\.\.| \(inlined", name)]
    assert any("..." in name for name in copied) and any("(inlined)" in name for name in copied)
    for name in copied:
        page.of("#search", f"""(it.value = {json.dumps(name + chr(9))},
                                it.dispatchEvent(new Event("input")))""")
        assert name in page.of_each("#function-table td.name")
    page.type_into("#search", " back_off ")
    assert page.text("#matched").startswith("Matched 6")


def test_a_clock_event_has_its_unit(show, sonde, directory):
    recording = PerfFile()
    for _ in range(25):
        recording.sample(0x1000)
    path = recording.write(directory / "perf.data")
    page = show(path, "--weight", "event:cpu-clock")
    assert page.text("#total") == "25 ms cpu-clock"
    assert page.table("#function-table")[0]["Self"] == "25,000,000 ns"
    assert "25 ms cpu-clock" in sonde("report", path, "--weight", "event:cpu-clock").stdout


def test_a_site_has_a_histogram_for_each_size(show, directory):
    def block(size, runs):
        return {"tb": size, "rb": 1, "wb": 1, "acc": runs}

    figures = {("main", "a", "make"): block(1000, [-500, 0, 1, -499, 0]),
               ("main", "b", "make"): block(8, [-8, 3]), ("main", "c", "make"): block(8, [-8, 4]),
               ("main", "d", "make"): {"tb": 5000, "rb": 0, "wb": 0}}
    page = show(dhat_file(directory, dict.fromkeys(figures, 0), figures=figures))
    assert page.of_each("#site-detail p.strong") == [
        "Blocks of 1,000 bytes, from 1 stack of 4", "Blocks of 8 bytes, from 2 stacks of 4"]
    detail = page.text("#site-detail")
    assert "None was kept" not in detail and "for 1 other stack" in detail
    assert "The highest count is 7." in detail
    assert page.box("#site-detail .histogram div:not(.never)")["width"] >= 2
    assert page.point_at("#site-detail .histogram div:not(.never)", 0.5, 50) == [
        "offset 500", "1 reads and writes of each byte"]


def test_the_peak_has_its_own_blocks(show, directory):
    figures = {("main", "churn"): {"tb": 9000, "tbk": 900, "gb": 30, "gbk": 3, "eb": 10, "ebk": 1}}
    page = show(dhat_file(directory, dict.fromkeys(figures, 0), figures=figures))
    for ranking, first in (("At the peak", {"At peak": "30", "Blocks at peak": "3"}),
                           ("At exit", {"At exit": "10", "Blocks at exit": "1"})):
        page.choose("#ranking", ranking)
        row = page.table("#site-table")[0]
        assert dict(list(row.items())[1:3]) == first and row["Total blocks"] == "900"


def test_wait_targets_are_those_of_report_and_lead_to_their_stacks(show, sonde):
    path = DATA / "format-1-targets.json.gz"
    page = show(path)

    def assert_agrees(*options):
        report = Profile(sonde, path).report("--weight", "wait", "--by", "target", *options)
        assert [(row["Target"], number_in(row["Total"]) // 1000, number_in(row["Count"]))
                for row in page.table("#target-table")] == [
            (one["name"], one["total"], one["total_samples"])
            for one in report["targets"] if one["name"]]

    assert_agrees()
    begin, end = page.drag_range(0.3, 0.8)
    assert_agrees("--from", begin, "--to", end)
    page.click_text("#findings a", "on tcp 127.0.0.1")
    assert page.is_in_sight("#target-table")
    assert_agrees("--thread", "service_cases")
    row = page.table("#target-table")[1]
    page.click_text("#target-table a", row["Target"])
    assert page.total() == round(number_in(row["Total"]) / 1000)
    assert row["Target"] in page.text("#flame-note") and "rpc" in page.function_names()
    page.choose("#weight", "wall")
    assert not page.text("#flame-note")


def test_a_slow_request_leads_to_its_moment_thread_and_stacks(show, sonde, build):
    profile = sonde.record(build("service_cases.c"), "with_markers")
    slowest = profile.report("--slowest")["slowest"]["spans"][0]
    page = show(profile.path)
    assert page.of_each("#slow h3")[:2] == ["SPANS", "SLOWEST"]
    page.click_text("#slow a", f"{slowest['start_ns'] / 1e9:.3f} s")
    begin, end = page.range()
    assert [float(begin) * 1e9, (float(end) - float(begin)) * 1e9] == pytest.approx(
        [slowest["start_ns"], slowest["duration_ns"]], abs=2000)
    page.assert_agrees_with(profile.report("--weight", "wall", "--thread", slowest["tid"],
                                           "--from", begin, "--to", end))


@pytest.fixture
def sides(directory):
    after = {**STACKS, ("main", "parse", "intern"): 500, ("main", "added"): 50}
    del after["main", "log"]
    return [dhat_file(directory, stacks, name=name)
            for stacks, name in ((STACKS, "before"), (after, "after"))]


def test_the_page_of_a_diff_has_its_verdict_table_and_graph(show, sonde, sides):
    page = show(*sides, "--limit", "bytes=10%", verb="diff", status=3)
    assert page.sections() == ["summary", "functions", "flame"]
    assert page.text(".verdict") == "Failed: a limit is exceeded"
    assert "the limit is +10%" in page.text("#findings")
    rows = [[row[key] for key in ("Site", "Change", "%", "Before", "After")]
            for row in page.table("#function-table")]
    assert rows[:3] == [["intern", "+300 B", "+150%", "200 B", "500 B"],
                        ["log", "-100 B", "gone", "100 B", "0 B"],
                        ["added", "+50 B", "new", "0 B", "50 B"]]

    assert page.point_at("#graph canvas", 0.1, 3.5 * 18)[:2] == [
        "intern", "200 B before, 500 B after: +300 B (+150.0%)"]
    (grown_red, _, grown_blue, _), same = page.frame_color(3, 0.1), page.frame_color(3, 0.6)
    assert grown_red > grown_blue + 50 and same[2] >= same[0]
    page.type_into("#search", "log")
    assert page.text("#matched") == "Matched 100 B (10.0%) before, 0 B (0.0%) after"
    page.click("#function-table tbody td")
    page.press("Enter")
    assert page.is_in_sight("#graph") and page.frames(2, 0.95) == ["log"]


def test_a_diff_without_limits_or_without_a_baseline_has_a_page(show, sides):
    assert not show(*sides, verb="diff").of_each("p.verdict")
    page = show(sides[0], "--limit", "blocks=9", verb="diff")
    assert page.sections() == ["summary"] and page.text(".verdict").startswith("Passed")
