"""Profiles that samply recorded on macOS and Windows get the names that llvm-symbolizer gives."""

import dataclasses
import json
import re
import shutil
import uuid
from pathlib import Path

import pytest

from harness import PROGRAMS, Profile, run, tool, untimed
from live import prose
from serving import load

pytestmark = untimed


@dataclasses.dataclass
class Built:
    binary: Path
    debug_file: Path
    library: dict  # as samply lists it
    base: int
    addresses: range  # from `base`


def llvm_tool(name):
    """Debian puts only some of them on PATH under their plain names."""
    return tool(str(Path(tool("clang")).resolve().with_name(name)))


def compile_for(target, directory, *flags):
    path = directory / f"{target}.o"
    run(tool("clang"), f"--target={target}", "-O2", "-g", "-fno-exceptions", *flags, "-c",
        PROGRAMS / "portable.cc", "-o", path)
    return path


def code_of(binary, base):
    sections = run(llvm_tool("llvm-objdump"), "-h", binary).stdout
    size, start = re.search(r"[._]text +(\w+) (\w+)", sections).groups()
    return range(int(start, 16) - base, int(start, 16) - base + int(size, 16))


def for_macos(directory, arch="arm64", *flags):
    binary = directory / "shop"
    run(llvm_tool("ld64.lld"), "-arch", arch, "-platform_version", "macos", "12", "12", "-e",
        "_begin", compile_for(f"{arch}-apple-macos12", directory, *flags), "-o", binary)
    run(llvm_tool("dsymutil"), binary)
    identity = run(llvm_tool("llvm-dwarfdump"), "--uuid", binary).stdout.split()[1].replace("-", "")
    library = {"name": "shop", "debugName": "shop", "path": "/Users/me/shop", "arch": arch,
               "debugPath": "/Users/me/shop", "breakpadId": f"{identity}0", "codeId": identity}
    return Built(binary, directory / "shop.dSYM", library, 1 << 32, code_of(binary, 1 << 32))


def for_windows(directory, with_pdb=True, *flags):
    binary = directory / "shop.exe"
    target, kind = ("msvc", "-gcodeview") if with_pdb else ("gnu", "-gdwarf")
    run(llvm_tool("lld-link"), "/debug" if with_pdb else "/debug:dwarf", "/entry:begin",
        "/subsystem:console", "/nodefaultlib", *([] if with_pdb else ["/lldmingw"]),
        compile_for(f"x86_64-windows-{target}", directory, kind, *flags), f"/out:{binary}")
    headers = run(llvm_tool("llvm-readobj"), "-h", "--coff-debug-directory", binary).stdout
    # Newer linkers give a file without a PDB no GUID, and newer readers print one in the usual way.
    found = re.search(r"PDBGUID: (?:\((.*)\)|(\S+))", headers)
    guid = (uuid.uuid4() if not found else uuid.UUID(found[2]) if found[2]
            else uuid.UUID(bytes_le=bytes.fromhex(found[1])))
    stamp = int(re.search(r"TimeDateStamp: .*\((\w+)\)", headers)[1], 16)
    size = int(re.search(r"SizeOfImage: (\d+)", headers)[1])
    name = "shop.pdb" if with_pdb else "shop.exe"
    library = {"name": "shop.exe", "debugName": name, "path": r"C:\work\shop.exe",
               "debugPath": rf"C:\work\{name}", "breakpadId": f"{guid.hex.upper()}1",
               "arch": "x86_64", "codeId": f"{stamp:08X}{size:x}"}
    base = int(re.search(r"ImageBase: (\w+)", headers)[1], 16)
    return Built(binary, directory / name, library, base, code_of(binary, base))


KINDS = {"dsym": for_macos, "dsym-x86_64": lambda directory: for_macos(directory, "x86_64"),
         "pdb": for_windows, "pe-with-dwarf": lambda directory: for_windows(directory, False)}


@pytest.fixture
def theirs(directory, session_directory):
    """Where the colleague has built it."""
    if not (session_directory / "sonde-llvm").exists():
        pytest.skip("sonde was built without llvm-dev")
    (directory / "theirs").mkdir()
    return directory / "theirs"


def samply_profile(sonde, built):
    """It has one sample at each address, and no names."""
    count = len(built.addresses)
    rows, nothing, zeros = list(range(count)), [None] * count, [0] * count
    thread = {
        "name": "shop", "pid": "7", "tid": "7", "isMainThread": True, "processName": "shop",
        "processStartupTime": 0, "registerTime": 0,
        "stringArray": ["shop", *map(hex, built.addresses)],
        "resourceTable": {"length": 1, "lib": [0], "name": [0], "type": [1], "host": [None]},
        "funcTable": {"length": count, "name": [row + 1 for row in rows], "resource": zeros,
                      "fileName": nothing, "isJS": [False] * count},
        "frameTable": {"length": count, "address": list(built.addresses), "func": rows,
                       "inlineDepth": zeros, "category": zeros, "nativeSymbol": nothing,
                       "line": nothing},
        "nativeSymbols": {"length": 0, "address": [], "functionSize": [], "libIndex": [],
                          "name": []},
        "stackTable": {"length": count, "frame": rows, "prefix": nothing},
        "samples": {"length": count, "stack": rows, "time": rows, "weight": [1] * count,
                    "weightType": "samples", "threadCPUDelta": [1000] * count},
        "markers": {"length": 0, "name": [], "data": [], "startTime": [], "endTime": [],
                    "phase": [], "category": []}}
    meta = {"preprocessedProfileVersion": 49, "product": "shop", "interval": 1, "startTime": 0,
            "symbolicated": False, "categories": [{"name": "User", "color": "yellow"}]}
    profile = Profile(sonde, sonde.directory / "profile.json")
    content = {"meta": meta, "libs": [built.library], "threads": [thread]}
    profile.path.write_text(json.dumps(content))
    return profile


