"""Each kind of page can be read: in either theme, in a narrow window, and by assistive tools."""

import itertools
import os
import re
from pathlib import Path

import pytest

from harness import DATA, ROOT, untimed
from html_page import STACKS, dhat_file

pytestmark = untimed

AXE = ROOT / "node_modules/axe-core/axe.min.js"
LEAST_CONTRAST = 4.5  # WCAG AA
WIDE_PX, NARROW_PX = 1280, 390
FILES = {"waits": "format-1", "build": "format-1-runs", "trace": "format-1-trace",
         "targets": "format-1-targets", "heap": "format-1-heap", "growth": "format-1-attached",
         "merged": "format-1-merged"}


@pytest.fixture(params=[*FILES, "diff"])
def page(request, show, directory):
    """With a search, an open function and a note, where it can have those."""
    if request.param == "diff":
        after = dhat_file(directory, {**STACKS, ("main", "log"): 900}, name="after")
        page = show(dhat_file(directory, STACKS), after, "-l", "bytes=1%", verb="diff", status=3)
    else:
        page = show(DATA / f"{FILES[request.param]}.json.gz")
    if "functions" in page.sections():
        page.click("#function-table tbody td")
    page.browser.evaluate(Path(__file__).with_name("page_looks.js").read_text())
    return page


def each_theme(page):
    for _ in range(2):
        yield page.of("#theme", "it.ariaPressed")
        page.click("#theme")


def test_axe_finds_nothing_serious(page):
    if not AXE.exists():
        reason = "axe-core is missing; ./dev lint installs it"
        pytest.fail(reason) if os.environ.get("SONDE_REQUIRE_PEERS") else pytest.skip(reason)
    page.browser.evaluate(f"(() => {{ {AXE.read_text()}\n }})()")
    if "flame" in page.sections():
        page.type_into("#search", "a")
    for is_dark, width_px in zip(each_theme(page), (WIDE_PX, NARROW_PX)):
        page.browser.resize(width_px, 900)
        page.browser.settle()
        faults = page.browser.evaluate("""axe.run({preload: false, resultTypes: ["violations"]})
          .then(({violations}) => violations.filter(({impact}) => /serious|critical/.test(impact))
            .map(({id, nodes}) => [id, nodes[0].html, nodes[0].failureSummary]))""")
        assert faults == [], is_dark


def test_text_on_canvases_has_its_contrast(page):
    def faint_texts():
        texts = page.browser.evaluate("looks.canvasTexts()")
        assert texts
        return [text for text in texts if text["contrast"] < LEAST_CONTRAST]

    assert [faint_texts() for _ in each_theme(page)] == [[], []]
    page.browser.evaluate("location.hash = '#flame?search=main&threads=0'")
    page.browser.settle()
    assert [faint_texts() for _ in each_theme(page)] == [[], []]


def test_a_narrow_window_keeps_names_labels_and_buttons(page):
    page.browser.resize(NARROW_PX, 800)
    page.browser.settle()
    if "flame" in page.sections():
        page.click_frame(3, 0.1)
        assert page.text("#frame-detail .code")
    assert page.of("html", "it.scrollWidth <= it.clientWidth")
    assert page.browser.evaluate("""looks.outOfSight(`#bar > :is(button, select), header input,
      .sortable .name, .card td:not(:empty), .detail span, #matched:not(:empty)`)""") == []

    labels = [text for text in page.browser.evaluate("looks.canvasTexts()") if text["id"] == "axis"]
    assert len(labels) > 2 or "timeline" not in page.sections()
    scales = page.of_each(".scale", """[...it.children]
      .filter(label => label.style.visibility !== "hidden")
      .map(label => ({x: label.offsetLeft, width: label.offsetWidth}))""")
    for scale in (labels, *scales):
        assert all(one["x"] + one["width"] < other["x"] for one, other in itertools.pairwise(scale))


def test_it_has_no_advice_or_drawing_of_the_terminal(page):
    assert not re.search(r"[▁-█]| --[a-z]", page.text("main"))


def test_parallelism_is_a_chart_that_leads_to_its_time(show):
    page = show(DATA / "format-1-runs.json.gz")
    assert "are missed." in page.text("#findings") and "and 3 shorter\n" in page.text("#findings")
    # The terminal draws 60 slices of 1.77 s, from 0.02 s on, and the first is full.
    busy, time = page.point_at("#findings .histogram", 0.005, 50)
    assert busy == "1.0 CPUs busy" and re.fullmatch(r"from 0.02\d+ s to 0.05\d+ s", time)
    page.click("#findings .histogram", 0.5)
    page.press("Enter")
    assert [float(end) for end in page.range()] == pytest.approx([0.89, 0.92], abs=0.03)
