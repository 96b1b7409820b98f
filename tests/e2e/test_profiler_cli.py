"""Mozilla's profiler-cli, an independent reader of the format, accepts our files and our server."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from foreign_files import FILES, PERF_SCRIPT, json_slabs, saved
from harness import needs_perf, peer, run, untimed
from heap_sites import INCLUDE
from perf_files import samply_import

# Its default is a public server.
NO_SYMBOL_SERVER = ("--symbol-server", "http://127.0.0.1:9")
PATIENCE = Path(__file__).with_name("patient_viewer.cjs")


@pytest.fixture
def viewer(sonde, directory):
    program = peer("node/bin/profiler-cli")
    environment = {**os.environ, "PATH": f"{program.parent}:{os.environ['PATH']}",
                   "NODE_OPTIONS": f'--require "{PATIENCE}"',
                   "PROFILER_CLI_SESSION_DIR": str(directory / "viewer"),
                   "PROFILER_CLI_SAMPLY_PATH": str(sonde.path)}

    def command(*arguments):
        return run(program, *arguments, env=environment).stdout

    yield command
    run(program, "stop", env=environment, status=None)


def functions(viewer):
    listed = json.loads(viewer("thread", "functions", "--json"))["functions"]
    return {entry["name"]: entry for entry in listed}


@needs_perf
def test_it_names_the_hot_function_of_a_deleted_binary(sonde, build, directory, viewer):
    binary = Path(shutil.copy(build("spin.c"), directory))
    profile = sonde.record(binary, 200)
    binary.unlink()
    viewer("load", profile.path, *NO_SYMBOL_SERVER)
    hot = functions(viewer)["hot"]
    assert hot["library"] == "spin" and hot["totalPercentage"] > 80
    # On a busy machine, the viewer also has a sample for each millisecond waited for a CPU.
    waited_ms = profile.report("--weight", "wait")["total"] / 1000
    assert 0 <= hot["totalSamples"] - profile.functions()["hot"]["total_samples"] <= waited_ms + 0.5


@pytest.mark.parametrize("whose", ["sonde", "samply"])
def test_sonde_stands_in_for_samply(sonde, build, directory, viewer, whose):
    binary = build("spin.c")
    path = sonde.record(binary, 200).path if whose == "sonde" else samply_import(directory, binary)
    viewer("load", "--with-samply", path)
    hot = functions(viewer)["hot"]
    assert hot["totalPercentage"] > 80
    source = viewer("function", "annotate", hot["functionHandle"], "--mode", "src")
    assert "void hot(double duration_ms)" in source
    assembly = viewer("function", "annotate", hot["functionHandle"], "--mode", "asm")
    assert re.search(r"\bret\b", assembly) and "Warning" not in assembly


@needs_perf
def test_markers_processes_events_and_cpu_tracks(sonde, build, viewer):
    spin = build("spin.c")
    profile = sonde.record("-e", "page-faults", "--per-cpu-threads", "--cswitch-markers",
                           "sh", "-c", f"{spin} 50 & {spin} 50; wait")
    viewer("load", profile.path, *NO_SYMBOL_SERVER)
    listing = viewer("thread", "list")
    handles = re.findall(r"(t-\d+) +spin ", listing)
    assert len(handles) == 2 and re.search(r"t-\d+ +CPU", listing)
    viewer("thread", "select", handles[0])
    assert "hot" in functions(viewer)
    assert "page-faults" in viewer("thread", "markers")
    assert "spin" in viewer("profile", "info")


@untimed
def test_it_reads_a_heap_by_stack_and_over_time(sonde, build, viewer):
    viewer("load", sonde.heap(build("report_sites.c", INCLUDE)).path, *NO_SYMBOL_SERVER)
    allocated = {"hoard": 4000000, "churn": 200000, "load_config": 900, "main": 4206508}
    retained = {"load_config": 900, "load_plugins": 600, "main": 1500}
    for strategy, expected in {"timing": allocated, "native-allocations": allocated,
                               "native-retained-allocations": retained}.items():
        viewer("strategy", strategy)
        found = functions(viewer)
        assert {name: found[name]["totalSamples"] for name in expected} == expected
    assert re.search(r"Heap .* 4\.00MB", viewer("counter", "list"))


@untimed
def test_it_keeps_merged_tasks_apart_and_shows_folded_counts(sonde, directory, viewer):
    for name, count in {"a": 5_000_000_000, "b": 7}.items():
        (directory / name).write_text(f"main;in_{name} {count}\n")
    viewer("load", sonde.make("merge", "a", "b").path, *NO_SYMBOL_SERVER)
    for handle, name, count in [("t-0", "in_a", 5_000_000_000), ("t-1", "in_b", 7)]:
        viewer("thread", "select", handle)
        assert {key: entry["totalSamples"] for key, entry in functions(viewer).items()} == {
            "main": count, name: count}


@untimed
def test_it_reads_the_container_as_sonde_does(sonde, viewer):
    content = sonde.convert(saved(sonde, PERF_SCRIPT).path).json
    del content["sonde"]
    container = saved(sonde, json_slabs(content), "profile.jslb")
    viewer("load", container.path, *NO_SYMBOL_SERVER)
    assert {name: entry["totalSamples"] for name, entry in functions(viewer).items()} == {
        name: entry["total_samples"] for name, entry in container.functions().items()}


@untimed
@pytest.mark.parametrize("kind, hot", [("pprof-cpu", 2), ("massif", 2000), ("fractional", 1.5)])
def test_it_shows_the_sums_of_other_tools(sonde, viewer, kind, hot):
    viewer("load", sonde.convert(saved(sonde, FILES[kind]).path).path, *NO_SYMBOL_SERVER)
    assert functions(viewer)["hot"]["totalSamples"] == hot
