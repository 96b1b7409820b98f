"""`sonde import` reads what perf wrote, and finds in it what perf finds."""

import collections
import contextlib
import gzip
import os
import pty
import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

import binaries
from harness import one_line, run, tool, untimed, wait_until
from margins import about_ms
from perf_files import (FORK_RECORD, LOAD_BIAS, LOST_RECORD, PerfFile, perf_record, samples_at,
                        words)

CLOCK = ("-e", "cpu-clock:u")
RECORDINGS = {
    "plain": CLOCK,
    "callchains": (*CLOCK, "-g"),
    "dwarf": (*CLOCK, "--call-graph", "dwarf"),
    "zstd-dwarf": (*CLOCK, "-z", "--call-graph", "dwarf"),
    "zstd-two-events": ("-z", "-e", "cpu-clock:u,page-faults:u"),
    "build-ids-in-mappings": (*CLOCK, "--buildid-mmap"),
    "many-fields": (*CLOCK, "-g", "-d", "-s", "-W", "--sample-cpu", "--sample-identifier", "-I"),
    "fixed-period": (*CLOCK, "-c", 500_000, "--no-timestamp"),
    "group": ("-e", "{cpu-clock,page-faults}:u"),
}


def counts_of_perf(path, module):
    """Samples of the CPU clock, by the function of `module` that they hit."""
    # Not from `perf report`: on a piped recording, version 6.1 crashes for one event id in 256.
    lines = run(tool("perf"), "script", "-i", path, "-G", "--no-inline", "-F",
                "event,ip,sym,dso").stdout
    names = re.findall(rf"(?m)^ *cpu-clock\S* +\w+ (\S+) \(.*/{module}\)$", lines)
    return collections.Counter(names)


def counts_of(profile, module):
    return {entry["name"]: entry["self_samples"]
            for entry in profile.report("--no-inlines")["functions"]
            if entry["module"] == module and entry["self_samples"]}


def by_own_function(counts):
    """A rare sample hits code without a symbol, which perf names after the symbol before it."""
    own = {name: counts.get(name, 0) for name in ("share_60", "share_30", "share_10", "run_rounds")}
    return {**own, "elsewhere": sum(counts.values()) - sum(own.values())}


def check_against_perf(profile, path):
    expected = counts_of_perf(path, "shares")
    assert {"share_60", "share_30"} <= set(expected)
    assert by_own_function(counts_of(profile, "shares")) == by_own_function(expected)
    lines = run("perf", "script", "-i", path, "-G", "-F", "event").stdout.split()
    events = {name: count for name, count in profile.report()["events"].items() if count}
    assert events == collections.Counter(line.removesuffix(":") for line in lines)
    assert not re.search("Warning|malformed", profile.summary)


@untimed
@pytest.mark.parametrize("name", RECORDINGS)
def test_counts_equal_perfs(sonde, build, directory, name):
    path = perf_record(directory, *RECORDINGS[name], build("shares.c"), 20, 2)
    profile = sonde.convert(path)
    check_against_perf(profile, path)
    if "dwarf" in name:
        assert profile.share("run_rounds", "share_60", "stir", among="share_60") > 0.95


def test_callchains_give_callers(sonde, build, directory):
    binary = build("spin.c", "-O0", "-fno-omit-frame-pointer")
    profile = sonde.convert(perf_record(directory, *CLOCK, "-g", binary, 100))
    assert profile.share("main", "outer", "middle", "hot") > 0.8


@untimed
@pytest.mark.parametrize("options", [(), ("-z", "--call-graph", "dwarf")], ids=["plain", "zstd"])
def test_pipe_mode_from_a_file_and_from_stdin(sonde, build, directory, options):
    piped = run(tool("perf"), "record", "-o", "-", *CLOCK, *options, "sh", "-c",
                f"exec {build('shares.c')} 20 >/dev/null", text=False, errors=None, status=None)
    if piped.returncode != 0:
        pytest.skip("perf cannot record here")
    path = directory / "piped.data"
    path.write_bytes(piped.stdout)
    from_file = sonde.convert(path)
    check_against_perf(from_file, path)
    from_pipe = sonde.convert("-", prefix=["sh", "-c", 'cat piped.data | "$@"', "sh"])
    assert from_pipe.stacks() == from_file.stacks()


@untimed
def test_file_mode_through_a_pipe_and_gzip(sonde, build, directory):
    path = perf_record(directory, *CLOCK, "--call-graph", "dwarf", build("spin.c"), 50)
    expected = sonde.convert(path).stacks()
    assert expected
    (directory / "packed").write_bytes(gzip.compress(path.read_bytes(), 1))
    assert sonde.convert("packed").stacks() == expected
    for name in (path.name, "packed"):
        through_pipe = ["sh", "-c", f'cat {name} | "$@"', "sh"]
        assert sonde.convert("-", prefix=through_pipe).stacks() == expected


def test_switch_records_without_a_cpu(sonde, build, directory):
    path = perf_record(directory, *CLOCK, "-g", "--switch-events", "sh", "-c",
                       f"sleep 0.05; {build('spin.c')} 50")
    profile = sonde.convert("--per-cpu-threads", "--cswitch-markers", path)
    assert "hot" in profile.functions()
    assert re.search(r"--per-cpu-threads|--sample-cpu", profile.summary)