def truth_of(built):
    """For each address that has a line: (function, file, line) for each call, outermost first."""
    lines = run(tool("llvm-symbolizer"), "--output-style=JSON", f"--obj={built.binary}",
                input="".join(f"{built.base + at:#x}\n" for at in built.addresses)).stdout
    calls = ([(call["FunctionName"], call["FileName"], call["Line"])
              for call in reversed(json.loads(line)["Symbol"])] for line in lines.splitlines())
    return {at: found for at, found in zip(built.addresses, calls) if found[-1][1]}


def served_calls(frame):
    return [(place["function"], place["file"], place.get("line", 0))
            for place in (frame, *reversed(frame.get("inlines", [])))]


def names_in(profile, *options):
    return {stack[1:] for stack in profile.stacks(*options)}


@pytest.mark.parametrize("kind", KINDS)
def test_names_lines_and_inlined_calls(sonde, start, theirs, kind):
    built = KINDS[kind](theirs)
    truth = truth_of(built)
    assert max(map(len, truth.values())) == 3 and len(truth) > 0.7 * len(built.addresses)
    profile = samply_profile(sonde, built)
    assert names_in(profile, "--symbol-dir", theirs) >= {
        tuple(function for function, _, _ in calls) for calls in truth.values()}
    server = load(sonde, start, profile.path, "--symbol-dir", theirs)
    frames = server.symbolicate(built.library, list(truth))
    assert dict(zip(truth, map(served_calls, frames))) == truth


@pytest.mark.parametrize("kind", ["dsym", "pdb"])
def test_the_debug_file_is_enough_beside_the_profile(sonde, theirs, kind):
    built = KINDS[kind](theirs)
    profile = samply_profile(sonde, built)
    whole = names_in(profile, "--symbol-dir", theirs)
    assert not any("fill" in name for stack in names_in(profile) for name in stack)
    shutil.move(built.debug_file, sonde.directory)
    assert names_in(profile) == whole


def test_a_symbol_store(sonde, theirs, directory):
    built = for_windows(theirs)
    place = directory / "store/shop.pdb" / built.library["breakpadId"]
    place.mkdir(parents=True)
    shutil.move(built.debug_file, place)
    assert ("begin",) in names_in(samply_profile(sonde, built), "--symbol-dir", directory / "store")


def test_a_universal_binary_without_a_dsym_gives_the_names_of_the_right_slice(sonde, theirs):
    slices = []
    for arch in ("x86_64", "arm64"):
        built = for_macos(theirs, arch)
        slices.append(built.binary.rename(theirs / arch))
    run(llvm_tool("llvm-lipo"), "-create", *slices, "-output", sonde.directory / "shop")
    assert names_in(samply_profile(sonde, built)) == {
        ("begin",), ("tidy()",), ("shop::Basket::fill(int, char const*)",)}


def summary_of(sonde, profile, theirs, **options):
    profile.summary = sonde("report", profile.path, "--summary", "--symbol-dir", theirs,
                            **options).stdout
    return prose(profile)


@pytest.mark.parametrize("build, argument", [(for_macos, "arm64"), (for_windows, True)])
def test_another_build_gives_no_names(sonde, theirs, build, argument):
    profile = samply_profile(sonde, build(theirs, argument))
    build(theirs, argument, "-O0")
    summary = summary_of(sonde, profile, theirs)
    assert "is a different build" in summary and "fill" not in summary


def test_a_damaged_pdb_is_named(sonde, theirs):
    built = for_windows(theirs)
    built.debug_file.write_bytes(built.debug_file.read_bytes()[:9000])
    assert "shop.pdb is corrupt" in summary_of(sonde, samply_profile(sonde, built), theirs)


def test_without_llvm_it_says_what_to_install(sonde, theirs, directory):
    profile = samply_profile(sonde, for_macos(theirs))
    helper = sonde.path.with_name("sonde-llvm")
    sonde.path = Path(shutil.copy(sonde.path, directory))
    assert "install llvm-dev" in summary_of(sonde, profile, theirs)
    assert "LLVM" not in run("ldd", sonde.path).stdout
    needed = re.search(r"libLLVM\S+", run("ldd", helper).stdout)[0]
    run(tool("patchelf"), "--replace-needed", needed, "libLLVM-99.so.1", "--output",
        directory / "sonde-llvm", helper)
    (directory / "sonde-llvm").chmod(0o755)
    assert "install the package libllvm99" in summary_of(sonde, profile, theirs)
