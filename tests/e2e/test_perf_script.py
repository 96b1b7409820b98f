"""The text of `perf script`, and the rarer forms of perf.data, give perf's own figures."""

import collections
import json
import re

import pytest

from foreign_files import PERF_SCHEDULE, PERF_SCRIPT, figures, saved
from harness import Profile, one_line, run, tool, untimed
from perf_files import perf_record

pytestmark = untimed


def script(sonde, recording, *options):
    return saved(sonde, run(tool("perf"), "script", "-i", recording, *options).stdout, "out.perf")


def periods_by_perf(recording):
    """By event, and then by the function that the samples end in."""
    text = run(tool("perf"), "report", "-i", recording, "--stdio", "--no-children", "--no-group",
               "--no-inline", "-g", "none", "-F", "period,symbol", "-s", "symbol").stdout
    periods = collections.defaultdict(collections.Counter)
    section = r"^# Samples: .*? of events? '(.*?)'$(.*?)(?=^# Samples|\Z)"
    for event, rows in re.findall(section, text, re.M | re.S):
        for period, name in re.findall(r"^ +(\d+) +\[.\] (\S+)", rows, re.M):
            periods[event][name] += int(period)
    return periods


def check_against_perf(profile, recording, names):
    expected = periods_by_perf(recording)
    assert names <= {name for periods in expected.values() for name in periods}
    for event, periods in expected.items():
        options = ("--weight", f"event:{event}", "--no-inlines")
        assert profile.report(*options)["total"] == sum(periods.values())
        found = figures(profile, *options)
        assert {name: found[name][0] for name in names & periods.keys()} == {
            name: periods[name] for name in names & periods.keys()}


SHARES = {"share_60", "share_30", "share_10"}


@pytest.fixture
def shares(build):
    return [build("shares.c", "-fno-omit-frame-pointer"), 20, 2]


@pytest.mark.parametrize("recording, printing", [
    ((), ()),
    (("-g",), ()),
    (("-g",), ("--header", "--ns", "-F", "+pid,+misc")),
    (("-g",), ("-G", "--reltime", "--show-task-events", "--show-mmap-events")),
    (("-g",), ("-F", "comm,event,period,ip,sym")),
    (("-g", "-e", "cpu-clock", "-e", "page-faults", "-d", "--sample-cpu"), ("-F", "+addr,+insn")),
    (("-e", "cpu-clock", "-e", "page-faults", "-d"), ("-F", "+addr,+insn,+insnlen")),
    (("-g", "-e", "{cpu-clock,page-faults}:S"), ()),
    (("--call-graph", "dwarf", "-F", 500), ()),
], ids=lambda words: " ".join(map(str, words)))
def test_the_text_has_perfs_totals(sonde, directory, shares, recording, printing):
    path = perf_record(directory, *recording, *shares[:2])
    profile = script(sonde, path, *printing)
    check_against_perf(profile, path, SHARES - {"share_10"})
    report = profile.report()
    assert report["total"] == Profile(sonde, path).report()["total"]
    assert (report["weight"], report["lost"], report["notes"]) == ("cpu", None, [])
    assert "bad line" not in sonde("report", profile.path).stdout


@pytest.mark.parametrize("fields", ["ip,sym", "ip,sym,dso", "comm,ip,sym", "tid,time,ip,sym"])
@pytest.mark.parametrize("chains", [(), ("-G",)], ids=["chains", "flat"])
def test_without_periods_there_are_samples_and_no_times(sonde, directory, shares, fields, chains):
    path = perf_record(directory, "-g", *shares)
    profile = script(sonde, path, "-F", fields, *chains)
    expected = Profile(sonde, path).functions("--no-inlines")
    assert profile.report()["unit"] == "count"
    assert figures(profile)["share_60"][0] == expected["share_60"]["self_samples"]


def test_a_header_gives_the_period_that_the_lines_lack(sonde, directory, shares):
    path = perf_record(directory, "-g", "-F", 1000, *shares)
    profile = script(sonde, path, "--header", "-F", "comm,tid,ip,sym")
    assert profile.report()["total"] == Profile(sonde, path).report()["total"]


