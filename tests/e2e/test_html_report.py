"""The HTML report, in a real browser and with real input."""

import json
import os
import re
import select
import shutil
import socket

import pytest

from devtools import Chromium
from foreign_files import FILES
from harness import DATA, Profile, Sonde, one_line, untimed, wait_until
from heap_sites import instrument, sites
from html_page import STACKS, TRACK_HEIGHT_PX, Page, dhat_file, number_in
from perf_files import PerfFile, samply_import
from serving import Server, load
from trace_files import START_NS, Schedule, known_schedule, saved

pytestmark = untimed

HOSTILE = ["a</script><script>alert(1)</script>", "b<!--", "c<img src=x onerror=alert(2)>",
           "{{data}} ${alert(3)} &amp; \"'`"]


@pytest.fixture(scope="module")
def phases(session_directory, build):
    """One recording of two processes and three threads, which compute and wait."""
    home = session_directory / "phases-page"
    home.mkdir()
    return Sonde(session_directory / "sonde", home).record(build("phases.c"))


@pytest.fixture
def known(show, directory):
    return show(dhat_file(directory, STACKS))


def words(text):
    return " ".join(text.split())


def test_it_opens_on_the_summary_of_the_terminal(show, phases):
    page = show(phases.path)
    assert page.of("#summary", "it.getBoundingClientRect().top") < 100
    assert page.text("h1").endswith("/phases")
    headline, *lines = phases.summary.strip().splitlines()[:-1]
    assert headline.endswith("  ".join(page.of_each("#facts li")))
    headings = [line for line in lines if re.fullmatch("[A-Z ]+", line)]
    assert "CPU" in headings and page.of_each("#findings h2") == headings
    # The page has more room for the names that follow the share, the time and its unit.
    rows = [row.split()[:3] for row in page.of_each("#findings tr", "it.innerText")]
    assert lines[lines.index("CPU") + 1].split()[:3] in rows
    caveats = [line for line in lines if "of stacks whole" in line]
    assert caveats and caveats[0] in page.text("#findings")


def test_every_weight_has_the_figures_of_report(show, phases):
    page = show(phases.path)
    weights = page.of_each("#weight option")
    refusal = phases.sonde("report", phases.path, "--weight", "peak", status=1).stderr
    assert weights == one_line(refusal).split("it has ")[1].split(", ")
    assert {"cpu", "wait", "wall"} <= set(weights)
    for weight in weights:
        page.choose("#weight", weight)
        page.assert_agrees_with(phases.report("--weight", weight))


def test_it_opens_on_the_waits_of_a_program_that_mostly_waits(show, sonde):
    profile = sonde.record("sleep", "0.2")
    show(profile.path).assert_agrees_with(profile.report("--weight", "wait"))
    assert show(profile.path, "--weight", "cpu").of("#weight", "it.value") == "cpu"


def test_a_dragged_range_and_a_thread_filter_as_report_does(show, phases):
    page = show(phases.path, "--weight", "wall")
    whole = page.total()
    begin, end = page.drag_range(0.2, 0.8)
    duration = phases.report()["duration_ns"] / 1e9
    assert [float(begin), float(end)] == pytest.approx([0.2 * duration, 0.8 * duration], rel=0.02)
    options = ["--weight", "wall", "--from", begin, "--to", end]
    assert 0 < page.total() < whole
    page.assert_agrees_with(phases.report(*options))

    page.click("#thread-tracks canvas", 0.02, TRACK_HEIGHT_PX / 2)
    first = next(entry["tid"] for entry in phases.report()["threads"] if entry["name"] == "phases")
    page.assert_agrees_with(phases.report(*options, "--thread", first))
    page.click("#clear-range")
    page.choose("#thread", "helper")
    assert "in_thread" in page.function_names() and "main" not in page.function_names()
    page.assert_agrees_with(phases.report("--weight", "wall", "--thread", "helper"))


