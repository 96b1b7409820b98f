"""DHAT's files: what we write, what we read, and the engine that runs the real thing.

SONDE_TEST_DATA names the folder that holds dhat/, with files that are not in the repository.
"""

import gzip
import json
import os
import re
from pathlib import Path

import pytest

import chromium
from harness import Profile, one_line, peer, untimed
from heap_sites import INCLUDE, accesses, instrument, real_dhat_file, sites, under_valgrind
from serving import load

pytestmark = untimed

FOLDER = Path(os.environ.get("SONDE_TEST_DATA", "/nonexistent"))
REAL_FILES = sorted(FOLDER.glob("dhat/*.out"))
MODES = ["heap", "copy", "ad-hoc"]
each_mode = pytest.mark.parametrize("mode", MODES)

# The total bytes and blocks of each function of report_sites.c.
TOTALS = {
    "heap": {"hoard": (4000000, 4), "churn": (200000, 2000), "sparse": (5000, 1),
             "leak": (1500, 5), "counter": (8, 1)},
    "copy": {"churn": (200000, 2000), "copy_row": (10000, 20)},
    "ad-hoc": {"miss": (300, 100), "hit": (50, 50)},
}
FIGURES = {"total_bytes": "tb", "total_blocks": "tbk", "peak_bytes": "gb", "peak_blocks": "gbk",
           "leaked_bytes": "eb", "leaked_blocks": "ebk", "lifetimes": "tl", "read_bytes": "rb",
           "written_bytes": "wb"}

# The steps of the viewer's loadFile, which itself needs a file dialog.
SHOW_FILES = """texts => texts.map(text => {
  gFilename = "export";
  gData = JSON.parse(text);
  buildTree();
  displayTree(0, 0, 0);
  return gMainDiv.textContent;
})"""

RUST_FILE = {
    "dhatFileVersion": 2, "mode": "rust-heap", "verb": "Allocated", "bklt": True, "bkacc": False,
    "tu": "µs", "Mtu": "s", "tuth": 10, "cmd": "target/release/shop --fast", "pid": 7, "tg": 40,
    "te": 90,
    "pps": [{"tb": 640, "tbk": 10, "tl": 50, "mb": 64, "mbk": 1, "gb": 64, "gbk": 1, "eb": 0,
             "ebk": 0, "fs": [1, 2, 3, 4]},
            {"tb": 32, "tbk": 1, "tl": 80, "mb": 32, "mbk": 1, "gb": 32, "gbk": 1, "eb": 32,
             "ebk": 1, "fs": [1, 4]}],
    "ftbl": ["[root]",
             "0x10a0: <alloc::alloc::Global as core::alloc::Allocator>::allocate "
             "(alloc/src/alloc.rs:241:9)",
             "0x10a0: <T as alloc::slice::hack::ConvertVec>::to_vec (alloc/src/slice.rs:161:25)",
             "0x20b0: <shop::Item as core::clone::Clone>::clone (shop/src/item.rs:12:5)",
             "0x30c0: shop::main (shop/src/main.rs:30:17)"],
}


def export(profile, *options):
    return profile.sonde("export", profile.path, "--format", "dhat", *options).stdout


def totals(profile, names):
    found = sites(profile)
    return {name: (found[name]["total_bytes"], found[name]["total_blocks"]) for name in names}


def figures(profile):
    heap = profile.report()["heap"]
    return {name: heap[name] for name in FIGURES}


def sums(file):
    return {name: sum(point[key] for point in file["pps"]) if key in file["pps"][0] else None
            for name, key in FIGURES.items()}


def saved(sonde, content, name="dhat.out"):
    path = sonde.directory / name
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return Profile(sonde, path)


def check_demands_of_readers(file):
    header = {"dhatFileVersion", "mode", "verb", "bklt", "bkacc", "tu", "Mtu", "cmd", "pid", "te",
              "pps", "ftbl"}
    header |= {"heap": {"tuth", "tg"}, "copy": set(), "ad-hoc": {"bu", "bsu", "bksu"}}[file["mode"]]
    keys = {"tb", "tbk", "fs"}
    keys |= {"tl", "mb", "mbk", "gb", "gbk", "eb", "ebk"} if file["bklt"] else set()
    keys |= {"rb", "wb"} if file["bkacc"] else set()
    assert set(file) == header and file["dhatFileVersion"] == 2 and file["te"] > 0
    assert file["ftbl"][0] == "[root]"
    assert all(re.fullmatch(r"0x[0-9A-F]+: .+ \(.+\)", frame) for frame in file["ftbl"][1:])
    stacks = [tuple(file["ftbl"][index] for index in point["fs"]) for point in file["pps"]]
    assert len(set(stacks)) == len(stacks) and all(stacks)
    for point in file["pps"]:
        assert set(point) - {"acc"} == keys and max(point.get("acc", [0])) <= 65535


