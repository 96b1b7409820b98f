"""Symbols from Breakpad files and from debuginfod. Every server here is on loopback."""

import os
import shutil
import socket
import subprocess
import threading
import time
from pathlib import Path

import pytest

import binaries
from harness import run, tool, untimed, wait_until
from perf_files import LOAD_BIAS, PerfFile
from serving import file_server, serve_binaries

pytestmark = untimed


class Stripped:
    """A stripped program with one sample, in `hot`, and a library that has no samples."""

    def __init__(self, directory, build):
        self.full = build("spin.c")
        self.binary = directory / "bin" / "spin"
        self.binary.parent.mkdir()
        run("strip", self.full, "-o", self.binary)
        self.hot = binaries.function(self.full, "hot")
        recording = PerfFile()
        recording.map(self.binary)
        recording.map(build("shares.c"), bias=2 * LOAD_BIAS, path="/nowhere/unsampled")
        recording.sample(LOAD_BIAS + self.hot.address + 4)
        self.recording = recording.write(directory / "made.data")

    def write_sym_file(self, root, *more_lines, newline="\n", identity=None):
        own_identity = binaries.debug_id(self.full)
        start = self.hot.address
        lines = [f"MODULE Linux x86_64 {identity or own_identity} spin", "INFO CODE_ID 00",
                 "FILE 0 src/a b.c", "FILE 1 src/inner.h", "INLINE_ORIGIN 0 inner(int, char)",
                 f"FUNC m {start:x} 20 0 from_sym(long, long)", f"INLINE 0 7 0 0 {start + 4:x} 4",
                 *more_lines, f"{start:x} 4 6 0", f"{start + 4:x} 4 33 1", "",
                 f"PUBLIC {start + 0x40:x} 0 public_name", "STACK CFI INIT 1000 20 .cfa: $rsp 8 +"]
        path = root / "spin" / own_identity / "spin.sym"
        path.parent.mkdir(parents=True)
        path.write_bytes(newline.join(lines).encode())


@pytest.fixture
def program(directory, build):
    return Stripped(directory, build)


@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["lf", "crlf"])
def test_breakpad_directory(sonde, start, program, directory, newline):
    program.write_sym_file(directory / "syms", newline=newline)
    options = ("--breakpad-symbol-dir", directory / "syms")
    profile = sonde.convert(*options, program.recording)
    assert profile.share("from_sym(long, long)", "inner(int, char)") == 1
    assert "bad line" not in profile.summary

    server = serve_binaries(sonde, start, program.binary, options=options)
    inlined, between, public = server.symbolicate(
        binaries.library_entry(program.binary), [program.hot.address + n for n in (4, 0x30, 0x44)])
    assert (inlined["file"], inlined["line"]) == ("src/a b.c", 7)
    assert inlined["inlines"] == [
        {"function": "inner(int, char)", "file": "src/inner.h", "line": 33}]
    assert "function" not in between
    assert public["function"] == "public_name"


def test_bad_breakpad_lines_are_skipped_and_counted(sonde, program, directory):
    program.write_sym_file(directory / "syms", "nonsense", "FILE x y", "12 zz 1 0")
    profile = sonde.convert("--breakpad-symbol-dir", directory / "syms", program.recording)
    assert profile.share("from_sym(long, long)", "inner(int, char)") == 1
    assert "3 bad lines" in profile.summary


def test_a_breakpad_file_of_another_build_is_refused(sonde, program, directory):
    program.write_sym_file(directory / "syms", identity="A" * 33)
    profile = sonde.convert("--breakpad-symbol-dir", directory / "syms", program.recording)
    assert "No symbols for spin" in profile.summary


def test_a_breakpad_server_is_asked_once_and_only_for_sampled_modules(sonde, program, directory):
    program.write_sym_file(directory / "served" / "base")
    with file_server(directory / "served") as (url, asked):
        for _ in range(2):
            profile = sonde.convert("--breakpad-symbol-server", f"{url}/base/",
                                    "--breakpad-symbol-cache", "kept", program.recording)
            assert "from_sym(long, long)" in profile.functions()
    relative = f"spin/{binaries.debug_id(program.full)}/spin.sym"
    assert asked == [f"/base/{relative}"]
    assert (directory / "kept" / relative).exists()


def test_a_download_that_is_not_the_file_does_not_stay_in_the_cache(sonde, program, directory):
    """Such as the log-in page of a proxy."""
    program.write_sym_file(directory / "served")
    sym_file = next((directory / "served").rglob("*.sym"))
    content = sym_file.read_bytes()
    with file_server(directory / "served") as (url, _):
        sym_file.write_text("<html>")
        options = ("--breakpad-symbol-server", url, program.recording)
        assert "No symbols for spin" in sonde.convert(*options).summary
        sym_file.write_bytes(content)
        assert "from_sym(long, long)" in sonde.convert(*options).functions()


