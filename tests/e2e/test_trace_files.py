"""Each encoding of a made-up schedule gives that schedule's figures, and damage is survived."""

import gzip
import random
import re

import pytest

from harness import limit_memory, one_line, untimed
from schedules import STATES, Analysis, trace_cmd_report
from trace_files import (KERNEL_WORKER, PAGE_BYTES, SERVER, START_NS, US, WORKER, DatWriter,
                         Schedule, busy_schedule, known_schedule, saved)

pytestmark = untimed

KINDS = {"v6": DatWriter(), "v7": DatWriter(7), "zlib": DatWriter(7, compressed=True)}
VARIANTS = {
    **KINDS,
    "big-endian": DatWriter(order=">"),
    "32-bit": DatWriter(long_bytes=4),
    "moved-fields": DatWriter(moved_fields=True),
    "indirect-names": DatWriter(indirect_names=True),
    "absolute-times": DatWriter(absolute_times=True),
    "padded": DatWriter(padded=True),
    "all-at-once": DatWriter(7, True, ">", 4, True, True, True, True),
}


def encoded(schedule, kind):
    return schedule.text().encode() if kind == "text" else VARIANTS[kind].write(schedule)


def totals_us(task):
    totals_ns = {"run": task["run_ns"], "unknown": task["unknown_ns"],
                 **{state: task[state]["total_ns"] for state in STATES}}
    return {key: total_ns / US for key, total_ns in totals_ns.items() if total_ns}


def check_known_schedule(analysis):
    analysis.check_cpus_add_up()
    assert (analysis["duration_ns"], analysis["dropped"]) == (1_000_000 * US, 0)
    assert analysis.by_cpu("idle_ns") == {0: 601_000 * US, 1: 598_135 * US}
    assert {task["tid"]: (task["name"], task["migrations"], task["faults"], totals_us(task))
            for task in analysis["tasks"]} == {
        SERVER: ("web server", 1, 0,
                 {"run": 402_495, "preempted": 500, "sleeping": 597_000, "wakeup": 5}),
        WORKER: ("a-1 [2] b:3", 1, 3, {"run": 397_870, "blocked": 300_000, "wakeup": 2030}),
        KERNEL_WORKER: ("kworker/0:1", 0, 0, {"run": 500, "other": 998_500, "wakeup": 100}),
    }
    assert analysis.task(WORKER)["wakeup"]["max_at_ns"] == START_NS + 302_000 * US
    assert analysis.wakers(SERVER) == {"a-1 [2] b:3": 1}
    assert analysis.process("web server")["peak_rss_bytes"] == 1 << 20


@pytest.mark.parametrize("kind", [*VARIANTS, "text"])
def test_a_known_schedule(sonde, directory, kind):
    analysis = Analysis(sonde, saved(directory, encoded(known_schedule(), kind)))
    check_known_schedule(analysis)
    assert analysis.wakers(WORKER) == {None: 1}
    assert not analysis.warnings


@pytest.mark.parametrize("kind", ["v6", "big-endian", "32-bit", "absolute-times", "padded"])
def test_trace_cmd_reads_the_same_times_from_the_files_of_these_tests(directory, kind):
    schedule = known_schedule()
    report = trace_cmd_report(saved(directory, encoded(schedule, kind)), "-t", "-N")
    for event in schedule.events:
        assert f"{event.time_ns / 1e9:.9f}: {event.kind}:" in report


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("columns", [
    {"flags": False}, {"tgids": {WORKER: SERVER}}, {"flags": False, "tgids": {WORKER: SERVER}},
    {"instance": "a"}
], ids=str)
def test_the_columns_of_text_are_optional(sonde, directory, columns, ending):
    text = "# tracer: nop\n#\n" + known_schedule().text(**columns)
    analysis = Analysis(sonde, saved(directory, text.replace("\n", ending)))
    check_known_schedule(analysis)
    assert not analysis.warnings


def test_the_tgid_column_puts_threads_in_their_process(sonde, directory):
    analysis = Analysis(sonde, saved(directory, busy_schedule(3).text(tgids={2: 1})))
    assert [(process["pid"], process["threads"]) for process in analysis["processes"]] == [(1, 2)]


@pytest.mark.parametrize("counts, overwritten", [
    ("391/546", 155), ("391/391", 0), ("546/391", 0), ("391/", 0)
])
def test_the_header_of_tracefs_tells_of_overwritten_events(sonde, directory, counts, overwritten):
    header = f"# tracer: nop\n#\n# entries-in-buffer/entries-written: {counts}   #P:2\n#\n"
    analysis = Analysis(sonde, saved(directory, header + known_schedule().text()))
    check_known_schedule(analysis)
    if overwritten:
        assert f"oldest events, {overwritten} in all" in one_line(analysis.warnings)
    else:
        assert not analysis.warnings


