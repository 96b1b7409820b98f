"""The heap of a service: attaching, sampling, and telling a leak from a cache."""

import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import UNPRIVILEGED, needs_root, one_line, timed, wait_until
from heap_sites import sites
from live import attach, prose
from waiting import as_each_user

exact_and_sampled = pytest.mark.parametrize("options", [[], ["--sample=16K"]],
                                            ids=["exact", "sampled"])


@pytest.fixture
def serve(start, build):
    def start_service(*arguments, flags=(), prefix=()):
        process = start(*prefix, build("live_heap.c", *flags), *arguments, stdin=subprocess.PIPE,
                        stdout=subprocess.PIPE)
        assert process.stdout.readline() == "ready\n"
        return process
    return start_service


@pytest.fixture
def plugin(build):
    return build("live_plugin.c", "-shared", "-fPIC")


def ends_well(process):
    process.stdin.close()
    return process.wait(30) == 0


def maps_of(process):
    return Path(f"/proc/{process.pid}/maps").read_text()


def ranked(profile, ranking):
    return list(sites(profile, "--rank", ranking))


def attach_to_heap(sonde, start, process, *options):
    """Returns once the agent counts."""
    recording = attach(sonde, start, "-p", process.pid, *options, verb="heap")
    # The channel, the first page of the lanes, and a thread's lane.
    wait_until(lambda: maps_of(process).count("SYSV") >= 3 or recording.process.poll() is not None,
               "the agent")
    assert recording.process.poll() is None, recording.process.stderr.read()
    return recording


@timed
@as_each_user
@exact_and_sampled
def test_a_leak_is_named_in_a_running_process(sonde, serve, prefix, options):
    process = serve("leak_and_cache", prefix=prefix)
    profile = sonde.heap(*options, "-p", process.pid, "-d", 1.5, prefix=prefix)
    assert ranked(profile, "growing") == ["leak_session"]
    assert ranked(profile, "levelled") == ["fill_cache"]
    assert set(sites(profile)) == {"leak_session", "fill_cache", "render"}
    assert re.search(r"GROWING\n.*/s .* leak_session.*\n\nLEVELLED OFF\n.* fill_cache",
                     profile.summary)
    assert "may be replacing" not in prose(profile)
    assert "SYSV" not in maps_of(process)
    assert ends_well(process)


@timed
@pytest.mark.parametrize("flags, prefix", [
    (["-no-pie", "-fno-pic"], []), (["-Wl,-z,now,-z,relro"], []), (["-fno-plt"], []),
    ([], ["env", "LD_PRELOAD=libjemalloc.so.2"]), ([], ["env", "LD_PRELOAD=libmimalloc.so.2"])])
def test_every_block_is_counted_however_the_allocator_is_reached(sonde, serve, flags, prefix):
    process = serve("leak_and_cache", flags=flags, prefix=prefix)
    found = sites(sonde.heap("-p", process.pid, "-d", 0.5))
    leak, render = found["leak_session"], found["render"]
    assert leak["leaked_bytes"] == leak["total_bytes"] == 20000 * leak["total_blocks"] > 0
    assert render["total_blocks"] == pytest.approx(leak["total_blocks"], abs=1)
    assert render["leaked_blocks"] <= 1
    assert ends_well(process)


@timed
@needs_root
def test_root_attaches_to_the_process_of_another_user(sonde, serve):
    process = serve("leak_and_cache", prefix=UNPRIVILEGED)
    assert "leak_session" in sites(sonde.heap("-p", process.pid, "-d", 0.3))
    refused = sonde("heap", "-s", "-p", serve("idle").pid, prefix=UNPRIVILEGED, status=1)
    assert "permission to ptrace" in one_line(refused.stderr)


@timed
def test_a_launched_program_has_trends_too(sonde, build):
    profile = sonde.heap(build("live_heap.c"), "leak_and_cache", 1200)
    growth = sites(profile, "--rank", "growing")["leak_session"]["growth"]
    seconds = profile.report()["duration_ns"] / 1e9
    assert growth["bytes_per_second"] == pytest.approx(1200 * 20000 / seconds, rel=0.25)
    assert growth["live_bytes"] == sorted(growth["live_bytes"])
    assert ranked(profile, "growing") == ["leak_session"]
    assert ranked(profile, "levelled") == ["fill_cache"]


@timed
def test_short_processes_that_free_nothing_are_no_leak(sonde, build):
    script = f"for i in $(seq 40); do {build('live_heap.c')} leak_and_cache 20; done"
    assert "leak_session" not in ranked(sonde.heap("sh", "-c", script), "growing")


@timed
def test_a_full_cache_that_turns_over_is_not_simply_called_a_leak(sonde, serve):
    profile = sonde.heap("-p", serve("full_cache").pid, "-d", 1.2)
    assert "may be replacing older ones" in prose(profile)


@timed
def test_a_hundred_attaches_harm_nothing(sonde, start, serve, plugin):
    process = serve("busy", plugin)
    for number in range(100):
        options = ["--sample=4K"] if number % 2 else []
        recording = attach_to_heap(sonde, start, process, *options)
        time.sleep(0.03)
        recording.process.send_signal(signal.SIGINT)
        heap = recording.finish().report()["heap"]
        assert "SYSV" not in maps_of(process)
        assert "check_blocks" in [site["function"] for site in heap["sites"]]
        # Each of up to five threads has 64 blocks, and so has each child as it is stopped.
        assert options or heap["leaked_blocks"] < 1000
    assert ends_well(process)


