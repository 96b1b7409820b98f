"""Recordings from other machines, kernels and tools.

They are not in the repository. SONDE_TEST_DATA names the folder that holds perf/, where
expected.tsv gives the number of samples in each file.
"""

import os
from pathlib import Path

import pytest

from harness import Profile, untimed

FOLDER = Path(os.environ.get("SONDE_TEST_DATA", "/nonexistent")) / "perf"
TABLE = FOLDER / "expected.tsv"
EXPECTED = dict(map(str.split, TABLE.read_text().splitlines()[1:])) if TABLE.exists() else {}

pytestmark = [
    untimed, pytest.mark.skipif(not EXPECTED, reason="SONDE_TEST_DATA names no recordings")]


@pytest.mark.parametrize("name", EXPECTED or ["none"])
def test_every_sample_is_imported(sonde, name):
    profile = sonde.convert(FOLDER / name)
    report = profile.report()
    assert sum(report["events"].values()) == int(EXPECTED[name])
    assert report["functions"] and "malformed" not in profile.summary
    assert 0 < report["duration_ns"] < 10e9
    assert Profile(sonde, FOLDER / name).report() == report


def test_simpleperfs_own_symbols_name_native_and_generated_code(sonde):
    profile = sonde.convert(FOLDER / "simpleperf-offcpu.data")
    functions = profile.functions()
    assert {entry["module"] for name, entry in functions.items()
            if name.startswith("art::interpreter::DoCall<")} == {"libart.so"}
    assert "android.view.ViewGroup.dispatchGetDisplayList" in functions
    assert "jit_app_cache" not in profile.summary.split("samples of")[-1]


def test_lost_samples_are_reported(sonde):
    assert sonde.convert(FOLDER / "lost_samples-4.4.data").report()["lost"] == 2
