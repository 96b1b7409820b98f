"""The methods of .NET, compiled just in time or ahead of it, with no flag."""

import functools
import json
import os
import re
import shutil
import struct

import pytest

from harness import PROGRAMS, TESTS_ALL_RUNTIMES, peer, run
from live import PIPES, attach, reach_gate, whole_share
from runtimes import FAST, POLL, check_callers, check_split, line_of
from waiting import total_under, waiting_section

SPLIT = ("Cases.Split", ["Cases.Sixty", "Cases.Thirty", "Cases.Ten"])
LIBRARIES = ["Private.CoreLib", "Runtime", "Console", "Threading", "Collections"]


class DotNet:
    def __init__(self, version, directory):
        self.path = peer(f"dotnet{version}/lib/dotnet/dotnet", (version,))
        self.version = version
        self.directory = directory

    def compiler_command(self, output):
        framework = next(self.path.parent.glob("shared/Microsoft.NETCore.App/*"))
        return [self.path, next(self.path.parent.glob("sdk/*/Roslyn/bincore/csc.dll")), "-nologo",
                "-optimize", "-debug:portable", f"-out:{output}", PROGRAMS / "Cases.cs",
                *(f"-r:{framework}/System.{name}.dll" for name in LIBRARIES)]

    @functools.cached_property
    def cases(self):
        self.directory.mkdir()
        run(*self.compiler_command(self.directory / "Cases.dll"))
        framework = {"name": "Microsoft.NETCore.App", "version": f"{self.version}.0.0"}
        (self.directory / "Cases.runtimeconfig.json").write_text(
            json.dumps({"runtimeOptions": {"framework": framework}}))
        return [self.path, self.directory / "Cases.dll"]


@pytest.fixture(scope="module", params=[8, 9, 10] if TESTS_ALL_RUNTIMES else [10])
def dotnet(request, session_directory):
    return DotNet(request.param, session_directory / f"dotnet-cases-{request.param}")


@pytest.mark.parametrize("options", [FAST, POLL], ids=["perf", "poll"])
def test_known_shares(sonde, dotnet, options):
    profile = sonde.record(*options, *dotnet.cases, "split", 2)
    check_split(profile, *SPLIT)
    line = line_of("Cases.cs", "line of sixty")
    assert re.search(rf"\nCPU\n.* Cases.Sixty +Cases.cs:{line} +from Cases.Split", profile.summary)
    assert "network" not in profile.summary and "corrupt" not in profile.summary


def test_no_stack_is_impossible(sonde, dotnet):
    check_callers(sonde.record(*FAST, *dotnet.cases, "alternate", 2), "Cases.Main", {
        "Cases.Alternate": "Cases.Main", "Cases.Left": "Cases.Alternate",
        "Cases.LeftLeaf": "Cases.Left", "__cbrt": "Cases.LeftLeaf",
        "Cases.Right": "Cases.Alternate", "Cases.RightLeaf": "Cases.Right"}, "__cbrt")


def test_attached(sonde, start, dotnet):
    program = reach_gate(start(*dotnet.cases, "split", 2, **PIPES))
    check_split(attach(sonde, start, "-p", program.pid).finish(), *SPLIT)
    assert program.wait() == 0


def test_a_lock(sonde, dotnet):
    waits = waiting_section(sonde.record(*dotnet.cases, "monitor", 1))
    assert re.search(r"^  lock .* Cases.Handle .*\n.* slept in .*Cases.Refresh", waits, re.M), waits


def test_the_pdb_of_another_build_is_not_used(sonde, dotnet, directory):
    copy = shutil.copytree(dotnet.cases[1].parent, directory / "copy")
    run(*dotnet.compiler_command(directory / "Other.dll"), "-optimize-")
    shutil.copy(directory / "Other.pdb", copy / "Cases.pdb")
    sixty = sonde.record(dotnet.path, copy / "Cases.dll", "split", 1).functions()["Cases.Sixty"]
    assert sixty["file"] is None


def names_in_jitdump(data):
    at = 40
    while at < len(data):
        signature = data[at + 56:data.index(b"\0", at + 56)].decode()
        at += struct.unpack_from("<I", data, at + 4)[0]
        owner, _, method = signature.partition("::")
        owner = re.sub(r"`\d+|\[.*", "", owner.rpartition("] ")[2]).replace("+", ".")
        yield f"{owner}.{method.partition('(')[0]}"


def jitdump_settings(directory):
    """Without the last, .NET 10 soon stops writing."""
    return {**os.environ, "DOTNET_PerfMapEnabled": "1", "DOTNET_PerfMapJitDumpPath": str(directory),
            "DOTNET_PerfMapStubGranularity": "2"}


def test_the_names_in_its_compiler_are_those_that_the_runtime_gives(sonde, dotnet, directory):
    profile = sonde.record(*dotnet.compiler_command("x.dll"), env=jitdump_settings(directory))
    known = set(names_in_jitdump(next(directory.glob("jit-*.dump")).read_bytes()))
    names = {entry["name"] for entry in profile.report("--top", 0)["functions"]
             if entry["module"] == "[dotnet]" and "." in entry["name"]}
    # Its jitdump lacks an odd method, such as ModuleHandle.ResolveType.
    assert len(names) > 500 and len(names - known) <= 5, names - known
    stacks = profile.stacks()
    assert total_under(stacks, "[unnamed JIT code]") < 0.02 * sum(stacks.values())
    assert whole_share(profile) >= 0.97


def test_precompiled_methods_are_named_from_a_jitdump_too(sonde, dotnet, directory):
    settings = {**jitdump_settings(directory), "DOTNET_TieredCompilation": "0"}
    profile = sonde.record("--native-only", *dotnet.cases, "sort", 1, env=settings)
    assert profile.share("System.Collections.Generic.List.Sort") > 0.5
    assert "corrupt" not in profile.summary
