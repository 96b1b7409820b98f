"""Reads and works the HTML report as a user would, in a Browser."""

import base64
import collections
import gzip
import json
import re

from browser import NEXT_FRAME
from harness import wait_until
from trace_files import saved

FRAME_HEIGHT_PX = 18
TRACK_HEIGHT_PX = 15
LABEL_WIDTH_PX = 210
# Bytes by stack, outermost first. From the left: parse has 60%, render 30% and log 10%.
STACKS = {("main", "parse", "grow"): 400, ("main", "parse", "intern"): 200,
          ("main", "render", "render", "grow"): 300, ("main", "log"): 100}


def dhat_file(directory, stacks, command="program", name="dhat.out", figures={}):
    """`figures` has other ones for some stacks."""
    names = list(dict.fromkeys(name for stack in stacks for name in stack))
    numbers = {name: number + 1 for number, name in enumerate(names)}
    points = [{"tb": size, "tbk": 1, "tl": 1, "mb": size, "mbk": 1, "gb": 0, "gbk": 0, "eb": 0,
               "ebk": 0, "fs": [numbers[name] for name in reversed(stack)]}
              | figures.get(stack, {})
              for stack, size in stacks.items()]
    frames = [f"0x{numbers[name]:x}: {name} (code.c:{numbers[name]})" for name in names]
    content = {"dhatFileVersion": 2, "mode": "heap", "verb": "Allocated", "bklt": True,
               "bkacc": any("rb" in point for point in points),
               "tu": "instrs", "Mtu": "Minstr", "tuth": 500, "cmd": command,
               "pid": 7, "tg": 1, "te": 2, "pps": points, "ftbl": ["[root]", *frames]}
    return saved(directory, json.dumps(content), name)


def number_in(text):
    digits = re.match(r"[\d,]+(\.\d+)?", text)[0].replace(",", "")
    return float(digits) if "." in digits else int(digits)


