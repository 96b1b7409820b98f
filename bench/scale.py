"""How time and memory grow with the length of a recording."""

import random
import struct
from pathlib import Path
from typing import Iterator

from measure import Command, Run, Setting, interleave, medians
from peers import SONDE
from rows import Row

USUAL_COUNT = 1_000_000
STACK_COUNT = 2000
THREAD_COUNT = 4
PERIOD_NS = 1_000_000
SAMPLES_PER_ROUND = 1000


def write_recording(path: Path, count: int, is_cycles: bool,
                    stacks: list[bytes] | None = None, first_records: bytes = b"") -> None:
    """A perf.data in pipe mode, with the same stacks however long it is."""
    chance = random.Random(1)
    user_context = 2**64 - 512
    stacks = stacks or [
        struct.pack("<8Q", 7, user_context, *(0x1000 + chance.randrange(64) * 16 for _ in range(6)))
        for _ in range(STACK_COUNT)
    ]
    fields = 0x127  # IP, TID, TIME, CALLCHAIN and PERIOD
    is_frequency = 1 << 10
    event = struct.pack("<II5Q80x", 0 if is_cycles else 1, 128, 0, 1000, fields, 0, is_frequency)
    head = struct.Struct("<IHHQiiQQ")
    with path.open("wb") as file:
        file.write(b"PERFILE2" + struct.pack("<QIHH", 16, 64, 0, 8 + len(event)) + event)
        # As in a real recording, a COMM record names the task before its first sample.
        file.write(struct.pack("<IHHii8s", 3, 0, 24, 100, 100, b"app"))
        file.write(first_records)
        for index in range(count):
            noise = chance.getrandbits(16)
            time_ns = 10**9 + index * PERIOD_NS // THREAD_COUNT + noise
            period = 3_000_000 + noise if is_cycles else PERIOD_NS
            stack = chance.choice(stacks)
            file.write(head.pack(9, 2, head.size + len(stack), 0x1000, 100,
                                 100 + index % THREAD_COUNT, time_ns, period))
            file.write(stack)
            if index % SAMPLES_PER_ROUND == 0:
                file.write(struct.pack("<IHH", 68, 0, 8))  # FINISHED_ROUND


def growth_rows(title: str, runs: dict[str, list[Run]], most_bytes: int) -> Iterator[Row]:
    seconds = medians(runs, lambda result: result.wall_seconds)
    ratio = seconds["ten times"] / seconds["usual"]
    yield Row(f"{title}: time", seconds, "{:.2f} s", f"{ratio:.1f} times, at most 12", ratio <= 12)
    peak_mb = medians(runs, lambda result: result.peak_rss_bytes / 1e6)
    each = (peak_mb["ten times"] - peak_mb["usual"]) * 1e6 / (9 * USUAL_COUNT)
    yield Row(f"{title}: peak memory", peak_mb, "{:.0f} MB")
    yield Row(f"{title}: bytes for each sample", {"sonde": each}, "{:.1f}",
              f"at most {most_bytes}", each <= most_bytes)


def scale(setting: Setting) -> Iterator[Row]:
    directory, rounds = setting.directory, setting.rounds
    counts = {"usual": USUAL_COUNT, "ten times": 10 * USUAL_COUNT}
    rounds = min(rounds, 3)
    for event in ("cycles", "cpu-clock"):
        imports: dict[str, Command] = {}
        for name, count in counts.items():
            write_recording(directory / f"{count}.data", count, event == "cycles")
            imports[name] = [SONDE, "import", "-s", "-o", f"{count}.json.gz", f"{count}.data"]
        title = f"Importing and saving {USUAL_COUNT:,} samples of {event}"
        yield from growth_rows(title, interleave(imports, rounds, directory), 32)
    reports: dict[str, Command] = {
        name: [SONDE, "report", f"{count}.json.gz"] for name, count in counts.items()
    }
    yield from growth_rows("Reporting on that file", interleave(reports, rounds, directory), 40)
    for count in counts.values():
        (directory / f"{count}.data").unlink()
