"""However debug information is packed, and wherever it is kept, the answers are the same."""

import random
import re
import shutil
from pathlib import Path

import pytest

import binaries
from harness import PROGRAMS, run, timed, tool, untimed
from perf_files import perf_record, samples_at

pytestmark = untimed


def import_samples(sonde, binary, addresses, *options, **mapping):
    return sonde.convert(*options, samples_at(sonde.directory, binary, addresses, **mapping))


def places(profile):
    """(address, depth, function, file, line) for each frame."""
    shared = profile.json["shared"]
    frames, functions, strings = shared["frameTable"], shared["funcTable"], shared["stringArray"]
    files = dict(enumerate(strings[name] for name in shared["sources"]["filename"]))
    return sorted(
        (address, depth, strings[functions["name"][function]],
         files.get(functions["source"][function]), line)
        for address, depth, function, line in zip(
            frames["address"], frames["inlineDepth"], frames["func"], frames["line"]))


class Subject:
    """A copy of a program to repack, and what it gave before."""

    def __init__(self, sonde, original):
        self.sonde = sonde
        self.original = original
        self.binary = sonde.directory / "bin" / original.name
        self.binary.parent.mkdir()
        shutil.copy(original, self.binary)
        self.addresses = binaries.code_addresses(original, 1000)
        self.expected = places(self.profile())
        assert any(depth > 0 for _, depth, *_ in self.expected)

    def profile(self, *options):
        return import_samples(self.sonde, self.binary, self.addresses, *options)

    def check(self, *options):
        profile = self.profile(*options)
        assert places(profile) == self.expected
        assert "ymbols" not in profile.summary

    def move_debug_info_to(self, path, *link):
        path.parent.mkdir(parents=True, exist_ok=True)
        run("objcopy", "--only-keep-debug", self.binary, path)
        run("objcopy", "--strip-all", *link, self.binary)


@pytest.fixture
def spin(sonde, build):
    return Subject(sonde, build("spin.c"))


