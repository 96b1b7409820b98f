"""The server that hands a profile, its symbols, source and machine code to the viewer."""

import contextlib
import gzip
import json
import os
import re
import select
import shutil
import signal
import socket
import time
from pathlib import Path

import pytest

import binaries
from harness import PROGRAMS, TIMEOUT_SECONDS, one_line, run, untimed, wait_until
from perf_files import samples_at
from serving import Server, load, serve_binaries

pytestmark = untimed

VIEWER = "http://127.0.0.1:9"


@pytest.fixture
def binary(build, directory):
    return Path(shutil.copy(build("spin.c"), directory))


@pytest.fixture
def profile(sonde, binary, directory):
    hot = binaries.function(binary, "hot")
    return sonde.convert(samples_at(directory, binary, range(hot.address, hot.address + hot.size)))


@pytest.fixture
def server(sonde, start, profile):
    return load(sonde, start, profile.path)


def served_profile(server):
    response = server.request("GET", f"{server.prefix}/profile.json")
    assert (response.status, response.headers["Content-Encoding"]) == (200, "gzip")
    return json.loads(gzip.decompress(response.body))


def test_the_url_comes_in_one_write(sonde, start, profile):
    ours, its_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with ours, its_end:
        start(sonde.path, "load", "--no-open", profile.path, stdout=its_end)
        ours.settimeout(120)
        first_write = ours.recv(4096).decode()
    assert re.fullmatch(r"https://profiler\.firefox\.com/from-url/"
                        r"(http%3A%2F%2F127\.0\.0\.1%3A3\d{3}%2F\w{32,})%2Fprofile\.json"
                        r"/\?symbolServer=\1\n", first_write)


def test_the_profile_is_served_until_sigterm(server, profile):
    assert served_profile(server) == profile.json
    server.stop()


def test_nothing_is_served_without_the_token(sonde, start, server, profile):
    assert load(sonde, start, profile.path).prefix != server.prefix
    for method in ("GET", "POST", "OPTIONS"):
        for path in ("/", "/profile.json", "/symbolicate/v5", f"{server.prefix[:-1]}/profile.json",
                     f"{server.prefix}0/profile.json"):
            response = server.request(method, path)
            assert response.status == 404
            assert "Access-Control-Allow-Origin" not in response.headers
            assert server.prefix.encode() not in response.body
    assert server.request("GET", f"{server.prefix}/../{profile.path.name}").status == 404


# Every later release owes these, and may add to them.
PROMISED_ROUTES = [
    ("GET", "profile.json", 200,
     {"Content-Type": "application/json; charset=UTF-8", "Content-Encoding": "gzip"}),
    ("HEAD", "profile.json", 200, {"Content-Encoding": "gzip"}),
    ("GET", "report.html", 200, {"Content-Type": "text/html; charset=UTF-8"}),
    ("POST", "symbolicate/v5", 200, {"Content-Type": "application/json"}),
    ("POST", "source/v1", 200, {"Content-Type": "application/json"}),
    ("POST", "asm/v1", 200, {"Content-Type": "application/json"}),
    ("OPTIONS", "symbolicate/v5", 204,
     {"Access-Control-Allow-Methods": "GET, POST, OPTIONS", "Access-Control-Allow-Headers": "*",
      "Access-Control-Allow-Private-Network": "true"}),
]


def test_each_route_keeps_its_headers_and_lets_other_origins_read(server):
    for method, route, status, own_headers in PROMISED_ROUTES:
        body = "{}" if method == "POST" else None
        response = server.request(method, f"{server.prefix}/{route}", body)
        headers = {**own_headers, "Access-Control-Allow-Origin": "*"}
        found = {name: response.headers[name] for name in headers}
        assert (response.status, found) == (status, headers), f"{method} {route}"


@pytest.mark.parametrize("host, status", [
    ("localhost:1234", 200), ("LOCALHOST", 200), ("[::1]:1234", 200), ("example.invalid", 403),
    ("127.0.0.1.example.invalid:80", 403), ("", 403)])
def test_the_host_header_is_checked(server, host, status):
    path = f"{server.prefix}/profile.json"
    assert server.request("GET", path, headers={"Host": host}).status == status


@pytest.mark.parametrize("headers, status", [
    ({"Content-Length": str(1 << 40)}, 413),
    ({"Transfer-Encoding": "chunked"}, 411),
    ({"Content-Length": "10", "Content-Encoding": "gzip"}, 415),
])
def test_a_body_without_a_bound_is_refused_unread(server, profile, headers, status):
    path = f"{server.prefix}/symbolicate/v5"
    assert server.request("POST", path, headers=headers).status == status
    assert served_profile(server) == profile.json


@pytest.fixture
def connect():
    """Opens a connection that sends these bytes, and then nothing until the test ends."""
    with contextlib.ExitStack() as stack:
        def open_connection(server, sent=b""):
            connection = socket.create_connection((server.host, server.port), TIMEOUT_SECONDS)
            stack.enter_context(connection).sendall(sent)
            return connection

        yield open_connection


