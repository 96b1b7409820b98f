"""DHAT by itself sees no block of a static program."""

import pytest

from harness import one_line, peer, untimed

pytestmark = untimed


@pytest.fixture(autouse=True)
def current_valgrind(monkeypatch):
    monkeypatch.setenv("VALGRIND", str(peer("valgrind/bin/valgrind")))


def totals_by_line(profile):
    return {
        (site["function"], site["line"]): (site["total_bytes"], site["total_blocks"])
        for site in profile.report()["heap"]["sites"]
        if (site["function"] or "").startswith(("group_visits", "make_folders"))
    }


@pytest.mark.parametrize("linking", ["-static", "-static-pie"])
def test_static_program_has_the_figures_of_the_dynamic_one(sonde, build, linking):
    expected = sonde.heap(build("string_churn.cc"), 1, 2)
    profile = sonde.heap("--engine", "valgrind", build("string_churn.cc", linking), 1, 2)
    assert profile.result.stdout == expected.result.stdout
    assert totals_by_line(profile) == totals_by_line(expected) != {}
    assert profile.report()["heap"]["read_bytes"] > 0


def test_stripped_static_program_is_refused(sonde, build):
    program = build("string_churn.cc", "-static", "-s")
    result = sonde("heap", "--engine", "valgrind", program, status=1)
    assert "static and stripped" in one_line(result.stderr)