@pytest.mark.parametrize("method", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_sections(spin, method):
    if run("objcopy", f"--compress-debug-sections={method}", spin.binary, status=None).returncode:
        pytest.skip(f"objcopy has no {method}")
    assert spin.binary.stat().st_size < spin.original.stat().st_size
    spin.check()


@pytest.mark.parametrize("folder", [".", ".debug"])
def test_a_debug_link_is_followed_only_if_its_crc_matches(sonde, build, folder):
    subject = Subject(sonde, build("spin.c", "-Wl,--build-id=none"))
    debug_file = subject.binary.parent / folder / "any-name"
    subject.move_debug_info_to(debug_file, f"--add-gnu-debuglink={debug_file}")
    subject.check()
    debug_file.write_bytes(debug_file.read_bytes() + b"\0")
    assert "hot" not in subject.profile().functions()


@pytest.mark.parametrize("layout", ["spin.debug", "spin.dbg", "spin", ".build-id/{}/{}.debug"])
def test_symbol_dir(spin, directory, layout):
    identity = binaries.build_id(spin.binary)
    spin.move_debug_info_to(directory / "symbols" / layout.format(identity[:2], identity[2:]))
    assert "hot" not in spin.profile().functions()
    spin.check("--symbol-dir", directory / "symbols")


@pytest.mark.parametrize("linker", ["bfd", "lld", "mold"])
def test_a_debug_file_is_enough_when_the_binary_is_gone(sonde, build, directory, linker):
    tool(f"ld.{linker}")
    subject = Subject(sonde, build("spin.c", f"-fuse-ld={linker}", "-Wl,--build-id"))
    recording = samples_at(directory, subject.binary, subject.addresses)
    subject.move_debug_info_to(directory / "symbols" / "spin.debug")
    subject.binary.unlink()
    assert places(sonde.convert("--symbol-dir", "symbols", recording)) == subject.expected


def test_a_debug_file_of_another_build_is_refused(spin, build):
    run("strip", spin.binary)
    profile = spin.profile("--symbol-dir", build("spin.c", "-no-pie").parent)
    assert "hot" not in profile.functions()
    assert "No symbols for spin" in profile.summary


def test_simpleperf_binary_cache(spin, directory):
    cached = directory / "binary_cache" / "data" / "app" / "spin"
    cached.parent.mkdir(parents=True)
    shutil.copy(spin.binary, cached)
    profile = import_samples(spin.sonde, spin.binary, spin.addresses, "--simpleperf-binary-cache",
                             directory / "binary_cache", path="/data/app/spin", host="phone")
    assert places(profile) == spin.expected


def test_perfs_cache_stands_in_for_a_deleted_binary(spin, directory):
    cache = directory / "perf-cache"
    run(tool("perf"), "--buildid-dir", cache, "buildid-cache", "--add", spin.binary)
    recording = samples_at(directory, spin.binary, spin.addresses)
    spin.binary.unlink()
    assert places(spin.sonde.convert(recording)) == spin.expected
    shutil.rmtree(cache)
    assert "hot" not in spin.sonde.convert(recording).functions()


@timed
def test_an_installed_debug_package_needs_no_option(sonde, build):
    binary = build("library_calls.c")
    identity = binaries.build_id(re.search(r"/\S+/libc\.so\.6", run("ldd", binary).stdout)[0])
    if not Path(f"/usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug").exists():
        pytest.skip("the C library's debug package is not installed")
    profile = sonde.record(binary)
    internal = [name for name in profile.functions() if re.match("msort_with_tmp|introsort", name)]
    assert internal and "No symbols for libc" not in profile.summary


def test_mini_debug_info_gives_the_names(spin, directory):
    packed = directory / "mini"
    run("objcopy", "--only-keep-debug", spin.binary, packed)
    run("objcopy", "--strip-debug", packed)
    run(tool("xz"), packed)
    run("objcopy", "--strip-all", f"--add-section=.gnu_debugdata={packed}.xz", spin.binary)
    names = [place[:3] for place in spin.expected if place[1] == 0]
    assert [place[:3] for place in places(spin.profile())] == names


@pytest.mark.parametrize("options", [[], ["--dwarf-5"]], ids=["gnu", "dwarf-5"])
def test_dwz(sonde, build, options):
    subject = Subject(sonde, build("containers.cc"))
    home = subject.binary.parent
    shutil.copy(subject.binary, home / "twin")
    run(tool("dwz"), *options, "-m", "common.debug", subject.binary.name, "twin", cwd=home)
    subject.check()
    for path in (subject.binary, home / "common.debug"):
        run("objcopy", "--compress-debug-sections=zlib", path)
    subject.check()
    (home / "common.debug").unlink()
    assert "its dwz file was not found" in subject.profile().summary


def test_the_dwz_file_of_another_build_is_refused(sonde, build):
    subject = Subject(sonde, build("containers.cc"))
    home = subject.binary.parent
    for name, original in [("twin", subject.binary), ("one", build("containers.cc", "-gdwarf-4")),
                           ("two", build("containers.cc", "-gdwarf-4"))]:
        shutil.copy(original, home / name)
    run(tool("dwz"), "-m", home / "common.debug", subject.binary, home / "twin")
    run(tool("dwz"), "-m", home / "common.debug", home / "one", home / "two")
    profile = subject.profile()
    assert set(profile.functions()) <= {"[inlined]", *(place[2] for place in subject.expected)}
    assert "its dwz file was not found" in profile.summary


def build_split(directory, compiler, *flags):
    home = directory / "bin"
    run(tool(compiler), "-O2", "-g", "-gsplit-dwarf", *flags, "-c", PROGRAMS / "spin.c", cwd=home)
    run(compiler, *flags, "spin.o", "-o", "spin", cwd=home)


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-gdwarf-5"), ("gcc", "-gdwarf-4"), ("clang", "-gdwarf-5"), ("gcc", "-gz")])
def test_split_dwarf(sonde, build, directory, compiler, flags):
    subject = Subject(sonde, build("spin.c", flags, compiler=compiler))
    build_split(directory, compiler, flags)
    subject.check()
    (directory / "bin" / "spin.dwo").unlink()
    profile = subject.profile()
    assert "hot" in profile.functions()
    assert "its .dwo files were not found" in profile.summary


def test_a_dwarf_package_is_read_or_else_the_summary_says_so(sonde, build, directory):
    subject = Subject(sonde, build("spin.c", "-gdwarf-5", compiler="clang"))
    build_split(directory, "clang")
    run(tool("llvm-dwp"), "spin.dwo", "-o", "spin.dwp", cwd=directory / "bin")
    (directory / "bin" / "spin.dwo").unlink()
    profile = subject.profile()
    if places(profile) != subject.expected:
        assert "inlined calls are missing, since reading a .dwp" in profile.summary
        assert "hot" in profile.functions()
        assert any(line for *_, line in places(profile))


@timed
def test_a_binary_without_a_build_id_is_named_while_it_is_the_same_file(sonde, build, directory):
    binary = Path(shutil.copy(build("spin.c", "-Wl,--build-id=none"), directory))
    recording = perf_record(directory, "-e", "cpu-clock:u", binary, 100)
    assert sonde.convert(recording).share("hot", "burn_ms") > 0.8
    Path(shutil.copy(build("shares.c", "-Wl,--build-id=none"), directory)).replace(binary)
    profile = sonde.convert(recording)
    assert profile.report()["functions"][0]["name"].startswith("spin+0x")
    assert "a different build" in profile.summary


@pytest.mark.parametrize("name", [".debug_info", ".debug_abbrev", ".debug_line"])
def test_unreadable_debug_information_is_reported(spin, name):
    section = binaries.sections(spin.binary)[name]
    with spin.binary.open("r+b") as file:
        file.seek(section.offset)
        file.write(b"\xee" * section.size)
    profile = spin.profile()
    assert "hot" in profile.functions()
    assert re.search("Symbols are incomplete for spin.*corrupt", profile.summary)


@pytest.mark.parametrize("flags", [(), ("-gz",)], ids=["plain", "compressed"])
def test_random_damage_to_a_binary_loses_no_sample(sonde, build, directory, flags):
    subject = Subject(sonde, build("containers.cc" if not flags else "spin.c", *flags))
    recording = samples_at(directory, subject.binary, subject.addresses)
    content = subject.binary.read_bytes()
    regions = [(section.offset, section.size)
               for name, section in binaries.sections(subject.binary).items()
               if re.match(r"\.(debug|symtab|strtab|shstrtab|eh_frame|rela)", name)]
    regions += [(0, 1024), (len(content) - 2048, 2048)]  # the headers
    for seed in range(100):
        chance = random.Random(seed)
        damaged = bytearray(content)
        offset, size = chance.choice(regions)
        for _ in range(chance.choice([1, 10, 200])):
            damaged[offset + chance.randrange(size)] = chance.choice([0, 255, *chance.randbytes(2)])
        subject.binary.write_bytes(damaged)
        result = sonde("report", recording, "--json", "--top", 1, status=None)
        assert result.returncode == 0, (seed, result.stderr)
        assert re.search(rf'"samples": ?{len(subject.addresses)},', result.stdout), seed