@each_mode
def test_an_export_suits_its_readers_and_reads_back(sonde, mode):
    profile = sonde.heap("--mode", mode, instrument(sonde, "report_sites.c"))
    file = json.loads(export(profile))
    check_demands_of_readers(file)
    assert (file["mode"], file["bkacc"]) == (mode, mode == "heap")
    assert sums(file) == figures(profile)
    copy = saved(sonde, file)
    assert totals(copy, TOTALS[mode]) == TOTALS[mode]
    # DHAT's format has no place for the live bytes over time.
    assert copy.report()["heap"]["sites"] == [{**site, "growth": None}
                                              for site in profile.report()["heap"]["sites"]]
    assert json.loads(export(copy)) == file


def test_an_export_follows_filters_and_has_no_counts_that_were_not_taken(sonde, build):
    profile = sonde.heap(build("report_containers.cc"))
    for options in ([], ["--no-inlines"], ["--under", "shop::make_names"]):
        file = json.loads(export(profile, *options))
        check_demands_of_readers(file)
        assert not file["bkacc"]
    assert [(point["tb"], point["tbk"]) for point in file["pps"]] == [(1000000, 1000)]


def test_valgrinds_viewer_shows_our_exports(sonde):
    viewer = peer("valgrind/bin/valgrind").resolve().parents[1] / "libexec/valgrind/dh_view.html"
    program, hot = instrument(sonde, "report_sites.c"), instrument(sonde, "access_sites.c")
    profiles = [sonde.heap("--mode", mode, program) for mode in MODES]
    profiles.append(sonde.heap("sh", "-c", f"{hot} fork; {hot}"))
    heap, copy, ad_hoc, several = chromium.evaluate(viewer, SHOW_FILES, list(map(export, profiles)))
    for pattern in (r"Total: +4,206,508 bytes \(100%.*? in 2,011 blocks",
                    r"At t-gmax: +4,000,000 bytes \(100%\) in 4 blocks",
                    r"At t-end: +1,500 bytes \(100%\) in 5 blocks", r"Reads: +200,010 bytes",
                    r"Writes: +225,000 bytes", r"churn \(.*report_sites.c:\d+\)", r"\[ +0\] +4000"):
        assert re.search(pattern, heap)
    assert re.search(r"Total: +210,000 bytes \(100%.*? in 2,020 blocks", copy)
    assert re.search(r"Total: +350 units \(100%.*? in 150 events", ad_hoc)
    assert f"{figures(profiles[3])['total_bytes']:,} bytes (100%" in several


@each_mode
def test_the_valgrind_engine_gives_the_same_reports(sonde, build, mode):
    profile = under_valgrind(sonde, "--mode", mode, build("report_sites.c", INCLUDE))
    assert totals(profile, TOTALS[mode]) == TOTALS[mode]
    assert next(iter(TOTALS[mode])) in profile.summary
    check_demands_of_readers(json.loads(export(profile)))
    if mode == "heap":
        assert accesses(sites(profile)["counter"]) == (0, 20000)
        assert list(sites(profile, "--rank", "low-access")) == ["sparse"]
        assert "mmap" in one_line(sonde("report", profile.path, "--rank=mapped", status=1).stderr)


def test_cpp_sites_are_the_users_own_under_valgrind_too(sonde, build):
    profile = under_valgrind(sonde, build("report_containers.cc"))
    expected = {"shop::make_names()": (1000000, 1000), "shop::grow_prices()": (524284, 17),
                "shop::index_stock()": (200000, 5000)}
    assert totals(profile, expected) == expected
    assert "[library start-up]" in profile.summary
    assert [name for name in sites(profile) if "shop::" not in name] == [
        "operator()", next(name for name in sites(profile) if "libstdc++" in name)]
    assert any("make_shelf<int>" in name for name in sites(profile))
    assert not any("@@" in frame or frame == "[unknown]"
                   for stack in profile.stacks() for frame in stack)


