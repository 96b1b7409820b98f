"""Writes a schedule that a test makes up as a trace.dat, or as the text of tracefs."""

import collections
import dataclasses
import itertools
import struct
import zlib

START_NS = 5_000_000_000
US = 1000
PAGE_BYTES = 512
DELTA_BITS = 27
PADDING, TIME_EXTEND, TIME_STAMP = 29, 30, 31
STATE_BITS = {"R": 0, "S": 1, "D": 2, "T": 4, "t": 8, "X": 16, "Z": 32, "P": 64, "I": 128,
              "R+": 256}
WAKE_FIELDS = {"comm": "name", "pid": "int", "prio": "int", "target_cpu": "int"}
FIELDS = {
    "sched_switch": {"prev_comm": "name", "prev_pid": "int", "prev_prio": "int",
                     "prev_state": "long", "next_comm": "name", "next_pid": "int",
                     "next_prio": "int"},
    "sched_waking": WAKE_FIELDS,
    "sched_wakeup": WAKE_FIELDS,
    "sched_wakeup_new": WAKE_FIELDS,
    "task_newtask": {"pid": "int", "comm": "name", "clone_flags": "long"},
    "page_fault_user": {"address": "long"},
    "rss_stat": {"mm_id": "int", "curr": "int", "member": "int", "size": "long"},
    "cpu_idle": {"state": "int"},
}

Event = collections.namedtuple("Event", "time_ns cpu tid name kind fields in_interrupt lost")


class Schedule:
    """Events in the order of their times, which count microseconds from the start."""

    def __init__(self, names, running=()):
        self.names = {0: "swapper", **names}
        self.running = collections.defaultdict(int, running)
        self.lost = {}
        self.events = []

    def add(self, time_us, cpu, kind="cpu_idle", in_interrupt=False, **fields):
        tid = self.running[cpu]
        fields = {name: fields.get(name, 0) for name in FIELDS[kind]}
        self.events.append(Event(START_NS + time_us * US, cpu, tid, self.names[tid], kind, fields,
                                 in_interrupt, self.lost.pop(cpu, None)))

    def switch(self, time_us, cpu, state, to):
        tid = self.running[cpu]
        self.add(time_us, cpu, "sched_switch", prev_comm=self.names[tid], prev_pid=tid,
                 prev_state=state, next_comm=self.names[to], next_pid=to)
        self.running[cpu] = to

    def wake(self, time_us, cpu, tid, kind="sched_waking", in_interrupt=False):
        self.add(time_us, cpu, kind, in_interrupt, comm=self.names[tid], pid=tid)

    def lose(self, cpu, count, then_running):
        """A count of 0 is one that the kernel does not give."""
        self.lost[cpu] = count
        self.running[cpu] = then_running

    def text(self, flags=True, tgids=None, instance=""):
        lines = []
        for event in self.events:
            if event.lost is not None:
                count = f"{event.lost} " if event.lost else ""
                lines.append(f"CPU:{event.cpu} [LOST {count}EVENTS]")
            columns = [f"{instance}:"] if instance else []
            columns.append(f"{event.name if event.tid else '<idle>':>16}-{event.tid:<7}")
            if tgids is not None:
                columns.append(f"({tgids.get(event.tid, event.tid) or '-------':>7})")
            columns.append(f"[{event.cpu:03}]")
            if flags:
                columns.append("d.h2." if event.in_interrupt else "d..2.")
            columns.append(f"{event.time_ns // 10**9:5}.{event.time_ns % 10**9 // US:06}:")
            columns.append(f"{event.kind}:")
            for name, value in event.fields.items():
                columns.append(f"{name}={value:x}" if name == "clone_flags" else f"{name}={value}")
                columns += ["==>"] if name == "prev_state" else []
            lines.append(" ".join(columns))
        return "".join(f"{line}\n" for line in lines)


