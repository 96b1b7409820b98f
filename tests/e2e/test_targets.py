"""A wait names the file, socket, pipe or lock that it was on."""

import gzip
import re

import pytest

from harness import timed
from margins import between
from waiting import as_each_user, waiting_section

pytestmark = timed
each_sampler = pytest.mark.parametrize("options", [[], ["--sampler", "poll"]], ids=["any", "poll"])


def targets_of(profile, *options):
    report = profile.report("--weight", "wait", "--by", "target", *options)
    return {target["name"] or "": target for target in report["targets"]}


@as_each_user
@each_sampler
def test_two_backends_behind_one_function_are_told_apart(sonde, build, prefix, options):
    profile = sonde.record(*options, build("service_cases.c"), "two_backends", prefix=prefix)
    truth = {name: int(value) for name, value in map(str.split, profile.result.stdout.splitlines())}
    targets = targets_of(profile, "--under", "rpc")
    # The program's own clock also counts the time in which it was ready to run.
    queued_us = profile.report("--weight", "wait", "--waiting-for", "cpu",
                               "--thread", "service_cases")["total"]
    for role in ("cache", "database"):
        target = targets[f"tcp 127.0.0.1:{truth[role]}"]
        own_us = truth[f"{role}_us"]
        assert target["total"] == between(0.8 * own_us - queued_us, 1.1 * own_us)
        assert (target["function"], target["kind"]) == ("rpc", "network")
    assert re.search(rf"rpc.*\n.* on tcp 127.0.0.1:{truth['database']}\b", waiting_section(profile))
    served = targets_of(profile, "--thread", "backend")
    assert f"tcp port {truth['database']}, from 127.0.0.1" in served


@as_each_user
@each_sampler
def test_each_kind_of_target_has_its_name(sonde, build, directory, prefix, options):
    profile = sonde.record(*options, build("service_cases.c"), "each_kind_of_target", prefix=prefix)
    waited_us = {re.sub(r":\[\d+]", "", name): target["total"]
                 for name, target in targets_of(profile, "--under", "main").items()}
    for name in ("unix secret.sock", f"{directory}/secret.db", "pipe (stdin)", "lock table_lock"):
        assert waited_us[name] > 40_000, name


def test_no_args_withholds_targets(sonde, build):
    program = build("service_cases.c")
    kept = sonde.record(program, "each_kind_of_target")
    assert b"secret" in gzip.decompress(kept.path.read_bytes())
    (sonde.directory / "secret.sock").unlink()
    for profile in (sonde.record("--no-args", program, "each_kind_of_target"),
                    sonde.convert("--no-args", kept.path)):
        assert b"secret" not in gzip.decompress(profile.path.read_bytes())
        assert "secret" not in profile.summary


def test_many_targets_are_bounded_and_have_only_their_own_waits(sonde, build):
    profile = sonde.record(build("service_cases.c"), "many_targets")
    assert 20 < len(profile.json["sonde"]["schedule"]["threads"][0]["targets"]) <= 255
    report = profile.report("--weight", "wait", "--by", "target", "--under", "rpc")
    counts = [target["total_samples"] for target in report["targets"]
              if "backend" in (target["name"] or "")]
    # A reader of a Unix socket is also woken when its request is taken, so it may wait twice.
    assert len(counts) > 20 and max(counts) <= 2
    assert sum(target["total"] for target in report["targets"]) == pytest.approx(
        report["total"], abs=len(report["targets"]))