def is_waiting(connection):
    """Whether the server has neither answered nor closed it."""
    return not select.select([connection], [], [], 0)[0]


def count_in_proc(server, folder):
    return len(os.listdir(f"/proc/{server.process.pid}/{folder}"))


@pytest.mark.parametrize("sent", [b"", b"GET /", b"GET / HTTP/1.1\r\nHost: localhost\r\n"],
                         ids=["idle", "half-a-line", "half-a-head"])
def test_unfinished_requests_hold_up_no_other(server, profile, connect, sent):
    threads = count_in_proc(server, "task")
    others = [connect(server, sent) for _ in range(100)]
    assert served_profile(server) == profile.json
    assert all(map(is_waiting, others))  # so the answer did not wait for them to time out
    assert count_in_proc(server, "task") == threads


def test_a_body_without_the_token_is_not_waited_for(server, connect):
    head = b"POST /asm/v1 HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{"
    for connection in [connect(server, head) for _ in range(100)]:
        assert connection.recv(12) == b"HTTP/1.1 404"


@pytest.mark.parametrize("file_limit, most_held", [(64, 32), (1024, 256)])
def test_the_oldest_idle_connections_make_room(sonde, start, profile, connect, file_limit,
                                               most_held):
    server = Server(start, "prlimit", f"--nofile={file_limit}", sonde.path, "load", "-n", "-P", 0,
                    profile.path)
    descriptors = count_in_proc(server, "fd")
    others = [connect(server) for _ in range(400)]
    assert served_profile(server) == profile.json
    assert count_in_proc(server, "fd") <= descriptors + most_held
    assert others[0].recv(1) == b"" and is_waiting(others[-1])


def test_a_request_may_come_a_byte_at_a_time(server, connect):
    connection = connect(server)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for byte in (f"POST {server.prefix}/asm/v1 HTTP/1.1\r\nHost: localhost\r\n"
                 "Content-Length: 2\r\n\r\n{}").encode():
        connection.sendall(bytes([byte]))
        time.sleep(0.002)
    assert connection.recv(12) == b"HTTP/1.1 200"


def test_headers_without_an_end_are_refused(server, connect):
    endless = b"GET / HTTP/1.1\r\n" + b"Name: value\r\n" * 6000
    assert connect(server, endless[:64 << 10]).recv(12) == b"HTTP/1.1 431"


def test_ctrl_c_does_not_wait_for_a_client(server, connect):
    head = (f"POST {server.prefix}/asm/v1 HTTP/1.1\r\nHost: localhost\r\n"
            "Expect: 100-continue\r\nContent-Length: 1000000\r\n\r\n")
    connect(server, b"GET /")
    slow = connect(server, head.encode())
    assert slow.recv(12) == b"HTTP/1.1 100"
    server.process.send_signal(signal.SIGINT)

    def has_ended_though_the_body_trickles():
        with contextlib.suppress(ConnectionError):
            slow.sendall(b" ")
        return server.process.poll() == 0

    wait_until(has_ended_though_the_body_trickles, "the server to end")


def test_a_range_beyond_the_profile_reveals_nothing(server, profile):
    path = f"{server.prefix}/profile.json"
    whole = server.request("GET", path).body
    response = server.request("GET", path, headers={"Range": "bytes=0-99999999"})
    assert response.body == whole


@pytest.mark.parametrize("route", ["/symbolicate/v5", "/source/v1", "/asm/v1"])
def test_bad_requests_get_an_error(server, route):
    for body in ("", "{", "[]", "7", "{}", '{"jobs": 1}', "[" * 5000,
                 '{"jobs": [{"memoryMap": [], "stacks": [[[5, 1]]]}]}'):
        assert json.loads(server.request("POST", server.prefix + route, body).body)["error"], body
    server.stop()


def test_a_busy_port_is_an_error_unless_a_plus_follows_it(sonde, start, server, profile):
    result = sonde("load", "-n", "-P", server.port, profile.path, status=1)
    assert f"port {server.port}" in one_line(result.stderr)
    other = Server(start, sonde.path, "load", "-n", "-P", f"{server.port}+", profile.path)
    assert server.port < other.port < server.port + 100


def test_it_listens_only_on_the_address_given(sonde, start, profile):
    server = load(sonde, start, profile.path, "--address", "127.0.0.2")
    assert server.host == "127.0.0.2" and served_profile(server) == profile.json
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.3", server.port))


def test_browser_and_profiler_url(sonde, start, profile, directory):
    browser = directory / "browser"
    browser.write_text('#!/bin/sh\necho "$1" >opening && mv opening opened\n')
    browser.chmod(0o755)
    server = Server(start, sonde.path, "load", "-P", 0, profile.path,
                    env={**os.environ, "BROWSER": str(browser), "PROFILER_URL": f"{VIEWER}/"})
    wait_until((directory / "opened").exists, "the browser")
    assert (directory / "opened").read_text() == server.url
    assert server.url.startswith(f"{VIEWER}/from-url/")
    assert "ssh" not in server.stop()