@pytest.mark.parametrize("options", [
    ["--thread", "helper"], ["--process", "child"], ["--no-inlines"],
    ["--weight", "wall", "--from", "0.05", "--to", "0.25", "--under", "main"],
], ids=" ".join)
def test_the_filters_of_export_apply(show, phases, options):
    page = show(phases.path, *options, *([] if "--weight" in options else ["--weight", "cpu"]))
    report = phases.report(*options)
    assert report["functions"] != phases.report()["functions"]
    page.assert_agrees_with(report)
    if options != ["--no-inlines"]:
        assert re.search(f"whole recording.* {options[-1]}", page.text("#filter-note"))


def test_a_click_zooms(known):
    assert known.frames(2, 0.01, 0.59, 0.61, 0.89, 0.91) == [
        "parse", "parse", "render", "render", "log"]
    assert known.frames(3, 0.39, 0.41, 0.95) == ["grow", "intern", None]
    known.click_frame(2, 0.3)
    assert known.of_each("#frame-detail span") == ["parse", "600 B (60.0%)", "code.c"]
    assert known.frames(3, 0.65, 0.68, 0.99) == ["grow", "intern", "intern"]
    assert "parse" in known.text("#function-table [aria-selected=true]")
    known.click("#reset")
    assert known.frames(2, 0.95) == ["log"]


def test_a_search_marks_frames_and_counts_each_stack_once(known):
    plain = known.frame_color(2, 0.7)
    known.press("/", *"RENDER")
    assert known.text("#matched") == "Matched 300 B (30.0%)"
    assert known.function_names() == ["render"]
    assert plain != known.frame_color(2, 0.7) == known.frame_color(3, 0.7)
    assert known.frame_color(2, 0.3) != known.frame_color(2, 0.7)
    for query, outcome in (("/^(grow|render)$/", "Matched 700 B (70.0%)"), ("absent", "No match"),
                           ("/(/", "Not a valid regular expression")):
        known.press("Control+a", *query)
        assert known.text("#matched") == outcome


def test_inverting_starts_from_the_innermost_frames(known):
    known.click("#invert")
    assert known.frames(1, 0.69, 0.71, 0.91) == ["grow", "intern", "log"]
    assert known.frames(2, 0.39, 0.41, 0.8, 0.95) == ["parse", "render", "parse", "main"]


def test_the_table_sorts_and_leads_to_the_graph(known):
    assert known.function_names() == ["grow", "intern", "log", "main", "parse", "render"]
    known.click("#function-table th:nth-child(3)")
    assert known.function_names() == ["main", "grow", "parse", "render", "intern", "log"]
    known.click("#function-table th:nth-child(3)")
    assert known.function_names()[0] == "log"
    known.click("#function-table th:nth-child(5)")
    plain = known.frame_color(3, 0.2)
    known.click("#function-table tbody tr")
    assert plain != known.frame_color(3, 0.2) == known.frame_color(4, 0.7)
    known.click("#focus")
    known.click("#invert")
    assert known.frames(0, 0.5) + known.frames(1, 0.56, 0.58) == ["grow", "parse", "render"]
    assert "The callers of grow" in known.text("#flame-note")


def test_the_keys_alone_work_the_graph_and_the_table(known):
    known.tab_to("#graph")
    known.press("ArrowDown", "ArrowDown", "ArrowRight")
    assert known.of_each("#frame-detail span") == ["render", "300 B (30.0%)", "code.c"]
    known.press("Enter")
    assert known.frames(2, 0.01) == ["render"]
    known.press("Backspace", "i", "ArrowDown")
    assert known.of_each("#frame-detail span") == ["grow", "700 B (70.0%)", "code.c"]
    known.press("i")
    known.tab_to("#function-table tbody")
    known.press("End", "ArrowUp", "Enter")
    assert known.frames(0, 0.5) + known.frames(1, 0.9) == ["parse", "intern"]


