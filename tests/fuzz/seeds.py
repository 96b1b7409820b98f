"""Writes small, valid inputs for each fuzz target. Usage: seeds.py SONDE DIRECTORY"""

import gzip
import json
import os
import struct
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

import binaries  # noqa: E402
import foreign_files  # noqa: E402
import trace_files  # noqa: E402
from harness import DATA  # noqa: E402
from perf_files import LOAD_BIAS, USER_CONTEXT, PerfFile, padded, words  # noqa: E402
from test_dhat_files import RUST_FILE  # noqa: E402
from trace_files import DatWriter, known_schedule  # noqa: E402

SEPARATOR = b"\n--\n"


def record(kind, body, misc=2):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def tiny_program(directory):
    source = "static int f(int n) { return n * n; } int _start(int n) { return f(n) + f(n + 1); }"
    subprocess.run(["gcc", "-g", "-nostdlib", "-static", "-Wl,--build-id", "-xc", "-", "-o",
                    directory / "tiny"], input=source, text=True, check=True)
    return directory / "tiny"


def perf_file(program, register_mask=0, arch="x86_64"):
    recording = PerfFile(os.uname().nodename, arch, register_mask)
    recording.name("tiny")
    recording.map(program)
    inner, outer = (LOAD_BIAS + binaries.function(program, name).address
                    for name in ("f", "_start"))
    for step in range(3):
        recording.sample(inner + 4 * step, outer + 20, 0x1234,
                         registers=(0x7008, 0x7000, inner + 4 * step),
                         stack=words(outer + 20, 0x7020, outer + 20, 0))
    return recording.write(program.parent / "made.data").read_bytes()


def perf_stream(compressed=False):
    """As `perf record -a -o -` writes it, with most kinds of record."""
    def event(kind, config, identity, fields):
        flags = 1 << 18 | 1 << 26  # sample_id_all and context_switch
        common = 1 | 2 | 4 | 1 << 5 | 1 << 7 | 1 << 8 | 1 << 16
        return record(64, struct.pack("<II5Q80x", kind, 128, config, 10**6, common | fields, 0,
                                      flags) + words(identity))

    def stamp(tid, time_ns, cpu=0):
        return struct.pack("<iiQQ", 10, tid, time_ns, cpu)

    def other(kind, body, time_us, misc=2, tid=10):
        return record(kind, body + stamp(tid, trace_files.START_NS + time_us * 1000) + words(1),
                      misc)

    def sample(identity, tid, time_ns, cpu, rest=b""):
        chain = words(5, 2**64 - 128, 0xffffffff81000010, USER_CONTEXT, 0x1010, 0x9010)
        return record(9, words(identity, 0x1010) + stamp(tid, time_ns, cpu) + words(10**6) + chain
                      + rest)

    def counted(text):
        return struct.pack("<I", len(padded(text))) + padded(text)

    writer, kinds = DatWriter(), list(trace_files.FIELDS)
    tracing = b"\x17\x08\x44tracing0.6\0" + writer.pack("BBI", 0, 8, 4096)
    tracing += b"".join(writer.metadata({}).values())
    tracing += bytes(-len(tracing) % 8)
    head = [event(1, 0, 1, 0), event(1, 2, 2, 0),
            *(event(2, 300 + number, 10 + number, 1 << 10) for number in (0, 1, 6)),
            record(66, struct.pack("<II", len(tracing), 0)) + tracing,
            record(80, words(4) + counted("6.1.0")), record(80, words(6) + counted("x86_64")),
            record(80, words(11) + struct.pack("<I", 2) + counted("--") + counted("a")),
            record(80, words(29, 1, 10**18, 10**9)),
            record(80, words(129) + padded("event_type_info\0cpu-clock,1,0")),
            record(80, words(128) + struct.pack("<I", 44) + b"/a\0" + struct.pack(
                "<IQIQI", 2, 0, 1, 0x10, 0x20) + b"f\0" + bytes(11)),
            record(78, words(2, 2) + padded("faults")), record(73, words(1, 2**64 - 1, 0, 0))]
    task = struct.pack("<ii", 10, 10)
    body = [other(1, task + words(0xffffffff81000000, 0x1000, 0) + padded("[kernel.kallsyms]_text"),
                  0, 1),
            other(3, task + padded("a"), 0, 1 << 13),
            other(10, task + words(0x1000, 0x1000, 0, 1, 2, 3, 5 | 2 << 32) + padded("/a"), 1),
            other(1, task + words(0x9000, 0x1000, 0) + padded("//anon"), 2),
            other(7, struct.pack("<4iQ", 10, 10, 11, 10, 0), 3),
            other(7, struct.pack("<4iQ", 12, 10, 12, 10, 0), 4),
            sample(1, 10, trace_files.START_NS + 5000, 0),
            sample(2, 10, trace_files.START_NS + 6000, 0), record(68, b"")]
    for each in known_schedule().events[:14]:
        if kinds.index(each.kind) in (0, 1, 6):
            raw = writer.record(each)
            body.append(sample(10 + kinds.index(each.kind), each.tid, each.time_ns, each.cpu,
                               writer.sized(raw + bytes(-(len(raw) + 4) % 8), "I")))
    body += [other(15, task, 4000, 1 << 13), other(14, b"", 4100), other(2, words(1, 7), 4200),
             other(5, words(0, 1, 1), 4300), other(13, words(3), 4400),
             sample(1, 11, trace_files.START_NS + 4_500_000, 1),
             other(4, struct.pack("<4iQ", 10, 10, 11, 10, 0), 5000, tid=11)]
    if compressed:  # into a raw block, which a mutation does not ruin
        plain = b"".join(body)
        body = [record(81, b"\x28\xb5\x2f\xfd\0\x50" + (len(plain) << 3).to_bytes(3, "little")
                       + plain)]
    return b"PERFILE2" + words(16) + b"".join(head + body)


