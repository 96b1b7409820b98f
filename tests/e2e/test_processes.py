"""The process tree and the critical path of builds and scripts."""

import json
import re

import pytest

from harness import UNPRIVILEGED, needs_perf, tool
from margins import about_ms

MAKEFILE = """
all: a.o b.o c.o d.o slow.o
\t@true
gen.h:
\t@sleep 1
%.o: %.c gen.h
\t@gcc $(PIPE) -O2 -c $< -o $@
"""
SAMPLERS = [pytest.param("perf", marks=needs_perf), "poll"]


def write_project(directory):
    for name in "abcd":
        (directory / f"{name}.c").write_text(f"int {name}(int x) {{ return x + 1; }}\n")
    (directory / "slow.c").write_text("".join(
        f"int f{n}(int *p, int n) {{ int s = 0; while (n--) s += p[n] * {n} % (s | 1); return s; }}"
        for n in range(1, 700)))
    (directory / "Makefile").write_text(MAKEFILE)


def section(text, title):
    return re.search(rf"^{title}.*?\n\n", text, re.S | re.M)[0]


def long_steps(report, least_ms=150):
    return [step for step in report["critical_path"] if step["wall_ns"] > least_ms * 1e6]


@pytest.mark.parametrize("sampler,pipe", [
    pytest.param("perf", "", marks=needs_perf), pytest.param("perf", "-pipe", marks=needs_perf),
    ("poll", "")])
def test_a_build_names_its_sleep_and_its_slow_file(sonde, directory, sampler, pipe):
    write_project(directory)
    profile = sonde.record("--sampler", sampler, tool("make"), "-j2", f"PIPE={pipe}",
                           prefix=UNPRIVILEGED)
    path = section(profile.summary, "CRITICAL PATH")
    steps = r"sleep 1 +slept\n(.*\n)*.*cc1 .*slow\.c .*(computed|ran .*) alone"
    assert re.search(steps, path), path
    assert "--processes" in profile.summary.splitlines()[-1]

    report = profile.report("--processes")
    steps = report["critical_path"]
    root = report["processes"][0]
    assert (root["name"], root["arguments"][1], root["parent"]) == ("make", "-j2", None)
    assert sum(step["wall_ns"] for step in steps) == root["wall_ns"]
    assert all(one["start_ns"] + one["wall_ns"] == other["start_ns"]
               for one, other in zip(steps, steps[1:]))
    counts = {entry["name"]: entry["count"] for entry in report["executables"]}
    assert (counts["make"], counts["gcc"], counts["cc1"], counts["as"]) == (1, 5, 5, 5)
    by_id = {entry["id"]: entry for entry in report["processes"]}
    assert {by_id[p["parent"]]["name"] for p in by_id.values() if p["name"] == "cc1"} == {"gcc"}

    parallelism = report["parallelism"]
    assert sum(parallelism["ns_by_busy_cpus"]) == parallelism["wall_ns"]
    assert parallelism["ns_by_busy_cpus"][0] > 0.9e9
    assert parallelism["cpu_ns"] / 1000 == about_ms((report["user_ns"] + report["system_ns"]) / 1e6)


@needs_perf
def test_the_path_takes_the_longer_branch_and_says_who_started_last(sonde, build):
    script = f"sleep 0.5 & sleep 0.02; {build('spin.c')} 600 & wait; sleep 0.2"
    report = sonde.record("sh", "-c", script).report("--processes")
    first, second = long_steps(report)
    assert (first["name"], first["started_last"]) == ("spin", True)
    assert (second["arguments"], second["wait"], second["started_last"]) == (
        ["sleep", "0.2"], "sleep", False)


@needs_perf
def test_the_end_of_a_pipeline_is_not_said_to_have_started_last(sonde, build):
    script = f"env true; env true; sleep 0.2 | {build('spin.c')} 400; true"
    steps = sonde.record("sh", "-c", script).report("--processes")["critical_path"]
    assert {step["started_last"] for step in steps if step["name"] == "spin"} == {False}