def test_the_keys_alone_work_the_timeline(show, phases):
    page = show(phases.path, "--weight", "cpu")
    page.tab_to("#from")
    page.press(*"0.1", "Tab", *"0.05", "Enter")
    assert page.of("#to", "it.ariaInvalid") == "true"
    page.press("Backspace", "Backspace", "2", "Enter")
    page.assert_agrees_with(phases.report("--from", "0.1", "--to", "0.2"))
    page.tab_to("#thread-tracks")
    page.press("ArrowRight", "Shift+ArrowRight")
    step = phases.report()["duration_ns"] / 20e9
    moved = pytest.approx([0.1 + step, 0.2 + 2 * step], abs=2e-6)
    assert [float(end) for end in page.range()] == moved
    page.press("Escape", "End", "Enter")
    page.assert_agrees_with(phases.report("--thread", "child"))


def test_it_follows_the_theme_of_the_system_until_told_otherwise(known, browser):
    if not isinstance(browser, Chromium):
        pytest.skip("Firefox cannot be told that the system's theme has changed")

    def brightness():
        browser.settle()
        red = re.search(r"\d+", known.of("body", "getComputedStyle(it).backgroundColor"))[0]
        return int(red), known.frame_color(1, 0.5)[0]

    light = brightness()
    browser.prefer("dark")
    wait_until(lambda: brightness()[0] < 50, "a dark page")
    assert light[0] > 200 and brightness()[1] != light[1]
    known.click("#theme")
    assert brightness() == light
    browser.prefer("light")


def test_a_trace_has_its_states_cpus_and_memory(show, sonde, directory):
    trace = saved(directory, known_schedule())
    page = show(trace)
    assert page.sections() == ["summary", "timeline", "scheduler"]
    assert "FINDINGS" in page.of_each("#findings h2")
    assert page.point_at_track("thread-tracks", 1, 0.15)[:2] == [
        "a-1 [2] b:3 (11)", f"blocked: 300 ms, from {START_NS / 1e9 + 0.002:.6f} s"]
    assert page.point_at_track("cpu-tracks", 0, 0.5)[1] == "a-1 [2] b:3 (11) for 396 ms"
    assert page.point_at_track("curves", 0, 0.65, 40)[1].startswith("2.00 running")
    assert page.point_at_track("curves", 1, 0.5, 40)[:2] == ["RSS, summed", "1.0 MB"]

    tasks = json.loads(sonde("analyze", trace, "--json").stdout)["tasks"]
    tasks.sort(key=lambda task: -task["wakeup"]["max_ns"])
    states = ["wakeup", "preempted", "blocked", "sleeping", "other"]
    assert [(row["Task"], number_in(row["Run"]), [number_in(row[key.title()]) for key in states])
            for row in page.table("#task-table")] == [
        (task["name"], task["run_ns"], [task[key]["total_ns"] for key in states]) for task in tasks]
    assert "blocked 300 ms" in words(page.text("#task-detail")).lower()


def test_what_was_not_measured_is_not_zero(show, phases):
    page = show(phases.path)
    analysis = json.loads(phases.sonde("analyze", phases.path, "--json").stdout)
    assert analysis["tasks"][0]["wakeup"] is None
    assert "Not measured: wakeup" in page.text("#scheduler-remarks")
    assert "Wakeup" not in page.table("#task-table")[0]
    idle = page.of_each("#cpu-detail td:nth-child(3)")
    assert idle == ["not measured"] * len(analysis["cpus"])


def test_the_processes_of_a_script_go_by_their_arguments(show, sonde):
    page = show(sonde.record("sh", "-c", "sleep 0.2; sleep 0.3; true").path)
    assert "CRITICAL PATH" in page.of_each("#findings h2")
    assert {"sleep 0.2", "sleep 0.3"} <= {row["Task"] for row in page.table("#task-table")}
    assert page.point_at_track("thread-tracks", 2, 0.8)[-1] == "sleep 0.3"


def test_thousands_of_processes_stay_within_reach(show, directory):
    count = 3000
    schedule = Schedule({100 + number: f"cc{number % 2}" for number in range(count)})
    for number in range(count):
        schedule.switch(number * 1000, 0, "X" if number else "R", 100 + number)
    schedule.switch(count * 1000 + 500, 0, "X", 0)
    page = show(saved(directory, schedule))
    assert page.of("body", "it.scrollHeight") < 2500
    assert page.point_at_track("thread-tracks", 0, 0.5)[0] == "cc1 (3099)"  # the busiest
    page.choose("#thread-order", "Threads by start")
    page.tab_to("#thread-tracks")
    page.press("End", "ArrowUp")
    assert page.point_at_track("thread-tracks", 12, 0.5)[0] == "cc0 (3098)"