def lossy_schedule():
    schedule = known_schedule()
    schedule.lose(0, 5, trace_files.SERVER)
    schedule.switch(1_100_000, 0, "S", 0)
    return schedule


def tracepoints():
    for writer in (DatWriter(), DatWriter(indirect_names=True, long_bytes=4)):
        for kind in trace_files.FIELDS:
            records = [writer.record(each) for each in known_schedule().events if each.kind == kind]
            yield SEPARATOR.join([b"6.1.0", writer.format_text(kind), *records])


def call_frames():
    """See walk_stacks in targets.cc."""
    def entry(body):
        return struct.pack("<I", len(body)) + body

    programs = [
        "41 0e10 8602 43 0d06 48 0a 0c0708 41 0b",  # a frame pointer
        "0f0b 7708 8000 3f1a 3b2a 3324 22",  # a PLT stub
        "0e10 1003 02 7700 1606 03 7708 06 0905 03 140c 01 c3 2e08 2d",
        "0710",  # the root
    ]
    stack = words(0x1110, 0x1110, 0x7020, 0x1210, 0x7030, 0x1310, 0, 0x1310)
    code = bytes.fromhex("554889e5 4883ec10 e8f3ffffff ffd0 c9c3 b80f000000 0f05") * 2
    for arch, start in enumerate(["78 10 {} 0c0708 9001", "78 1e {} 0c1f00"]):
        frames = entry(b"\0\0\0\0\1zR\0\1" + bytes.fromhex(start.format("011b")))
        debug_frames = entry(b"\xff\xff\xff\xff\1\0\1" + bytes.fromhex(start.format("")))
        header = b"\1\x1b\3\x3b" + struct.pack("<iI", 0xffc, len(programs))
        for number, program in enumerate(map(bytes.fromhex, programs)):
            address, at = 0x1000 + 0x100 * number, len(frames)
            header += struct.pack("<ii", address - 0x2000, 0x1000 + at)
            frames += entry(struct.pack("<IiIB", at + 4, address - 0x3008 - at, 0x100, 0) + program)
            debug_frames += entry(bytes(4) + words(address, 0x100) + program)
        walks = bytes([arch]) + b"".join(
            struct.pack("<IHH", known, 0x10, pc)
            for known, pc in ((2**32 - 1, 0x1008), (0, 0x1008), (64, 0x1104), (64, 0x1800)))
        for sections in ([header, frames, b""], [b"", frames, b""], [b"", b"", debug_frames]):
            yield SEPARATOR.join([*sections, code, stack, walks])