class Page:
    def __init__(self, browser, url):
        self.browser = browser
        self.url = url
        self.press = browser.press
        browser.open(url)

    def of(self, selector, expression):
        """`it` is the first element that the selector finds."""
        element = f"document.querySelector({json.dumps(selector)})"
        return self.browser.evaluate(f"(it => {expression})({element})")

    def of_each(self, selector, expression="it.textContent"):
        elements = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.browser.evaluate(f"{elements}.map(it => {expression})")

    def text(self, selector):
        """Empty unless it can be seen."""
        return self.of(selector, "it.checkVisibility() ? it.innerText : ''")

    def sections(self):
        return self.of_each("section:not([hidden])", "it.id")

    def box(self, selector):
        """Scrolls to it."""
        return self.of(selector, f"""(async () => {{
          const before = scrollY;
          it.scrollIntoView({{block: "nearest", inline: "nearest"}});
          if (scrollY !== before) await {NEXT_FRAME};
          return it.getBoundingClientRect().toJSON();
        }})()""")

    def click(self, selector, across=0.5, down_px=None):
        x, y = self.place(selector, across, down_px)
        self.browser.drag(x, y, x)

    def tap(self, selector, across=0.5, down_px=None):
        self.browser.tap(*self.place(selector, across, down_px))

    def place(self, selector, across, down_px):
        box = self.box(selector)
        down_px = box["height"] / 2 if down_px is None else down_px
        return box["x"] + box["width"] * across, box["y"] + down_px

    def click_text(self, selector, text):
        x, y = self.place_of_text(selector, text)
        self.browser.drag(x, y, x)

    def leave_by(self, selector, text, url):
        """Clicks on something that opens another document."""
        x, y = self.place_of_text(selector, text)
        self.browser.press_and_release(x, y, x)
        self.url = url
        self.wait_for_return()

    def place_of_text(self, selector, text):
        """In the first that holds it."""
        texts = self.of_each(selector)
        index = next((at for at, other in enumerate(texts) if text in other), None)
        assert index is not None, (text, texts)
        return self.browser.evaluate(f"""(it => {{
          it.scrollIntoView({{block: "center"}});
          const {{x, y, width, height}} = it.getClientRects()[0];
          return [x + Math.min(width / 2, 30), y + height / 2];
        }})(document.querySelectorAll({json.dumps(selector)})[{index}])""")

    def is_in_sight(self, selector):
        """Whether its top is on the screen, below the bar."""
        return self.of(selector, """it.checkVisibility() && (({top, left}) => left >= 0 &&
          top >= document.getElementById("bar").offsetHeight && top + 20 < innerHeight
        )(it.getBoundingClientRect())""")

    def data(self):
        """All that the file holds of the profile."""
        return gzip.decompress(base64.b64decode(self.of("#data", "it.textContent"))).decode()

    def focused(self):
        return self.browser.evaluate("document.activeElement.id")

    def address(self):
        return self.browser.evaluate("location.href")

    def go_back(self, steps=1):
        self.browser.evaluate(f"""new Promise(done => {{
          addEventListener("popstate", () => done(), {{once: true}});
          history.go({-steps});
        }})""")
        self.browser.settle()

    def open_afresh(self, address=None):
        """As a colleague would, who was sent the address."""
        self.assert_was_quiet()
        self.browser.open(address or self.address())

    def wait_for_return(self):
        """From another page, to which the history may have kept it whole."""
        wait_until(lambda: self.browser.has_document(self.url), "the page")
        self.browser.wait_for_page()

    def wait_for_section(self, name):
        wait_until(lambda: f"#{name}" in self.address(), f"the section {name} in the address")

    def type_into(self, selector, text):
        self.click(selector)
        self.press("Control+a", *(text or ["Backspace"]))

    def click_frame(self, depth, across):
        self.click("#graph canvas", across, (depth + 0.5) * FRAME_HEIGHT_PX)

    def point_at(self, selector, across, down_px):
        """Returns the lines of the tooltip."""
        self.browser.point_at(*self.place(selector, across, down_px))
        return [line for line in self.text("#tooltip").splitlines() if line]

    def frames(self, depth, *places):
        """The names in a row of the flame graph, at these fractions of its width."""
        down_px = (depth + 0.5) * FRAME_HEIGHT_PX
        return [(self.point_at("#graph canvas", at, down_px) or [None])[0] for at in places]

    def frame_color(self, depth, across):
        """The pixel at the top of a frame, where there is no text."""
        return self.of("#graph canvas", f"""{{
          const copy = new OffscreenCanvas(1, 1).getContext("2d");
          copy.drawImage(it, -Math.round(it.width * {across}), {-depth * FRAME_HEIGHT_PX - 1});
          return [...copy.getImageData(0, 0, 1, 1).data];
        }}""")

    def across_timeline(self, fraction):
        """The fraction of a list's width at which this fraction of the time is."""
        width = self.box("#axis canvas")["width"]
        return (LABEL_WIDTH_PX + (width - LABEL_WIDTH_PX) * fraction) / width

    def point_at_track(self, list_id, row, fraction, row_height_px=TRACK_HEIGHT_PX):
        across = self.across_timeline(fraction)
        return self.point_at(f"#{list_id} canvas", across, (row + 0.5) * row_height_px)

    def drag_range(self, *fractions):
        """Returns the range that the page says it has, in seconds."""
        begin, end = map(self.across_timeline, fractions)
        box = self.box("#axis canvas")
        self.browser.drag(box["x"] + box["width"] * begin, box["y"] + 5,
                          box["x"] + box["width"] * end)
        return self.range()

    def range(self):
        return self.of_each("#from, #to", "it.value")

    def choose(self, selector, start):
        """Goes down a list with the keys, to the first option that starts so."""
        options = self.of_each(f"{selector} option")
        self.of(selector, "it.focus()")
        steps = next(at for at, option in enumerate(options) if option.startswith(start))
        self.press("Home", *["ArrowDown"] * steps)

    def tab_to(self, selector):
        for _ in range(80):
            self.press("Tab")
            if self.of(selector, "it.contains(document.activeElement)"):
                return
        raise AssertionError(f"the Tab key does not reach {selector}")

    def table(self, selector):
        """All its rows, by the titles of the columns. A cell is its exact figure, if it has one."""
        while self.text(f"{selector} > button"):
            self.click(f"{selector} > button")
        titles = self.of_each(f"{selector} th")
        rows = self.of_each(f"{selector} tbody tr",
                            "[...it.cells].map(cell => cell.title || cell.textContent)")
        return [dict(zip(titles, row)) for row in rows]

    def function_names(self):
        return [row["Function"] for row in self.table("#function-table")]

    def total(self):
        return number_in(self.of("#total", "it.title"))

    def assert_agrees_with(self, report):
        """On the total, and on the self and total of every function."""
        shown = [(row["Function"], row["Module"], number_in(row["Self"]), number_in(row["Total"]))
                 for row in self.table("#function-table")]
        expected = [(entry["name"], entry["module"] or "", entry["self"], entry["total"])
                    for entry in report["functions"]]
        shown, expected = (collections.Counter(row for row in rows if row[3])
                           for rows in (shown, expected))
        assert (self.total(), shown) == (report["total"], expected)

    def assert_was_quiet(self):
        """It asked for nothing but itself, and had no error."""
        self.browser.settle()
        asked = {url.split("#")[0] for url in self.browser.requests()}
        assert asked <= {"data:,", self.url}, asked
        assert not self.browser.problems(), str(self.browser.problems())
        assert self.text("#status") == ""