def test_bad_lines_are_counted_and_skipped(sonde, directory):
    lines = known_schedule().text().splitlines(keepends=True)
    lines[5:5] = ["what is this?\n", "x-1 [zero] 5.0: sched_switch:\n",
                  lines[4].split("page_fault")[0] + "sched_switch: prev_comm=a prev_pid=11\n"]
    analysis = Analysis(sonde, saved(directory, "".join(lines)))
    check_known_schedule(analysis)
    assert analysis["damage"]["bad_lines"] == 3 and "3 bad lines" in one_line(analysis.warnings)


def test_one_wrong_time_in_text_does_not_spoil_the_rest(sonde, directory):
    lines = known_schedule().text().splitlines(keepends=True)
    lines.insert(5, lines[4].replace(" 5.0", " 9.0"))
    analysis = Analysis(sonde, saved(directory, "".join(lines)))
    check_known_schedule(analysis)
    assert analysis["damage"]["bad_lines"] == 1


def test_a_time_that_is_years_off_is_damage(sonde, directory):
    schedule = known_schedule()
    schedule.add(10**14, 0)
    analysis = Analysis(sonde, sonde.convert(saved(directory, schedule)).path)
    check_known_schedule(analysis)
    assert analysis["damage"]["bad_records"] == 1


def test_text_whose_clock_counts_ticks(sonde, directory):
    text = re.sub(r"(\d)\.(\d{6}):", r"\1\g<2>000:", known_schedule().text())
    analysis = Analysis(sonde, saved(directory, text))
    check_known_schedule(analysis)
    assert "no unit" in one_line(analysis.warnings)


def test_a_message_may_have_several_lines(sonde, directory):
    lines = known_schedule().text().splitlines(keepends=True)
    lines[5:5] = [lines[4].split("page_fault")[0] + "print: roses\n", "violets\n"]
    analysis = Analysis(sonde, saved(directory, "".join(lines)))
    check_known_schedule(analysis)
    assert not analysis.warnings


def test_text_with_the_flags_joined_to_the_cpu(sonde, directory):
    text = re.sub(r"^(.{8})(.{8})(-\d+ +)\[00(\d)\] ",
                  lambda match: f"{(match[1] + match[2]).strip():>8.8}{match[3]}{match[4]}",
                  known_schedule().text(), flags=re.MULTILINE)
    assert "web serv-10 " in text and " 0d..2. " in text
    check_known_schedule(Analysis(sonde, saved(directory, text)))


@pytest.mark.parametrize("kind", ["v6", "zlib", "text"])
def test_gzip_and_stdin(sonde, directory, kind):
    plain = encoded(known_schedule(), kind)
    check_known_schedule(Analysis(sonde, saved(directory, gzip.compress(plain))))
    for content in (plain, gzip.compress(plain)):
        check_known_schedule(Analysis(sonde, "-", input=content, text=False, errors=None))


@pytest.mark.parametrize("kind", [*KINDS, "text"])
def test_instances(sonde, directory, kind):
    def trace(top):
        if kind == "text":
            return saved(directory, top.text() + known_schedule().text(instance="second"))
        return saved(directory, KINDS[kind].write(top, second=known_schedule()))

    check_known_schedule(Analysis(sonde, trace(Schedule({}))))
    path = trace(busy_schedule(3))
    top = Analysis(sonde, path)
    assert {task["name"] for task in top["tasks"]} == {"left", "right"}
    assert '"second"; --instance' in one_line(top.warnings)
    check_known_schedule(Analysis(sonde, path, "--instance", "second"))
    error = one_line(sonde("analyze", path, "--instance", "third", status=1).stderr)
    assert 'no buffer "third"' in error and '"second"' in error


@pytest.mark.parametrize("count", [0, 77])
@pytest.mark.parametrize("kind", [*KINDS, "32-bit", "all-at-once", "text"])
def test_a_gap_is_charged_to_no_one(sonde, directory, kind, count):
    schedule = Schedule({1: "before", 2: "after", 3: "sleeper"}, running={1: 3})
    schedule.switch(0, 0, "R", 1)
    schedule.switch(50, 1, "S", 0)
    schedule.add(100, 0)
    schedule.lose(0, count, then_running=2)
    schedule.switch(600, 1, "R", 3)
    schedule.add(900, 0)
    schedule.switch(1000, 0, "S", 0)
    path = saved(directory, encoded(schedule, kind))
    analysis = Analysis(sonde, path)
    analysis.check_cpus_add_up()
    assert analysis["dropped"] == count and analysis.warnings
    assert analysis.by_cpu("uncounted_gaps") == {0: count == 0, 1: 0}
    assert analysis.by_cpu("unknown_ns") == {0: 800 * US, 1: 0}
    assert [analysis.task(tid)["run_ns"] for tid in (1, 2)] == [100 * US, 100 * US]
    # It may have run on the CPU that lost its events.
    sleeper = analysis.task("sleeper")
    assert (sleeper["sleeping"]["total_ns"], sleeper["unknown_ns"]) == (50 * US, 500 * US)
    part = Analysis(sonde, path, "--from", "0.0007")
    part.check_cpus_add_up()
    assert part.by_cpu("unknown_ns") == {0: 200 * US, 1: 0}


