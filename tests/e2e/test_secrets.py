"""No output of any verb has the secrets in a command, unless --include-args asks for them."""

import base64
import gzip
import json
import re
import subprocess

import pytest

from harness import UNPRIVILEGED, needs_perf, peer, run, tool, untimed, wait_until

pytestmark = untimed

SECRET = re.compile(rb"planted|918273645501", re.IGNORECASE)
OMITTED = "<omitted>"
# Each argument, and what is kept of it by default.
ARGUMENTS = [
    ("--password=planted", f"--password={OMITTED}"), ("-pplanted", f"-p{OMITTED}"),
    ("--token", "--token"), ("918273645501", OMITTED), ("--pin=7391", f"--pin={OMITTED}"),
    ("postgres://me:planted@db.invalid/shop", OMITTED), ("-H", "-H"),
    ("Authorization: Bearer planted", OMITTED), ("KEY=planted", OMITTED),
    ("--Xq7PlantedZ0vB_9kTw", OMITTED), ("planted", OMITTED), ("--jobs=4", "--jobs=4"),
    ("31337", "31337"), ("job.sh", "job.sh"),
]
GIVEN, KEPT = map(list, zip(*ARGUMENTS))
# It has a child, a shell's command, a program that it replaces, and a process that outlives it.
JOB = """#!/bin/sh
./spin 150 "$@"
sh -c 'sleep 0.15; : planted'
sh -c 'sleep 0.6; :' "$@" >/dev/null 2>&1 &
exec ./spin 150 "$@"
"""
RECORDERS = [
    pytest.param(["record", "--sampler", "perf", "--per-cpu-threads"], marks=needs_perf, id="perf"),
    pytest.param(["record", "--sampler", "poll"], id="poll"), pytest.param(["heap"], id="heap")]
each_recorder = pytest.mark.parametrize("recorder", RECORDERS)
each_user = pytest.mark.parametrize("user", [[], UNPRIVILEGED], ids=["own", "nobody"])


@pytest.fixture
def job(directory, build):
    (directory / "spin").symlink_to(build("spin.c"))
    (directory / "job.sh").write_text(JOB)
    (directory / "job.sh").chmod(0o755)
    return ["SETTING=planted", "./job.sh", *GIVEN]


def unzipped(data):
    """With what a mere search would miss: an HTML page has its data as gzip in base64."""
    if packed := re.search(rb'<script id="data"[^>]*>([^<]*)', data):
        return data + gzip.decompress(base64.b64decode(packed[1]))
    return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data


def saved_and_printed(profile):
    return {"file": unzipped(profile.path.read_bytes()), "summary": profile.summary.encode()}


def outputs_from(sonde, path, *options):
    """All that each verb writes or prints of a file, by its command."""
    commands = [
        ["import", "-s", "-o", "-"], ["merge", "-s", "-o", "-", path],
        ["report"], ["report", "--summary"], ["report", "--threads", "--processes"],
        ["report", "--json", "--processes", "--threads"],
        *(["export", "-f", kind] for kind in ("folded", "svg", "pprof", "html")),
        *(["diff", path, "-f", kind] for kind in ("text", "json", "markdown", "svg"))]
    if "heap" in sonde.convert(path).json["sonde"]:
        commands.append(["export", "-f", "dhat"])
    elif sonde("analyze", path, status=None).returncode == 0:
        commands += [["analyze"], ["analyze", "--json"]]
    results = {" ".join(map(str, command)): sonde(*command, *options, path, text=False, errors=None)
               for command in commands}
    return {name: unzipped(result.stdout) + result.stderr for name, result in results.items()}


def leaks(outputs):
    return [name for name, output in outputs.items() if SECRET.search(output)]


def commands_in(profile):
    key = profile.json["sonde"]
    return [key["command"], *(program["arguments"] for process in key["processes"]
                              for program in [process, *process.get("formerPrograms", [])])]


