"""Programs in containers are named from their own files."""

import platform
import shutil

import pytest

from harness import IS_ROOT, run, tool
from live import PIPES, reach_gate, record_from_gate
from margins import about_ms


@pytest.fixture
def contained(directory):
    """Makes a command that runs a script with a private ./inside, and pids of its own."""
    unshare = [tool("unshare"), *([] if IS_ROOT else ["-Ur"]), "-mpf", "--mount-proc"]
    if run(*unshare, "true", status=None).returncode != 0:
        pytest.skip("namespaces are not permitted")
    (directory / "inside").mkdir()
    return lambda script: [*unshare, "sh", "-ec", f"mount -t tmpfs none inside; {script}"]


def record(sonde, start, how, command):
    if how == "launch":
        return sonde.record(*command)
    return record_from_gate(sonde, start, reach_gate(start(*command, **PIPES)))


@pytest.mark.parametrize("how", ["launch", "attach"])
@pytest.mark.parametrize("id_flag", ["-Wl,--build-id", "-Wl,--build-id=none"])
@pytest.mark.parametrize("has_impostor", [False, True], ids=["absent", "another"])
def test_a_program_that_exists_only_inside(sonde, build, start, contained, how, id_flag,
                                           has_impostor):
    if has_impostor:
        shutil.copy(build("spin.c", id_flag), sonde.directory / "inside" / "gated")
    command = contained(f"cp {build('gated.c', id_flag)} inside; inside/gated 200")
    profile = record(sonde, start, how, command)
    assert profile.functions()["gated_work"]["total"] == about_ms(200)
    assert profile.share("main", "gated_work", among="gated_work") > 0.99


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it generates x86-64 code")
@pytest.mark.parametrize("how", ["launch", "attach"])
def test_generated_code_is_named_by_the_pid_and_tmp_inside(sonde, build, start, contained, how):
    # The new /tmp may also hide the jitdump's path.
    command = contained(f"cp {build('tiny_jit.c')} inside; cd inside; mount -t tmpfs none /tmp; "
                        "./tiny_jit load dumped gate run map mapped run")
    functions = record(sonde, start, how, command).functions()
    assert functions["dumped"]["total"] == about_ms(100)
    assert functions["mapped"]["total"] == about_ms(100)


def test_sonde_itself_inside(sonde, build, contained):
    result = run(*contained(f"{sonde.path} record {build('spin.c')} 100"), cwd=sonde.directory)
    assert "outer > middle > hot" in result.stderr
