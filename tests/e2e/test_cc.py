"""`sonde cc` in the ways that builds call a compiler."""

import shutil

import pytest

from harness import PROGRAMS, one_line, run, tool, untimed
from heap_sites import accesses, instrument

pytestmark = untimed

each_compiler = pytest.mark.parametrize("compiler", ["gcc", "clang"])
SOURCES = ["access_main.c", "access_library.c"]

PROJECT = """
cmake_minimum_required(VERSION 3.16)
project(fill C)
add_compile_options(-Wall -Wextra -Werror -fvisibility=default)
add_library(fill_static STATIC access_library.c)
add_library(fill_shared SHARED access_library.c)
target_link_options(fill_shared PRIVATE -Wl,--no-undefined)
foreach(kind static shared)
  add_executable(${kind} access_main.c)
  target_link_libraries(${kind} fill_${kind})
  target_precompile_headers(${kind} PRIVATE <stdio.h>)
endforeach()
"""


@pytest.fixture(autouse=True)
def sources(directory):
    for name in SOURCES:
        shutil.copy(PROGRAMS / name, directory)


def check_program(sonde, name="./a.out"):
    """It runs by itself, and the accesses of both its files are counted."""
    assert run(name, cwd=sonde.directory).stdout == "11\n"
    listed = sonde.heap(name).report("--by-stack")["heap"]["sites"]
    assert [accesses(site) for site in listed if site["total_bytes"] == 40] == [(8, 40)]


@each_compiler
@pytest.mark.parametrize("flags", [
    "-Wall -Wextra -Werror", "-O3 -flto", "-O2 -D_FORTIFY_SOURCE=2 -no-pie", "-save-temps",
    "-Os -ffunction-sections -Wl,--gc-sections", "-fuse-ld=lld", "-fuse-ld=mold", "-fuse-ld=gold"])
def test_compiling_and_linking_at_once_or_apart(sonde, directory, compiler, flags):
    if flags.startswith("-fuse-ld="):
        tool("ld." + flags.split("=")[1])
    assert sonde("cc", tool(compiler), *flags.split(), *SOURCES).stderr == ""
    check_program(sonde)
    sonde("cc", compiler, *flags.split(), "-c", *SOURCES)
    run(compiler, *flags.split(), "access_main.o", "access_library.o", "-o", "apart", cwd=directory)
    check_program(sonde, "./apart")


@each_compiler
def test_as_cc_for_make(sonde, directory, compiler):
    (directory / "Makefile").write_text("CFLAGS = -O2 -MMD\n"
                                        "access_main: access_main.o access_library.o\n")
    run(tool("make"), f"CC={sonde.path} cc {tool(compiler)}", cwd=directory)
    check_program(sonde, "./access_main")
    assert (directory / "access_main.d").read_text().startswith("access_main.o: access_main.c")
    run("make", "--question", cwd=directory)


@each_compiler
def test_as_a_launcher_for_cmake(sonde, directory, compiler):
    (directory / "CMakeLists.txt").write_text(PROJECT)
    run(tool("cmake"), "-B", "out", f"-DCMAKE_MAKE_PROGRAM={tool('ninja')}", "-GNinja",
        f"-DCMAKE_C_COMPILER={tool(compiler)}", f"-DCMAKE_C_COMPILER_LAUNCHER={sonde.path};cc",
        "-DCMAKE_BUILD_TYPE=Release", cwd=directory)
    assert "warning" not in run("cmake", "--build", "out", cwd=directory).stdout
    check_program(sonde, "out/static")
    check_program(sonde, "out/shared")


def test_in_front_of_ccache(sonde, directory, monkeypatch):
    monkeypatch.setenv("CCACHE_DIR", str(directory / "ccache"))
    for _ in ("miss", "hit"):
        for name in SOURCES:
            sonde("cc", tool("ccache"), "gcc", "-c", name)
        run("gcc", "access_main.o", "access_library.o", cwd=directory)
        check_program(sonde)


@each_compiler
def test_response_files_standard_input_and_assembly(sonde, directory, compiler):
    (directory / "outer").write_text("@inner -o 'with space.o'")
    (directory / "inner").write_text("-c\naccess_main.c")
    sonde("cc", tool(compiler), "@outer")
    sonde("cc", compiler, "-xc", "-S", "-", "-olibrary.s",
          input=(directory / "access_library.c").read_text())
    sonde("cc", compiler, "-Werror", "-c", "library.s")
    run(compiler, "with space.o", "library.o", cwd=directory)
    check_program(sonde)


@pytest.mark.parametrize("language", [["-x", "c-header"], ["-xc-header"]], ids=" ".join)
def test_a_header_is_precompiled_and_not_linked(sonde, directory, language):
    (directory / "common.inc").write_text("#include <stdio.h>\n")
    sonde("cc", "gcc", *language, "common.inc", "-o", "common.inc.gch")
    assert (directory / "common.inc.gch").read_bytes().startswith(b"gpch")


@each_compiler
@pytest.mark.parametrize("arguments", [
    "--version", "-dumpmachine", "-E access_main.c", "-MM access_main.c", "-c missing.c", "",
    "-fsyntax-only access_main.c", "-c access_main.c -o /dev/null", "-c broken.c", "broken.c"])
def test_output_and_status_are_the_compilers(sonde, directory, compiler, arguments):
    (directory / "broken.c").write_text("int main(void) { return undeclared; }\n")
    theirs = run(tool(compiler), *arguments.split(), cwd=directory, status=None)
    ours = sonde("cc", tool(compiler), *arguments.split(), status=theirs.returncode)
    assert (ours.stdout, ours.stderr) == (theirs.stdout, theirs.stderr)
    assert not list(directory.glob("*.o*"))


@pytest.mark.parametrize("arguments, cause", [
    ("gcc -fsanitize=address,undefined access_main.c", "-fsanitize=address"),
    ("no-such-compiler access_main.c", "no-such-compiler"),
    ("./other access_main.c", "neither gcc nor clang")])
def test_what_cannot_work_is_refused(sonde, directory, arguments, cause):
    (directory / "other").write_text("#!/bin/sh\necho Other C 1.0\n")
    (directory / "other").chmod(0o755)
    result = sonde("cc", *arguments.split(), status=None)
    assert result.returncode != 0 and cause in one_line(result.stderr)


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_threads_exceptions_and_atomics_of_every_size_work(sonde, compiler):
    program = instrument(sonde, "access_atomics.cc", "-std=c++17", "-mcx16", "-Werror",
                         compiler=compiler)
    assert run(program).stdout == "right\n"
    assert "tsan" not in run("ldd", program).stdout
    profile = sonde.heap(program)
    assert profile.result.stdout == "right\n"
    # Each counter is set to zero, and then changed twice in each of 5001 rounds of 4 threads.
    written = {site["total_bytes"]: site["written_bytes"]
               for site in profile.report("--rank", "high-access")["heap"]["sites"]}
    assert {size: written[size] / size for size in (1, 2, 4, 8, 16)} == dict.fromkeys(
        (1, 2, 4, 8, 16), 1 + 2 * 5001 * 4)
