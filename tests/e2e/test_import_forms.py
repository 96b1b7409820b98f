"""The less usual ways of `perf record`, in files whose every record the test chose."""

import json
import random
import struct

import pytest

import binaries
from harness import Profile, one_line, timed, untimed
from perf_files import (CALLCHAIN, COMM_RECORD, IP, LOAD_BIAS, MMAP_RECORD, PERIOD, SAMPLE_RECORD,
                        TID, TIME, USER_CONTEXT, padded, perf_record, words)

pytestmark = untimed

CPU, RAW, BRANCH_STACK, IDENTIFIER = 1 << 7, 1 << 10, 1 << 11, 1 << 16
EXCLUDES_KERNEL, BY_FREQUENCY, STAMPS_ALL = 1 << 5, 1 << 10, 1 << 18
RECORDS_SWITCHES, DEFERS = 1 << 26, 3 << 38
SWITCH_RECORD, DEFERRED_RECORD, EVENT_RECORD, ROUND_RECORD = 14, 22, 64, 68
THREAD_MAP_RECORD, UPDATE_RECORD = 73, 78
DEFERRED_CONTEXT, SWITCH_OUT = 2**64 - 640, 1 << 13
CLOCK, CYCLES, BPF_OUTPUT = (1, 0), (0, 0), (1, 10)
US, MS, START_NS, PID = 10**3, 10**6, 10**9, 100
FIELDS = IDENTIFIER | IP | TID | TIME | CPU | PERIOD | CALLCHAIN


class Stream:
    """A pipe-mode recording of one process. Its first event has the id 1."""

    def __init__(self, program, code=CLOCK, fields=FIELDS, flags=0, period=MS, branches=0):
        self.program, self.data, self.fields = program, b"PERFILE2" + words(16), []
        self.event(code, fields, flags, period, branches)

    def add(self, kind, body=b"", misc=2):
        self.data += struct.pack("<IHH", kind, misc, 8 + len(body)) + body

    def event(self, code, fields, flags=0, period=1, branches=0):
        self.fields.append(fields)
        self.add(EVENT_RECORD, struct.pack("<II5Q24xQ48xQ", code[0], 128, code[1], period, fields,
                                           0, flags | STAMPS_ALL, branches, len(self.fields)))

    def stamped(self, kind, body, time_ns=0, tid=PID, cpu=0, misc=2):
        time = words(time_ns) if self.fields[0] & TIME else b""
        self.add(kind, body + struct.pack("<ii", PID, tid) + time + words(cpu, 1), misc)

    def describe(self, tids=(PID,)):
        self.add(THREAD_MAP_RECORD, words(len(tids), *(n for tid in tids for n in (tid, 0, 0))))
        for tid in tids:
            self.stamped(COMM_RECORD, struct.pack("<ii", PID, tid) + padded("demo"))
        code = next(segment for segment in binaries.segments(self.program) if segment.is_code)
        place = words(LOAD_BIAS + code.address, code.size, code.offset)
        self.stamped(MMAP_RECORD, struct.pack("<ii", PID, PID) + place + padded(self.program))

    def sample(self, time_ns, chain, period=MS, rest=b"", event=1, tid=PID, cpu=0):
        fields = self.fields[event - 1]
        parts = [(IP, words(chain[1])), (TID, struct.pack("<ii", PID, tid)), (TIME, words(time_ns)),
                 (CPU, words(cpu)), (PERIOD, words(period)), (CALLCHAIN, words(len(chain), *chain))]
        self.add(SAMPLE_RECORD,
                 words(event) + b"".join(part for bit, part in parts if fields & bit) + rest)

    def switch(self, time_ns, tid, misc=0, cpu=0):
        self.stamped(SWITCH_RECORD, b"", time_ns, tid, cpu, misc)

    def saved(self, sonde):
        identity = bytes.fromhex(binaries.build_id(self.program))
        entry = struct.pack("<i20sI", -1, identity, len(identity)) + padded(self.program)
        build_id = struct.pack("<IHH", 67, 2 | 1 << 15, 8 + len(entry)) + entry
        path = sonde.directory / "made.data"
        path.write_bytes(self.data[:16] + build_id + self.data[16:])
        return Profile(sonde, path)


@pytest.fixture
def program(build):
    return build("counted_events.c")


