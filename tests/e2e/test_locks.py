"""The summary says what kept a lock from those who waited for it."""

import json
import re
import subprocess

from harness import needs_perf, needs_root
from waiting import as_each_user, waiting_section

BLAME = r"(\d+)% of the lock time while janitor slept in refresh_cache > back_off(.*)"


def blame_on_janitor(profile):
    """The percentage, and the rest of its line."""
    match = re.search(BLAME, waiting_section(profile))
    assert match, profile.summary
    return int(match[1]), match[2]


@as_each_user
def test_a_mutex_names_its_holder(sonde, build, prefix):
    profile = sonde.record(build("janitor.cc"), prefix=prefix)
    percent, remark = blame_on_janitor(profile)
    assert percent >= 70 and remark == ""
    counted, idle = waiting_section(profile).split("idle, not counted:")
    assert re.search(r"^  lock .* look_up.* janitor\.cc:\d+$", counted.splitlines()[1])
    assert "await_work" in idle and "join in main" in idle and "await_work" not in counted


@as_each_user
def test_the_holder_of_an_rwlock_is_inferred(sonde, build, prefix):
    profile = sonde.record(build("janitor.cc"), "rwlock", prefix=prefix)
    # On a busy machine, a thread runs too long after it was woken for timing to tell.
    if "slept in refresh_cache" in profile.summary:
        assert blame_on_janitor(profile)[1] == " (inferred from timing)"
    else:
        assert "the waker is not known" in waiting_section(profile)


@needs_root
@needs_perf
def test_recorded_wake_ups_are_followed_along_their_chain(sonde, build):
    percent, remark = blame_on_janitor(sonde.record("--sched", build("janitor.cc"), "rwlock"))
    assert percent >= 70 and remark == ""


def test_a_holder_that_computes(sonde, build):
    profile = sonde.record(build("known_waits.c"))
    # It computes for 300 ms. On a busy machine it may wait for a CPU even longer.
    is_crowded = json.loads(profile.result.stdout)["lock_us"] > 550_000
    activity = "(computed|waited for a CPU)" if is_crowded else "computed"
    assert re.search(f"of the lock time while known_waits {activity} in work_under_lock",
                     waiting_section(profile))


@as_each_user
def test_a_waker_that_was_not_recorded_is_not_known(sonde, start, directory, prefix):
    path = directory / "lock"
    holder = start("flock", path, "sh", "-c", "echo; exec sleep 100", stdout=subprocess.PIPE)
    holder.stdout.readline()
    profile = sonde.record("flock", "-w", "0.3", path, "true", prefix=prefix, status=1)
    assert "for 100% of the lock time, the waker is not known" in waiting_section(profile)