def test_samples_are_not_passed_off_as_events(sonde, directory, build):
    path = perf_record(directory, "-e", "cpu-clock", "-e", "page-faults", build("fault_storm.c"))
    without_periods = script(sonde, path, "--header", "-F", "-period")
    refusal = sonde("report", without_periods.path, "-w", "faults", status=1).stderr
    assert "samples of page-faults" in refusal
    without_names = script(sonde, path, "--header", "-F", "comm,tid,time,period,ip,sym").report()
    assert without_names["total"] == Profile(sonde, path).report()["samples"]


def test_times_that_count_from_the_line_before(sonde, directory, shares):
    path = perf_record(directory, *shares)
    plain, steps = (script(sonde, path, "--ns", *options).report()
                    for options in ((), ("--deltatime",)))
    assert steps["duration_ns"] == plain["duration_ns"]


def test_time_off_the_cpu(sonde):
    sleep = ("demo   100 [000] 18446744069.414584:  700000000 offcpu-time: \n"
             "\t          401300 nap+0x10 (/srv/demo)\n\n")
    assert figures(saved(sonde, PERF_SCRIPT + sleep), "--weight", "wait")["nap"][0] == 700_000


def test_samples_without_any_address(sonde, directory, shares):
    path = perf_record(directory, "-g", *shares)
    report = script(sonde, path, "-G", "-F", "comm,tid,period").report()
    assert report["total"] == 1000 * Profile(sonde, path).report()["total"]


def test_threads_and_processes_are_counted_only_if_the_text_tells(sonde, directory, shares):
    path = perf_record(directory, *shares)
    expected = {(thread["pid"], thread["tid"], thread["total"])
                for thread in Profile(sonde, path).report()["threads"]}
    for options, has_pids in [((), False), (("-F", "+pid"), True)]:
        profile = script(sonde, path, *options)
        assert {(thread["pid"], thread["tid"], thread["total"])
                for thread in profile.report()["threads"]} == {
                    (pid if has_pids else None, tid, total) for pid, tid, total in expected}
        assert "processes" not in sonde("report", profile.path).stdout


@pytest.mark.parametrize("printing", [(), ("-F", "+srcline")], ids=["plain", "lines"])
def test_inlined_calls(sonde, directory, shares, printing):
    path = perf_record(directory, "--call-graph", "dwarf", "-F", 100, *shares[:2])
    profile = script(sonde, path, "--inline", *printing)
    stir = profile.functions()["stir"]
    assert stir["inlined"] and stir["module"] == "shares"
    assert stir["self"] == Profile(sonde, path).functions()["stir"]["self"]
    assert "stir" not in profile.functions("--no-inlines")
    assert ("shares.c:" in sonde("report", profile.path, "--summary").stdout) == bool(printing)


def test_switch_records_give_the_waits(sonde, directory, build):
    path = perf_record(directory, "--switch-events", "sh", "-c", "sleep 0.2; true")
    printed = script(sonde, path, "--ns", "--show-switch-events", "--show-task-events")
    text, binary = (profile.report("--weight", "wait", "--thread", "sleep")["total"]
                    for profile in (printed, Profile(sonde, path)))
    assert text >= 200_000 and text == pytest.approx(binary, rel=0.25)


def test_the_counts_of_a_groups_members(sonde, directory, build):
    path = perf_record(directory, "-g", "-e", "{cpu-clock,page-faults}:S", build("fault_storm.c"))
    check_against_perf(Profile(sonde, path), path, set())
    assert Profile(sonde, path).report("--weight", "faults")["total"] > 1000


@pytest.mark.parametrize("options", [(), ("-z",)], ids=["plain", "zstd"])
def test_the_directory_of_a_recording_by_threads(sonde, directory, shares, options):
    path = perf_record(directory, "-g", "--threads", *options, *shares)
    assert (path / "data.0").exists()
    check_against_perf(Profile(sonde, path), path, SHARES)
    assert Profile(sonde, path).report()["notes"] == []
    (path / "data.0").rename(path / "data.9")
    assert "data.0" in one_line(sonde("report", path, status=1).stderr)