@timed
@exact_and_sampled
def test_sonde_may_be_killed_at_any_moment(sonde, start, serve, plugin, options):
    process = serve("busy", plugin)
    for delay_ms in range(0, 120, 6):
        recorder = start(sonde.path, "heap", "-s", *options, "-p", process.pid,
                         stderr=subprocess.DEVNULL)
        time.sleep(delay_ms / 1000)
        recorder.kill()
        recorder.wait()
    assert "check_blocks" in sites(sonde.heap("-p", process.pid, "-d", 0.5))
    assert "SYSV" not in maps_of(process)
    assert ends_well(process)


@timed
def test_a_new_library_is_followed_and_an_exec_ends_the_recording(sonde, start, serve, plugin):
    process = serve("in_steps", plugin)
    recording = attach_to_heap(sonde, start, process)
    assert "another sonde" in one_line(sonde("heap", "-s", "-p", process.pid, status=1).stderr)
    for _ in range(2):
        time.sleep(0.2)
        process.stdin.write("\n")
        process.stdin.flush()
    profile = recording.finish()
    assert sites(profile)["in_plugin"]["leaked_blocks"] == 0
    assert "called exec" in prose(profile)


@timed
@pytest.mark.parametrize("case", ["failing_dlopen", "allocating_under_lock"])
def test_loading_the_agent_leaves_the_programs_own_loading_alone(sonde, serve, plugin, case):
    process = serve(case, plugin, flags=["-rdynamic"])
    for _ in range(3):
        profile = sonde.heap("-p", process.pid, "-d", 0.3)
        assert "render" in sites(profile)
    assert ends_well(process)


@timed
def test_a_library_that_has_never_freed_is_no_leak(sonde, start, serve, plugin):
    process = serve("late_free", plugin, prefix=["env", "LD_PRELOAD=libjemalloc.so.2"])
    recording = attach_to_heap(sonde, start, process, "-d", 0.6)
    process.stdin.write("\n")
    process.stdin.flush()
    found = sites(recording.finish())["in_plugin"]
    assert found["total_blocks"] > 50 and found["leaked_blocks"] <= 1


@timed
def test_a_shell_can_be_attached_to(sonde, start):
    process = start("sh", "-c", "while :; do x=$(echo $x); sleep 0.01; done")
    assert sonde.heap("-p", process.pid, "-d", 0.5).report()["heap"]["total_blocks"] > 0
    assert process.poll() is None


def test_the_end_of_the_process_ends_the_recording(sonde, start, serve):
    process = serve("leak_and_cache")
    recording = attach_to_heap(sonde, start, process)
    time.sleep(0.2)
    assert ends_well(process)
    profile = recording.finish()
    assert "leak_session" in sites(profile)
    assert "exec" not in prose(profile)


@pytest.mark.parametrize("case, flags, cause", [
    ("idle", [], "did not call its allocator"),
    ("leak_and_cache", ["-static"], "dynamically linked with glibc"),
    ("leak_and_cache", ["-fsanitize=address"], "sanitizer")])
def test_a_process_that_cannot_be_entered_is_left_as_it_was(sonde, serve, case, flags, cause):
    process = serve(case, flags=flags, prefix=["env", "ASAN_OPTIONS=detect_leaks=0"])
    printed = sonde("heap", "-s", "-p", process.pid, "-d", 1, status=1).stderr
    assert cause in printed.splitlines()[-1]
    assert list(sonde.directory.glob("profile.*")) == []
    assert ends_well(process)


@timed
def test_the_objects_of_a_running_python_have_their_lines(sonde, start):
    script = ("import time\nkept = []\nprint(flush=True)\n"
              "def leak():\n    kept.append({'user': str(len(kept))})\n"
              "while True:\n    leak()\n    time.sleep(0.0002)\n")
    process = start("/usr/bin/python3", "-c", script, stdout=subprocess.PIPE)
    process.stdout.readline()
    for _ in range(2):
        assert ranked(sonde.heap("-p", process.pid, "-d", 1), "growing")[0] == "leak"
    assert process.poll() is None


def test_sampled_figures_are_as_near_the_truth_as_they_say(sonde, build):
    profile = sonde.heap("--sample", build("live_heap.c"), "three_sizes")
    heap = profile.report()["heap"]
    assert (heap["sample_bytes"], heap["mapped"]) == (512 * 1024, None)
    found = sites(profile)
    # The stated error is two standard deviations, so this is five.
    for name in ("small_blocks", "medium_blocks"):
        assert found[name]["total_error_bytes"] == pytest.approx(0.041 * 1.2e9, rel=0.1)
        assert found[name]["total_bytes"] == pytest.approx(1.2e9, abs=2.5 * 0.041 * 1.2e9)
    assert found["small_blocks"]["total_blocks"] == pytest.approx(25e6, rel=0.11)
    assert found["small_blocks"]["leaked_bytes"] == 0
    medium = found["medium_blocks"]
    assert medium["leaked_bytes"] == pytest.approx(80e6, abs=2.5 * medium["leaked_error_bytes"])
    assert found["huge_blocks"]["total_bytes"] == pytest.approx(1.2e9, rel=1e-6)
    assert re.search(r"Total +about 3\d\d\d MB ±\d%", profile.summary)
    assert "estimates" in sonde("report", profile.path).stdout


@pytest.mark.parametrize("words, cause", [
    ("-p 1 true", "goes with no command"), ("-p 1,2", "one process"),
    ("--sample=0 true", "not a size"), ("--sample --mode copy true", "no other --mode")])
def test_options_that_cannot_work_are_refused(sonde, words, cause):
    assert cause in sonde("heap", *words.split(), status=2).stderr