def test_a_process_that_was_running_already(sonde, start, build, directory):
    process = start(build("shares.c"), 10**6, 3)
    wait_until(lambda: len(os.listdir(f"/proc/{process.pid}/task")) == 3, "its threads")
    path = perf_record(directory, *CLOCK, "-g", "-p", process.pid, "--", "sleep", 0.5)
    process.kill()
    profile = sonde.convert(path)
    check_against_perf(profile, path)
    assert [thread["name"] for thread in profile.json["threads"]] == ["shares"] * 3


@untimed
def test_made_up_forks_and_repeated_mappings_change_nothing(sonde, build, directory):
    binary = build("spin.c")
    recording = PerfFile()
    recording.map(binary)
    recording.map(binary)
    is_made_up = 1 << 13
    recording.add(FORK_RECORD, struct.pack("<4iQ", 100, 1, 100, 1, 0), misc=is_made_up)
    recording.sample(LOAD_BIAS + binaries.function(binary, "hot").address)
    assert list(sonde.convert(recording.write(directory / "made.data")).functions()) == ["hot"]


@untimed
def test_lost_records_are_counted(sonde, directory):
    recording = PerfFile()
    for lost in (40, 2):
        recording.sample(LOAD_BIAS)
        recording.add(LOST_RECORD, words(0, lost))
    profile = sonde.convert(recording.write(directory / "made.data"))
    assert profile.report()["lost"] == 42
    assert "42 records lost" in profile.summary


@untimed
def test_pid_and_name_choose_processes(sonde, directory):
    recording = PerfFile()
    for recording.pid, name in enumerate(["alpha", "beta", "alphabet"], 1):
        recording.name(name)
        recording.sample(LOAD_BIAS)
    path = recording.write(directory / "made.data")

    def chosen(*options):
        return {stack[0] for stack in sonde.convert(*options, path).stacks()}

    assert chosen("--pid", 2) == {"beta"}
    assert chosen("--pid", 1, "--pid", 2) == {"alpha", "beta"}
    assert chosen("--name", "alpha") == {"alpha", "alphabet"}
    assert "no process" in one_line(sonde("import", "-s", "--pid", 9, path, status=1).stderr)


@untimed
def test_another_machines_addresses_are_named_only_by_build_id(sonde, build, directory):
    binary = Path(shutil.copy(build("spin.c"), directory))
    hot = [binaries.function(binary, "hot").address]
    unproven = sonde.convert(samples_at(directory, binary, hot, "far", with_build_id=False))
    assert "hot" not in unproven.functions()
    assert "another machine" in unproven.summary
    # Nor does the server name them later.
    assert unproven.json["libs"][0]["breakpadId"] != binaries.debug_id(binary)

    path = samples_at(directory, binary, hot, "far")
    assert "hot" in sonde.convert(path).functions()
    shutil.copy(build("shares.c"), binary)
    replaced = sonde.convert(path)
    assert list(replaced.functions()) == [f"spin+{hot[0]:#x}"]
    assert "a different build" in replaced.summary


@untimed
@pytest.mark.parametrize("claimed_arch, options, flags", [
    ("aarch64", (), ()),
    ("aarch64", (), ("-fomit-frame-pointer", "-mbranch-protection=pac-ret")),
    ("x86_64", ("--override-arch", "aarch64"), ()),
], ids=["plain", "signed-return-addresses", "override-arch"])
def test_aarch64_stacks_are_unwound(sonde, build, directory, claimed_arch, options, flags):
    binary = build("aarch64_snapshot.c", "-static", *flags, compiler="aarch64-linux-gnu-gcc")
    dump = run(tool("qemu-aarch64"), binary, text=False, errors=None).stdout
    registers = struct.unpack_from("<33Q", dump)
    recording = PerfFile(arch=claimed_arch, register_mask=2**33 - 1)
    recording.map(binary, bias=0)
    recording.sample(registers[32], registers=registers, stack=dump[33 * 8:])
    (stack,) = sonde.convert(*options, recording.write(directory / "made.data")).stacks()
    assert stack[1] == "_start" and stack[-4:] == ("main", "outer", "middle", "snapshot")


@untimed
def test_progress_is_shown_on_a_terminal_only(sonde, start, directory):
    recording = PerfFile()
    for _ in range(3000):
        recording.sample(LOAD_BIAS, *[LOAD_BIAS] * 100)
    content = recording.write(directory / "made.data").read_bytes()
    assert "\r" not in sonde.convert("made.data", text=False, errors=None).summary.decode()

    # In pipe mode, the test can keep the import going until the bar has appeared.
    event, records = content[104:104 + 128], b"".join(recording.records)
    terminal, its_end = pty.openpty()
    os.set_blocking(terminal, False)
    process = start(sonde.path, "import", "-s", "-", stdin=subprocess.PIPE, stderr=its_end,
                    text=False, env={**os.environ, "TERM": "xterm"})
    process.stdin.write(b"PERFILE2" + words(16) + struct.pack("<IHH", 64, 0, 136) + event)
    shown = bytearray()

    def shows_progress():
        process.stdin.write(records)
        with contextlib.suppress(BlockingIOError):
            shown.extend(os.read(terminal, 4096))
        return b"Importing" in shown

    try:
        wait_until(shows_progress, "the progress bar")
        process.stdin.close()
        assert process.wait() == 0
    finally:
        os.close(terminal)
        os.close(its_end)


def test_clocks_for_user_space_and_for_the_kernel_add_up(sonde, build, directory):
    events = ("-e", "cpu-clock:k,cpu-clock:u")
    profile = sonde.convert(perf_record(directory, *events, build("spin.c"), 300))
    assert profile.report()["total"] == about_ms(300)