def test_a_heap_has_its_sites_and_histograms_but_no_times(show, sonde):
    profile = sonde.heap(instrument(sonde, "access_sites.c"))
    page = show(profile.path)
    for weight in page.of_each("#weight option"):
        page.choose("#weight", weight)
        page.assert_agrees_with(profile.report("--weight", weight))
    total = page.total()
    page.drag_range(0.4, 0.5)
    assert page.total() == total and "range does not apply" in page.text("#flame-note")
    assert "Heap" in [page.point_at_track("curves", row, 0.9, 40)[0] for row in (0, 1)]

    rows = page.table("#site-table")
    at = [row["Site"] for row in rows].index("one_of_many")
    assert (rows[at]["Read"], rows[at]["Written"]) == ("400", "800")
    page.click(f"#site-table tbody tr:nth-child({at + 1}) td")
    assert "Never touched: 0-3." in page.text("#site-detail")
    assert [page.point_at("#site-detail .histogram", across, 50) for across in (0.5, 0.9)] == [
        ["offset 4-7", "200 reads and writes of each byte"],
        ["offset 8-11", "100 reads and writes of each byte"]]
    page.choose("#ranking", "Never read")
    names = [row["Site"].split(" > ")[0] for row in page.table("#site-table")]
    assert "untouched" in names and names[0] == next(iter(sites(profile, "--rank", "never-read")))


def test_a_growing_site_has_its_curve(show):
    profile = DATA / "format-1-attached.json.gz"
    page = show(profile)
    page.choose("#ranking", "Growing")
    assert [row["Site"] for row in page.table("#site-table")] == ["leak_session"]
    assert "It keeps growing" in page.text("#site-detail")
    early, late = (page.point_at("#site-detail .histogram", across, 50) for across in (0.2, 0.9))
    assert float(early[1].split()[0]) < float(late[1].split()[0])


def test_hostile_names_stay_text(show, browser, directory):
    stacks = {("main", name): 400 - 100 * at for at, name in enumerate(HOSTILE)}
    page = show(dhat_file(directory, stacks, command=HOSTILE[0]))
    assert page.text("h1") == HOSTILE[0] and HOSTILE[0] in browser.evaluate("document.title")
    assert page.frames(2, 0.2, 0.5, 0.8, 0.95) == page.function_names()[:4] == HOSTILE
    assert HOSTILE[2] in page.text("#site-table") and HOSTILE[1] in page.text("#findings")
    assert page.of_each("img, script", "it.localName") == ["script", "script"]

    names = ["</script><!--", "<img src=x>"]
    schedule = Schedule(dict(enumerate(names, 1)))
    for step, tid in enumerate([1, 1, 2, 0]):
        schedule.switch(step * 1000, 0, "S", tid)
    page = show(saved(directory, schedule))
    assert [row["Task"] for row in page.table("#task-table")] == names
    assert page.of_each("#cpu-legend li") == names
    assert page.of_each("img, script", "it.localName") == ["script", "script"]


def test_its_policy_forbids_requests_and_other_scripts(known, browser):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/"
        assert browser.evaluate(f"""new Promise(done => {{
          document.body.insertAdjacentHTML("beforeend", "<img src={url} onerror=document.title=1>");
          document.querySelector("img").addEventListener("error", () => done(document.title));
        }})""") == "program - sonde"
        assert browser.evaluate(f"fetch('{url}').catch(() => 'refused')") == "refused"
        assert select.select([server], [], [], 0)[0] == []
    assert "script-src" in str(browser.problems())
    browser.open(known.url)