@each_user
@each_recorder
def test_by_default_only_the_harmless_is_kept(sonde, job, recorder, user):
    # The first line is cut to the width that its figures leave.
    profile = sonde.make(*recorder, *job, prefix=["env", "COLUMNS=160", *user])
    assert leaks({**saved_and_printed(profile), **outputs_from(sonde, profile.path)}) == []
    commands = commands_in(profile)
    assert commands[0] == ["./job.sh", *KEPT]
    assert commands.count(["./spin", "150", *KEPT]) == 2
    assert ["/bin/sh", "./job.sh", *KEPT] in commands and ["sh", "-c", OMITTED] in commands
    assert f"./job.sh --password={OMITTED}" in profile.summary


@each_recorder
@pytest.mark.parametrize("options", [["--no-args"], ["--no-args", "--include-args"]], ids=" ".join)
def test_no_args_keeps_nothing(sonde, job, recorder, options):
    profile = sonde.make(*recorder, *options, *job, prefix=UNPRIVILEGED)
    assert not any(commands_in(profile))
    for output in saved_and_printed(profile).values():
        assert not SECRET.search(output) and b"--password" not in output
    assert profile.summary.count("job.sh  exit 0") == 1


@each_recorder
def test_a_profile_keeps_what_it_was_saved_with_until_no_args(sonde, job, recorder):
    profile = sonde.make(*recorder, "--include-args", *job)
    assert commands_in(profile)[0] == ["./job.sh", *GIVEN]
    assert ["./spin", "150", *GIVEN] in commands_in(profile)
    assert commands_in(sonde.convert(profile.path)) == commands_in(profile)
    assert {"export -f html", "export -f svg", "export -f pprof", "report --summary"} <= set(
        leaks(outputs_from(sonde, profile.path)))

    for source in (profile, sonde.make("merge", profile.path, profile.path),
                   sonde.convert("--reuse-threads", profile.path)):
        outputs = outputs_from(sonde, source.path, "--no-args")
        assert leaks(outputs) == []
        assert [name for name, output in outputs.items() if b"--jobs" in output] == []
    assert sonde.convert("--no-args", profile.path).report()["total"] == profile.report()["total"]


def test_include_args_0_keeps_them_out_of_names_only(sonde, job):
    profile = sonde.record("--include-args=0", *job)
    assert ["./spin", "150", *GIVEN] in commands_in(profile)
    assert not SECRET.search(str([track["name"] for track in profile.json["threads"]]).encode())


@pytest.mark.parametrize("verb", ["record", "heap"])
@pytest.mark.parametrize("options, kept", [([], KEPT), (["--no-args"], None),
                                           (["--include-args"], GIVEN)], ids=["", "no", "all"])
def test_the_partial_file(sonde, start, directory, job, verb, options, kept):
    command = ["sh", "-c", "sleep 60; :", *GIVEN]
    recorder = start(sonde.path, verb, "-s", "-o", "p.json.gz", *options, *command)
    partial = directory / "p.json.gz.partial"
    wait_until(lambda: partial.exists() and b'"sleep"' in partial.read_bytes(), "a partial file")
    recorder.kill()
    recorder.wait()
    assert bool(SECRET.search(partial.read_bytes())) == (kept == GIVEN)
    top, *others = commands_in(sonde.convert(partial))
    if kept:
        assert top[3:] == kept and top in others
    else:
        assert not top and not any(others) and b"--password" not in partial.read_bytes()
    assert leaks(saved_and_printed(sonde.convert("--no-args", partial))) == []


@each_user
def test_an_attached_process_and_the_files_in_its_directory(sonde, start, directory, user):
    (directory / "inner").mkdir()
    (directory / "inner" / "job.sh").touch()
    shell = start(*user, "sh", "-c", "echo; sleep 60; :", *GIVEN, cwd=directory / "inner",
                  stdout=subprocess.PIPE)
    shell.stdout.readline()
    profile = sonde.record("-p", shell.pid, "-d", "0.2", prefix=user)
    assert leaks(saved_and_printed(profile)) == []
    assert ["sh", "-c", OMITTED, *KEPT] in commands_in(profile)


