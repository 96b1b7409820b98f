"""Why a few requests were slow, in servers whose slow requests have known causes."""

import glob
import re
import shutil
import socket
import subprocess

import pytest

from harness import UNPRIVILEGED, needs_full_speed, one_line, run, timed, tool, wait_until
from live import attach, prose
from margins import about_ms, between
from waiting import as_each_user

pytestmark = timed
each_sampler = pytest.mark.parametrize("options", [[], ["--sampler", "poll"]], ids=["any", "poll"])

# As in service_cases.c.
REQUEST_COUNT = 1500
SLOW_COUNT = 5
SLOW_MS = 80
NO_CPU = "no CPU"
# The name starts with the dispatcher only if no usual request happens to have a sample there.
REHASH = ("handle_with_rehash > rehash", "rehash")


def slowest_of(profile, *options):
    return profile.report("--slowest", *options)["slowest"]


def first_cause(slowest, waits_in):
    """Of the loop that waits for work in that function."""
    group = [group["waits_in"] for group in slowest["groups"]].index(waits_in)
    return next(cause for cause in planted_causes(slowest) if cause["group"] == group)


def planted_causes(slowest):
    """On a busy machine, a request that computes also truly waits for a CPU, perhaps longer."""
    return [cause for cause in slowest["causes"] if cause["name"] != NO_CPU]


@as_each_user
@each_sampler
def test_markers_give_the_spans_and_the_function_that_only_slow_ones_ran(
        sonde, build, prefix, options):
    profile = sonde.record(*options, build("service_cases.c"), "with_markers", prefix=prefix)
    lines = [line.split() for line in (sonde.directory / "marker-1.txt").read_text().splitlines()]
    lengths_ns = sorted(int(end) - int(start) for start, end, _ in lines)
    slowest = slowest_of(profile)
    assert (slowest["source"], slowest["count"]) == ("markers", REQUEST_COUNT)
    for key, rank in (("p50_ns", 750), ("p99_ns", 1485), ("max_ns", 1500)):
        assert slowest[key] == lengths_ns[rank - 1]
    cause = planted_causes(slowest)[0]
    assert cause["name"] in REHASH
    for span, length_ns in zip(slowest["spans"], lengths_ns[:-6:-1]):
        assert (span["name"], span["duration_ns"]) == ("put", length_ns)
        # It computes for SLOW_MS, and is kept from its CPU for the rest.
        assert span["cause"] in (cause["name"], length_ns > 1.8e6 * SLOW_MS and NO_CPU)
    assert cause["extra_ns"] / 1e3 == about_ms(SLOW_COUNT * SLOW_MS)
    assert re.search(r"SLOW SPANS.* rehash", prose(profile))


def test_every_view_takes_a_filter_of_spans(sonde, build):
    profile = sonde.record(build("service_cases.c"), "with_markers")
    assert "rehash" not in profile.functions("--span", "get")
    assert "rehash" not in profile.functions("--shorter-than", "50ms")
    assert profile.report("--longer-than", "50ms")["total"] == about_ms(SLOW_COUNT * SLOW_MS)
    assert not any("rehash" in stack for stack in profile.stacks("--span", "get"))
    assert slowest_of(profile, "--span", "get")["count"] == REQUEST_COUNT / 2
    assert "rehash" not in sonde("report", profile.path, "--summary", "--span", "get").stdout
    assert "post" in one_line(sonde("report", profile.path, "--span", "post", status=1).stderr)

    first_s = min(span["start_ns"] for span in slowest_of(profile)["spans"][:SLOW_COUNT]) / 1e9
    assert "rehash" not in sonde("report", profile.path, "--summary", "--to", first_s).stdout
    assert "rehash" in sonde("report", profile.path, "--summary", "--from", first_s).stdout


@as_each_user
@each_sampler
def test_turns_need_no_markers(sonde, build, prefix, options):
    profile = sonde.record(*options, build("service_cases.c"), "slow_by_computing", prefix=prefix)
    slowest = slowest_of(profile)
    assert slowest["source"] == "turns"
    cause = first_cause(slowest, "next_request")
    assert cause["name"] in REHASH and cause["state"] == "running"
    longest = slowest["spans"][:SLOW_COUNT]
    starved = [span for span in longest
               if span["cause"] == NO_CPU and span["duration_ns"] > 1.8e6 * SLOW_MS]
    assert cause["span_count"] == SLOW_COUNT - len(starved)
    assert cause["extra_ns"] / 1e3 == about_ms(SLOW_COUNT * SLOW_MS)
    assert re.search(r"SLOW TURNS.* rehash", prose(profile)), profile.summary