def jitdump():
    def entry(kind, time_ns, body):
        return struct.pack("<IIQ", kind, 16 + len(body), time_ns) + body

    def load(time_ns, index, name):
        return entry(0, time_ns, words(1, 0x1000, 0x1000, 16, index) + name + b"\0" + bytes(16))

    lines = words(0x1000, 2, 0x1000, 7) + b"a.js\0" + words(0x1004, 8) + b"\xff\0"
    return (struct.pack("<6I2Q", 0x4a695444, 1, 40, 62, 0, 1, 0, 0) + entry(2, 1000, lines)
            + load(1001, 1, b"JS:*hot a.js:1:2") + load(2500, 2, b"_ZN1a1bEv")
            + entry(1, 3500, words(1, 0x2000, 0x1000, 0x2000, 16, 1)))


PERF_MAP = b"""1000 20 LazyCompile:*hot /a.js:1
1020 10 py::main:/a.py
0x1030 0x10 Ljava/lang/String;::charAt
1000 8 Builtin:Call
2000 8 _ZN4core3fmt5write17h0123456789abcdefE
2010 8 void [App] App.Program::Main(string[])[OptimizedTier1]
"""
BREAKPAD = b"""MODULE Linux x86_64 AAAA0 lib
INFO CODE_ID AAAA
FILE 0 a.c
INLINE_ORIGIN 0 _Z5innerv
FUNC m 1000 40 0 outer(int)
INLINE 0 3 0 0 1010 10 1030 8
INLINE 1 4 0 0 1010 8
1000 20 2 0
1020 20 5 0
PUBLIC 1080 0 _RNvCs1234_4shop4main
STACK CFI INIT 1000 40 .cfa: $rsp 8 +
"""


def dhat_files():
    counted = {**RUST_FILE, "mode": "heap", "bkacc": True,
               "pps": [{**point, "rb": 9, "wb": 70, "acc": [-30, 2, 0, 1]}
                       for point in RUST_FILE["pps"]],
               "ftbl": ["[root]", "0x10: malloc (in /lib/a.so)", "0x20: f(int) (a.cc:3)",
                        "0x30: _start (in /a)", "0x40: ???"]}
    for content in (RUST_FILE, counted, {**RUST_FILE, "mode": "copy", "bklt": False}):
        yield json.dumps(content).encode()


SAMPLY_PROFILE = {
    "meta": {"preprocessedProfileVersion": 49, "interval": 1, "startTime": 5,
             "categories": [{"name": "User"}]},
    "libs": [{"debugName": "a", "path": "/a", "codeId": "aa", "breakpadId": "AA0"}],
    "threads": [{
        "pid": "7", "tid": "7.1", "name": "a", "isMainThread": True, "registerTime": 1,
        "stringArray": ["0x10", "main"],
        "nativeSymbols": {"name": [1], "libIndex": [0], "address": [32], "functionSize": [8]},
        "resourceTable": {"name": [1], "lib": [0]},
        "funcTable": {"name": [0, 1], "resource": [0, 0], "fileName": [None, 1]},
        "frameTable": {"func": [0, 1], "address": [16, 33], "category": [0, 0], "line": [None, 3],
                       "nativeSymbol": [None, 0], "inlineDepth": [0, 0]},
        "stackTable": {"frame": [1, 0], "prefix": [None, 0]},
        "samples": {"stack": [1, 0], "time": [2, 3], "weight": [1, 4], "threadCPUDelta": [9, 0]},
        "markers": {"data": [{"type": "Text", "text": 0}], "name": [1], "startTime": [2],
                    "endTime": [3]}}]}


FOLDED = (b"main;parse(char const*) 30\nmain;[truncated];write_[k] 5000000000\n 2\n"
          b"# remark\nworker 1;<T as U>::f_[j]\t7.0\n")


RICH_SCRIPT = b"""# os release : 6.1.0
# event : name = cycles:u, , { sample_period, sample_freq } = 1000, freq = 1
a b  7/8     [001] K     1.000100:       9000 cycles:u:
\t            11d0 _Z1fv+0x5
  a.c:3 (inlined)
\t            11d0 g+0x5 (/a)
\tffffffffc0011000 [unknown] ([ext4])

a b  7/8     [001]     1.000200: PERF_RECORD_SWITCH_CPU_WIDE OUT preempt  next pid/tid:  0/0
               c  7/7     [000]     1.001200:     250000 cpu-clock:      7fe86c4793e0 h (/b)
               c  7/7     [000]     1.001300: PERF_RECORD_LOST lost 12
               c  7/7     [000]     1.001400: PERF_RECORD_EXIT(7:7):(1:1)
"""