def test_without_a_display_it_says_how_to_tunnel(sonde, start, profile):
    server = Server(start, sonde.path, "load", "-P", 0, profile.path,
                    env={**os.environ, "PROFILER_URL": VIEWER})
    assert f"ssh -L {server.port}:127.0.0.1:{server.port} " in server.stop()


def test_record_serves_afterwards(sonde, start, binary, directory):
    server = Server(start, sonde.path, "record", "-n", "-P", 0, binary, 50)
    saved = json.loads(gzip.decompress((directory / "profile.json.gz").read_bytes()))
    assert served_profile(server) == saved
    assert "Saved profile.json.gz" in server.stop()


def test_load_converts_a_perf_data(sonde, start, profile, directory):
    assert served_profile(load(sonde, start, directory / "made.data")) == profile.json


@pytest.mark.parametrize("content", [b"", b"text", b"{}", b'{"meta": {', b"\x1f\x8b\x08junk"])
def test_a_file_that_is_no_profile(sonde, directory, content):
    (directory / "other").write_bytes(content)
    for verb in (["load", "-n"], ["report"], ["import", "-s"]):
        assert "other" in one_line(sonde(*verb, "other", status=1).stderr)


def test_symbolicate_says_which_modules_it_found(server, binary):
    middle = binaries.function(binary, "middle")
    known = ["spin", binaries.debug_id(binary)]
    job = {"memoryMap": [known, ["spin", "A" * 33], ["unused", "B" * 33]],
           "stacks": [[[0, middle.address + 1], [1, middle.address]], []]}
    (result,) = server.post("/symbolicate/v5", {"jobs": [job]})["results"]
    (found, missing), empty = result["stacks"]
    assert found == {"frame": 0, "module": "spin", "module_offset": hex(middle.address + 1),
                     "function": "middle", "function_offset": "0x1",
                     "function_size": hex(middle.size), "file": str(PROGRAMS / "spin.c"),
                     "line": found["line"]}
    assert missing == {"frame": 1, "module": "spin", "module_offset": hex(middle.address)}
    assert empty == []
    assert list(result["found_modules"].values()) == [True, False, None]


def test_source_is_served_only_for_files_that_the_debug_information_names(
        server, binary, directory):
    request = {"debugName": "spin", "debugId": binaries.debug_id(binary),
               "moduleOffset": hex(binaries.function(binary, "hot").address)}
    source = PROGRAMS / "spin.c"
    assert server.post("/source/v1", {**request, "file": str(source)}) == {
        "symbolsLastModified": None, "sourceLastModified": None, "file": str(source),
        "source": source.read_text()}
    (directory / "private").write_text("private")
    for path in (directory / "private", "private", f"{source}/../shares.c", ""):
        assert list(server.post("/source/v1", {**request, "file": str(path)})) == ["error"]


@pytest.mark.parametrize("tools, arch", [("", "x86_64"), ("aarch64-linux-gnu-", "aarch64")])
def test_assembly_has_the_instructions_of_objdump(sonde, start, build, tools, arch):
    binary = build("spin.c", compiler=f"{tools}gcc")
    hot = binaries.function(binary, "hot")
    listing = run(f"{tools}objdump", "--disassemble=hot", "--no-show-raw-insn", binary).stdout
    offsets = [int(at, 16) - hot.address for at in re.findall(r"^ +(\w+):\t", listing, re.M)]
    server = serve_binaries(sonde, start, binary)
    answer = server.post("/asm/v1", {
        "name": "spin", "codeId": binaries.build_id(binary).upper(), "size": "0x1",
        "startAddress": hex(hot.address), "continueUntilFunctionEnd": True})
    assert (answer["arch"], answer["size"]) == (arch, hex(hot.size))
    assert [row[0] for row in answer["instructions"]] == offsets
    assert all(len(row) == 1 + len(answer["syntax"]) for row in answer["instructions"])
    assert "ret" in [row[1] for row in answer["instructions"]]


def test_a_replaced_binary_gives_no_answers(server, binary, build):
    library = binaries.library_entry(binary)
    address = binaries.function(binary, "hot").address
    shutil.copy(build("shares.c"), binary)
    assert "function" not in server.symbolicate(library, [address])[0]
    assert "error" in server.post("/asm/v1", {**library, "debugId": library["breakpadId"],
                                              "startAddress": hex(address), "size": "0x10"})


def test_annotate_shows_lines_and_instructions(sonde, profile, binary):
    listing = sonde("report", profile.path, "--annotate", "hot").stdout
    assert re.search(r"100\.0%.* void hot\(double", listing)
    assert re.search(r"% +0x[0-9a-f]+ +ret", listing)
    binary.unlink()
    listing = sonde("report", profile.path, "--annotate", "hot").stdout
    assert "void hot(double" in listing and "the binary was not found" in listing
    assert "absent" in one_line(
        sonde("report", profile.path, "--annotate", "absent", status=1).stderr)