@pytest.mark.parametrize("verb", ["analyze", "report"])
@pytest.mark.parametrize("kind", [*KINDS, "text"])
def test_a_trace_without_switches_says_what_to_record(sonde, directory, kind, verb):
    schedule = Schedule({})
    schedule.add(0, 0)
    result = sonde(verb, saved(directory, encoded(schedule, kind)), status=1)
    assert "sched_switch" in one_line(result.stderr) and not result.stdout


def analysis_or_error(sonde, path):
    """None if it is refused, with a reason."""
    options = {"status": None, "preexec_fn": lambda: limit_memory(200)}
    result = sonde("analyze", path, **options)
    assert result.returncode in (0, 1), result.stderr
    if result.returncode == 0:
        analysis = Analysis(sonde, path, **options)
        assert result.stderr == analysis.warnings
        return analysis
    *warnings, error = result.stderr.splitlines()
    assert path.name in error and "memory" not in error and not result.stdout
    assert all("Warning" in line or "bad line" in line or "gap" in line for line in warnings)
    return None


@pytest.mark.parametrize("kind", [*KINDS, "text"])
def test_a_truncated_trace_gives_what_it_has(sonde, directory, kind):
    whole = encoded(busy_schedule(), kind)
    run_times_ns = []
    for size in [*range(1, len(whole), len(whole) // 40), len(whole) - 40, len(whole) - 2]:
        analysis = analysis_or_error(sonde, saved(directory, whole[:size]))
        run_times_ns.append(sum(task["run_ns"] for task in analysis["tasks"]) if analysis else 0)
        if analysis:
            analysis.check_cpus_add_up()
            assert "truncated" in analysis.warnings or whole[size - 1:size] == b"\n"
            assert {task["name"] for task in analysis["tasks"]} <= {"left", "right"}
            assert all(task["sleeping"]["max_ns"] < 400 * US for task in analysis["tasks"])
    assert run_times_ns[len(run_times_ns) // 2] > 0
    assert 2 * 99 * 600 * US <= run_times_ns[-1] == max(run_times_ns) <= 2 * 100 * 600 * US


@pytest.mark.parametrize("kind", ["v7", "zlib"])
def test_version_7_is_whole_without_its_last_table(sonde, directory, kind):
    whole = encoded(busy_schedule(), kind)
    cut = Analysis(sonde, saved(directory, whole[:-60]))
    assert cut.figures() == Analysis(sonde, saved(directory, whole)).figures()
    assert "table of CPUs is lost" in cut.warnings


@pytest.mark.parametrize("kind", ["v6", "text"])
def test_truncated_gzip_gives_what_it_has(sonde, directory, kind):
    packed = gzip.compress(encoded(busy_schedule(), kind))
    analysis = Analysis(sonde, saved(directory, packed[:len(packed) * 3 // 4]))
    assert analysis.task("left")["run_ns"] > 0 and "truncated" in analysis.warnings


@pytest.mark.parametrize("kind, place, bytes_there", [
    ("v6", 0, b"\x7f" * 8), ("v6", 8, b"\xff" * 3), ("v6", 0, bytes(PAGE_BYTES)),
    ("zlib", 20, b"\xff" * 8),
], ids=["time", "length", "zeros", "chunk"])
def test_the_pages_after_a_damaged_one_are_read(sonde, directory, kind, place, bytes_there):
    file = bytearray(encoded(busy_schedule(), kind))
    at = (file.index(b"\x78\x9c", len(file) * 3 // 4) if kind == "zlib"
          else len(file) - 10 * PAGE_BYTES) + place
    file[at:at + len(bytes_there)] = bytes_there
    analysis = Analysis(sonde, saved(directory, file))
    analysis.check_cpus_add_up()
    assert "damaged" in analysis.warnings and analysis["duration_ns"] < 100_000 * US
    assert 0 < analysis.by_cpu("unknown_ns")[1] < 12_000 * US
    assert analysis.task("left")["run_ns"] == 100 * 600 * US


@pytest.mark.parametrize("kind", [*KINDS, "all-at-once", "text"])
def test_random_damage_is_survived(sonde, directory, kind):
    whole, generator = encoded(known_schedule(), kind), random.Random(kind)
    read_count = 0
    for _ in range(50):
        file = bytearray(whole)
        for _ in range(generator.choice([1, 4, 30])):
            at = generator.randrange(len(file))
            patch = generator.choice([generator.randbytes(1), b"\xff" * 4, bytes(8), b"9"])
            file[at:at + len(patch)] = patch
        path = saved(directory, file)
        if analysis_or_error(sonde, path):
            read_count += 1
            Analysis(sonde, sonde.convert(path).path)
    assert read_count >= 10
