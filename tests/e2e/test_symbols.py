"""Names, lines and inlined calls are those that other tools find in the same binary."""

import json
import os
import re
import shutil
import struct
from pathlib import Path

import pytest

import binaries
from harness import PROGRAMS, run, timed, tool, untimed
from perf_files import perf_record, samples_at
from serving import serve_binaries

pytestmark = untimed

BUILDS = {
    "gcc": ("g++",),
    "gcc-dwarf-4-no-pie": ("g++", "-gdwarf-4", "-no-pie"),
    "gcc-lto": ("g++", "-flto"),
    "clang-lld-no-aranges": ("clang++", "-fuse-ld=lld", "-Wl,--build-id"),
    "clang-lld-lto-dwarf-4": ("clang++", "-fuse-ld=lld", "-Wl,--build-id", "-flto", "-gdwarf-4"),
}


def describe(sonde, start, binary, addresses):
    """For each address, (function, file, line) from the innermost call outwards."""
    server = serve_binaries(sonde, start, binary)
    base = binaries.segments(binary)[0].address
    frames = server.symbolicate(binaries.library_entry(binary), [at - base for at in addresses])
    server.stop()
    return [[(place.get("function"), os.path.normpath(place.get("file", "")), place.get("line", 0))
             for place in [*frame.get("inlines", []), frame]] for frame in frames]


def describe_with_llvm(binary, addresses):
    """The same, with mangled names."""
    output = run(tool("llvm-symbolizer"), "--output-style=JSON", "--no-demangle", "--obj", binary,
                 input="".join(f"{address:#x}\n" for address in addresses)).stdout
    return [[(place["FunctionName"], os.path.normpath(place["FileName"]), place["Line"])
             for place in json.loads(line)["Symbol"]] for line in output.splitlines()]


def demangled(names):
    names = sorted(names)
    output = run(tool("c++filt"), "--no-verbose", "--no-recurse-limit", input="\n".join(names))
    return dict(zip(names, output.stdout.splitlines()))


def is_same_name(ours, theirs):
    """Ours lacks the return type, which a function template's name starts with."""
    return theirs == ours or theirs.endswith(f" {ours}")


def check_against_llvm(sonde, start, binary):
    addresses = binaries.code_addresses(binary, 5000)
    expected = describe_with_llvm(binary, addresses)
    assert len(addresses) > 3000 and sum(len(places) > 2 for places in expected) > 1000
    # Several symbols may name one function, and any of them is right.
    symbols = binaries.functions(binary)
    start_of = {symbol.name: symbol.address for symbol in symbols}
    names_at = {}
    for symbol in symbols:
        names_at.setdefault(symbol.address, []).append(symbol.name)
    plain = demangled({name for places in expected for name, _, _ in places} | set(start_of))

    def agrees(ours, theirs):
        names = names_at.get(start_of.get(theirs[0]), [theirs[0]])
        return (any(is_same_name(ours[0], plain[name]) for name in names) and
                ours[2] == theirs[2] and (ours[1] == theirs[1] or theirs[2] == 0))

    found = describe(sonde, start, binary, addresses)
    wrong = [(hex(address), ours, theirs)
             for address, ours, theirs in zip(addresses, found, expected)
             if len(ours) != len(theirs) or not all(map(agrees, ours, theirs))]
    assert not wrong, f"{len(wrong)} of {len(addresses)} differ, such as {wrong[0]}"
    return {name for places in found for name, _, _ in places}


@pytest.mark.parametrize("name", BUILDS)
def test_cpp_equals_llvm_symbolizer(sonde, start, build, name):
    compiler, *flags = BUILDS[name]
    if "-fuse-ld=lld" in flags:
        tool("ld.lld")
    names = check_against_llvm(sonde, start, build("containers.cc", *flags, compiler=compiler))
    assert any(name.startswith("shop::tally<std::map<") for name in names)


def build_rust(directory, *flags):
    binary = directory / "words"
    result = run(tool("rustc"), "-O", "-g", *flags, PROGRAMS / "words.rs", "-o", binary,
                 status=None, env={**os.environ, "RUSTC_BOOTSTRAP": "1"})
    if result.returncode != 0:
        pytest.skip(f"rustc does not work here: {result.stderr[:200]}")
    return binary


@pytest.mark.parametrize("mangling, expected_name", [
    ("legacy", "words::Tally<K>::add"), ("v0", "<words::Tally<alloc::string::String>>::add")])
def test_rust_equals_llvm_symbolizer(sonde, start, directory, mangling, expected_name):
    binary = build_rust(directory, "-Zunstable-options", f"-Csymbol-mangling-version={mangling}")
    names = check_against_llvm(sonde, start, binary)
    assert expected_name in names
    assert not [name for name in names if re.search(r"^_[RZ]|::h[0-9a-f]{16}|\.llvm\.", name)]


@timed
def test_a_dwarf_recording_of_rust_has_its_inlined_calls(sonde, directory):
    profile = sonde.convert(perf_record(directory, "-e", "cpu-clock:u", "-F", 500, "--call-graph",
                                        "dwarf", build_rust(directory), 1_500_000))
    assert profile.share("words::main") > 0.9
    assert max(profile.json["shared"]["frameTable"]["inlineDepth"]) >= 3