def test_a_file_is_read_plain_gzipped_piped_and_imported(sonde, build, directory):
    path = real_dhat_file(directory, build("report_sites.c", INCLUDE))
    expected = sums(json.loads(path.read_text()))
    (directory / "packed.gz").write_bytes(gzip.compress(path.read_bytes()))
    for profile in (Profile(sonde, path), Profile(sonde, "packed.gz"), sonde.convert(path)):
        assert figures(profile) == expected
        assert totals(profile, TOTALS["heap"]) == TOTALS["heap"]
        assert sum(profile.stacks().values()) == expected["total_bytes"]
    piped = json.loads(sonde("report", "-", "--json", input=path.read_text()).stdout)
    assert piped["heap"] == Profile(sonde, path).report()["heap"]


def test_load_serves_a_file_in_the_viewers_format(sonde, start):
    server = load(sonde, start, saved(sonde, RUST_FILE).path)
    body = server.request("GET", server.prefix + "/profile.json").body
    served = saved(sonde, gzip.decompress(body).decode(), "served.json")
    assert "threads" in json.loads(served.path.read_text()) and figures(served) == sums(RUST_FILE)


@pytest.mark.parametrize("path", REAL_FILES, ids=lambda path: path.name)
def test_the_files_of_other_programs_keep_their_figures(sonde, path):
    expected = sums(json.loads(path.read_text()))
    profile = sonde.convert(path)
    assert figures(profile) == expected
    exported = json.loads(export(profile))
    check_demands_of_readers(exported)
    assert sums(exported) == expected


def test_a_file_of_dhat_rs(sonde):
    profile = saved(sonde, RUST_FILE)
    assert figures(profile) == sums(RUST_FILE)
    assert [(name, site["file"], site["line"]) for name, site in sites(profile).items()] == [
        ("<shop::Item as core::clone::Clone>::clone", "shop/src/item.rs", 12),
        ("shop::main", "shop/src/main.rs", 30)]
    assert len(sites(profile, "--rank", "short-lived")) == 1
    assert "after 40 µs" in sonde("report", profile.path).stdout
    check_demands_of_readers(json.loads(export(profile)))


def test_a_file_without_points_says_so(sonde):
    profile = sonde.convert(saved(sonde, {**RUST_FILE, "pps": []}).path)
    assert "No allocation was seen" in profile.summary
    assert json.loads(export(profile))["pps"] == []


def with_point(**changes):
    point = {**RUST_FILE["pps"][0], "rb": 0, "wb": 0, **changes}
    return {**RUST_FILE, "bkacc": True, "pps": [point]}


@pytest.mark.parametrize("content, cause", [
    (json.dumps(RUST_FILE)[:300], ""), ({**RUST_FILE, "dhatFileVersion": 1}, "format 1"),
    ({**RUST_FILE, "pps": 3}, "pps"), ({**RUST_FILE, "te": None}, "te"),
    (with_point(fs=[9]), "frame"), (with_point(tb=-1), '"tb"'), (with_point(gbk="many"), '"gbk"'),
    (with_point(acc=[-3]), "histogram"), (with_point(acc=[-10**12, 1]), "histogram"),
], ids=lambda value: value[:12] if isinstance(value, str) else "file")
def test_a_damaged_file_gets_a_clear_error(sonde, content, cause):
    saved(sonde, content)
    for command in (["report"], ["import", "-s"], ["export", "-f", "dhat"], ["load", "-n"]):
        message = one_line(sonde(*command, "dhat.out", status=1).stderr)
        assert "cannot read dhat.out" in message and cause in message


@pytest.mark.parametrize("changes", [{"tbk": 0}, {"tb": 0}, {"tb": 2**64 - 1}, {"fs": []}], ids=str)
def test_odd_figures_break_no_ranking(sonde, changes):
    file = with_point(**{"rb": 5, "wb": 5, **changes})
    profile = saved(sonde, {**file, "pps": file["pps"] * 2})
    for rank in ("total", "short-lived", "tiny", "low-access", "high-access"):
        shown = sonde("report", profile.path, "--rank", rank).stdout
        assert "Total" in shown and not re.search(r"\b(nan|inf)\b| -\d", shown)