def requests():
    lib = ["lib", "A" * 33]
    job = {"memoryMap": [lib, ["vdso", "B"]], "stacks": [[[0, 4112], [1, 2400], [-1, 5]]]}
    bodies = [
        ("symbolicate/v5", job), ("symbolicate/v5", {"jobs": [job]}),
        ("source/v1", {"debugName": lib[0], "debugId": lib[1], "moduleOffset": "0x1010",
                       "file": "/etc/os-release"}),
        ("asm/v1", {"debugName": "vdso", "debugId": "B", "codeId": "", "startAddress": "0x960",
                    "size": "0x20", "continueUntilFunctionEnd": True})]
    for path, body in bodies:
        yield f"POST localhost:3000 ~/{path}\n{json.dumps(body)}".encode()
    yield SEPARATOR.join([b"GET [::1] ~/profile.json", b"OPTIONS localhost ~/", b"GET a.b /"])


def make_seeds(sonde, directory):
    def imported(content):
        (directory / "input").write_bytes(content)
        subprocess.run([sonde, "import", "-s", "-o", "made.json", "input"], cwd=directory,
                       check=True, capture_output=True)
        return (directory / "made.json").read_bytes()

    def exported(path):
        return gzip.decompress(subprocess.run([sonde, "export", "-f", "pprof", path], check=True,
                                              capture_output=True).stdout)

    files = foreign_files.FILES
    program, schedule = tiny_program(directory), lossy_schedule()
    writers = [DatWriter(), DatWriter(7), DatWriter(7, compressed=True),
               DatWriter(order=">", long_bytes=4, indirect_names=True, absolute_times=True),
               DatWriter(7, moved_fields=True, padded=True)]
    return {
        "perf-data": [perf_file(program), perf_file(program, 0b111 << 6),
                      perf_file(program, 0b1101 << 29, "aarch64"), perf_stream(),
                      perf_stream(compressed=True)],
        "trace-dat": [*(writer.write(schedule) for writer in writers),
                      *(writer.write(schedule, other=schedule) for writer in writers[:2])],
        "trace-text": [schedule.text().encode(), gzip.compress(schedule.text().encode(), 0),
                       schedule.text(flags=False, tgids={11: 10}, instance="other").encode()],
        "tracepoint": tracepoints(),
        "cfi": call_frames(),
        "jitdump": [jitdump()],
        "perf-map": [PERF_MAP],
        "breakpad": [BREAKPAD],
        "profile": [json.dumps(SAMPLY_PROFILE).encode(),
                    gzip.decompress((DATA / "format-1-heap.json.gz").read_bytes()),
                    *map(imported, (perf_file(program), perf_stream(), DatWriter().write(schedule),
                                    list(dhat_files())[1], FOLDED, files["pprof-cpu"],
                                    files["massif"]))],
        "dhat": dhat_files(),
        "folded": [FOLDED, b"\xef\xbb\xbf" + FOLDED.replace(b"\n", b"\r\n"), b"a;b 1 2\n",
                   b"$ cat a\n" + files["fractional"]],
        "perf-script": [files["perf-script"], foreign_files.PERF_SCHEDULE.encode(), RICH_SCRIPT],
        "pprof": [files["pprof-cpu"], files["pprof-heap"],
                  *(exported(DATA / f"format-{name}.json.gz")
                    for name in ("1-poll", "1-copy", "3-sums", "3-snapshot", "3-fractions"))],
        "gperftools": [foreign_files.GPERFTOOLS_CPU, foreign_files.GPERFTOOLS_HEAP.encode()],
        "cpuprofile": [files["cpuprofile"], files["chrome"]],
        "speedscope": [files["sampled"], files["evented"]],
        "heaptrack": [files["heaptrack"]],
        "massif": [files["massif"]],
        "jslb": [foreign_files.json_slabs(SAMPLY_PROFILE)],
        "partial": [path.read_bytes() for path in DATA.glob("*.partial")],
        "server": requests(),
    }


def main(sonde, directory):
    directory.mkdir(parents=True, exist_ok=True)
    for target, seeds in make_seeds(sonde, directory).items():
        (directory / target).mkdir(exist_ok=True)
        for number, content in enumerate(seeds):
            (directory / target / str(number)).write_bytes(content)


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
