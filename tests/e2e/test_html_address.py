"""The HTML report keeps its view in its address, and leads from each name to what it names."""

import json
from urllib.parse import parse_qsl, urlsplit

import pytest

from harness import DATA, Profile, untimed
from html_page import STACKS, TRACK_HEIGHT_PX, dhat_file, number_in
from trace_files import Schedule, known_schedule, saved

pytestmark = untimed

# Four workers wait for a lock that the janitor holds while it sleeps.
JANITOR = DATA / "format-1.json.gz"


def shown(page):
    """All that the view decides, but for the section."""
    return {
        "controls": page.of_each("input, select", "it.value"),
        "texts": page.of_each("#total, #matched, #flame-note, #frame-detail, #function-detail, "
                              "#range-note, tr[aria-selected=true], th[aria-sort]",
                              "it.checkVisibility() && [it.textContent, it.ariaSort]"),
        "inverted": page.of("#invert", "it.ariaPressed"),
        "range": page.of("#range", "it.hidden || [it.style.left, it.style.width]"),
    }


def values_of(page):
    return dict(parse_qsl(urlsplit(page.address()).fragment.partition("?")[2]))


def long_trace():
    """From 5 to 8 s on its own clock. The worst wakeup is at 7.2 s, and a lesser one at the end."""
    schedule = Schedule({1: "early", 2: "starved", 3: "late"}, running={0: 1})
    schedule.add(0, 1)
    for tid, woken_us, latency_us in ((2, 2_200_000, 50_000), (3, 2_960_000, 2_000)):
        schedule.wake(woken_us, 0, tid)
        schedule.switch(woken_us + latency_us, 1, "R", tid)
        schedule.switch(woken_us + latency_us + tid * 1000, 1, "S", 0)
    schedule.switch(3_000_000, 0, "S", 0)
    return schedule


@pytest.fixture
def trace(show, directory):
    return show(saved(directory, long_trace()))


def test_a_reload_and_back_show_the_same(show):
    page = show(JANITOR)
    steps = [lambda: page.choose("#weight", "wall"), lambda: page.choose("#thread", "worker, 4"),
             lambda: page.drag_range(0.2, 0.7), lambda: page.click("#zoom-range"),
             lambda: page.press("/", *"lock"), lambda: page.click("#invert"),
             lambda: page.click_frame(1, 0.3), lambda: page.click("#function-table th"),
             lambda: page.click("#function-table tbody td"), lambda: page.click("#focus")]
    views = [(page.address(), shown(page))]
    for step in steps:
        step()
        views.append((page.address(), shown(page)))
        assert views[-1][1] != views[-2][1]
    # The lists were gone through with the keys, which left more steps.
    for _, view in views[-2:1:-1]:
        page.go_back()
        assert shown(page) == view
    for address, view in (views[-1], views[7], views[4]):
        page.open_afresh(address)
        assert shown(page) == view
    page.click("#reset")
    assert shown(page) == views[0][1] and values_of(page) == {}


def test_a_ranking_and_a_site_are_in_the_address(show, directory):
    page = show(dhat_file(directory, STACKS))
    page.choose("#ranking", "Most often")
    page.click("#site-table tbody tr:nth-child(3) td")
    detail = page.text("#site-detail")
    page.open_afresh()
    assert (page.of("#ranking", "it.value"), page.text("#site-detail")) == ("blocks", detail)
    assert page.is_in_sight("#heap")


def test_it_opens_at_its_section_and_follows_the_scrolling(show):
    page = show(JANITOR)
    page.open_afresh(page.url + "#flame")
    assert page.is_in_sight("#flame") and not page.is_in_sight("#timeline")
    page.of("#scheduler", "it.scrollIntoView()")
    page.wait_for_section("scheduler")
    page.click_text("nav a", "Summary")
    assert page.is_in_sight("#title")
    page.go_back()
    assert page.is_in_sight("#scheduler")


def test_a_damaged_address_shows_the_usual_view(show):
    page = show(JANITOR)
    usual = shown(page)["texts"]
    page.open_afresh(page.url + "#<b>?weight=x&threads=99-99999999999&origin=7&focus=1e9&zoom=a.-1"
                     "&function=-1&target=5&left=9&order=?&task=x&function-table=-x&%=%")
    assert shown(page)["texts"] == usual


def test_the_fields_leave_alone_what_is_typed(trace):
    trace.type_into("#from", "6.5")
    trace.click("#to")
    assert trace.range() == ["6.5", ""]
    trace.press(*"7.5", "Enter")
    assert trace.range() == ["6.5", "7.5"]

    trace.type_into("#from", "7.7")
    trace.press("Tab")
    assert trace.focused() == "to" and "not applied" in trace.text("#range-note")
    trace.press(*"8", "Enter")
    assert trace.range() == ["7.7", "8"] and not trace.text("#range-note")
    assert values_of(trace) == {"from": "7.7", "to": "8"}

    trace.type_into("#from", "7,75 s")
    trace.type_into("#to", "7800ms")
    trace.press("Enter")
    assert values_of(trace) == {"from": "7.75", "to": "7.8"}