@needs_perf
def test_a_child_that_nobody_waited_for_is_not_on_the_path(sonde):
    script = "import subprocess, time; subprocess.Popen(['sleep', '0.5']); time.sleep(0.53)"
    profile = sonde.record("/usr/bin/python3", "-c", script)
    assert {step["name"] for step in long_steps(profile.report("--processes"))} == {"python3"}
    assert "CRITICAL PATH" not in profile.summary


@needs_perf
@pytest.mark.parametrize("reader", ["(sleep 0.01; sort | tail -1)",
                                    "while read x; do env true; done"])
def test_the_path_goes_through_a_pipe_into_a_subshell(sonde, reader):
    script = f"(sleep 0.31; echo; sleep 0.32; echo) | {reader}; true"
    steps = long_steps(sonde.record("bash", "-c", script).report("--processes"))
    assert [step["arguments"] for step in steps] == [["sleep", "0.31"], ["sleep", "0.32"]]


@needs_perf
def test_a_fork_and_its_exec_are_one_process_even_if_it_computed_between(sonde):
    script = ("import os, time\n"
              "if os.fork() == 0:\n"
              "    while time.process_time() < 0.1: pass\n"
              "    os.execvp('sleep', ['sleep', '0.2'])\n"
              "os.wait()")
    profile = sonde.record("/usr/bin/python3", "-c", script)
    assert " 2 processes  2 threads" in profile.summary
    parent, child = profile.report("--processes")["processes"]
    assert (child["parent"], child["arguments"]) == (parent["id"], ["sleep", "0.2"])
    assert child["cpu_ns"] > 80e6 and child["wall_ns"] > 280e6


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_script_keeps_its_children_when_it_ends_with_an_exec(sonde, directory, sampler):
    script = directory / "a-script-with-a-long-name.sh"
    script.write_text("#!/bin/sh\nsleep 0.3\nexec sleep 0.2\n")
    script.chmod(0o755)
    report = sonde.record("--sampler", sampler, script, "-x").report("--processes")
    assert [(p["name"], p["depth"], p["follows_exec"], p["arguments"][-1])
            for p in report["processes"]] == [
        (script.name, 0, False, "-x"), ("sleep", 1, False, "0.3"), ("sleep", 1, True, "0.2")]
    assert [step["arguments"][1] for step in long_steps(report)] == ["0.3", "0.2"]


def test_a_heap_profile_has_bytes_for_each_executable_and_no_cpu(sonde, build):
    program = build("known_blocks.c")
    alone = sonde.heap(program).report()["total"]
    report = sonde.heap("bash", "-c", f"{program}; {program}; true").report("--processes")
    assert [entry["name"] for entry in report["processes"]] == ["bash", *[program.name] * 2]
    entry = next(entry for entry in report["executables"] if entry["name"] == program.name)
    assert (entry["count"], entry["cpu_ns"]) == (2, None)
    assert 0 <= entry["total"] - 2 * alone < 10_000  # bash allocates between fork and exec
    assert report["parallelism"] is None


def test_arguments_can_be_kept_out_of_the_file(sonde):
    command = ["WORD=0.123", "sh", "-c", "sleep $WORD; true"]
    assert '"0.123"' in json.dumps(sonde.record(*command).json)
    assert '"0.123"' not in json.dumps(sonde.record("--no-args", *command).json)


def test_a_process_filter_chooses_the_roots_and_top_shortens_the_tree(sonde):
    profile = sonde.record("sh", "-c", "timeout 9 sleep 0.3; sleep 0.1; true")
    chosen = profile.report("--processes", "--process", "timeout")["processes"]
    assert [(p["name"], p["depth"]) for p in chosen] == [("timeout", 0), ("sleep", 1)]
    tree = section(sonde("report", profile.path, "--processes", "--top", "3").stdout, "PROCESSES")
    assert "sleep 0.3" in tree and "and 1 shorter" in tree


@needs_perf
def test_children_that_were_there_before_an_attach_have_their_parent(sonde, start):
    shell = start("sh", "-c", "sleep 60 & echo; wait", stdout=-1)
    shell.stdout.readline()
    parent, child = sonde.record("-p", shell.pid, "-d", "0.3").report("--processes")["processes"]
    assert (parent["pid"], child["parent"]) == (shell.pid, parent["id"])
