"""A launched program behaves as it does alone, and its profile is saved however it ends."""

import os
import re
import shutil
import signal
import sys
from pathlib import Path

import pytest

from harness import (SANITIZER, UNPRIVILEGED, needs_perf, needs_root, one_line, peer, run, tool,
                     untimed, wait_until)
from live import launch_to_gate, open_gate, prose, stat_fields, tracks
from margins import about_ms


@untimed
def test_the_program_has_our_input_and_output(sonde):
    profile = sonde.record("sh", "-c", "cat; echo complaint >&2", input="some\ninput")
    assert profile.result.stdout == "some\ninput"
    assert profile.summary.startswith("complaint\n")


@untimed
@pytest.mark.parametrize("verb", [["record"], ["record", "--sampler", "poll"], ["heap"]])
def test_every_run_keeps_the_niceness_that_sonde_was_given(sonde, verb):
    made = sonde.make(*verb, "--iteration-count", 2, "nice", prefix=["nice", "-n", 7])
    assert made.result.stdout.split() == [str(min(os.nice(0) + 7, 19))] * 2


ODD_START = """
import os, resource, signal, sys
for number in (signal.SIGHUP, signal.SIGINT, signal.SIGCHLD, signal.SIGPIPE):
    signal.signal(number, signal.SIG_IGN)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGWINCH])
resource.setrlimit(resource.RLIMIT_NOFILE, (200, 400))
os.dup2(1, 7)
os.close(0)
os.execvp(sys.argv[1], sys.argv[1:])
"""


@untimed
@pytest.mark.parametrize("prefix", [(), (sys.executable, "-c", ODD_START)], ids=["plain", "odd"])
@pytest.mark.parametrize("probe", [
    ("grep", "-E", "^(Sig(Blk|Ign)|Umask|Cpus_allowed)", "/proc/self/status"),
    ("ls", "/proc/self/fd"),
    ("cat", "/proc/self/limits"),
    ("env",),
], ids=["signals", "descriptors", "limits", "environment"])
def test_the_program_inherits_what_it_would_alone(sonde, prefix, probe):
    recorded = sonde.record("--iteration-count", 2, *probe, prefix=prefix)
    assert recorded.result.stdout == run(*prefix, *probe).stdout * 2


@pytest.mark.parametrize("ending, status, words", [(3, 3, "exit 3"), ("abort", 134, "SIGABRT")])
def test_a_failing_program_gives_its_status_and_a_profile(sonde, build, ending, status, words):
    profile = sonde.record(build("spin.c"), 100, ending, status=status)
    assert profile.functions()["hot"]["total"] == about_ms(100)
    assert words in profile.summary


@untimed
@pytest.mark.parametrize("command, status, cause", [
    ("no-such-command", 127, "command not found"),
    ("./no-such-file", 127, "No such file"),
    ("local-script", 127, "did you mean ./local-script"),
    ("./local-script", 127, "interpreter"),
    ("./data", 126, "Permission denied"),
])
def test_a_command_that_cannot_run(sonde, directory, command, status, cause):
    (directory / "data").touch()
    (directory / "local-script").write_text("#!/no/such/interpreter\n")
    (directory / "local-script").chmod(0o755)
    assert cause in one_line(sonde("record", command, status=status).stderr)
    assert sorted(path.name for path in directory.iterdir()) == ["data", "local-script"]


@untimed
@pytest.mark.parametrize("options, cause", [
    (("-o", "missing/out.json"), "missing/out.json"),
    (("-o", "."), "directory"),
    (("-o", "read-only/out.json"), "Permission denied"),
    (("-e", "no-such-event"), "no-such-event"),
])
@needs_perf
def test_the_program_does_not_run_if_recording_cannot(sonde, directory, options, cause):
    (directory / "read-only").mkdir(mode=0o555)
    result = sonde("record", *options, "touch", "ran", status=1, prefix=UNPRIVILEGED)
    assert cause in one_line(result.stderr)
    assert not (directory / "ran").exists()


@needs_perf
def test_a_rate_above_the_kernels_limit_is_lowered(sonde, directory):
    profile = sonde.record("-r", 10_000_000, "touch", "ran")
    assert "perf_event_max_sample_rate" in profile.summary
    assert (directory / "ran").exists()


@needs_perf
def test_the_event_that_was_used_is_named(sonde, build):
    profile = sonde.record(build("spin.c"), 50)
    (event,) = profile.report()["events"]
    assert f"samples of {event}" in profile.summary
    has_counters = any(Path("/sys/bus/event_source/devices").glob("*/events/cpu[-_]cycles"))
    assert event == "cpu-clock" or (event == "cycles" and has_counters)


def test_a_program_too_short_to_sample_gives_a_profile_and_a_hint(sonde):
    profile = sonde.record("-r", 10, "true")
    assert profile.report()["samples"] == 0
    assert [track["name"] for track in tracks(profile)] == ["true"]
    assert "--rate" in profile.summary


@needs_perf
def test_little_lockable_memory_shrinks_the_buffers(sonde, build):
    prefix = [tool("prlimit"), "--memlock=65536", *UNPRIVILEGED]
    profile = sonde.record(build("spin.c"), 200, prefix=prefix)
    assert profile.share("main", "outer", "middle", "hot") > 0.9
    assert "ulimit -l" in prose(profile)


@needs_perf
@pytest.mark.skipif(bool(SANITIZER), reason="a sanitizer must be loaded first")
def test_the_program_starts_while_another_thread_of_sonde_is_held_up(sonde, build):
    library = build("slow_priority.c", "-shared", "-fPIC")
    profile = sonde.record("echo", "started", env={**os.environ, "LD_PRELOAD": str(library)})
    assert profile.result.stdout == "started\n"


