"""Code is named from the file that ran, whatever becomes of its path."""

import os
import shutil

import pytest

from harness import UNPRIVILEGED
from live import PIPES, attach, launch_to_gate, open_gate, prose, reach_gate, record_from_gate
from margins import about_ms

USERS = pytest.mark.parametrize("prefix", [[], UNPRIVILEGED], ids=["as-is", "unprivileged"])
IDS = pytest.mark.parametrize("id_flag", ["-Wl,--build-id", "-Wl,--build-id=none"],
                              ids=["build-id", "no-id"])
LIBRARY = ("-DLIBRARY", "-shared", "-fPIC", "-Wl,-soname,libwork.so")


def check_named(profile):
    assert profile.functions()["gated_work"]["total"] == about_ms(100)
    assert profile.share("main", "gated_work", among="gated_work") > 0.99


@USERS
@IDS
@pytest.mark.parametrize("how", ["launch", "attach"])
@pytest.mark.parametrize("is_replaced", [False, True], ids=["deleted", "replaced"])
def test_a_program_that_goes_while_it_runs(sonde, build, start, prefix, id_flag, how, is_replaced):
    path = shutil.copy(build("gated.c", id_flag), sonde.directory / "program")

    def remove():
        path.unlink()
        if is_replaced:
            shutil.copy(build("spin.c", id_flag), path)

    if how == "launch":
        recording = launch_to_gate(sonde, start, path, 100, prefix=prefix)
        remove()
        open_gate(recording.process)
        check_named(recording.finish())
    else:
        program = reach_gate(start(*prefix, path, 100, **PIPES))
        remove()
        check_named(record_from_gate(sonde, start, program, prefix=prefix))


@pytest.fixture
def client(build, directory):
    """A command that works in ./libwork.so."""
    library = build("gated.c", *LIBRARY)
    shutil.copy(library, directory / "libwork.so")
    return ["env", f"LD_LIBRARY_PATH={directory}", build("gated.c", "-DCLIENT", str(library)), 100]


@USERS
def test_a_library_that_is_deleted_after_the_attach(sonde, start, client, prefix):
    program = reach_gate(start(*prefix, *client, **PIPES))
    recording = attach(sonde, start, "-p", program.pid, prefix=prefix)
    (sonde.directory / "libwork.so").unlink()
    open_gate(program)
    check_named(recording.finish())


def test_a_library_that_is_out_of_reach_is_not_named_from_its_successor(
        sonde, build, start, client):
    program = reach_gate(start(*UNPRIVILEGED, *client, **PIPES))
    successor = build("gated.c", *LIBRARY, "-Dgated_work=impostor")
    shutil.copy(successor, sonde.directory / "new").rename(sonde.directory / "libwork.so")
    profile = record_from_gate(sonde, start, program, prefix=UNPRIVILEGED)
    assert "impostor" not in profile.functions()
    assert "No symbols for libwork.so" in prose(profile)


@IDS
@pytest.mark.parametrize("change", ["cp {other} program; ./program 100", ": >program"],
                         ids=["overwritten", "emptied"])
def test_a_program_that_is_changed_in_place_after_its_run(sonde, build, id_flag, change):
    shutil.copy(build("gated.c", id_flag), sonde.directory / "program")
    other = build("gated.c", id_flag, "-Dgated_work=other_work")
    profile = sonde.record("sh", "-c", "./program 100; " + change.format(other=other))
    check_named(profile)
    if "cp" in change:
        assert profile.functions()["other_work"]["total"] == about_ms(100)


def test_a_file_too_large_to_copy_is_not_named_from_what_overwrote_it(sonde, build, directory):
    for name, flags in (("program", ()), ("other", ("-Dgated_work=other_work",))):
        os.truncate(shutil.copy(build("gated.c", *flags), directory / name), 8 << 20)
    profile = sonde.record("sh", "-c", "./program 100; cp other program; ./program 100")
    assert profile.functions()["other_work"]["total"] == about_ms(100)
    assert "No symbols for program" in prose(profile)


@USERS
def test_a_deleted_program_whose_main_thread_has_ended(sonde, build, start, prefix):
    path = shutil.copy(build("task_shapes.c"), sonde.directory / "program")
    program = reach_gate(start(*prefix, path, "main_exits", 1, 100, **PIPES))
    path.unlink()
    profile = record_from_gate(sonde, start, program, prefix=prefix)
    assert profile.functions()["work"]["total"] == about_ms(100)