@as_each_user
@each_sampler
def test_a_wait_for_a_backend_is_inside_a_turn(sonde, build, prefix, options):
    profile = sonde.record(*options, build("service_cases.c"), "slow_by_backend", prefix=prefix)
    cause = first_cause(slowest_of(profile), "next_request")
    port = profile.result.stdout.split()[1]
    assert (cause["function"], cause["target"]) == ("rpc", f"tcp 127.0.0.1:{port}")
    assert cause["extra_ns"] / 1e6 / SLOW_COUNT == between(0.8 * SLOW_MS, 1.5 * SLOW_MS)


@as_each_user
@each_sampler
def test_a_lock_is_named_with_its_holder(sonde, build, prefix, options):
    profile = sonde.record(*options, build("service_cases.c"), "slow_by_lock", prefix=prefix)
    cause = first_cause(slowest_of(profile), "next_request")
    assert (cause["waiting_for"], cause["function"]) == ("lock", "look_up")
    assert cause["target"] == "lock table_lock"
    holder = cause["holders"][0]
    assert (holder["thread"], holder["function"]) == ("compactor", "burn_ms")


def test_no_function_is_blamed_where_all_requests_are_alike(sonde, build):
    profile = sonde.record(build("service_cases.c"), "never_slow")
    blamed = [cause for cause in slowest_of(profile)["causes"] if cause["state"] == "running"]
    assert [cause for cause in blamed if cause["extra_ns"] > SLOW_MS * 1e6] == []


def test_a_program_without_spans_or_turns_says_so(sonde, build):
    profile = sonde.record(build("spin.c"), 50)
    slowest = slowest_of(profile)
    assert (slowest["count"], slowest["max_ns"], slowest["causes"]) == (0, None, [])
    assert "marker" in sonde("report", profile.path, "--slowest").stdout


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@needs_full_speed
def test_one_keys_among_the_requests_to_redis(sonde, start):
    port = free_port()
    server = start(tool("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", "",
                   "--enable-debug-command", "local", stdout=subprocess.DEVNULL)
    client = (tool("redis-cli"), "-p", port)
    wait_until(lambda: "PONG" in run(*client, "ping", status=None).stdout, "Redis to start")
    run(*client, "debug", "populate", 1_000_000)
    recording = attach(sonde, start, "-p", server.pid)
    load = (tool("redis-benchmark"), "-p", port, "-t", "get", "-n", 50_000, "-c", 4, "-q")
    run(*load)
    run(*client, "keys", "*no such key*")
    run(*load)
    recording.process.terminate()
    profile = recording.finish()
    assert "keysCommand" in planted_causes(slowest_of(profile))[0]["name"]
    assert re.search(r"SLOW TURNS.* keysCommand", prose(profile))


@needs_full_speed
def test_the_table_lock_of_one_query_to_postgresql(sonde, start, directory):
    programs = max(glob.glob("/usr/lib/postgresql/*/bin"), default=None)
    if not programs or not shutil.which("initdb", path=programs):
        pytest.skip("needs PostgreSQL")
    run(*UNPRIVILEGED, f"{programs}/initdb", "--no-sync", "-U", "test", "data", cwd=directory)
    server = start(*UNPRIVILEGED, f"{programs}/postgres", "-D", "data", "-k", directory, "-h", "",
                   stderr=subprocess.DEVNULL)
    client = (f"{programs}/psql", "-h", directory, "-U", "test", "-X", "postgres")
    try:
        wait_until(lambda: not run(*client, "-c", "create table t (a int)", status=None).returncode,
                   "PostgreSQL to start")
        recording = attach(sonde, start, "-p", server.pid)
        reader = start(*client, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
        queries = "select count(*) from t;\n" * 2000
        # The reader goes on once the lock is held.
        locker = " ".join(map(str, client)) + (
            " -c begin -c 'lock t' -c '\\! touch locked' -c 'select pg_sleep(0.5)' -c commit")
        hold_lock = f"\\! {locker} & while ! test -e locked; do sleep 0.01; done\n"
        reader.communicate(queries + hold_lock + queries)
        recording.process.terminate()
        causes = slowest_of(recording.finish())["causes"]
    finally:
        server.terminate()  # so that it removes its shared memory
        server.wait()
    lock = next(cause for cause in causes if cause["waiting_for"] == "lock")
    assert lock["function"] == "LockRelationOid"
    assert lock["extra_ns"] / 1e6 == between(300, 700)
