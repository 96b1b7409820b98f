"""What the summary, `report` and `export` say of a heap profile."""

import re

import pytest

from harness import DATA, PROGRAMS, Profile, Sonde, one_line, run, tool, untimed
from heap_sites import INCLUDE, instrument, section, sites

pytestmark = untimed


@pytest.fixture(scope="module")
def counted(session_directory, tmp_path_factory):
    """report_sites.c, with access counts."""
    sonde = Sonde(session_directory / "sonde", tmp_path_factory.mktemp("counted"))
    return sonde.heap(instrument(sonde, "report_sites.c"), prefix=["env", "-u", "COLUMNS"])


def text(profile, *options):
    return profile.sonde("report", profile.path, *options).stdout


def names(summary, title):
    return [row[3] for row in section(summary, title)]


def test_the_summary_has_totals_and_then_sites(counted):
    for line in ("Total    4,206,508 bytes in 2,011 blocks", "At peak  4,000,000 bytes in 4 blocks",
                 "At exit  1,500 bytes in 5 blocks", "Reads    200,010 bytes",
                 "Writes   225,000 bytes", "Mapped   1,048,576 bytes"):
        assert line in counted.summary
    lines = (PROGRAMS / "report_sites.c").read_text().splitlines()
    line = next(number for number, code in enumerate(lines, 1) if "malloc(1000000)" in code)
    assert section(counted.summary, "TOTAL")[0] == [
        "95%", "4.0 MB", "4 blocks", "hoard", f"report_sites.c:{line}"]
    for title, name in {"AT THE PEAK": "hoard", "NEVER READ": "hoard"}.items():
        assert names(counted.summary, title) == [name]
    assert [(row[1], row[3], row[5]) for row in section(counted.summary, "AT EXIT")] == [
        ("900 B", "leak", "from load_config"), ("600 B", "leak", "from load_plugins")]


@pytest.mark.parametrize("rank, expected", {
    "total": "hoard churn sparse leak counter", "peak": "hoard", "at-exit": "leak",
    "mapped": "arena", "tiny": "counter", "reads": "churn sparse",
    "writes": "churn counter sparse", "never-read": "hoard leak counter",
    "never-written": "hoard leak", "low-access": "sparse", "high-access": "counter",
}.items())
def test_each_ranking_picks_and_orders_its_sites(counted, rank, expected):
    assert list(sites(counted, "--rank", rank)) == expected.split()
    assert re.findall(r"^\S+%  (\w+)", text(counted, "--rank", rank), re.M) == expected.split()


def test_short_lived_blocks_are_ranked(sonde):
    """In a saved run of the same program, since a preemption lengthens the life of a block."""
    saved = Profile(sonde, DATA / "format-1-heap.json.gz")
    assert list(sites(saved, "--rank", "short-lived")) == ["churn"]
    assert re.findall(r"^\S+%  (\w+)", text(saved, "--rank", "short-lived"), re.M) == ["churn"]
    assert names(text(saved, "--summary"), "SHORT-LIVED") == ["churn"]


@pytest.mark.parametrize("weight, expected", {
    "bytes": {"hoard": 4000000, "churn": 200000, "sparse": 5000, "leak": 1500, "counter": 8},
    "blocks": {"churn": 2000, "leak": 5, "hoard": 4, "sparse": 1, "counter": 1},
    "peak": {"hoard": 4000000}, "leaked": {"leak": 1500}, "mapped": {"arena": 1 << 20},
    "reads": {"churn": 200000, "sparse": 10},
    "writes": {"churn": 200000, "counter": 20000, "sparse": 5000},
}.items())
def test_each_weight_in_sites_functions_and_folded_stacks(counted, weight, expected):
    assert list(sites(counted, "--weight", weight))[:3] == list(expected)[:3]
    functions = counted.functions("--weight", weight)
    assert {name: entry["self"] for name, entry in functions.items() if entry["self"]} == expected
    folded = dict.fromkeys(expected, 0)
    for stack, amount in counted.stacks("--weight", weight).items():
        folded[stack[-1]] += amount
    assert folded == expected


def test_by_stack_splits_a_line_by_its_callers(counted):
    joined = sites(counted, "--rank", "at-exit")["leak"]
    assert (joined["stacks"], joined["leaked_bytes"], joined["own_peak_bytes"]) == (2, 1500, None)
    assert "the heaviest of 2 stacks" in text(counted, "--rank", "at-exit")
    split = counted.report("--rank", "at-exit", "--by-stack")["heap"]["sites"]
    assert [(site["stack"][1]["function"], site["own_peak_bytes"]) for site in split] == [
        ("load_config", 900), ("load_plugins", 600)]