def test_a_large_binary_that_is_not_pie(sonde, start, directory):
    """Its addresses and its offsets overlap, so that mixing them up still finds a function."""
    count = 600
    source = directory / "large.c"
    source.write_text("int main(void) {}\n" + "".join(
        f'void part_{n}(void) {{ __asm__(".fill 10000, 1, 0x90"); }}\n' for n in range(count)))
    binary = directory / "large"
    run(tool("gcc"), "-g", "-no-pie", source, "-o", binary)
    addresses = [symbol.address + symbol.size // 2 for symbol in binaries.functions(binary)]
    expected = run(tool("addr2line"), "-f", "-e", binary, *map(hex, addresses)).stdout.splitlines()
    assert [places[0][0] for places in describe(sonde, start, binary, addresses)] == expected[::2]
    profile = sonde.convert(samples_at(directory, binary, addresses))
    assert set(profile.functions()) == set(expected[::2])


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", ""),
    ("gcc", "-fcf-protection -Wl,-z,ibtplt"),
    ("gcc", "-Wl,-z,now"),
    ("gcc", "-fuse-ld=lld -Wl,--build-id"),
    ("gcc", "-fuse-ld=mold"),
    ("aarch64-linux-gnu-gcc", ""),
])
def test_plt_stubs_are_named_after_their_target(sonde, start, build, compiler, flags):
    for linker in re.findall(r"-fuse-ld=(\w+)", flags):
        tool(f"ld.{linker}")
    binary = build("library_calls.c", *flags.split(), compiler=compiler)
    listing = run(tool(compiler.replace("gcc", "objdump")), "-d", binary).stdout
    calls = re.findall(r"\t(?:call|bl)\s+(\w+) <(\w+)[@$]plt(?:got)?>", listing)
    stubs = {int(address, 16): f"{name}@plt" for address, name in calls}
    assert {"qsort@plt", "free@plt"} <= set(stubs.values())
    assert [places[0][0] for places in describe(sonde, start, binary, stubs)] == [*stubs.values()]


def test_an_address_outside_every_dynamic_symbol_takes_no_name(sonde, build, directory):
    full = build("spin.c", "-Wl,--export-dynamic-symbol=middle")
    stripped = directory / "stripped"
    run("strip", full, "-o", stripped)
    middle, outer = binaries.function(full, "middle"), binaries.function(full, "outer")
    addresses = [middle.address + middle.size - 1, outer.address, outer.address + outer.size - 1]
    profile = sonde.convert(samples_at(directory, stripped, addresses))
    counts = {name: entry["self_samples"] for name, entry in profile.functions().items()}
    assert counts == {"middle": 1, f"stripped+{outer.address:#x}": 2}
    assert "No symbols for part of stripped" in profile.summary


def test_dynamic_symbols_after_objcopy_has_removed_sections(sonde, build, directory):
    full = build("spin.c", "-Wl,--export-dynamic-symbol=middle")
    stripped = directory / "stripped"
    run(tool("objcopy"), "--strip-all", "-R", ".note.*", full, stripped)
    address = binaries.function(full, "middle").address
    assert list(sonde.convert(samples_at(directory, stripped, [address])).functions()) == ["middle"]


def test_bytes_that_are_not_utf8_in_a_symbol_and_a_path(sonde, build, directory):
    binary = directory / os.fsdecode(b"sp\xffin")
    run("objcopy", "--redefine-sym", os.fsdecode(b"hot=h\xffot"), build("spin.c"), binary)
    profile = sonde.record(binary, 100)
    assert profile.functions()["h\ufffdot"]["module"] == "sp\ufffdin"
    assert "h\ufffdot" in profile.json["shared"]["stringArray"]


@timed
def test_a_saved_profile_needs_no_binary(sonde, build, directory):
    binary = Path(shutil.copy(build("spin.c"), directory))
    profile = sonde.record(binary, 100)
    binary.unlink()
    assert profile.share("main", "outer", "middle", "hot", "burn_ms") > 0.8
    shared = profile.json["shared"]
    function = shared["funcTable"]["name"].index(shared["stringArray"].index("middle"))
    file = shared["sources"]["filename"][shared["funcTable"]["source"][function]]
    line = shared["frameTable"]["line"][shared["frameTable"]["func"].index(function)]
    source = Path(shared["stringArray"][file]).read_text().splitlines()
    assert source[line - 1].strip() == "hot(duration_ms);"


def test_a_binary_with_corrupt_section_headers_still_runs_and_is_reported(sonde, build, directory):
    binary = Path(shutil.copy(build("spin.c"), directory))
    content = bytearray(binary.read_bytes())
    struct.pack_into("<Q", content, 0x28, 1 << 40)  # where the section headers are
    binary.write_bytes(content)
    profile = sonde.record(binary, 100)
    assert profile.report()["functions"][0]["name"].startswith("spin+0x")
    assert re.search(r"No symbols for spin .*corrupt", profile.summary)