def with_heads(head):
    return re.sub(r"^demo .*", lambda found: head.format(time=found[0].split()[3]), PERF_SCRIPT,
                  flags=re.M)


@pytest.mark.parametrize("head, thread", [
    ("Web Content 2  4152/4160  [001] {time}    1000000 cpu-clock:u: ", ("Web Content 2", 4160)),
    ("kworker/u16:    12 {time}    1000000 task-clock: ", ("kworker/u16:", 12)),
    ("#worker     9 {time}    1000000 cpu-clock: ", ("#worker", 9)),
    ("face 7 {time} 1000000 cpu-clock:", ("face", 7)),
    ("Gecko\t25122 [007] {time}\t\t1000000 task-clock:u:", ("Gecko", 25122)),
    ("a [b] 1    77    1000000 cpu-clock: ", ("a [b] 1", 77)),
    ("dd    77 [003] K     2026-03-01 10:20:30.123456 {time}    1000000 cpu-clock: ", ("dd", 77)),
])
@pytest.mark.parametrize("indent", ["\t", "    ", ""], ids=["tab", "blanks", "none"])
def test_names_with_blanks_and_numbers(sonde, head, thread, indent):
    text = with_heads(head)
    profile = saved(sonde, text if indent == "\t" else re.sub(r"^\t +", indent, text, flags=re.M))
    assert figures(profile) == {"hot": (2000, 2000), "cool": (1000, 1000), "main": (0, 3000)}
    assert [(each["name"], each["tid"]) for each in profile.report()["threads"]] == [thread]


def test_an_old_perf_prints_no_period(sonde):
    text = with_heads("demo   100 {time} cpu-clock: ")
    for header in ("", "# cmdline : /usr/bin/perf record -g ./demo -F 100\n"):
        assert saved(sonde, header + text).report()["weight"] == "event:samples of cpu-clock"
    header = "# cmdline : /usr/bin/perf record -F 100 -g -- sleep 1\n"
    assert saved(sonde, header + text).report()["total"] == 30_000


@pytest.mark.parametrize("line, name, module", [
    ("7f01 std::function<void (int)>::operator()(int) const+0x4 (/lib/a (deleted))",
     "std::function<void (int)>::operator()(int) const", "a (deleted)"),
    ("7f01 _Z4betav (/srv/demo)", "beta()", "demo"),
    ("7f01 Ljava/io/File;::read (/tmp/perf-9.map)", "Ljava/io/File;::read", "perf-9.map"),
    ("7f01 [unknown] (/lib/libz.so.1)", "??? in libz.so.1", "libz.so.1"),
    ("7f01  (/lib/libz.so.1+0x7f01)", "??? in libz.so.1", "libz.so.1"),
    ("ffffffffc0011000 ext4_sync+0x1 ([ext4])", "ext4_sync", "ext4.ko"),
    ("7f01 call (int, long)", "call (int, long)", None),
])
def test_frames(sonde, line, name, module):
    text = f"demo 1 1.000000: 1 cycles:\n\t{line}\n\n"
    assert saved(sonde, text).functions()[name]["module"] == module


def test_a_sample_that_is_cut_off_gets_no_false_root(sonde):
    profile = saved(sonde, PERF_SCRIPT[:PERF_SCRIPT.rindex("in+0x28")])
    assert profile.stacks()[("demo", "[truncated]", "cool")] == 1000


def test_the_schedulers_events(sonde):
    report = json.loads(sonde("analyze", saved(sonde, PERF_SCHEDULE).path, "--json").stdout)
    (task,) = report["tasks"]
    assert (task["name"], task["run_ns"], task["sleeping"]["total_ns"]) == (
        "my demo", 500_000_000, 600_000_000)
    assert task["wakeup"]["total_ns"] == 100_000_000