def test_depth_and_top_cut_and_say_so(counted):
    assert [frame["function"] for frame in sites(counted, "--depth", 2)["leak"]["stack"]] == [
        "leak", "load_config"]
    short = text(counted, "--rank", "at-exit", "--depth", 2)
    assert re.search(r"load_config .*\n +\.\.\.\n", short) and " main " not in short
    assert "_start" in text(counted, "--depth", 0) and "_start" not in text(counted)
    assert list(sites(counted, "--top", 2)) == ["hoard", "churn"]
    assert "and 3 more" in text(counted, "--top", 2)


@pytest.mark.parametrize("pattern, total", [("load_plugins", 600), ("load_*", 1500)])
def test_under_keeps_what_a_function_allocated(counted, pattern, total):
    heap = counted.report("--under", pattern)["heap"]
    assert (heap["total_bytes"], heap["leaked_bytes"], heap["peak_bytes"]) == (total, total, 0)
    assert re.findall(r"^(\S+)%  (\w+)", text(counted, "--under", pattern), re.M) == [
        ("100.0", "leak")]
    assert sum(counted.stacks("--under", pattern).values()) == total


def test_other_views_take_the_place_of_sites(counted):
    for view in (["--tree", "--min-percent=0"], ["--callers", "leak"], ["--functions"]):
        shown = text(counted, *view)
        assert "load_plugins" in shown and "own peak" not in shown
    assert "malloc(1000000)" in text(counted, "--annotate", "hoard")


def test_histograms_are_drawn_in_runs(counted):
    shown = text(counted, "--under", "counter")
    assert re.search(r"offset +accesses\n +0-3 +5,000  #{40}\n +4-7 +0\n", shown)
    assert "offset" not in text(counted, "--under", "leak")


def test_a_little_is_not_shown_as_nothing(counted):
    assert "10 bytes, <0.01 for each byte" in text(counted, "--under", "sparse")


@pytest.mark.parametrize("mode, rows", [
    ("copy", [["95%", "200 kB", "2,000 calls"], ["5%", "10 kB", "20 calls"]]),
    ("ad-hoc", [["86%", "300 units", "100 events"], ["14%", "50 units", "50 events"]])])
def test_other_modes_have_their_own_units_and_no_lifetimes(sonde, build, mode, rows):
    profile = sonde.heap("--mode", mode, build("report_sites.c", INCLUDE))
    assert [row[:3] for row in section(profile.summary, "TOTAL")] == rows
    assert list(sites(profile)) == (["churn", "copy_row"] if mode == "copy" else ["miss", "hit"])
    assert profile.report()["heap"]["peak_bytes"] is None
    assert "peak" not in text(profile).split("\n", 1)[1]
    for option in ("--rank=peak", "--rank=never-read", "--weight=leaked"):
        message = one_line(sonde("report", profile.path, option, status=1).stderr)
        assert option.split("=")[1] in message


def test_what_was_not_recorded_is_an_error(sonde, counted):
    def error(*arguments, status=1):
        return sonde(*arguments, status=status).stderr

    assert "`sonde record`" in error("report", counted.path, "--weight", "cpu")
    assert "no function matches" in error("report", counted.path, "--under", "absent")
    assert "never-read" in error("report", counted.path, "--rank", "best", status=2)
    for option in ("--rank=peak", "--by-stack", "--weight=leaked"):
        assert "`sonde heap`" in one_line(error("report", DATA / "format-1.json.gz", option))
    assert "`sonde heap`" in one_line(error("export", DATA / "format-1.json.gz", "-f", "dhat"))


@pytest.mark.parametrize("compiler, flags", [
    ("g++", "-O2"), ("g++", "-O2 -g0"), ("g++", "-O0 -g0"), ("clang++", "-O2")])
def test_cpp_sites_are_named_by_the_users_own_frame(sonde, build, compiler, flags):
    profile = sonde.heap(build("report_containers.cc", *flags.split(), compiler=compiler))
    assert [name.removesuffix("()") for name in names(profile.summary, "TOTAL")] == [
        "shop::make_names", "shop::grow_prices", "shop::index_stock", "lambda in shop::serve",
        "shop::hash_orders"]
    assert "operator()" not in profile.summary
    name, library = section(profile.summary, "AT EXIT")[0][3:]
    assert name == "[library start-up]" and library.startswith("libstdc++.so")
    assert any("make_shelf<int>" in name for name in sites(profile))


@pytest.mark.parametrize("flags", [["-O", "-g"], []], ids=["optimised", "plain"])
def test_rust_sites_are_named_by_the_users_own_frame(sonde, directory, flags):
    run(tool("rustc"), *flags, PROGRAMS / "report_boxes.rs", cwd=directory)
    rows = section(sonde.heap("./report_boxes").summary, "TOTAL")
    assert [row[2:4] for row in rows[:3]] == [["1,000 blocks", "report_boxes::make_names"],
                                              ["10,001 blocks", "report_boxes::box_numbers"],
                                              ["1,010 blocks", "report_boxes::index_stock"]]
    assert not any(cell.startswith("from ") for row in rows for cell in row)
