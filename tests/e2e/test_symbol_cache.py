"""Names are the same whether the cache is empty, filled, damaged or out of reach."""

import bisect
import random
import struct
from pathlib import Path

import pytest

import binaries
from harness import needs_root, run, untimed
from perf_files import MMAP_RECORD, SAMPLE_RECORD, PerfFile, padded, samples_at, words
from test_debug_files import places

pytestmark = untimed

IN_KERNEL = 1


def places_with_each_cache(sonde, monkeypatch, recording, kind):
    """They must all be equal. `kind` starts the name of the entry that the import should make."""
    home = sonde.directory / "own-cache"
    monkeypatch.setenv("XDG_CACHE_HOME", str(home))
    cold = places(sonde.convert(recording))
    entry, = home.glob(f"sonde/symbols/{kind}*")
    content, inode = entry.read_bytes(), entry.stat().st_ino
    assert entry.stat().st_mode & 0o077 == 0
    assert places(sonde.convert(recording)) == cold and entry.stat().st_ino == inode

    entry.write_bytes(content.replace(b"e", b"o"))
    assert places(sonde.convert(recording)) == cold and entry.read_bytes() == content
    monkeypatch.setenv("XDG_CACHE_HOME", "/dev/null")
    assert places(sonde.convert(recording)) == cold
    return cold


def test_compressed_debug_information(sonde, monkeypatch):
    libc = Path(run("gcc", "-print-file-name=libc.so.6").stdout.strip()).resolve()
    identity = binaries.build_id(libc)
    debug_file = Path(f"/usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug")
    if not debug_file.exists():
        pytest.skip("libc's debug information is not installed")
    recording = samples_at(sonde.directory, libc, binaries.code_addresses(debug_file, 300))
    found = places_with_each_cache(sonde, monkeypatch, recording, "dwarf")
    assert sum(bool(line) for *_, line in found) > 250


def kernel_code_symbols():
    """The names at each address, and the start and the end of the kernel's own code."""
    names, addresses = {}, {}
    for line in Path("/proc/kallsyms").read_text().splitlines():
        address, kind, name = line.split()[:3]
        addresses[name] = int(address, 16)
        if kind in "tTwW":
            names.setdefault(int(address, 16), []).append(name)
    if not addresses.get("_text"):
        pytest.skip("the kernel hides its addresses")
    return names, addresses["_text"], addresses["_etext"]


@needs_root
def test_kernel_names_are_those_of_kallsyms(sonde, monkeypatch):
    names, start, end = kernel_code_symbols()
    starts = sorted(names)
    functions = [address for address in starts if start <= address < end]
    # First and last bytes, and the last symbol of all, which may be a module's.
    chosen = {start, starts[-1]} | {
        address for function in random.Random(1).sample(functions[1:], 500)
        for address in (function, function + 1)} | {
        later - 1 for earlier, later in zip(functions[::200], functions[1::200])
        if later - earlier < 4096}
    recording = PerfFile(Path("/proc/sys/kernel/hostname").read_text().strip())
    recording.add(MMAP_RECORD, struct.pack("<ii", -1, 0) + words(start, end - start, start)
                  + padded("[kernel.kallsyms]_text"), IN_KERNEL)
    recording.name("program")
    kernel_context = 2**64 - 128
    for address in chosen:
        recording.add(SAMPLE_RECORD, words(address) + recording.task()
                      + words(recording.time_ns, 1, 2, kernel_context, address), IN_KERNEL)

    path = recording.write(sonde.directory / "kernel.data")
    found = places_with_each_cache(sonde, monkeypatch, path, "kallsyms")
    assert len(found) == len(chosen)
    for offset, _, function, *_ in found:
        assert function in names[starts[bisect.bisect(starts, start + offset) - 1]]
