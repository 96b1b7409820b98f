"""The views and filters of `report` and `export`, and how commands refuse what they cannot do."""

import gzip
import json
import re
import subprocess

import pytest

from harness import UNPRIVILEGED, Profile, needs_perf, one_line, paranoid_level, run, tool, untimed
from margins import about_ms
from perf_files import PerfFile


@pytest.fixture
def phases(sonde, build):
    return sonde.record(build("phases.c"))


@needs_perf
def test_json_has_the_promised_keys_and_adds_up(phases):
    report = phases.report()
    assert report["sampler"] == "perf"
    assert report["lost"] == 0
    assert report["truncated"] <= report["samples"] * 0.02
    assert sum(report["events"].values()) == report["samples"]
    assert sum(entry["self"] for entry in report["functions"]) == pytest.approx(
        report["total"], rel=0.01)
    assert sum(phases.stacks().values()) == pytest.approx(report["total"], rel=0.01)
    assert phases.functions()["first_phase"]["module"] == "phases"


def test_filters_choose_threads_processes_and_times(phases):
    assert set(phases.functions("--thread", "helper")) & {"in_thread", "main"} == {"in_thread"}
    child = next(thread for thread in phases.report()["threads"] if thread["name"] == "child")
    for process in ("child", child["pid"]):
        names = set(phases.functions("--process", process))
        assert names & {"in_child", "in_thread"} == {"in_child"}

    # The first phase uses 200 ms of CPU, so it cannot be over sooner than that.
    early, late = phases.report("--to", "150ms"), phases.report("--from", "0.15")
    assert early["samples"] + late["samples"] == phases.report()["samples"]
    assert not set(phases.functions("--to", "150ms")) & {"in_thread", "in_child"}
    assert {"in_thread", "in_child"} <= set(phases.functions("--from", "0.15"))


def with_tasks_named(sonde, *names):
    """A profile with one sample in each of several processes."""
    recording = PerfFile()
    for name in names:
        recording.pid += 1
        recording.name(name)
        recording.sample(0x1000)
    return sonde.convert(recording.write(sonde.directory / "made.data"))


@untimed
@pytest.mark.parametrize("option", ["--process", "--thread"])
def test_a_whole_name_wins_over_the_names_that_it_is_part_of(sonde, option):
    profile = with_tasks_named(sonde, "a", "bash", "dash")

    def chosen(*names):
        options = [word for name in names for word in (option, name)]
        return {thread["name"] for thread in profile.report(*options)["threads"]}

    assert chosen("a") == {"a"}
    assert chosen("ash") == {"bash", "dash"}
    assert chosen("a", "da") == {"a", "dash"}

    without = with_tasks_named(sonde, "bash")
    sonde("diff", profile.path, without.path, option, "ash")
    refusal = sonde("diff", profile.path, without.path, option, "a", status=1).stderr
    assert 'whole name is "a"' in one_line(refusal)


@untimed
def test_a_long_title_is_cut_between_characters(sonde, directory):
    for start in ("", "x"):
        (directory / (start + "ä" * 100)).write_text("main;work 5\n")
        headline = sonde("report", start + "ä" * 100).stdout.splitlines()[0]
        assert "ä...  " in headline


def test_callers_are_weighted_by_what_each_caused(phases):
    rows = phases.report("--callers", "shared_work")["callers"]
    direct = {row["name"]: row["total"] for row in rows if row["depth"] == 1}
    assert direct == {
        "first_phase": about_ms(200), "in_thread": about_ms(100), "in_child": about_ms(100)}


def test_text_views_name_the_same_functions(sonde, phases):
    def text(*options):
        return sonde("report", phases.path, *options).stdout

    assert re.search(r"self +total +module +function\n.* burn_ms \(inlined\)\n", text())
    assert re.search(r"- first_phase\n.*  shared_work\n", text("--tree"))
    assert re.search(r" shared_work\n.*- first_phase\n", text("--callers", "shared"))
    assert re.search(r"helper in phases\n.*% +shared_work > burn_ms\n", text("--threads"))
    assert "more; --top 0" in text("--top", "2")
    totals = [entry["total"] for entry in phases.report("--sort", "total")["functions"]]
    assert totals == sorted(totals, reverse=True)


@untimed
def test_files_are_told_by_content_and_dash_is_a_stream(sonde, phases, directory):
    plain = gzip.decompress(phases.path.read_bytes())
    (directory / "misnamed.gz").write_bytes(plain)
    assert Profile(sonde, "misnamed.gz").report() == phases.report()
    piped = sonde("report", "-", "--json", input=phases.path.read_bytes(), text=False, errors=None)
    assert json.loads(piped.stdout) == phases.report()
    assert "meta" in json.loads(sonde("record", "-o", "-", "true").stdout)


