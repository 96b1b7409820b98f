"""Runs tests/races: the agents' shared memory under ThreadSanitizer."""

import pytest

from harness import BUILT_SONDE, run, untimed


@untimed
def test_no_data_race():
    program = BUILT_SONDE.parent / "tests/race_tests"
    if not program.exists():
        pytest.skip("this build's compiler has no ThreadSanitizer")
    # Older sanitizers cannot start where the kernel scatters mappings widely.
    assert "[  PASSED  ]" in run("setarch", "--addr-no-randomize", program).stdout
