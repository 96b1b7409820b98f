"""A long recording fits in memory, and can be thinned until it fits in the viewer."""

import collections
import gzip
import os
import re
import shlex

import pytest

from harness import Profile, needs_perf, one_line, run, timed, tool, untimed
from perf_files import long_recording
from serving import load

pytestmark = untimed


def json_bytes(profile):
    return len(gzip.decompress(profile.path.read_bytes()))


def viewer_weight(profile):
    return sum(sum(track["samples"]["weight"]) for track in profile.json["threads"])


def test_a_sample_takes_at_most_32_bytes(sonde, directory):
    if re.search("__[at]san_init", run(tool("nm"), "-D", sonde.path).stdout):
        pytest.skip("a sanitizer takes memory of its own")

    def peak_bytes(count):
        path = long_recording(directory / "long.data", count)
        prefix = [tool("time"), "-f", "%M"]
        return int(sonde.convert(path, prefix=prefix).summary.split()[-1]) * 1024

    # Just past a power of two is the worst case for a table that doubles.
    few, many = 2**17 + 1, 2**19 + 1
    assert peak_bytes(many) - peak_bytes(few) <= 32 * (many - few)


def test_thinning_keeps_totals_and_shares(sonde, directory):
    whole = sonde.convert(long_recording(directory / "long.data", 50_003))
    thin = sonde.convert("--thin", 10, whole.path)
    assert thin.report()["samples"] == 5001
    assert json_bytes(thin) < json_bytes(whole) / 3
    assert viewer_weight(thin) == viewer_weight(whole)
    for weight in ("cpu", "samples", "event:cpu-clock"):
        assert thin.report("--weight", weight)["total"] == whole.report("--weight", weight)["total"]
    assert thin.stacks() == pytest.approx(whole.stacks(), rel=0.1)
    assert "Thinned to one sample in 10" in thin.summary
    assert viewer_weight(sonde.convert("--thin", 10**9, thin.path)) == viewer_weight(whole)


@timed
@needs_perf
def test_thinning_keeps_the_time_in_each_state(sonde, build):
    script = f"{build('ping_pong.c')} 5000; sleep 0.2"
    whole = sonde.record("-e", "page-faults", "--cswitch-markers", "sh", "-c", script)
    thin = sonde.convert("--thin", 10, whole.path)

    def totals(profile, weight):
        threads = collections.Counter()
        for thread in profile.report("--weight", weight)["threads"]:
            threads[thread["tid"]] += thread["total"]
        return threads

    for weight in ("cpu", "wait", "wall", "faults", "samples"):
        assert totals(thin, weight) == totals(whole, weight)
    assert json_bytes(thin) < json_bytes(whole) / 4
    sonde("analyze", thin.path)


def test_thinning_refuses_what_it_cannot_do(sonde):
    path = sonde.heap("true").path
    assert "heap profile" in one_line(sonde("import", "--thin", 2, path, status=1).stderr)
    assert "--thin" in one_line(sonde("import", "--thin", 0, path, status=2).stderr)


def test_a_profile_too_large_for_a_browser_comes_with_a_remedy(sonde, start, directory,
                                                               monkeypatch):
    recording = long_recording(directory / "long.data", 50_000)
    assert "browser" not in sonde.convert(recording).summary
    monkeypatch.setenv("SONDE_VIEWER_LIMIT_BYTES", "200000")
    large = sonde.convert(recording)
    assert f"{json_bytes(large) / 1e6:.2f} MB of JSON" in large.summary
    for path in (large.path, recording):
        assert re.search(f"browser can load .* --thin .* {path}", load(sonde, start, path).stop())

    command = shlex.split(re.search("run: sonde (.*)", large.summary)[1])
    assert "browser" not in sonde(*command).stderr
    thin = Profile(sonde, directory / "thin.json.gz")
    assert json_bytes(thin) < int(os.environ["SONDE_VIEWER_LIMIT_BYTES"])
    assert thin.report()["total"] == large.report()["total"]