def test_debuginfod_is_asked_only_with_consent_and_only_for_sampled_modules(
        sonde, program, directory, monkeypatch):
    with file_server(directory) as (url, asked):
        monkeypatch.setenv("DEBUGINFOD_URLS", url)
        sonde.convert(program.recording)
        assert asked == []
        sonde.convert("--debuginfod", program.recording)
        # The library remembers a miss for some minutes.
        sonde.convert(program.recording, env={**os.environ, "SAMPLY_USE_DEBUGINFOD": "1",
                                              "DEBUGINFOD_CACHE_PATH": str(directory / "other")})
    assert asked == [f"/buildid/{binaries.build_id(program.full)}/debuginfo"] * 2


def test_a_debuginfod_file_of_another_build_is_refused_and_not_kept(
        sonde, program, build, directory, monkeypatch):
    served = directory / "served" / "buildid" / binaries.build_id(program.full) / "debuginfo"
    served.parent.mkdir(parents=True)
    with file_server(directory / "served") as (url, _):
        monkeypatch.setenv("DEBUGINFOD_URLS", url)
        shutil.copy(build("shares.c"), served)
        assert "No symbols for spin" in sonde.convert("--debuginfod", program.recording).summary
        shutil.copy(program.full, served)
        assert "hot" in sonde.convert("--debuginfod", program.recording).functions()


def test_a_silent_debuginfod_times_out(sonde, program, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{silent.getsockname()[1]}")
        monkeypatch.setenv("DEBUGINFOD_TIMEOUT", "1")
        monkeypatch.setenv("DEBUGINFOD_RETRY_LIMIT", "0")
        profile = sonde.convert("--debuginfod", program.recording)
    assert profile.summary.count("giving up on debuginfod: it timed out") == 1
    assert profile.report()["samples"] == 1


def answer_late(listener, content, requests):
    with listener.accept()[0] as client:
        requests.append(client.recv(4096).decode().split()[1])
        time.sleep(1.3)
        client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % len(content) + content)


def test_debuginfod_through_a_proxy_with_no_time_limit(sonde, program, monkeypatch):
    requests = []
    with socket.create_server(("127.0.0.1", 0)) as proxy, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        server = f"http://127.0.0.1:{closed.getsockname()[1]}"
        threading.Thread(target=answer_late, args=(proxy, program.full.read_bytes(), requests),
                         daemon=True).start()
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        monkeypatch.setenv("DEBUGINFOD_URLS", f"ima:ignore {server}")
        monkeypatch.setenv("DEBUGINFOD_TIMEOUT", "0")
        profile = sonde.convert("--debuginfod", program.recording)
    assert requests == [f"{server}/buildid/{binaries.build_id(program.full)}/debuginfo"]
    assert "hot" in profile.functions() and "ima:" not in profile.summary


def test_libdebuginfod_is_loaded_only_when_it_is_wanted(sonde, program, monkeypatch, directory):
    with file_server(directory) as (url, _):
        monkeypatch.setenv("DEBUGINFOD_URLS", url)
        environment = {**os.environ, "LD_DEBUG": "files"}
        assert "libdebuginfod" not in sonde.convert(program.recording, env=environment).summary
        assert "libdebuginfod" in sonde.convert("--debuginfod", program.recording,
                                                env=environment).summary


@pytest.fixture
def debuginfod(start, program, directory, monkeypatch):
    """It cannot be told to listen on loopback alone, so it gets a network that has nothing else.

    Yields the prefix that runs a command in that network.
    """
    isolate = [tool("unshare"), "--user", "--map-root-user", "--net"]
    if run(*isolate, tool("ip"), "link", "set", "lo", "up", status=None).returncode != 0:
        pytest.skip("network namespaces are not allowed")
    server = start(*isolate, "sh", "-c", 'ip link set lo up && exec "$@"', "sh", tool("debuginfod"),
                   "-p", 8002, "-d", directory / "index.sqlite", "-F", program.full.parent,
                   stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    enter = [tool("nsenter"), "--target", server.pid, "--user", "--net", "--preserve-credentials"]
    monkeypatch.setenv("DEBUGINFOD_URLS", "http://127.0.0.1:8002")
    environment = {**os.environ, "DEBUGINFOD_CACHE_PATH": str(directory / "probe")}

    def has_indexed():
        assert server.poll() is None
        shutil.rmtree(directory / "probe", ignore_errors=True)
        return run(*enter, tool("debuginfod-find"), "debuginfo", binaries.build_id(program.full),
                   status=None, env=environment).returncode == 0

    wait_until(lambda: Path(f"/proc/{server.pid}/comm").read_text() == "debuginfod\n", "its start")
    wait_until(has_indexed, "debuginfod's index")
    return enter


def test_a_real_debuginfod(sonde, program, debuginfod):
    program.binary.unlink()
    profile = sonde.convert("--debuginfod", program.recording, prefix=debuginfod)
    assert profile.share("hot") == 1
    assert "fetched http://127.0.0.1" in profile.summary
    listing = sonde("report", profile.path, "--debuginfod", "--annotate", "hot", prefix=debuginfod)
    assert "Instructions of hot" in listing.stdout and "push" in listing.stdout
    again = sonde.convert("--debuginfod", program.recording, prefix=debuginfod)
    assert "fetched" not in again.summary and again.share("hot") == 1