@needs_perf
def test_lost_records_are_counted_and_marked(sonde, build, start):
    gated = build("gated.c")
    script = f"{build('spin.c')} 50; {gated} 600; {gated} 50"
    recording = launch_to_gate(sonde, start, "-r", 4000, "sh", "-c", script)
    recording.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: stat_fields(recording.process.pid)[0] == "T", "sonde to stop")
    open_gate(recording.process)
    recording.process.stdout.readline()
    recording.process.send_signal(signal.SIGCONT)
    open_gate(recording.process)
    profile = recording.finish()
    report = profile.report()
    assert report["lost"] > 1000
    assert report["lost"] + report["samples"] > 0.7 * 4 * 700
    assert "records lost" in profile.summary and "nothing lost" not in profile.summary
    assert "Lost events" in [name for _, name, *_ in profile.markers()]


@untimed
def test_settings_before_the_command_reach_it(sonde, directory):
    shutil.copy(tool("printenv"), directory / "local-printenv")
    profile = sonde.record("A=1", "HOME=x=y", f"PATH={directory}", "local-printenv", "A", "HOME")
    assert profile.result.stdout == "1\nx=y\n"
    assert sonde.record("echo", "A=1", "-s").result.stdout == "A=1 -s\n"


def test_iterations_share_one_profile(sonde, build):
    profile = sonde.record("--iteration-count", 3, build("spin.c"), 60)
    assert len({track["pid"] for track in tracks(profile, "spin")}) == 3
    assert profile.functions()["hot"]["total"] == about_ms(180)


@untimed
@pytest.mark.parametrize("options, status, output", [
    ((), 1, "1\n"), (("--ignore-exit-code",), 3, "1\n2\n3\n")
])
def test_a_failed_iteration_is_the_last_unless_ignored(sonde, options, status, output):
    script = "echo >>runs; count=$(wc -l <runs); echo $count; exit $count"
    profile = sonde.record("--iteration-count", 3, *options, "sh", "-c", script, status=status)
    assert profile.result.stdout == output
    assert ("--ignore-exit-code" in profile.summary) == (not options)


def test_a_time_limit_ends_the_program(sonde, build):
    profile = sonde.record("-d", 0.5, build("spin.c"), 1e6, status=143)
    assert profile.report()["duration_ns"] >= 0.5e9
    assert profile.share("main", "outer", "middle", "hot") > 0.8
    assert "sent SIGTERM" in prose(profile)
    assert not Path(f"/proc/{tracks(profile)[0]['pid']}").exists()


def test_a_time_limit_ends_a_stopped_program_too(sonde):
    profile = sonde.record("-d", 0.3, "sh", "-c", "exec >&- 2>&-; kill -STOP $$", status=143)
    assert "still running" not in profile.summary


def test_time_in_tasks_too_brief_to_sample_is_pointed_out(sonde, build):
    assert "in no sample" in prose(sonde.record("-r", 10, build("task_shapes.c"), "in_turn", 40, 5))
    assert "in no sample" not in prose(sonde.record(build("spin.c"), 200))


def test_a_daemon_is_left_running_and_named(sonde, start):
    script = "sh -c 'echo $$ >pid; exec sleep 600' 2>&- & " \
             "until grep -qs sleep /proc/$!/comm; do :; done; echo"
    profile = launch_to_gate(sonde, start, "sh", "-c", script).finish()
    pid = int((sonde.directory / "pid").read_text())
    assert f"no longer recorded: sleep (pid {pid})" in prose(profile)
    assert stat_fields(pid)[0] in "RSD"


@untimed
@needs_root
def test_a_full_disk_keeps_the_older_profile(sonde, build, directory):
    if run("unshare", "-m", "true", status=None).returncode != 0:
        pytest.skip("mount namespaces are not permitted")
    (directory / "disk").mkdir()
    script = f"""mount -t tmpfs -o size=8k none disk && cd disk && echo older >out.json
                 cat /dev/zero >filler 2>&-
                 {sonde.path} record -o out.json {build("spin.c")} 50
                 echo $?; cat out.json; ls -A"""
    result = run("unshare", "-m", "sh", "-c", script, cwd=directory)
    assert result.stdout.split() == ["1", "older", "filler", "out.json"]
    assert "out.json: No space left on device" in result.stderr


SAMPLY_VALUES = {"PORT": "3000+", "ADDRESS": "127.0.0.1", "OVERRIDE_ARCH": "x86_64"}


@untimed
@pytest.mark.parametrize("verb", ["record", "import", "load"])
def test_every_flag_of_samply_is_accepted(sonde, verb):
    text = run(peer("samply/bin/samply"), verb, "--help").stdout
    flags = re.findall(r"^ +(?:(-\w), )?(--[\w-]+)(\[=)?(?: <(\w+)>)?", text, re.MULTILINE)
    assert len(flags) > 10
    for short, long, has_optional_value, value_name in flags:
        value = [SAMPLY_VALUES.get(value_name, str(os.getpid()))] if value_name else []
        spellings = [[name, *value] for name in (short, long) if name]
        if has_optional_value:
            spellings.append([f"{long}={'enabled' if long == '--coreclr' else 2}"])
        for words in spellings:
            # Options are read in order, so help comes only if those before it were accepted.
            assert "Usage:" in sonde(verb, *words, "--help").stdout, words
    sonde(verb, "--no-such-flag", "--help", status=2)
