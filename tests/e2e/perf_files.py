"""Makes perf.data files: with perf, or byte by byte, so that each sample lies where a test says."""

import os
import struct

import pytest

import binaries
from harness import peer, run, tool

IP, TID, TIME, CALLCHAIN, PERIOD, REGS_USER, STACK_USER = (1 << n for n in (0, 1, 2, 5, 8, 12, 13))
MMAP_RECORD, LOST_RECORD, COMM_RECORD, FORK_RECORD, SAMPLE_RECORD = 1, 2, 3, 7, 9
IN_USER_SPACE = 2
USER_CONTEXT = 2**64 - 512
PERIOD_NS = 1_000_000
LOAD_BIAS = 0x5500_0000_0000


def perf_record(directory, *arguments, name="perf.data"):
    """Records a command that it starts, or else the test is skipped."""
    path = directory / name
    result = run(tool("perf"), "record", "-o", path, *arguments, status=None, cwd=directory)
    if result.returncode != 0:
        pytest.skip(f"perf cannot record here: {result.stderr.strip()[:200]}")
    return path


def padded(text, multiple=8):
    data = os.fsencode(text) + b"\0"
    return data + bytes(-len(data) % multiple)


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


class PerfFile:
    """A recording of the CPU clock: of callchains, or with `register_mask` of copied stacks."""

    def __init__(self, host="elsewhere", arch="x86_64", register_mask=0):
        self.host, self.arch, self.register_mask = host, arch, register_mask
        self.records = []
        self.build_ids = {}
        self.pid = 100
        self.time_ns = 10**9

    def add(self, kind, body, misc=IN_USER_SPACE):
        self.time_ns += PERIOD_NS
        if kind != SAMPLE_RECORD:
            body += self.task() + words(self.time_ns)
        self.records.append(struct.pack("<IHH", kind, misc, 8 + len(body)) + body)

    def task(self):
        return struct.pack("<ii", self.pid, self.pid)

    def name(self, name):
        self.add(COMM_RECORD, self.task() + padded(name))

    def map(self, binary, bias=LOAD_BIAS, path=None, with_build_id=True):
        """Maps its code, as though the file had been at `path`."""
        path = path or binary
        code = next(segment for segment in binaries.segments(binary) if segment.is_code)
        into_page = code.offset % 4096
        place = words(bias + code.address - into_page, code.size + into_page,
                      code.offset - into_page)
        self.add(MMAP_RECORD, self.task() + place + padded(path))
        if with_build_id and binaries.build_id(binary):
            self.build_ids[path] = bytes.fromhex(binaries.build_id(binary))

    def sample(self, ip, *callers, registers=(), stack=b""):
        body = words(ip) + self.task() + words(self.time_ns + PERIOD_NS, PERIOD_NS)
        if self.register_mask:
            body += words(2, *registers, len(stack)) + stack + words(len(stack))
        else:
            body += words(len(callers) + 2, USER_CONTEXT, ip, *callers)
        self.add(SAMPLE_RECORD, body)

    def features(self):
        def counted(text):
            return struct.pack("<I", len(padded(text))) + padded(text)

        has_size = 1 << 15
        build_ids = b"".join(
            struct.pack("<IHHi20sI", 0, IN_USER_SPACE | has_size, 36 + len(padded(path)), -1,
                        identity, len(identity)) + padded(path)
            for path, identity in self.build_ids.items())
        return {2: build_ids, 3: counted(self.host), 4: counted(os.uname().release),
                6: counted(self.arch)}

    def write(self, path):
        fields = IP | TID | TIME | PERIOD
        fields |= REGS_USER | STACK_USER if self.register_mask else CALLCHAIN
        stamps_every_record = 1 << 18
        event = struct.pack("<II5Q32xQ40x", 1, 128, 0, PERIOD_NS, fields, 0, stamps_every_record,
                            self.register_mask) + words(0, 0)
        records, features = b"".join(self.records), self.features()
        header_bytes = 104
        records_at = header_bytes + len(event)
        header = b"PERFILE2" + words(header_bytes, len(event), header_bytes, len(event), records_at,
                                     len(records), 0, 0, sum(1 << bit for bit in features), 0, 0, 0)
        table, offset = b"", records_at + len(records) + 16 * len(features)
        for content in features.values():
            table += words(offset, len(content))
            offset += len(content)
        path.write_bytes(header + event + records + table + b"".join(features.values()))
        return path


def samples_at(directory, binary, addresses, host=os.uname().nodename, **mapping):
    """A file with one sample at each of these ELF addresses."""
    recording = PerfFile(host)
    recording.name("program")
    recording.map(binary, **mapping)
    for address in addresses:
        recording.sample(LOAD_BIAS + address)
    return recording.write(directory / "made.data")


def samply_import(directory, binary):
    """samply's profile of a short run. The recording stays beside it, as perf.data."""
    samply = peer("samply/bin/samply")
    recording = perf_record(directory, "-e", "cpu-clock:u", "-F", 1000, "--call-graph", "dwarf",
                            binary, 100)
    run(samply, "import", "--save-only", "-o", directory / "samply.json", recording)
    return directory / "samply.json"


def long_recording(path, count):
    """Two stacks that take turns, which taking every Nth sample would get wrong."""
    recording = PerfFile()
    recording.name("long")
    for index in range(count):
        recording.sample(0x1000 + index % 2 * 0x1000, 0x9000)
        if index % 1000 == 0:
            recording.records.append(struct.pack("<IHH", 68, 0, 8))  # FINISHED_ROUND
    return recording.write(path)
