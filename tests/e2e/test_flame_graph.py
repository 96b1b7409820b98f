"""`export --format svg` draws the right boxes, whatever the names and the size."""

import xml.etree.ElementTree as ElementTree

import pytest

from harness import timed, untimed

pytestmark = untimed

SVG = "{http://www.w3.org/2000/svg}"
STACKS = "main;parse;scan 30\nmain;parse 20\nmain;draw;scan 25\nmain 5\nidle 20\n"


class Box:
    def __init__(self, group):
        self.name, self.figures = group.find(f"{SVG}title").text.split("\n")
        self.label = group.findtext(f"{SVG}text", "")
        self.x, self.y, self.width = (float(group.find(f"{SVG}rect").get(key))
                                      for key in ("x", "y", "width"))


def draw(sonde, stacks):
    (sonde.directory / "stacks").write_bytes(stacks.encode(errors="surrogateescape"))
    sonde("export", "stacks", "-o", "flames.svg")
    return sonde.directory / "flames.svg"


def boxes(path):
    return [Box(group) for group in ElementTree.parse(path).iterfind(f"{SVG}g/{SVG}g")]


def test_boxes_are_as_wide_as_their_weight_and_under_their_callers(sonde):
    found = boxes(draw(sonde, STACKS))
    percent = 100 / found[0].width
    assert [(box.label, box.y / found[1].y, round(box.x * percent), round(box.width * percent))
            for box in found] == [
        ("all", 0, 0, 100), ("main", 1, 0, 80), ("parse", 2, 0, 50), ("scan", 3, 0, 30),
        ("draw", 2, 50, 25), ("scan", 3, 50, 25), ("idle", 1, 80, 20)]
    assert found[2].figures == "50, 50.0%"


@timed
def test_a_recording_has_the_weight_and_filter_asked_for(sonde, build):
    profile = sonde.record(build("shares.c"), 20)
    path = sonde.directory / "out"
    sonde("export", profile.path, "-f", "svg", "-o", path, "--under", "share_30", "--no-inlines")
    found = {box.name: box for box in boxes(path)}
    assert not {"share_60", "stir"} & set(found)
    assert found["share_30"].width == found["all"].width
    assert float(found["share_30"].figures.split(" ms")[0]) == pytest.approx(
        profile.functions()["share_30"]["total"] / 1000, abs=0.5)


def test_any_name_stays_text(sonde):
    names = ["</svg><script>alert(1)</script>", "a && b ]]> \"c\" &amp", "é漢" * 90]
    unfit = {"bad\udcff\x01": "bad\ufffd\ufffd", "\ufffe\uffff": "\ufffd\ufffd"}
    found = boxes(draw(sonde, "".join(f"main;{name} 1\n" for name in [*names, *unfit])))[2:]
    assert {box.name[:40] for box in found} == {name[:40] for name in [*names, *unfit.values()]}
    assert all(0 < len(box.label) * 6.6 < box.width for box in found)


def test_huge_and_deep_profiles_give_a_bounded_image(sonde):
    wide = "".join(f"main;f{number} 1\n" for number in range(15_000))
    path = draw(sonde, wide + "main;" + "recurse;" * 50_000 + "hot 1000\n")
    found = boxes(path)
    assert len(found) <= 10_000 and path.stat().st_size < 2_000_000
    assert "Too narrow to draw" in path.read_text()
    deep = [box.name for box in found if box.width > 50]
    assert len(deep) < 130 and deep[-1] == "hot" and deep.count("[frames elided]") == 1


def test_nothing_to_draw_is_still_an_image(sonde):
    path = draw(sonde, "main;f 0\n")
    assert boxes(path) == [] and "nothing to draw" in path.read_text()


def search(browser, query):
    browser.evaluate("document.activeElement?.blur()")
    browser.press("Escape", "/", *query)
    return browser.evaluate("document.getElementById('status').textContent")


def test_a_browser_zooms_and_searches(sonde, browser):
    hostile = "<img src=x onerror=alert(1)>]]></script>"
    path = draw(sonde, STACKS.replace("idle", hostile))

    def shown(selector="g"):
        """The label of each box, and its place on the screen."""
        return browser.evaluate(f"""[...document.querySelectorAll(".flames {selector}")]
            .map(box => [box.lastChild.textContent, box.children[1].getBoundingClientRect()])
            .filter(([, place]) => place.width > 0)
            .map(([label, {{x, y, width}}]) => ({{label, x, y, width}}))""")

    browser.open(path.as_uri())
    at_first = shown()
    parse = next(box for box in at_first if box["label"] == "parse")
    browser.drag(parse["x"] + 9, parse["y"] + 9, parse["x"] + 9)
    assert [(box["label"], round(100 * box["width"] / at_first[0]["width"]))
            for box in shown()] == [("all", 100), ("main", 100), ("parse", 100), ("scan", 60)]
    browser.point_at(1, 1)  # Firefox counts the outline of the box under the pointer
    browser.press("Escape")
    assert shown() == [pytest.approx(box, abs=0.01) for box in at_first]

    # "a" is in callers and in their callees, which must not count twice.
    for text, count, share in [("SCAN", 2, 55), ("onerror", 1, 20), ("a", 6, 100)]:
        assert search(browser, text) == f"Matched {share}.0%"
        assert len(shown(".match")) == count
    assert browser.requests() <= {path.as_uri()} and not browser.problems()


def test_a_search_counts_what_is_too_narrow_to_draw(sonde, browser):
    narrow = "".join(f"main;f{number};needle 1\n" for number in range(10_000))
    path = draw(sonde, narrow + "main;needle;needle 5000\nmain;hay 85000\n")
    assert [box.name for box in boxes(path)].count("needle") == 2
    browser.open(path.as_uri())
    for query, outcome in (("needle ", "Matched 15.0%"), (r"/^f\d$|^hay$/", "Matched 85.0%"),
                           ("f9999", "Matched <0.1%"), ("absent", "No match"),
                           ("/(/", "Not a valid regular expression")):
        assert search(browser, query) == outcome


def test_a_search_of_a_diff_has_both_sides(sonde, browser):
    (sonde.directory / "before").write_text("main;gone 250\nmain;kept 750\n")
    (sonde.directory / "after").write_text("main;kept 900\nmain;added 100\n")
    sonde("diff", "before", "after", "-o", "diff.svg")
    browser.open((sonde.directory / "diff.svg").as_uri())
    assert search(browser, "gone") == "Matched 25.0% before, 0.0% after"
    assert browser.evaluate("document.querySelectorAll('.match').length") == 1
    assert search(browser, "kept") == "Matched 75.0% before, 90.0% after"
