"""A program whose profile is known comes out right, however it is built and run."""

import os

import pytest

from harness import UNPRIVILEGED, needs_perf, needs_root, paranoid_level, tool
from margins import about_ms

NO_EH_FRAME = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
BUILDS = {
    "gcc": ("gcc",),
    "clang-lld": ("clang", "-fuse-ld=lld"),
    "mold": ("gcc", "-fuse-ld=mold"),
    "no-pie": ("gcc", "-no-pie"),
    "static": ("gcc", "-static"),
    "static-pie": ("gcc", "-static-pie"),
    "debug-frame": ("gcc", *NO_EH_FRAME),
    "debug-frame-compressed": ("gcc", *NO_EH_FRAME, "-gz"),
    "dwarf-4": ("gcc", "-gdwarf-4"),
    "lto": ("gcc", "-flto"),
}
# A share's count is off by under one sample a round, so its standard deviation is at most 5.5
# samples. That makes 3 points five deviations from 920 samples on, and there are some 2,000.
RATE = ("--rate", "4000")
ROUNDS = "120"


def check_shares(profile):
    report = profile.report()
    totals = {entry["name"]: entry["total"] / report["total"] for entry in report["functions"]}
    for share in (60, 30, 10):
        assert totals[f"share_{share}"] == pytest.approx(share / 100, abs=0.03)
    assert profile.share("share_60", "stir", among="share_60") > 0.95
    assert totals["main"] >= 0.99


@pytest.mark.parametrize("name", BUILDS)
def test_every_kind_of_build(sonde, build, name):
    compiler, *flags = BUILDS[name]
    if name in ("mold", "clang-lld"):
        tool("mold" if name == "mold" else "ld.lld")
    check_shares(sonde.record(*RATE, build("shares.c", *flags, compiler=compiler), ROUNDS))


@needs_perf
def test_an_ordinary_user_records_user_space_and_is_told_so(sonde, build):
    if paranoid_level() != 2:
        pytest.skip("kernel.perf_event_paranoid is not 2")
    profile = sonde.record(*RATE, build("shares.c"), ROUNDS, prefix=UNPRIVILEGED)
    check_shares(profile)
    assert "User space only" in profile.summary
    assert profile.report()["kernel_sampled"] is False


def test_a_profiler_that_is_pinned_still_sees_every_cpu(sonde, build):
    first, *others = sorted(os.sched_getaffinity(0))
    if not others:
        pytest.skip("there is only one CPU")
    pinned = ["taskset", "-c", others[0]]
    check_shares(sonde.record(*RATE, build("shares.c"), ROUNDS, prefix=pinned))
    elsewhere = sonde.record("taskset", "-c", first, build("spin.c"), 200, prefix=pinned)
    assert elsewhere.functions()["hot"]["total"] > 150_000


def test_cpu_time_and_deltas_match_what_the_program_used(sonde, build):
    profile = sonde.record(build("spin.c"), 500)
    assert profile.report()["total"] == about_ms(500, rel=0.15)
    deltas = profile.json["threads"][0]["samples"]["threadCPUDelta"]
    assert sum(deltas) == about_ms(500, rel=0.25)


@needs_root
@needs_perf
def test_kernel_frames_are_named_and_have_their_category(sonde):
    profile = sonde.record("dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=100")
    assert profile.share("vfs_read") > 0.8
    assert profile.functions()["vfs_read"]["module"] == "[kernel]"
    assert profile.share("read", among="vfs_read") > 0.95

    shared = profile.json["shared"]
    function = shared["funcTable"]["name"].index(shared["stringArray"].index("vfs_read"))
    category = shared["frameTable"]["category"][shared["frameTable"]["func"].index(function)]
    assert profile.json["meta"]["categories"][category]["name"] == "Kernel"