def test_after_back_the_fields_have_the_range_that_is_applied(trace):
    first = trace.drag_range(0.1, 0.2)
    trace.drag_range(0.5, 0.6)
    trace.type_into("#to", "99")
    trace.go_back()
    assert trace.range() == first
    trace.type_into("#from", "9")
    trace.browser.navigate("about:blank")
    trace.browser.evaluate("void setTimeout(() => history.back())")
    trace.wait_for_return()
    assert trace.range() == first


def test_a_trace_has_one_clock(trace):
    assert "starved (2) was woken at 7.200000, and did not run for 50 ms" in trace.text("#findings")
    assert trace.of_each("#from, #to", "it.placeholder") == ["5.000", "8.000"]
    trace.type_into("#from", "7.200000")
    trace.type_into("#to", "7.25")
    trace.press("Enter")
    trace.click("#zoom-range")
    assert trace.point_at_track("thread-tracks", 1, 0.5)[:2] == [
        "starved (2)", "woken, and waiting for a CPU: 50 ms, from 7.200000 s"]
    assert "7.200000 s" in trace.text("#task-detail")


@pytest.mark.parametrize("ends", [("2.2", "2.25"), ("22.2", ""), ("", "3"), ("soon", "")])
def test_a_range_outside_the_recording_is_refused(trace, ends):
    for selector, text in zip(("#from", "#to"), ends):
        trace.type_into(selector, text)
    trace.press("Enter")
    cause = "such as 1.5" if "soon" in ends else "lasts from 5.00 s to 8.00 s"
    assert "not applied" in trace.text("#range-note") and cause in trace.text("#range-note")
    assert values_of(trace) == {} and trace.of("#range", "it.hidden")


@pytest.mark.parametrize("selector, text", [
    ("#findings a", "was woken"), ("#task-table a", "50 ms"), ("#task-detail a", "7.200000")])
def test_the_worst_wakeup_is_one_click_away(trace, selector, text):
    assert [row["Task"] for row in trace.table("#task-table")] == ["starved", "late", "early"]
    trace.click_text(selector, text)
    assert trace.range() == ["7.2", "7.25"]
    assert trace.is_in_sight("#timeline") and trace.focused() == "thread-tracks"
    assert trace.of_each("#track-detail span")[:2] == [
        "starved (2)", "woken, and waiting for a CPU: 50 ms, from 7.200000 s"]
    # A third of the time in sight is the range.
    assert trace.box("#range")["width"] * 3 == pytest.approx(
        trace.box("#axis canvas")["width"] - 210, abs=3)


def test_a_wait_and_its_lock_holder_lead_to_their_moments(show, sonde):
    page = show(JANITOR)
    page.click_text("#findings a", "0.567 s")
    begin, end = map(float, page.range())
    assert (begin, end - begin) == pytest.approx((0.567, 0.040), abs=0.001)
    assert page.of("#thread", "it.selectedOptions[0].text").startswith("worker (")
    assert "Locked" in page.text("#function-name")

    page.click_text("#findings a", "while janitor slept")
    begin, end = page.range()
    assert float(end) - float(begin) == pytest.approx(0.040, abs=0.002)
    page.assert_agrees_with(Profile(sonde, JANITOR).report(
        "--weight", "wall", "--thread", "janitor", "--from", begin, "--to", end))
    assert "back_off" in page.text("#function-table [aria-selected=true]")
    assert "janitor" in page.text("#track-detail")
    page.click("#reset")
    assert page.text("#track-detail") == ""

    page.click_text("#findings a", "back_off > usleep")
    assert page.is_in_sight("#flame-note") and "at its line 36" in page.text("#flame-note")
    assert page.of_each("#frame-detail span")[1].startswith("603 ms")


def test_a_heap_site_leads_to_its_stacks_alone(show, directory):
    # As in `strdup(read_file())`, one line of parse allocates, and calls others that do.
    page = show(dhat_file(directory, {**STACKS, ("main", "parse"): 6}))
    page.click_text("#findings a", "intern")
    assert "intern" in page.text("#site-table [aria-selected=true]") and page.is_in_sight("#heap")
    page.click_text("#site-table a", "grow")
    assert page.is_in_sight("#flame-note") and page.frames(2, 0.56, 0.58) == ["parse", "render"]
    page.click_text("#site-table a", "parse")
    assert page.total() == 6 and "site parse at code.c" in page.text("#functions-note")
    page.click("#unfocus")
    assert page.total() == 1006


def test_a_step_of_a_build_leads_to_its_process(show):
    page = show(DATA / "format-1-runs.json.gz")
    page.click_text("#findings a", "spin 30")
    assert page.of("#thread", "it.selectedOptions[0].text").startswith("spin 30 (116)")
    begin, end = map(float, page.range())
    assert end - begin == pytest.approx(0.286, abs=0.001)


def test_a_link_does_not_lead_to_what_the_export_left_out(show):
    links = show(JANITOR, "--thread", "janitor", "--to", "0.3").of_each("#findings a")
    assert "0.214 s" in links and not {"0.567 s", "0.557 s", "in worker x4"} & set(links)
    links = show(JANITOR, "--under", "back_off").of_each("#findings a")
    assert "back_off > usleep" in links and not {"0.567 s", "in worker x4"} & set(links)


