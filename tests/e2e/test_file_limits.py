"""A small file that asks for much is refused, with a message that names the limit."""

import gzip
import json
import lzma
import struct

import pytest

import binaries
from harness import DATA, Profile, limit_memory, one_line, run, tool, untimed
from perf_files import LOAD_BIAS, PerfFile, samples_at, words
from trace_files import DatWriter, Schedule, known_schedule

pytestmark = untimed

MIB = 1 << 20
EVENT = struct.pack("<IHHII5Q80x", 64, 0, 136, 1, 128, 0, 1000, 7, 0, 0)


def report(sonde, content, status=1):
    (sonde.directory / "hostile").write_bytes(content)
    return sonde("report", "hostile", status=status, preexec_fn=limit_memory)


@pytest.mark.parametrize("start", [b"{", b"# tracer: nop\n", b"\x17\x08\x44tracing6\0"])
def test_a_gzip_bomb(sonde, start):
    bomb = gzip.compress(start) + gzip.compress(b" " * 16 * MIB) * 256
    assert "limit for gzip, 256 to 1" in one_line(report(sonde, bomb).stderr)


def zstd_stream(frame):
    return b"PERFILE2" + words(16) + EVENT + struct.pack("<IHH", 81, 0, 8 + len(frame)) + frame


def test_a_zstd_bomb(sonde):
    def block(kind, size):
        return (size << 3 | kind << 1).to_bytes(3, "little")

    endless_record = struct.pack("<IHHQ", 71, 0, 16, 1 << 60)
    frame = b"\x28\xb5\x2f\xfd\0\x50" + block(0, 16) + endless_record
    frame += (block(1, 1 << 17) + b"\0") * 16000
    assert "limit for zstd, 4096 to 1" in report(sonde, zstd_stream(frame), 0).stdout


def test_a_huge_zstd_window(sonde):
    frame = b"\x28\xb5\x2f\xfd\0\xa0" + bytes(8)
    assert "limit of 128 MiB" in report(sonde, zstd_stream(frame), 0).stdout


def test_an_xz_bomb(sonde, build, directory):
    program = build("spin.c")
    (directory / "bomb.xz").write_bytes(lzma.compress(bytes(32 * MIB), preset=0))
    run(tool("objcopy"), "--strip-all", "--add-section", ".gnu_debugdata=bomb.xz", program,
        "stripped", cwd=directory)
    recording = samples_at(directory, directory / "stripped",
                           [binaries.function(program, "main").address])
    assert "limit of 256 to 1" in sonde("report", recording).stdout


def test_too_many_events(sonde):
    result = report(sonde, b"PERFILE2" + words(16) + EVENT * 20000, 0)
    assert "more events than the limit of 16384" in result.stdout


def test_deep_json(sonde):
    result = report(sonde, b'{"a":' * 100_000 + b"1" + b"}" * 100_000)
    assert "limit of 1024 levels" in one_line(result.stderr)


def test_a_block_of_a_trace_that_claims_too_much(sonde):
    class Boasting(DatWriter):
        def block(self, plain):
            block = super().block(plain)
            return block[:4] + self.pack("I", 2**32 - 1) + block[8:]

    result = report(sonde, Boasting(7, compressed=True).write(known_schedule()))
    assert "4294967295 bytes, past its limit" in result.stderr


def test_too_many_cpus(sonde):
    content = DatWriter().write(known_schedule()).replace(b"\2\0\0\0options", b"\0\0\0\1options")
    assert "limit of 8192" in one_line(report(sonde, content).stderr)


def test_too_many_buffers(sonde):
    schedule = known_schedule()
    content = DatWriter().write(schedule, **{f"b{number}": schedule for number in range(1030)})
    assert "more buffers than the limit of 1024" in report(sonde, content, 0).stdout


def test_a_huge_histogram(sonde):
    point = {"tb": 1, "tbk": 1, "rb": 1, "wb": 1, "acc": [-2**40, 1], "fs": []}
    content = {"dhatFileVersion": 2, "mode": "copy", "bkacc": True, "tu": "", "Mtu": "", "te": 1,
               "pps": [point], "ftbl": []}
    assert "limit of 2^27" in one_line(report(sonde, json.dumps(content).encode()).stderr)


def test_a_deep_stack(sonde):
    content = {"dhatFileVersion": 2, "mode": "copy", "tu": "", "Mtu": "", "te": 1,
               "pps": [{"tb": 1, "tbk": 1, "fs": [0] * 500_000}], "ftbl": ["_start"]}
    assert "limit of 131072" in one_line(report(sonde, json.dumps(content).encode()).stderr)


def test_many_notes(sonde):
    profile = json.loads(gzip.decompress((DATA / "format-1-heap.json.gz").read_bytes()))
    profile["sonde"]["notes"] = [f"Note {number}." for number in range(500_000)]
    assert "limit of 1000" in report(sonde, json.dumps(profile).encode(), 0).stdout


def test_threads_that_last_too_long(sonde):
    schedule = Schedule({tid: "ancient" for tid in range(1, 300)})
    for tid in range(1, 300):
        schedule.switch(tid, 0, "R", tid)
    schedule.add(2**55 // 1001, 0)
    assert "limit of 146 years" in one_line(report(sonde, schedule.text().encode()).stderr)


def test_many_equal_strings(sonde):
    profile = json.loads(gzip.decompress((DATA / "format-1-heap.json.gz").read_bytes()))
    profile["shared"]["stringArray"] += ["same"] * 100_000
    profile["sonde"]["stringCount"] = len(profile["shared"]["stringArray"])
    report(sonde, json.dumps(profile).encode(), 0)


def generated_code(directory, *mapped):
    recording = PerfFile()
    for number, path in enumerate(["//anon", *mapped]):
        place = words(LOAD_BIAS + 4096 * number, 4096, 0)
        recording.add(1, recording.task() + place + path.encode().ljust(32, b"\0"))
    recording.sample(LOAD_BIAS)
    return recording.write(directory / "made.data")


def test_a_name_that_doubles_when_demangled_stays_mangled(sonde, directory):
    doublings = "".join(f"S0_IS{n}_S{n}_E" for n in "123456789ABCDEFGHIJKLMNOPQRSTUVWXY")
    name = f"_ZN1aI1bIiiE{doublings}E1fEv"
    (directory / "perf-100.map").write_text(f"{LOAD_BIAS:x} 10 {name}\n")
    assert name in Profile(sonde, generated_code(directory)).functions()


def test_code_with_many_lines_that_moves_often(sonde, directory):
    def entry(kind, body):
        return struct.pack("<IIQ", kind, 16 + len(body), 1) + body

    count = 20_000
    (directory / "jit-100.dump").write_bytes(
        struct.pack("<III", 0x4a695444, 1, 12)
        + entry(2, words(LOAD_BIAS, count) + (words(LOAD_BIAS, 1) + b"a\0") * count)
        + entry(0, words(0, 0, LOAD_BIAS, 16, 1) + b"restless\0")
        + entry(1, words(0, 0, 0, 4096, 16, 1)) * count)
    recording = generated_code(directory, "/jit-100.dump")
    assert "restless" in sonde("report", recording, preexec_fn=limit_memory).stdout
