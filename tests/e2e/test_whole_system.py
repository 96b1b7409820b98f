"""-a, and each level of kernel.perf_event_paranoid. All of it runs in one boot of a guest."""

import json

import pytest

from guest import OWN_CLOCK, run_in_guest
from harness import Profile, one_line, untimed
from live import tracks
from waiting import total_under, wait_stacks

pytestmark = untimed

RECORD = "sonde record -r 250"


def as_user(level, command):
    return f"echo {level} >/proc/sys/kernel/perf_event_paranoid; su guest -c '{command}'"


STEPS = {
    "with_command": f"""mkfifo /tmp/gate; sleep 600 & idle=$!
        gated 1000000 </dev/null >/tmp/gate & busy=$!; read line </tmp/gate
        {RECORD} -a -o with_command.gz spin 400 3; status=$?; kill $busy $idle; exit $status""",
    "timed": f"{RECORD} -a -d 0.5 --per-cpu-threads -o timed.gz",
    "windows": f"""{RECORD} -a --sched --every 0.5 --keep-last 60 -o windows.json.gz \
        sh -c 'spin 600; spin 600; spin 600' && sonde merge windows-2* -o windows.gz""",
    "level_3": as_user(3, f"{RECORD} -o level_3.gz timed_shares 1000"),
    "static": as_user(3, f"{RECORD} -o static.gz gate_work 300"),
    "waits_at_level_3": as_user(3, f"{RECORD} -o waits_at_level_3.gz known_waits >truth.json"),
    "doctor_at_level_3": as_user(3, "sonde doctor >doctor.txt"),
    "level_2": as_user(2, f"{RECORD} -o level_2.gz spin 400"),
    "level_1": as_user(1, f"{RECORD} -o level_1.gz spin 400"),
    "all_at_level_1": as_user(1, f"{RECORD} -a -o all_at_level_1.gz touch ran"),
    "all_at_level_0": as_user(0, f"{RECORD} -a -o all_at_level_0.gz spin 400"),
}


@pytest.fixture(scope="module")
def results(session_directory, build, tmp_path_factory):
    directory = tmp_path_factory.mktemp("guest")
    programs = [*map(build, ["spin.c", "gated.c", "timed_shares.c", "known_waits.c"]),
                build("gate_work.c", "-static")]
    own = [session_directory / name for name in ("sonde", "libsonde-sampler.so")]
    run_in_guest(STEPS, [*own, *programs], directory, OWN_CLOCK)
    return directory


@pytest.fixture
def step(sonde, results):
    def profile_of_step(name, status=0):
        profile = Profile(sonde, results / f"{name}.gz")
        profile.summary = (results / f"{name}.output").read_text()
        assert int((results / f"{name}.status").read_text()) == status, profile.summary
        return profile

    return profile_of_step


def test_old_and_new_processes_are_recorded_while_a_command_runs(step):
    profile = step("with_command", status=3)
    assert profile.share("main", "outer", "middle", "hot", among="hot") > 0.95
    assert profile.share("main", "gated_work", among="gated_work") > 0.95
    assert not tracks(profile, "sleep")


def test_windows_follow_the_processes_that_come_and_go(sonde, step, results):
    merged, joined = step("windows"), Profile(sonde, results / "windows.json.gz")
    assert len(merged.report()["origins"]) >= 3
    assert len(tracks(joined, "spin")) == 3
    assert total_under(merged.stacks(), "hot") == total_under(joined.stacks(), "hot")
    assert total_under(joined.stacks(), "main", "outer") == pytest.approx(1_800_000, rel=0.3)


def test_an_idle_system_for_a_given_time(step):
    profile = step("timed")
    assert profile.report()["duration_ns"] >= 0.5e9
    assert [stack for stack in profile.stacks() if stack[0] == "swapper"] == []


def test_level_3_polls_and_gives_the_remedy(step, results):
    profile = step("level_3")
    assert profile.report()["sampler"] == "poll"
    for share in (60, 30, 10):
        assert total_under(profile.stacks(), f"share_{share}") == pytest.approx(share * 10_000,
                                                                                abs=40_000)
    for text in (profile.summary, (results / "doctor.txt").read_text()):
        assert "sudo sysctl kernel.perf_event_paranoid=2" in text


def test_on_an_idle_machine_a_static_program_is_soon_polled(step):
    assert total_under(step("static").stacks(), "parse") > 200_000


def test_level_3_shows_waits(step, results):
    waits = wait_stacks(step("waits_at_level_3"))
    truth = json.loads((results / "truth.json").read_text())
    assert total_under(waits, "napper", "take_nap") == pytest.approx(truth["nap_us"], rel=0.1)
    assert total_under(waits, "waiter", "take_lock") == pytest.approx(truth["lock_us"], rel=0.1)


@pytest.mark.parametrize("name, has_kernel", [
    ("level_2", False), ("level_1", True), ("all_at_level_0", True)
])
def test_an_ordinary_user_gets_what_the_level_allows(step, name, has_kernel):
    profile = step(name)
    assert profile.share("main", "outer", "middle", "hot", among="hot") > 0.95
    assert profile.report()["kernel_sampled"] is has_kernel
    assert ("User space only" in profile.summary) is not has_kernel


def test_the_whole_system_is_refused_above_level_0(step, results):
    assert "whole system" in one_line(step("all_at_level_1", status=1).summary)
    assert not (results / "ran").exists()
