"""A small file of each format that other tools write. In each, `hot` has twice what `cool` has."""

import json
import struct

from harness import Profile

PERF_SCRIPT = """\
demo   100 [000]    10.001000:    1000000 cpu-clock:
\t          401130 hot+0x10 (/srv/demo)
\t          401200 main+0x20 (/srv/demo)

demo   100 [000]    10.002000:    1000000 cpu-clock:
\t          401130 hot+0x10 (/srv/demo)
\t          401200 main+0x20 (/srv/demo)

demo   100 [000]    10.003000:    1000000 cpu-clock:
\t          401160 cool+0x10 (/srv/demo)
\t          401208 main+0x28 (/srv/demo)

"""

PERF_SCHEDULE = "".join(
    f"{name:>16} {tid:5} [000] {time:12.6f}: sched:sched_{event}\n" for name, tid, time, event in [
        ("swapper", 0, 10, "switch: prev_comm=swapper/0 prev_pid=0 prev_prio=120 prev_state=R "
                           "==> next_comm=my demo next_pid=100 next_prio=120"),
        ("my demo", 100, 10.3, "switch: my demo:100 [120] S ==> swapper/0:0 [120]"),
        ("swapper", 0, 10.9, "waking: comm=my demo pid=100 prio=120 target_cpu=000"),
        ("swapper", 0, 11, "switch: swapper/0:0 [120] R ==> my demo:100 [120]"),
        (":-1", -1, 11.2, "switch: prev_comm=my demo prev_pid=100 prev_prio=120 prev_state=X "
                          "==> next_comm=swapper/0 next_pid=0 next_prio=120")])

FOLDED = "main;hot 2\nmain;cool 1\n"

MASSIF = """\
desc: --time-unit=ms
cmd: ./demo --token=swordfish
time_unit: ms
#-----------
snapshot=0
#-----------
time=0
mem_heap_B=0
mem_heap_extra_B=0
mem_stacks_B=0
heap_tree=empty
#-----------
snapshot=1
#-----------
time=40
mem_heap_B=3010
mem_heap_extra_B=24
mem_stacks_B=0
heap_tree=peak
n3: 3010 (heap allocation functions) malloc/new/new[], --alloc-fns, etc.
 n1: 2000 0x401130: hot (demo.c:3)
  n0: 2000 0x401200: main (demo.c:9)
 n1: 1000 0x401160: cool (demo.c:5)
  n0: 1000 0x401208: main (demo.c:10)
 n0: 10 in 1 place, below massif's threshold (1.00%)
"""

HEAPTRACK = """\
v 10400 3
X ./demo --token=swordfish
I 1000 5e2937
s 9 /srv/demo
s 4 main
s b /srv/demo.c
s 3 hot
s 4 cool
i 401200 1 2 3 9
i 401130 1 4 3 3
i 401160 1 5 3 5
t 1 0
t 2 1
t 3 1
a 3e8 2
a 3e8 3
+ 0
c a
+ 0
+ 1
- 1
c 14
R 100
- 0
# strings: 5
# ips: 3
"""


def v8_node(number, name, **more):
    return {"id": number, "callFrame": {"functionName": name, "url": "file:///srv/demo.js",
                                        "lineNumber": number}, **more}


V8_NODES = [v8_node(1, "(root)", children=[2, 5]), v8_node(2, "main", children=[3, 4]),
            v8_node(3, "hot", positionTicks=[{"line": 7, "ticks": 2}]), v8_node(4, "cool"),
            v8_node(5, "(idle)")]
CPUPROFILE = {"nodes": V8_NODES, "startTime": 5000, "endTime": 14000, "samples": [3, 3, 5, 4],
              "timeDeltas": [1000, 1000, 1000, 5000]}

CHROME_TRACE = {"traceEvents": [
    {"name": "thread_name", "ph": "M", "pid": 7, "tid": 8, "args": {"name": "CrRendererMain"}},
    {"name": "Profile", "ph": "P", "id": "0x1", "pid": 7, "tid": 8, "ts": 5000,
     "args": {"data": {"startTime": 5000}}},
    *({"name": "ProfileChunk", "ph": "P", "id": "0x1", "pid": 7, "tid": 9, "args": {"data": {
        "cpuProfile": {"nodes": nodes, "samples": samples}, "timeDeltas": [1000] * len(samples)}}}
      for nodes, samples in [
          ([v8_node(1, "(root)"), v8_node(2, "main", parent=1), v8_node(3, "hot", parent=2)],
           [3, 3]),
          ([v8_node(4, "cool", parent=2), v8_node(5, "(idle)", parent=1)], [4, 5])])]}


def speedscope(*profiles):
    return {"shared": {"frames": [{"name": name} for name in ("main", "hot", "cool")]},
            "profiles": list(profiles)}


SAMPLED = {"type": "sampled", "name": "worker", "unit": "milliseconds",
           "samples": [[0, 1], [0, 2], [0, 1]], "weights": [1, 1, 1]}
