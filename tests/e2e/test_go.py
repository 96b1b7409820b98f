"""Names, lines and stacks from the table that every Go program has."""

import re

import pytest

from harness import PROGRAMS, TESTS_ALL_RUNTIMES
from live import frames_of, prose, whole_share
from runtimes import cpu_share
from waiting import total_under

BUILDS = {
    "plain": (),
    "stripped": ("-ldflags=-s -w",),
    "stripped-pie": ("-ldflags=-s -w", "-buildmode=pie"),
}


@pytest.fixture(params=["go", "go1.26"] if TESTS_ALL_RUNTIMES else ["go"])
def go(request):
    return request.param


@pytest.mark.parametrize("sampler", ["perf", "poll"])
@pytest.mark.parametrize("kind", BUILDS)
def test_known_shares(sonde, build, go, kind, sampler):
    options = ("--sampler", "poll") if sampler == "poll" else ()
    profile = sonde.record(*options, build("shares.go", *BUILDS[kind], compiler=go))
    stacks = profile.stacks()
    shares = {"main.share60": 0.6, "main.share30": 0.3, "main.share10": 0.1}
    total_us = sum(total_under(stacks, name) for name in shares)
    for name, share in shares.items():
        assert total_under(stacks, name) / total_us == pytest.approx(share, abs=0.03)
    chain = ["runtime.main", "main.main", "main.share60", "main.spin"]
    assert profile.share(*chain, among="main.share60") > 0.97
    assert profile.share("main.spin", "main.stir", among="main.spin") > 0.2  # which is inlined
    assert whole_share(profile) >= 0.98
    lines = (PROGRAMS / "shares.go").read_text().splitlines()
    call_line = 1 + lines.index("\tspin(900)")
    assert call_line in {line for _, line in frames_of(profile, "main.share60")}


def test_the_schedulers_threads_are_idle_and_the_summary_says_what_is_unseen(sonde, build, go):
    profile = sonde.record(build("go_cases.go", compiler=go), "stall")
    assert "Goroutines' waits for locks" in prose(profile)
    assert not re.search(r"(?m)^  (network|sleep|lock)", profile.summary), profile.summary


def test_the_runtime_is_folded_into_its_caller_and_the_collector_has_a_row(sonde, build, go):
    profile = sonde.record(build("go_cases.go", compiler=go), "allocate")
    assert cpu_share(profile, "main.allocate") + cpu_share(profile, "(garbage collection)") > 80
    assert cpu_share(profile, "(garbage collection)") > 10
    assert whole_share(profile) >= 0.98


def test_c_code_has_its_callers_in_go(sonde, build, go):
    profile = sonde.record(build("go_cases.go", compiler=go), "call_c")
    stacks = profile.stacks()
    assert total_under(stacks, "main.main", "main.callC", "spin_in_c") > 0.9 * sum(stacks.values())