@pytest.fixture
def chain(program):
    """A user callchain through these functions, innermost first."""
    symbols = {symbol.name: symbol for symbol in binaries.functions(program)}
    return lambda *names: [USER_CONTEXT, *(LOAD_BIAS + symbols[name].address + 2 for name in names)]


def stacks_of(profile, *options):
    return {stack[1:]: weight for stack, weight in profile.stacks("--no-inlines", *options).items()}


def tasks_of(profile):
    tasks = json.loads(profile.sonde("analyze", profile.path, "--json").stdout)["tasks"]
    return {task["tid"]: task for task in tasks}


@pytest.mark.parametrize("depth, root", [(1, ()), (32, ("[truncated]",))])
def test_callers_come_from_the_branch_stack(sonde, program, chain, depth, root):
    user_call_stack = 1 | 1 << 11
    stream = Stream(program, fields=FIELDS | BRANCH_STACK, branches=user_call_stack)
    stream.describe()
    call = words(chain("main")[1], chain("nap")[1], 0)
    # The chain of frame pointers is wrong, as in code that keeps none.
    stream.sample(START_NS, chain("nap", "ask_parent"), rest=words(depth) + call * depth)
    assert stacks_of(stream.saved(sonde)) == {(*root, *["main"] * depth, "nap"): 1000}


def test_a_deferred_callchain_is_joined_however_late_it_comes(sonde, program, chain):
    stream = Stream(program, fields=FIELDS & ~IP, flags=DEFERS)
    stream.describe()
    for number, cookie in enumerate((7, 7, 8, 8, 8, 9)):
        stream.sample(START_NS + number * MS, [DEFERRED_CONTEXT, cookie])
        stream.add(ROUND_RECORD)
    for cookie, name in ((7, "nap"), (8, "ask_parent")):
        stream.stamped(DEFERRED_RECORD, words(cookie, 2, *chain(name, "main")[1:]), 2 * START_NS)
    assert stacks_of(stream.saved(sonde)) == {
        ("main", "nap"): 2000, ("main", "ask_parent"): 3000, ("[truncated]",): 1000}


@pytest.mark.parametrize("order", [1, -1], ids=["tail-synthesize", "overwrite"])
def test_mappings_that_are_described_at_the_end(sonde, program, chain, order):
    stream = Stream(program)
    for number in range(10)[::order]:
        stream.sample(START_NS + number * MS, chain("nap", "main"))
        stream.add(ROUND_RECORD)
    stream.describe()
    profile = stream.saved(sonde)
    assert stacks_of(profile) == {("main", "nap"): 10_000}
    assert not any(profile.report()["damage"].values())


@timed
def test_perf_attached_with_tail_synthesize(sonde, build, start):
    target = start(build("spin.c"), 60_000)
    path = perf_record(sonde.directory, "-e", "cpu-clock:u", "--tail-synthesize", "-p", target.pid,
                       "--", "sleep", 0.3)
    report = Profile(sonde, path).report()
    assert report["functions"][0]["module"] == "spin" and report["name"] != "sleep"


@pytest.mark.parametrize("form", ["old", "raw totals", "raw and timed"])
def test_off_cpu_time_is_a_wait(sonde, program, chain, form):
    stream = Stream(program)
    stream.event(BPF_OUTPUT, FIELDS if form == "old" else FIELDS & ~CALLCHAIN | RAW)
    stream.add(UPDATE_RECORD, words(2, 2) + padded("offcpu-time"))
    stream.describe()
    for time_ms in (0, 1, 2, 303, 304, 405):
        stream.sample(START_NS + time_ms * MS, chain("touch_pages", "main"))
    for name, end_ms, length_ms in (("nap", 302, 300), ("ask_parent", 404, 100)):
        time_ns = START_NS + end_ms * MS if form == "raw and timed" else 2**64 - 2**32
        stack = chain(name, "main")
        if form == "old":
            stream.sample(time_ns, stack, length_ms * MS, event=2)
        else:
            raw = struct.pack("<ii", PID, PID) + words(length_ms * MS, 3, *stack, 0) + bytes(4)
            stream.sample(time_ns, stack, 1, struct.pack("<I", len(raw)) + raw, event=2, tid=0)
    profile = stream.saved(sonde)
    waits = profile.functions("--weight", "wait")
    assert [waits[name]["total"] for name in ("main", "nap", "ask_parent")] == [
        400_000, 300_000, 100_000]
    report = profile.report()
    assert (report["duration_ns"], report["events"]) == (405 * MS, {"cpu-clock": 6})


