"""How long the HTML report takes to open, and to answer."""

import json
import random
import shutil
import statistics
import struct
import sys
import time
from pathlib import Path
from typing import Iterator

from measure import Setting, run
from peers import SONDE
from rows import Row
from scale import USUAL_COUNT, write_recording

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests" / "e2e"))
from devtools import Chromium  # noqa: E402

MOST_OPENING_SECONDS = 2
# Of a binary that is not there, so that each address in it is a function of its own.
MAPPING_RECORD = struct.pack("<IHHiiQQQ16s", 1, 2, 56, 100, 100, 0, 1 << 20, 0, b"/absent/program")


def varied_stacks() -> list[bytes]:
    """Callchains like a compiler's: deep, of many functions, and mostly different."""
    chance = random.Random(1)
    chains = [[0x1000]]
    while len(chains) < 100_000:
        callers = chance.choice(chains)[:40]
        callers = callers[:max(len(callers) - chance.randrange(6), 1)]
        chains.append(callers + [0x1000 + chance.randrange(20_000) * 16 for _ in range(5)])
    user_context = 2**64 - 512
    return [struct.pack(f"<{len(chain) + 2}Q", len(chain) + 1, user_context, *reversed(chain))
            for chain in chains]


def time_page(chromium: str, page: Path) -> dict[str, float]:
    """In a browser that has started, and has nothing cached."""
    browser = Chromium(chromium)
    try:
        start = time.perf_counter()
        browser.open(page.as_uri())
        seconds = {"open": time.perf_counter() - start}
        assert not browser.evaluate("document.getElementById('status').textContent")
        for name, control, key in (("choose a range", "curves", "ArrowRight"),
                                   ("invert", "graph", "i"), ("search", "search", "1")):
            browser.evaluate(f"document.getElementById('{control}').focus()")
            browser.settle()
            start = time.perf_counter()
            browser.press(key)
            seconds[name] = time.perf_counter() - start
            browser.press("Escape")
        return seconds
    finally:
        browser.close()


def page_speed(setting: Setting) -> Iterator[Row]:
    directory, rounds = setting.directory, setting.rounds
    chromium = shutil.which("chromium")
    if not chromium:
        print("The HTML report is skipped: it needs chromium.")
        return
    recording, page = directory / "page.data", directory / "page.html"
    for shape, stacks in (("2,000 short", None), ("100,000 deep", varied_stacks())):
        write_recording(recording, USUAL_COUNT, is_cycles=False, stacks=stacks,
                        first_records=MAPPING_RECORD)
        run([SONDE, "export", "--format", "html", "-o", page, recording], directory)
        report = json.loads(run([SONDE, "report", "--json", recording], directory).stdout)
        recording.unlink()
        runs = [time_page(chromium, page) for _ in range(min(rounds, 5))]
        seconds = {name: statistics.median(one[name] for one in runs) for name in runs[0]}
        title = f"The HTML report of {USUAL_COUNT:,} samples in {shape} stacks"
        title += f" of {len(report['functions']):,} functions"
        yield Row(title, seconds, "{:.2f} s", f"opens within {MOST_OPENING_SECONDS} s",
                  seconds["open"] <= MOST_OPENING_SECONDS)
        yield Row("Its size", {"sonde": page.stat().st_size / 1e6}, "{:.1f} MB")