EVENTED = {"type": "evented", "name": "timer", "unit": "seconds", "events": [
    {"type": kind, "frame": frame, "at": at} for kind, frame, at in [
        ("O", 0, 5), ("O", 1, 5), ("C", 1, 5.002), ("O", 2, 5.002), ("C", 2, 5.003),
        ("C", 0, 5.003)]]}


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields):
    """Of protobuf. Each field is its number, and an integer or bytes."""
    return b"".join(varint(number << 3) + varint(value) if isinstance(value, int)
                    else varint(number << 3 | 2) + varint(len(value)) + value
                    for number, value in fields)


def pprof(types, rows, period_type=("", ""), period=0):
    """A row is a stack of names, innermost first, its values, and its labels. No list is packed."""
    strings = {"": 0}
    names = sorted({name for stack, _, _ in rows for name in stack})

    def text(value):
        return strings.setdefault(value, len(strings))

    def value_type(name, unit):
        return message((1, text(name)), (2, text(unit)))

    def label(key, value):
        return message((1, text(key)), (3, value) if isinstance(value, int) else (2, text(value)))

    fields = [(1, value_type(*each)) for each in types]
    fields += [(2, message(*((1, names.index(name) + 1) for name in stack),
                           *((2, value) for value in values),
                           *((3, label(*each)) for each in labels.items())))
               for stack, values, labels in rows]
    for number, name in enumerate(names, 1):
        fields += [(4, message((1, number), (4, message((1, number), (2, 7))))),
                   (5, message((1, number), (2, text(name)), (4, text("demo.go"))))]
    fields += [(11, value_type(*period_type)), (12, period)]
    return message(*fields, *((6, value.encode()) for value in strings))


def two_rows(*values):
    return [(["hot", "main"], [2 * value for value in values], {"route": "/a"}),
            (["cool", "main"], values, {})]


PPROF_CPU = pprof([("samples", "count"), ("cpu", "nanoseconds")], two_rows(1, 10**6),
                  ("cpu", "nanoseconds"), 10**6)
PPROF_HEAP = pprof([("alloc_objects", "count"), ("alloc_space", "bytes"),
                    ("inuse_objects", "count"), ("inuse_space", "bytes")], two_rows(4, 900, 1, 70))

MAPS = "00400000-00402000 r-xp 00000000 08:01 12 /srv/demo\n"
GPERFTOOLS_CPU = struct.pack("<16Q", 0, 3, 0, 1000, 0, 2, 2, 0x401130, 0x401200, 1, 2, 0x401160,
                             0x401208, 0, 1, 0) + MAPS.encode()
GPERFTOOLS_HEAP = ("heap profile: 3: 300 [ 3: 300] @ heap_v2/1024\n"
                   " 2: 200 [ 2: 200] @ 0x401130 0x401200\n 1: 100 [ 1: 100] @ 0x401160 0x401208\n"
                   "\nMAPPED_LIBRARIES:\n" + MAPS)


def json_slabs(profile):
    """As the Firefox Profiler saves it: the long columns and the threads are slabs of their own."""
    kinds = {"B": 1, "i": 4, "d": 7}
    slabs = []

    def slab(kind, content):
        slabs.append((kind, content))
        return {"$s": len(slabs) - 1}

    def lift(table, **formats):
        for key in formats.keys() & table.keys():
            numbers = [number or 0 for number in table[key]]
            table[key] = slab(kinds[formats[key]],
                              struct.pack(f"<{len(numbers)}{formats[key]}", *numbers))

    def text(value):
        return slab(10, json.dumps(value, separators=(",", ":")).encode())

    profile = json.loads(json.dumps(profile))
    for tables in [profile.get("shared", {}), *profile["threads"]]:
        lift(tables.get("stackTable", {}), frame="i")
        lift(tables.get("frameTable", {}), func="i", address="i", inlineDepth="B")
        lift(tables.get("samples", {}), time="d", timeDeltas="d")
        lift(tables.get("markers", {}), startTime="d", endTime="d")
    root = text({**profile, "threads": text(profile["threads"])})["$s"]
    table, body = b"", b""
    start = 20 + 12 * len(slabs)
    for kind, content in slabs:
        body += bytes(-(start + len(body)) % 8)
        table += struct.pack("<III", kind, start + len(body), len(content))
        body += content
    return b"\xdc\xdfJSLB\1\0" + struct.pack("<III", 1, len(slabs), root) + table + body


TEXTS = {"perf-script": PERF_SCRIPT, "folded": FOLDED, "massif": MASSIF, "heaptrack": HEAPTRACK,
         "cpuprofile": json.dumps(CPUPROFILE, indent=1), "chrome": json.dumps(CHROME_TRACE),
         "sampled": json.dumps(speedscope(SAMPLED)), "evented": json.dumps(speedscope(EVENTED))}
FILES = {**{name: text.encode() for name, text in TEXTS.items()},
         "fractional": b"main;hot 1.5\nmain;cool 7.5e-1\n", "pprof-cpu": PPROF_CPU,
         "pprof-heap": PPROF_HEAP}


def saved(sonde, content, name="input"):
    """Of bytes, text or JSON."""
    path = sonde.directory / name
    text = json.dumps(content) if isinstance(content, dict) else content
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return Profile(sonde, path)


def figures(profile, *options):
    """(self, total) by function."""
    found = {}
    for entry in profile.report(*options)["functions"]:
        own, total = found.get(entry["name"], (0, 0))
        found[entry["name"]] = (own + entry["self"], total + entry["total"])
    return found