@dataclasses.dataclass
class DatWriter:
    version: int = 6
    compressed: bool = False
    order: str = "<"
    long_bytes: int = 8
    moved_fields: bool = False  # in reverse, and so far back that a record needs a length word
    indirect_names: bool = False
    absolute_times: bool = False
    padded: bool = False  # with a discarded event before each real one

    def pack(self, codes, *values):
        codes = codes.replace("L", "Q" if self.long_bytes == 8 else "I")
        return struct.pack(self.order + codes, *values)

    def sized(self, content, code="Q"):
        return self.pack(code, len(content)) + content

    def layout(self, kind):
        """(name, type, offset, size) for each field."""
        sizes = {"name": 4 if self.indirect_names else 16, "int": 4, "long": self.long_bytes}
        offset = 120 if self.moved_fields else 8
        for name, type_name in list(FIELDS[kind].items())[::-1 if self.moved_fields else 1]:
            yield name, type_name, offset, sizes[type_name]
            offset += sizes[type_name]

    def format_text(self, kind):
        fields = [("unsigned short common_type", 0, 2), ("unsigned char common_flags", 2, 1),
                  ("unsigned char common_preempt_count", 3, 1), ("int common_pid", 4, 4)]
        name_form = "__data_loc char[] {}" if self.indirect_names else "char {}[16]"
        for name, type_name, offset, size in self.layout(kind):
            form = name_form if type_name == "name" else type_name + " {}"
            fields.append((form.format(name), offset, size))
        lines = [f"\tfield:{field};\toffset:{offset};\tsize:{size};\t"
                 f"signed:{int(field.startswith(('int', 'long')))};\n"
                 for field, offset, size in fields]
        letters = ", ".join(f'{{ {bit:#x}, "{letter}" }}'
                            for letter, bit in STATE_BITS.items() if "R" not in letter)
        printed = (f'"%s", __print_flags(REC->prev_state, "|", {letters})'
                   if kind == "sched_switch" else '"-"')
        return (f"name: {kind}\nID: {300 + list(FIELDS).index(kind)}\nformat:\n"
                f"{''.join(lines[:4])}\n{''.join(lines[4:])}\nprint fmt: {printed}\n").encode()

    def record(self, event):
        layout = list(self.layout(event.kind))
        record = bytearray(max(offset + size for _, _, offset, size in layout))
        record[:8] = self.pack("HBBi", 300 + list(FIELDS).index(event.kind),
                               8 if event.in_interrupt else 0, 0, event.tid)
        for name, type_name, offset, size in layout:
            value = event.fields[name]
            if type_name != "name":
                stored = self.pack("I" if type_name == "int" else "L", STATE_BITS.get(value, value))
            elif self.indirect_names:
                stored = self.pack("I", (len(value.encode()) + 1) << 16 | len(record))
                record += value.encode() + b"\0"
            else:
                stored = value.encode().ljust(size, b"\0")
            record[offset:offset + size] = stored
        return bytes(record + bytes(-len(record) % 4))

    def entry(self, kind, delta):
        return self.pack("I", delta << 5 | kind if self.order == "<" else kind << 27 | delta)

    def entries(self, event, before_ns):
        entries, delta_ns = b"", event.time_ns - before_ns
        if self.padded and delta_ns:
            entries += self.entry(PADDING, 1) + self.pack("I", 12) + b"\xff" * 8
            delta_ns -= 1
        if self.absolute_times or delta_ns >> DELTA_BITS:
            high, low = divmod(event.time_ns if self.absolute_times else delta_ns, 1 << DELTA_BITS)
            entries += self.entry(TIME_STAMP if self.absolute_times else TIME_EXTEND, low)
            entries += self.pack("I", high)
            delta_ns = 0
        record = self.record(event)
        if len(record) <= 28 * 4:
            return entries + self.entry(len(record) // 4, delta_ns) + record
        return entries + self.entry(0, delta_ns) + self.pack("I", len(record) + 4) + record

    def pages(self, events):
        filled, before_ns = [], 0
        for event in events:
            entries = self.entries(event, before_ns)
            if not filled or event.lost is not None or (
                    len(filled[-1][1] + entries) > PAGE_BYTES - 24):
                filled.append((event, bytearray()))
                entries = self.entries(event, event.time_ns)
            filled[-1][1].extend(entries)
            before_ns = event.time_ns
        for first, data in filled:
            flags = 0 if first.lost is None else 3 << 30 if first.lost else 2 << 30
            page = self.pack("QL", first.time_ns, len(data) | flags) + data
            yield (page + self.pack("L", first.lost or 0)).ljust(PAGE_BYTES, b"\0")

    def block(self, plain):
        packed = zlib.compress(plain)
        return self.pack("II", len(packed), len(plain)) + packed

    def append_cpus(self, file, schedule, cpu_count):
        """Returns (offset, size) for each."""
        places = []
        for cpu in range(cpu_count):
            pages = list(self.pages(event for event in schedule.events if event.cpu == cpu))
            chunks = [b"".join(pages[at:at + 3]) for at in range(0, len(pages), 3)]
            data = b"".join(map(self.block, chunks) if self.compressed else chunks)
            file += bytes(-len(file) % PAGE_BYTES)
            places.append((len(file), len(data)))
            file += (self.pack("I", len(chunks)) if self.compressed and chunks else b"") + data
        return places

    def metadata(self, names):
        """By the ids of their sections."""
        page = ("\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
                f"\tfield: local_t commit;\toffset:8;\tsize:{self.long_bytes};\tsigned:1;\n"
                f"\tfield: char data;\toffset:{8 + self.long_bytes};\tsize:496;\tsigned:1;\n")
        formats = [self.sized(self.format_text(kind)) for kind in FIELDS]
        return {
            16: b"header_page\0" + self.sized(page.encode()) + b"header_event\0" + self.sized(b""),
            17: self.pack("I", 0),
            18: self.pack("I", 1) + b"sched\0" + self.pack("I", len(formats)) + b"".join(formats),
            19: self.pack("I", 0),
            20: self.pack("I", 0),
            21: self.sized("".join(f"{tid} {names[tid]}\n" for tid in names if tid).encode()),
        }

    def option(self, number, content):
        return self.pack("H", number) + self.sized(content, "I")

    def append_version_6(self, file, buffers, cpu_count):
        file += b"".join(self.metadata(buffers[""].names).values())
        file += self.pack("I", cpu_count) + b"options  \0"
        pointers = {}
        for name in filter(None, buffers):
            pointers[name] = len(file) + 6
            file += self.option(3, bytes(8) + name.encode() + b"\0")
        file += bytes(2)
        for name, schedule in buffers.items():
            if name:
                file[pointers[name]:pointers[name] + 8] = self.pack("Q", len(file))
            file += b"flyrecord\0"
            table = len(file)
            file += bytes(16 * cpu_count)
            places = itertools.chain(*self.append_cpus(file, schedule, cpu_count))
            file[table:table + 16 * cpu_count] = self.pack("QQ" * cpu_count, *places)

    def append_version_7(self, file, buffers, cpu_count):
        def append_options(pointer, options):
            file[pointer:pointer + 8] = self.pack("Q", len(file))
            file.extend(self.pack("HHI", 0, 0, 0) + self.sized(options + self.option(0, bytes(8))))
            return len(file) - 8

        file += (b"zlib\0" if self.compressed else b"none\0") + b"\0" + bytes(8)
        pointer, options = len(file) - 8, self.option(8, self.pack("I", cpu_count))
        for number, content in self.metadata(buffers[""].names).items():
            options += self.option(number, self.pack("Q", len(file)))
            file += self.pack("HHI", number, self.compressed, 0)
            file += self.sized(self.block(content) if self.compressed else content)
        pointer = append_options(pointer, options)
        for name, schedule in buffers.items():
            start = len(file)
            file += self.pack("HHIQ", 3, self.compressed, 0, 0)
            table = [self.pack("IQQ", cpu, *place) for cpu, place
                     in enumerate(self.append_cpus(file, schedule, cpu_count)) if place[1]]
            file[start + 8:start + 16] = self.pack("Q", len(file) - start - 16)
            pointer = append_options(pointer, self.option(
                3, self.pack("Q", start) + name.encode() + b"\0local\0"
                + self.pack("II", PAGE_BYTES, len(table)) + b"".join(table)))

    def write(self, schedule, **instances):
        buffers = {"": schedule, **instances}
        cpu_count = 1 + max(event.cpu for each in buffers.values() for event in each.events)
        file = bytearray(b"\x17\x08\x44tracing%d\0" % self.version)
        file += self.pack("BBI", self.order == ">", self.long_bytes, PAGE_BYTES)
        append = self.append_version_6 if self.version == 6 else self.append_version_7
        append(file, buffers, cpu_count)
        return bytes(file)


def saved(directory, content, name="trace.dat"):
    """A Schedule is saved as a trace.dat."""
    if isinstance(content, Schedule):
        content = DatWriter().write(content)
    (directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return directory / name


SERVER, WORKER, KERNEL_WORKER = 10, 11, 30


def known_schedule():
    """One second on two CPUs, with every state."""
    schedule = Schedule({SERVER: "web server", WORKER: "a-1 [2] b:3", KERNEL_WORKER: "kworker/0:1"},
                        running={0: SERVER})
    schedule.add(0, 0, "rss_stat", mm_id=7, curr=1, member=1, size=4096)
    schedule.add(10, 0, "task_newtask", pid=WORKER, comm="web server", clone_flags=0x10000)
    schedule.wake(100, 0, WORKER, "sched_wakeup_new")
    schedule.switch(130, 1, "R", WORKER)
    for time_us in (200, 210, 220):
        schedule.add(time_us, 1, "page_fault_user")
    schedule.add(230, 1, "rss_stat", mm_id=7, curr=1, member=1, size=1 << 20)
    schedule.wake(900, 0, KERNEL_WORKER, in_interrupt=True)
    schedule.switch(1000, 0, "R+", KERNEL_WORKER)
    schedule.switch(1500, 0, "I", SERVER)
    schedule.switch(2000, 1, "D", 0)
    schedule.switch(3000, 0, "S", 0)
    schedule.wake(302_000, 0, WORKER, in_interrupt=True)
    schedule.wake(302_010, 0, WORKER, "sched_wakeup", in_interrupt=True)
    schedule.switch(304_000, 0, "R", WORKER)
    schedule.wake(600_000, 0, SERVER)
    schedule.switch(600_005, 1, "R", SERVER)
    schedule.switch(700_000, 0, "X", 0)
    schedule.add(1_000_000, 1, "rss_stat", mm_id=7, curr=1, member=1, size=8192)
    return schedule


def busy_schedule(rounds=100):
    """On each of two CPUs a task runs for 600 us of each 1000, after round + 1 us of latency."""
    schedule = Schedule({1: "left", 2: "right"})
    for number in range(rounds):
        for cpu in (0, 1):
            schedule.wake(number * 1000 + 200 - (number + 1), cpu, cpu + 1, in_interrupt=True)
        for time_us, state in ((200, "R"), (800, "S")):
            for cpu in (0, 1):
                schedule.switch(number * 1000 + time_us, cpu, state, cpu + 1 if state == "R" else 0)
    return schedule
