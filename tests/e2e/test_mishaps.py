"""Whatever ends a recording or fills its disk, what was recorded is kept: by record and by heap."""

import gzip
import json
import os
import re
import resource
import signal
import stat
from pathlib import Path

import pytest

from harness import Profile, needs_root, tool, untimed, wait_until
from live import launch_to_gate, open_gate, reach_gate
from serving import load

pytestmark = [untimed, pytest.mark.parametrize("verb", ["record", "heap"])]

PHASE_BYTES = {"first_phase": 100_000, "second_phase": 200_000}


@pytest.fixture
def program(build):
    return build("mishaps.c")


def has(profile, verb, *phases):
    totals = {name: entry["total"] for name, entry in profile.functions().items()}
    if verb == "heap":
        return all(totals.get(phase) == PHASE_BYTES[phase] for phase in phases)
    return all(totals.get(phase, 0) > 60_000 for phase in phases)


def assert_has(profile, verb, *phases):
    assert has(profile, verb, *phases), profile.functions()


def partial_of(recording):
    return Path(f"{recording.path}.partial")


def wait_until_saved(recording, verb, *phases):
    partial = Profile(recording.sonde, partial_of(recording))
    # Until it has a second line, it cannot be read.
    wait_until(lambda: partial.path.exists() and partial.path.read_bytes().count(b"\n") > 1
               and has(partial, verb, *phases), "progress to be saved")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT], ids=str)
def test_a_signal_to_the_whole_group(sonde, program, start, verb, number):
    recording = launch_to_gate(sonde, start, program, "gates", verb=verb)
    os.killpg(recording.process.pid, number)
    assert_has(recording.finish(128 + number), verb, "first_phase")


@pytest.mark.parametrize("ending, number", [("crash", signal.SIGSEGV), ("killed", signal.SIGKILL)])
def test_a_program_that_dies(sonde, program, verb, ending, number):
    profile = sonde.make(verb, program, ending, status=128 + number)
    assert_has(profile, verb, "first_phase")
    assert profile.report()["exit_status"] == 128 + number


def test_a_new_profile_is_private_and_an_old_one_keeps_its_mode(sonde, directory, verb):
    path = directory / "p.json.gz"
    sonde(verb, "-s", "-o", path, "true", umask=0)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    path.chmod(0o664)
    sonde(verb, "-s", "-o", path, "true", umask=0o077)
    assert stat.S_IMODE(path.stat().st_mode) == 0o664


def assert_rescued(sonde, result, verb, cause, directory):
    assert cause in result.stderr
    rescued = Path(re.search(r"saved as (\S+) instead", result.stderr)[1])
    assert rescued.parent == directory
    assert stat.S_IMODE(rescued.stat().st_mode) == 0o600
    assert_has(Profile(sonde, rescued), verb, "first_phase")


@needs_root
def test_a_full_disk(sonde, program, directory, verb):
    for name in ("small", "spare"):
        (directory / name).mkdir()
    script = """mount -t tmpfs -o size=64k none small || exit 77
        echo older >small/p.json.gz; cat /dev/zero >small/filler 2>/dev/null
        "$@"; status=$?; cat small/p.json.gz; ls -A small; exit $status"""
    result = sonde(verb, "-s", "-o", "small/p.json.gz", "sh", "-c", f"{program}; sleep 0.6",
                   prefix=[tool("unshare"), "-m", "sh", "-c", script, "sh"], status=None,
                   env={**os.environ, "TMPDIR": str(directory / "spare")})
    if result.returncode == 77 or result.stderr.startswith("unshare:"):
        pytest.skip("cannot mount a tmpfs here")
    assert result.returncode == 1
    assert result.stdout.split() == ["older", "filler", "p.json.gz"]
    assert_rescued(sonde, result, verb, "No space left on device", directory / "spare")


