"""samply's own profiles can be read, and our ids and answers are those that samply gives."""

import json
import random
import shutil
from pathlib import Path

import pytest

import binaries
from harness import PROGRAMS, Profile, one_line, peer, timed, untimed
from perf_files import samply_import
from serving import Server, load

pytestmark = untimed


@pytest.fixture
def binary(build, directory):
    return Path(shutil.copy(build("spin.c"), directory))


@pytest.fixture
def theirs(sonde, binary, directory):
    return Profile(sonde, samply_import(directory, binary))


def as_format_66(profile):
    """The tables of the one thread with samples become shared, and stacks count backwards."""
    thread = max(profile["threads"], key=lambda thread: thread["samples"]["length"])
    shared = {name: thread.pop(name) for name in (
        "stringArray", "frameTable", "funcTable", "stackTable", "resourceTable", "nativeSymbols")}
    stacks, samples = shared["stackTable"], thread["samples"]
    shared["stackTable"] = {
        "length": stacks["length"], "frame": stacks["frame"],
        "prefixOffset": [0 if prefix is None else row - prefix
                         for row, prefix in enumerate(stacks["prefix"])]}
    shared["funcTable"]["source"] = shared["funcTable"].pop("fileName")
    shared["sources"] = {"length": 0, "id": [], "filename": []}
    times = samples.pop("time")
    samples["timeDeltas"] = [time - before for before, time in zip([0, *times], times)]
    return {**profile, "meta": {**profile["meta"], "preprocessedProfileVersion": 66},
            "shared": shared, "threads": [thread]}


@timed
def test_report_symbolicates_formats_49_and_66(sonde, theirs, directory):
    content = json.loads(theirs.path.read_text())
    assert content["meta"]["preprocessedProfileVersion"] == 49
    assert theirs.share("main", "outer", "middle", "hot", "burn_ms") > 0.8
    ours = sonde.convert(directory / "perf.data")
    assert theirs.functions()["hot"]["total_samples"] == pytest.approx(
        ours.functions()["hot"]["total_samples"], abs=3)
    newer = Profile(sonde, directory / "newer.json")
    newer.path.write_text(json.dumps(as_format_66(content)))
    assert newer.stacks() == theirs.stacks()
    assert sonde.convert(newer.path).stacks() == theirs.stacks()


@timed
def test_the_sidecar_names_a_deleted_binary(sonde, start, theirs, binary, directory):
    content = json.loads(theirs.path.read_text())
    symbols = binaries.functions(binary)
    addresses = {at for thread in content["threads"] for at in thread["frameTable"]["address"]}
    theirs.path.with_suffix(".syms.json").write_text(json.dumps({
        "string_table": [symbol.name for symbol in symbols],
        "data": [{
            "debug_name": "spin", "code_id": binaries.build_id(binary),
            "symbol_table": [{"rva": symbol.address, "size": symbol.size, "symbol": row}
                             for row, symbol in enumerate(symbols)],
            "known_addresses": [[at, row] for row, symbol in enumerate(symbols)
                                for at in addresses if 0 <= at - symbol.address < symbol.size]}]}))
    binary.unlink()
    shutil.rmtree(directory / "perf-cache", ignore_errors=True)
    assert theirs.share("main", "outer", "middle", "hot") > 0.8
    server = load(sonde, start, theirs.path)
    served = Profile(sonde, directory / "served.json.gz")
    served.path.write_bytes(server.request("GET", f"{server.prefix}/profile.json").body)
    assert served.json["meta"]["symbolicated"] and "middle" in served.json["shared"]["stringArray"]


@pytest.mark.parametrize("flag", ["--build-id", "--build-id=none", "--build-id=0x0102030405060708"])
def test_library_ids_equal_samplys(sonde, build, directory, flag):
    path = samply_import(directory, build("spin.c", f"-Wl,{flag}"))

    def ids(profile):
        return {lib["debugName"]: (lib["breakpadId"], lib["codeId"]) for lib in profile["libs"]
                if lib["debugName"] in ("spin", "libc.so.6")}

    expected = ids(json.loads(path.read_text()))
    assert len(expected) == 2 and ids(sonde.convert(directory / "perf.data").json) == expected


def test_answers_equal_samplys(sonde, start, theirs, binary):
    servers = [load(sonde, start, theirs.path),
               Server(start, peer("samply/bin/samply"), "load", "-n", "-P", "3300+", theirs.path)]
    library = binaries.library_entry(binary)
    hot = binaries.function(binary, "hot")
    ours, expected = (server.symbolicate(library, range(hot.address, hot.address + hot.size))
                      for server in servers)
    assert ours == expected and any("inlines" in frame for frame in ours)

    module = {"debugName": "spin", "debugId": library["breakpadId"]}
    request = {**module, "moduleOffset": hex(hot.address), "file": str(PROGRAMS / "spin.c")}
    ours, expected = (server.post("/source/v1", request) for server in servers)
    assert ours == expected and "source" in ours

    request = {**module, "startAddress": hex(hot.address), "size": hex(hot.size)}
    ours, expected = (server.post("/asm/v1", request) for server in servers)
    for key in ("startAddress", "size", "arch"):
        assert ours[key] == expected[key]
    assert ours["syntax"][0] == expected["syntax"][0]
    assert [row[0] for row in ours["instructions"]] == [row[0] for row in expected["instructions"]]


def damage(value, chance):
    """Replaces one value, somewhere inside `value`."""
    while True:
        key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if not isinstance(value[key], (dict, list)) or not value[key] or chance.random() < 0.1:
            value[key] = chance.choice([None, -1, -7, 0, 2**31, 2**63, 1e300, "text", [], {}])
            return
        value = value[key]


@pytest.mark.parametrize("whose", ["samply", "sonde"])
def test_random_damage_to_a_profile_never_crashes(sonde, theirs, directory, whose):
    text = (theirs.path.read_text() if whose == "samply" else
            json.dumps(sonde.convert(directory / "perf.data").json))
    for seed in range(150):
        content = json.loads(text)
        content["libs"] = [{**lib, "codeId": "00" * 20} for lib in content["libs"]]  # for speed
        chance = random.Random(seed)
        damage(content[chance.choice([key for key in ("meta", "threads", "shared", "sonde")
                                      if key in content])], chance)
        (directory / "damaged.json").write_text(json.dumps(content))
        result = sonde("import", "-s", "damaged.json", status=None)
        assert result.returncode in (0, 1), (seed, result.stderr)
        if result.returncode == 1:
            assert "damaged.json" in one_line(result.stderr), seed