@untimed
def test_a_closed_pipe_is_quiet(sonde, phases, start):
    process = start(sonde.path, "report", phases.path, stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE)
    process.stdout.close()
    assert process.stderr.read() == ""


@untimed
@pytest.mark.parametrize("options, cause", [
    (["--thread", "nobody"], 'no thread matches "nobody"'),
    (["--callers", "nothing"], 'no function matches "nothing"'),
    (["--callers", "in_"], "is part of"),
    (["--weight", "bytes"], "did not record"),
    (["--weight", "event:cache-misses"], "did not record"),
])
def test_asking_for_what_is_not_there_fails(sonde, phases, options, cause):
    assert cause in one_line(sonde("report", phases.path, *options, status=1).stderr)


@untimed
@pytest.mark.parametrize("content, cause", [
    (b"", "empty"),
    (b"hello\n", "not a profile"),
    (b"\x7fELF" + bytes(60), "sonde record"),
    (b'{"a": 1}', "not a profile"),
    (b'{"meta": {', "malformed"),
    (gzip.compress(b'{"meta": {"a": "' + bytes(range(48, 58)) * 9999, mtime=0)[:60], "cut short"),
])
@pytest.mark.parametrize("verb", ["report", "export", "import", "load"])
def test_a_file_that_is_no_profile_is_named_with_its_cause(sonde, directory, verb, content, cause):
    (directory / "input").write_bytes(content)
    message = one_line(sonde(verb, "input", status=1).stderr)
    assert cause in message and "input" in message


@untimed
@pytest.mark.parametrize("arguments, hint", [
    (["recrod", "true"], "did you mean record"),
    (["record"], "no command"),
    (["record", "--rat", "5", "true"], "did you mean --rate"),
    (["record", "-r", "0", "true"], "--rate"),
    (["record", "-r", "nan", "true"], "--rate"),
    (["record", "-d", "soon", "true"], "--duration"),
    (["record", "-o"], "needs a value"),
    (["report"], "no file"),
    (["report", "a", "--weight", "mass"], "no weight"),
    (["report", "a", "--from", "2", "--to", "1"], "--to"),
    (["export", "a", "--format", "gif"], "folded"),
    (["load", "a", "-P", "70000"], "not a port"),
])
def test_usage_errors_exit_2(sonde, arguments, hint):
    assert hint in one_line(sonde(*arguments, status=2).stderr)


@untimed
def test_an_export_never_replaces_its_input(sonde, phases):
    before = phases.path.read_bytes()
    assert "it is the input" in sonde("export", phases.path, "-o", phases.path, status=1).stderr
    assert phases.path.read_bytes() == before


@untimed
def test_a_newer_format_asks_for_an_upgrade(sonde, phases, directory):
    phases.json["sonde"]["version"] = 1000
    (directory / "newer.json").write_text(json.dumps(phases.json))
    assert "upgrade sonde" in one_line(sonde("report", "newer.json", status=1).stderr)


@untimed
def test_dev_stdout_is_appended_to_and_not_replaced(sonde, phases, directory):
    log = directory / "log"
    log.write_text("earlier\n")
    with log.open("a") as stream:
        sonde("export", phases.path, "-o", "/dev/stdout", capture_output=False, stdout=stream)
    assert log.read_text().startswith("earlier\n") and "first_phase" in log.read_text()


@untimed
def test_a_profile_on_stdout_is_not_mixed_with_what_the_program_prints(sonde):
    result = sonde("record", "-o", "-", "echo", "hello")
    assert "meta" in json.loads(result.stdout)
    assert result.stderr.startswith("hello\n")


@untimed
def test_a_filtered_report_says_so(sonde, phases):
    assert "CPU selected" in sonde("report", phases.path, "--thread", "helper").stdout
    assert "after the end" in sonde("report", phases.path, "--from", "900", status=1).stderr


def test_symbols_can_be_added_to_a_saved_profile(sonde, build, directory):
    stripped = directory / "stripped" / "spin"
    stripped.parent.mkdir()
    run(tool("strip"), build("spin.c"), "-o", stripped)
    profile = sonde.record(stripped)
    assert "hot" not in profile.functions()
    assert profile.functions("--symbol-dir", build("spin.c").parent)["hot"]["total"] > 100_000


@needs_perf
def test_time_that_was_not_sampled_is_not_called_nothing(sonde):
    if paranoid_level() != 2:
        pytest.skip("kernel.perf_event_paranoid is not 2")
    command = ("dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=200")
    headline = sonde.record(*command, prefix=UNPRIVILEGED).summary.split(" wall ")[1]
    assert re.match(r" [\d.]+ m?s CPU \([\d.]+ ms sampled\)", headline)