def test_the_bottom_of_a_deep_stack_can_be_reached(show, directory):
    depth = 8000
    page = show(dhat_file(directory, {("main", *["down"] * depth, "bottom"): 900, ("main",): 100}))
    assert [number_in(row["Total"]) for row in page.table("#function-table")] == [900, 1000, 900]
    page.click("#invert")
    assert page.frames(1, 0.5) + page.frames(2, 0.5) == ["bottom", "down"]
    page.tab_to("#graph")
    while page.of("#graph", "it.scrollTop + it.clientHeight < it.scrollHeight"):
        page.of("#graph", "it.scrollTop = it.scrollHeight")
        page.browser.settle()
    assert page.frames(23, 0.5) == ["main"]
    page.click("#reset")
    page.click_frame(23, 0.5)
    assert page.of("#graph", "it.scrollTop") > 0  # so that what it calls is in sight


def test_profiles_without_states_or_samples_open(show, sonde, directory):
    recording = PerfFile()
    recording.name("program")
    page = show(recording.write(directory / "empty.data"))
    assert "flame" not in page.sections() and "No samples" in page.text("#findings")
    assert show(dhat_file(directory, {})).text("#site-count") == "No site is of this kind"
    for number in range(100):
        recording.sample(0x1000 + number // 50 * 16, 0x2000)
    path = recording.write(directory / "samples.data")
    page = show(path)
    assert page.sections() == ["summary", "timeline", "flame", "functions"]
    begin, end = page.drag_range(0.25, 0.6)
    page.assert_agrees_with(Profile(sonde, path).report("--from", begin, "--to", end))


def test_folded_stacks_have_their_counts(show, sonde, directory):
    path = saved(directory, "main;parse 70\nmain;render;draw 30\n", "stacks.txt")
    page = show(path)
    assert page.sections() == ["summary", "flame", "functions"] and page.total() == 100
    page.assert_agrees_with(Profile(sonde, path).report())


@pytest.mark.parametrize("kind", FILES)
def test_the_file_of_another_tool_has_its_figures(show, sonde, directory, kind):
    (directory / kind).write_bytes(FILES[kind])
    page = show(directory / kind)
    assert "hot" in page.function_names()
    page.assert_agrees_with(Profile(sonde, directory / kind).report())


def test_an_origin_of_a_merged_profile_can_be_chosen(show, sonde, phases, directory):
    sonde("merge", phases.path, shutil.copy(phases.path, directory / "copy.gz"), "-o", "all.gz")
    page = show(directory / "all.gz", "--weight", "cpu")
    page.choose("#origin", "copy.gz")
    page.assert_agrees_with(phases.report())


def test_a_profile_of_samply_opens(show, sonde, build, directory):
    theirs = Profile(sonde, samply_import(directory, shutil.copy(build("spin.c"), directory)))
    page = show(theirs.path)
    assert "hot" in page.function_names()
    page.assert_agrees_with(theirs.report())


def test_a_damaged_page_says_so(sonde, browser, directory):
    text = sonde("export", DATA / "format-1.json.gz", "-f", "html").stdout
    (directory / "cut.html").write_text(re.sub(r"(octet-stream\">.{400})[^<]*", r"\1", text))
    assert "may be damaged" in Page(browser, (directory / "cut.html").as_uri()).text("#status")


def test_the_server_offers_the_page_of_what_it_loaded(sonde, start, phases, directory):
    path = shutil.copy(phases.path, directory)
    exported = sonde("export", path, "-f", "html", text=False, errors=None).stdout
    with open(path) as file:
        servers = [load(sonde, start, path),
                   Server(start, sonde.path, "load", "-n", "-P", 0, "-", stdin=file)]
    os.remove(path)
    for server in servers:
        assert server.request("GET", server.prefix + "/report.html").body == exported
        assert server.request("GET", "/report.html").status == 404
        server.process.terminate()
        assert server.process.stdout.read() == ""
        assert f" {server.base}/report.html\n" in server.process.stderr.read()


def test_import_serves_the_page_too(sonde, start, directory):
    server = Server(start, sonde.path, "import", "-n", "-P", 0, dhat_file(directory, STACKS))
    response = server.request("GET", server.prefix + "/report.html")
    assert response.getheader("Content-Type").startswith("text/html")
    assert response.body.decode() == sonde("export", "dhat.out", "-f", "html").stdout