def test_a_sleep_that_is_under_way_at_the_start(sonde, program, chain):
    stream = Stream(program, flags=RECORDS_SWITCHES)
    stream.describe(tids=(PID, PID + 1, PID + 2))
    stream.sample(START_NS, chain("nap"), tid=PID + 1, cpu=1)
    stream.switch(START_NS + 700 * MS, PID)
    stream.switch(START_NS + 800 * MS, PID, SWITCH_OUT)
    tasks = tasks_of(stream.saved(sonde))
    assert {tid: (task["lifetime_ns"], task["run_ns"]) for tid, task in tasks.items()} == {
        PID: (800 * MS, 100 * MS), PID + 1: (800 * MS, 800 * MS), PID + 2: (800 * MS, 0)}


@pytest.mark.parametrize("seed", range(5))
def test_cpu_and_waits_add_up_to_each_life_whatever_a_switch_costs(sonde, program, chain, seed):
    """Threads take turns on one CPU. The clock runs during a switch, which no record covers."""
    chance = random.Random(seed)
    tids = range(PID, PID + chance.randint(2, 4))
    stream = Stream(program, flags=RECORDS_SWITCHES, period=100 * US)
    stream.describe(tids)
    cost_ns, now_ns, tick_ns = chance.randint(4, 12) * US, START_NS, START_NS + 100 * US
    for turn in range(3000):
        tid = tids[turn % len(tids)]
        stream.switch(now_ns, tid)
        now_ns += chance.randint(1, 30) * US
        while tick_ns <= now_ns:
            stream.sample(now_ns, chain("nap"), 100 * US, tid=tid)
            tick_ns += 100 * US
        stream.switch(now_ns, tid, SWITCH_OUT)
        now_ns += cost_ns + chance.randint(-2, 2) * US
    profile = stream.saved(sonde)
    lives_ns = sum(task["lifetime_ns"] for task in tasks_of(profile).values())
    runs_ns = sum(task["run_ns"] for task in tasks_of(profile).values())
    assert runs_ns == pytest.approx(now_ns - START_NS, rel=0.005)
    assert runs_ns <= profile.report()["duration_ns"]
    assert profile.report()["total"] * US == pytest.approx(runs_ns, rel=0.005)
    assert profile.report("--weight", "wall")["total"] * US == pytest.approx(lives_ns, rel=0.005)


def user_cycles(program, chain, phases):
    """At 3 GHz, 100 ms of each function, which is in user space for this share of the time."""
    stream = Stream(program, CYCLES, flags=BY_FREQUENCY | EXCLUDES_KERNEL, period=1000)
    stream.describe()
    samples = [(name, share) for name, share in phases.items() for _ in range(100)]
    for number, (name, share) in enumerate(samples):
        stream.sample(START_NS + number * MS, chain(name), round(3 * MS * share))
    return stream


def test_cycles_of_user_space_are_not_given_the_kernels_time(sonde, program, chain):
    profile = user_cycles(program, chain, {"nap": 1, "ask_parent": 0.1}).saved(sonde)
    assert stacks_of(profile) == {("nap",): 100_000, ("ask_parent",): 10_000}
    assert "3.00 GHz" in profile.report()["notes"][0]


def test_cycles_stay_a_count_if_nothing_shows_the_clock_rate(sonde, program, chain):
    report = user_cycles(program, chain, {"ask_parent": 0.1}).saved(sonde).report()
    assert (report["unit"], report["total"]) == ("count", 30_000_000)


@pytest.mark.parametrize("code, unit", [(CLOCK, "us"), (CYCLES, "count")])
def test_without_timestamps_there_is_no_wall_time(sonde, program, chain, code, unit):
    stream = Stream(program, code, FIELDS & ~TIME, BY_FREQUENCY, period=1000)
    stream.describe()
    stream.sample(0, chain("nap"))
    profile = stream.saved(sonde)
    assert " wall" not in sonde("report", profile.path).stdout
    assert profile.report()["unit"] == unit and profile.report()["total"] > 0
    assert "no timestamps" in one_line(sonde("report", profile.path, "--to", 1, status=1).stderr)