def test_a_thread_that_only_waited_opens_on_its_waits(show, sonde):
    path = DATA / "format-1-targets.json.gz"
    options = ["--thread", "backend", "--from", "0.58", "--to", "0.6"]
    assert Profile(sonde, path).report(*options)["total"] == 0
    assert sonde("export", path, "-o", "page.html", *options).stderr == ""
    assert show(path, *options).total() == 40_000


def test_focusing_from_the_table_leaves_all_in_sight(show, browser):
    browser.resize(1280, 600)
    page = show(JANITOR)
    page.click("#function-table tbody td")
    page.press("Enter")
    assert all(map(page.is_in_sight, ["#flame-note", "#unfocus", "#invert", "#graph"]))
    assert page.focused() == "graph"
    page.click("#unfocus")
    assert page.frames(0, 0.5) == ["all"] and page.focused() == "graph"


def test_what_hover_shows_is_reached_by_keys_and_by_touch(show, directory):
    page = show(saved(directory, known_schedule()))
    for list_id, row, height_px in (("thread-tracks", 1, TRACK_HEIGHT_PX), ("curves", 1, 40),
                                    ("cpu-tracks", 0, TRACK_HEIGHT_PX)):
        hovered = page.point_at_track(list_id, row, 0.15, height_px)
        page.tap(f"#{list_id} canvas", page.across_timeline(0.15), (row + 0.5) * height_px)
        assert page.of_each("#track-detail span")[:2] == hovered[:2]
    page.tab_to("#thread-tracks")
    page.press("Home", "ArrowDown", "n")
    assert page.of_each("#track-detail span")[1].startswith("woken, and waiting for a CPU: 2.0 ms")
    page.press("p")
    assert page.of_each("#track-detail span")[1].startswith("blocked: 300 ms")

    hovered = page.point_at("#cpu-detail .histogram", 0.99, 50)
    page.tab_to("#cpu-detail .histogram")
    page.press("End")
    assert page.text("#cpu-detail .bar-detail") == ": ".join(hovered)
    page.tap("#cpu-detail .histogram", 0.01, 50)
    assert page.text("#cpu-detail .bar-detail") == "<8.0 µs: 1 wakeup"
    assert "Worst wakeup 2,000,000 ns" in page.text("#task-table + .row-detail")

    page = show(JANITOR)
    hovered = page.point_at("#graph canvas", 0.2, 80)
    page.tap("#graph canvas", 0.2, 80)
    assert page.of_each("#frame-detail span") == hovered
    page.tap("#function-table tbody td")
    exact = page.table("#function-table")[0]["Self"]
    assert f"Self {exact}" in page.text("#function-table + .row-detail")


def test_a_merged_trace_follows_the_chosen_origin(show, sonde, directory):
    paths = [saved(directory, known_schedule(), "a.dat"), saved(directory, long_trace(), "b.dat")]
    sonde("merge", *paths, "-o", "all.gz")
    page = show(directory / "all.gz")
    assert {(row["Task"], row["Origin"]) for row in page.table("#task-table")} >= {
        ("web server", "a.dat"), ("starved", "b.dat")}
    lanes = [page.point_at_track("cpu-tracks", row, 0.5)[0] for row in range(4)]
    assert lanes == [f"CPU {cpu} of {name}" for name in ("a.dat", "b.dat") for cpu in (0, 1)]

    page.choose("#origin", "b.dat")
    page.open_afresh()
    tasks = json.loads(sonde("analyze", "b.dat", "--json").stdout)["tasks"]
    assert {row["Task"]: number_in(row["Run"]) for row in page.table("#task-table")} == {
        task["name"]: task["run_ns"] for task in tasks}
    assert page.point_at_track("cpu-tracks", 0, 0.5)[:2] == [
        "CPU 0 of b.dat", "early (1) for 3.00 s"]
    assert page.point_at_track("cpu-tracks", 2, 0.5) == []
    assert "web server" not in page.text("#timeline") + page.text("#scheduler")
    assert "only the origin b.dat" in page.text("#filter-note")


def test_a_merged_heap_follows_the_chosen_origin(show, sonde, directory):
    dhat_file(directory, {("main", "log"): 50, ("main", "other"): 150}, name="b")
    sonde("merge", dhat_file(directory, STACKS), "b", "-o", "all.gz")
    page = show(directory / "all.gz")
    assert sum(number_in(row["Total"]) for row in page.table("#site-table")) == 1200
    page.choose("#origin", "b")
    assert [(row["Site"], row["Total"], row["Share"]) for row in page.table("#site-table")] == [
        ("other", "150", "75.0%"), ("log", "50", "25.0%")]
    page.click_text("#site-table a", "log")
    assert page.total() == 50
    page = show(directory / "all.gz", "--origin", "b")
    assert page.of("#origin", "it.hidden") and "dhat.out" not in page.of_each("#findings a")