@pytest.mark.parametrize("title, kept", [
    ("worker of the database: postgres://me:planted@db.invalid", OMITTED),
    ("worker-of-the-queue --jobs=4 --key=planted", f"--key={OMITTED}")])
def test_a_process_that_rewrote_its_title(sonde, start, title, kept):
    perl = start(tool("perl"), "-e", '$0 = shift; $| = 1; print "\\n"; sleep 60', title,
                 stdout=subprocess.PIPE)
    perl.stdout.readline()
    profile = sonde.record("-p", perl.pid, "-d", "0.2")
    assert leaks(saved_and_printed(profile)) == []
    assert commands_in(profile)[1][-1] == kept


@each_recorder
def test_a_first_word_that_is_not_the_program(sonde, recorder):
    profile = sonde.make(*recorder, "bash", "-c", "exec -a db:planted sleep 0.2")
    assert leaks(saved_and_printed(profile)) == []
    assert ["sleep", "0.2"] in commands_in(profile)


@each_recorder
def test_the_files_of_a_child_in_another_directory(sonde, directory, recorder):
    (directory / "inner").mkdir()
    for name in ("stays", "goes"):
        (directory / "inner" / name).touch()
    work = "sleep 0.4; rm goes; : >output"
    script = f"cd inner; sh -c '{work}' stays goes output never; sleep 0.2"
    profile = sonde.make(*recorder, "sh", "-c", script)
    assert ["sh", "-c", OMITTED, "stays", "goes", "output", OMITTED] in commands_in(profile)


@pytest.mark.parametrize("options, kept", [([], KEPT), (["--no-args"], None),
                                           (["--include-args"], GIVEN)], ids=["", "no", "all"])
def test_the_valgrind_engine(sonde, job, options, kept):
    profile = sonde.heap("--engine", "valgrind", *options, "./spin", "1", *GIVEN,
                         prefix=["env", f"VALGRIND={peer('valgrind/bin/valgrind')}"])
    assert commands_in(profile)[0] == (["./spin", "1", *kept] if kept else [])
    assert bool(leaks(saved_and_printed(profile))) == (kept == GIVEN)


def check_foreign_file(sonde, path, title):
    assert SECRET.search(unzipped(path.read_bytes()))
    assert leaks(outputs_from(sonde, path)) == []
    assert sonde.convert(path).json["meta"]["product"] == f"{title} 150 --password={OMITTED}"
    whole = sonde.convert("--include-args", path)
    assert whole.json["meta"]["product"] == " ".join([title, "150", *GIVEN])
    for source in (path, whole.path, sonde.make("merge", whole.path, path).path):
        bare = saved_and_printed(sonde.convert("--no-args", source))
        assert leaks(bare) == [] and b"--password" not in bare["file"]


def test_a_dhat_file(sonde, directory, job):
    run(peer("valgrind/bin/valgrind"), "--tool=dhat", "--dhat-out-file=dhat.json", "./spin", 150,
        *GIVEN, cwd=directory)
    check_foreign_file(sonde, directory / "dhat.json", "./spin")


@needs_perf
def test_a_profile_of_samply(sonde, directory, job):
    """It is made from one of ours, since samply cannot record everywhere that sonde can."""
    profile = sonde.record("--include-args", "./spin", 150, *GIVEN).json
    del profile["sonde"]
    profile["meta"]["product"] = profile["threads"][0]["processName"]
    (directory / "samply.json").write_text(json.dumps(profile))
    check_foreign_file(sonde, directory / "samply.json", "spin")


@pytest.mark.parametrize("words, title", [(["--", "./spin", 100, "planted"], "spin"),
                                          (["./spin", 100, "--", "planted"], "perf.data")])
def test_the_command_line_in_perf_data(sonde, directory, job, words, title):
    run(tool("perf"), "record", "-e", "cpu-clock:u", "-o", "perf.data", *words, cwd=directory)
    path = directory / "perf.data"
    assert SECRET.search(path.read_bytes())
    assert leaks(outputs_from(sonde, path)) == []
    assert sonde.convert(path).json["meta"]["product"] == title
