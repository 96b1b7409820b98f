"""`cmake --install` gives a tree that works wherever it is moved to, and so do the packages."""

import os
import re
import shutil

import pytest

from conftest import open_directory
from harness import (BUILT_SONDE, PROGRAMS, ROOT, SANITIZER, UNPRIVILEGED, Sonde, run, timed, tool,
                     untimed)

pytestmark = [untimed, pytest.mark.skipif(
    bool(SANITIZER) or not (BUILT_SONDE.parent / "cmake_install.cmake").exists(),
    reason="this sonde is not of an ordinary build")]

USER_OF_HEADER = """#include <sonde/dhat.h>
int main(void) { ad_hoc_event(40); ad_hoc_event(2); }
"""


@pytest.fixture(scope="module")
def prefix():
    with open_directory() as path:
        run(tool("cmake"), "--install", BUILT_SONDE.parent, "--prefix", path / "first")
        yield (path / "first").rename(path / "moved")


@pytest.fixture
def installed(prefix, sonde):
    (sonde.directory / "link").symlink_to(prefix / "bin" / "sonde")
    return Sonde(sonde.directory / "link", sonde.directory)


def events_counted_in(installed, program):
    profile = installed.heap("--mode", "ad-hoc", program, prefix=UNPRIVILEGED)
    return sum(profile.stacks().values())


def test_the_agent_and_the_access_runtime_are_found(installed, prefix):
    installed("cc", "gcc", "-O2", "-pthread", f"-I{prefix}/include", PROGRAMS / "access_sites.c",
              "-o", "program")
    profile = installed.heap("./program", prefix=UNPRIVILEGED)
    assert sum(profile.stacks("--weight", "writes").values()) > 0


def test_cmake_finds_the_header_and_the_program(installed, prefix, directory):
    (directory / "main.c").write_text(USER_OF_HEADER)
    (directory / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.22)
        project(user C)
        find_package(sonde 0.1 REQUIRED)
        add_executable(user main.c)
        target_link_libraries(user PRIVATE sonde::dhat)
        add_custom_target(version ALL sonde::sonde --version)""")
    run("cmake", "-S.", "-Bbuild", "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=directory)
    assert installed("--version").stdout in run("cmake", "--build", "build", cwd=directory).stdout
    assert events_counted_in(installed, "build/user") == 42


def test_pkg_config_finds_the_header_and_the_version(installed, prefix, directory, monkeypatch):
    monkeypatch.setenv("PKG_CONFIG_PATH", str(prefix / "share" / "pkgconfig"))
    (directory / "main.c").write_text(USER_OF_HEADER)
    flags = run(tool("pkg-config"), "--cflags", "--libs", "sonde").stdout.split()
    run("gcc", "main.c", *flags, cwd=directory)
    assert events_counted_in(installed, "./a.out") == 42
    version = run("pkg-config", "--modversion", "sonde").stdout
    assert re.fullmatch(r"\d+\.\d+\.\d+\n", version)
    assert installed("--version").stdout == f"sonde {version}"


@pytest.mark.parametrize("path, words", [
    ("man/man1/sonde.1", ["help", "--format", "man"]),
    ("bash-completion/completions/sonde", ["completions", "bash"]),
    ("zsh/site-functions/_sonde", ["completions", "zsh"]),
    ("fish/vendor_completions.d/sonde.fish", ["completions", "fish"]),
])
def test_the_manual_and_the_completions_are_where_they_are_looked_for(installed, prefix, path,
                                                                      words):
    assert (prefix / "share" / path).read_text() == installed(*words).stdout


@pytest.mark.parametrize("name", ["libsonde-agent.so", "libsonde-sampler.so", "sigwitness",
                                  "launcher"])
def test_what_runs_on_the_systems_glibc_asks_for_none_after_2_28(installed, name):
    headers = run(tool("objdump"), "-p", BUILT_SONDE.parent / name).stdout
    assert set(re.findall(r"NEEDED +(\S+)", headers)) <= {"libc.so.6"}
    assert [version for version in re.findall(r" GLIBC_(\S+)", headers)
            if not re.fullmatch(r"2\.(\d|1\d|2[0-8])(\.\d)?", version)] == []


@timed
def test_the_packages(directory):
    for name in ("dpkg-shlibdeps", "patchelf"):
        tool(name)
    run(ROOT / "packaging" / "build-packages", BUILT_SONDE.parent, directory / "packages")
    deb, tarball = (next((directory / "packages").glob(name)) for name in ("*.deb", "*.tar.gz"))
    depends = run("dpkg-deb", "--field", deb, "Depends").stdout
    assert "libdw1" in depends and "libcpp-httplib" in depends and "-dev" not in depends

    shutil.unpack_archive(tarball, directory)
    tree = next(directory.glob("sonde-*"))
    listing = run("ldd", tree / "libexec/sonde").stdout
    libraries = dict(re.findall(r"(lib[\w+-]+)\S* => (\S+)", listing))
    assert libraries["libdw"].startswith(str(tree)) and libraries["libbz2"].startswith(str(tree))
    assert not libraries["libc"].startswith(str(tree))
    example = shutil.copy(BUILT_SONDE.parent / "word_count", directory)
    script = shutil.copy(ROOT / "packaging" / "try-installed", directory)
    run(*UNPRIVILEGED, script, tree, example, env={**os.environ, "HOME": str(directory)})