def test_a_limit_on_file_size(sonde, program, start, directory, verb):
    """The limit is set late, since the memory that heap shares with the program is a file too."""
    environment = {**os.environ, "TMPDIR": str(directory)}
    recording = launch_to_gate(sonde, start, program, "gates", verb=verb, env=environment)
    recording.path.write_text("older")
    wait_until_saved(recording, verb, "first_phase")
    resource.prlimit(recording.process.pid, resource.RLIMIT_FSIZE, (200, 200))
    recording.process.stdin.close()
    summary = recording.finish(status=1).summary
    assert "File too large" in summary and str(partial_of(recording)) in summary
    assert recording.path.read_text() == "older"
    assert sorted(directory.iterdir()) == [recording.path, partial_of(recording)]
    assert_has(Profile(sonde, partial_of(recording)), verb, "first_phase")


def test_a_limit_on_file_size_from_the_start(sonde, program, directory, verb):
    path = directory / "p.json"
    path.write_text("older")
    result = sonde(verb, "-s", "-o", path, program, prefix=[tool("prlimit"), "--fsize=200"],
                   status=1)
    assert "File too large" in result.stderr
    result = sonde("import", "-s", "-o", path, sonde.make(verb, program).path,
                   prefix=[tool("prlimit"), "--fsize=200"], status=1)
    assert "File too large" in result.stderr
    assert path.read_text() == "older" and not list(directory.glob(".sonde-*"))


def test_progress_goes_once_the_profile_is_saved(sonde, program, start, directory, verb):
    recording = launch_to_gate(sonde, start, program, "gates", verb=verb)
    wait_until(partial_of(recording).exists, "progress to be saved")
    assert stat.S_IMODE(partial_of(recording).stat().st_mode) == 0o600
    recording.process.stdin.close()
    assert_has(recording.finish(), verb, "first_phase", "second_phase")
    assert [path.name for path in directory.iterdir()] == [recording.path.name]


def test_after_sonde_is_killed(sonde, program, start, directory, verb):
    recording = launch_to_gate(sonde, start, program, "gates", verb=verb)
    partial = partial_of(recording)
    wait_until(partial.exists, "progress to be saved")
    open_gate(recording.process)
    reach_gate(recording.process)
    wait_until_saved(recording, verb, "first_phase", "second_phase")
    recording.process.kill()
    recording.process.wait()
    assert not recording.path.exists()

    # Every command reads it.
    profile = Profile(sonde, partial)
    assert_has(profile, verb, "first_phase", "second_phase")
    assert profile.share("main", "second_phase") > 0.3
    assert "second_phase" in sonde("report", partial, "--tree").stdout
    assert_has(sonde.convert(partial), verb, "first_phase", "second_phase")
    server = load(sonde, start, partial)
    served = gzip.decompress(server.request("GET", server.prefix + "/profile.json").body)
    assert "second_phase" in json.loads(served)["shared"]["stringArray"]
    if verb == "record":
        assert "mishaps" in sonde("analyze", partial).stdout
    else:
        assert "second_phase" in sonde("export", "-f", "dhat", partial).stdout

    # One that is cut off gives what is whole in it, or says in a line that nothing is.
    content = partial.read_bytes()
    cut = directory / "cut.partial"
    cut.write_bytes(content + content.splitlines()[-1][:-20])
    assert_has(Profile(sonde, cut), verb, "first_phase", "second_phase")
    for size in range(20, len(content), len(content) // 8):
        cut.write_bytes(content[:size])
        result = sonde("report", cut, status=None)
        assert result.returncode == 0 or (result.returncode, result.stderr.count("\n")) == (1, 1)
        assert result.returncode == 0 or content[:size].count(b"\n") < 2

    # A later run keeps it, and says where.
    message = sonde(verb, "-s", "-o", recording.path, "true").stderr
    assert Path(re.search(r"kept as (\S+)\.\n", message)[1]).read_bytes() == content


def test_two_runs_at_once_keep_their_progress_apart(sonde, program, start, verb):
    first = launch_to_gate(sonde, start, program, "gates", verb=verb)
    wait_until_saved(first, verb, "first_phase")
    assert "is in use" in sonde(verb, "-s", "-o", first.path, "sleep", 0.6).stderr
    assert Profile(sonde, partial_of(first)).report()["name"].startswith("mishaps")
