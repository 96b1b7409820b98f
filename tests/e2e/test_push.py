"""`record --push`, against a stand-in for Pyroscope."""

import base64
import gzip
import os
import socket
import time

import pytest

from harness import one_line, run, timed, tool, untimed
from margins import about_ms
from pyroscope import Pyroscope

pytestmark = untimed


@pytest.fixture
def open_store():
    stores = []

    def open_one(*arguments, **options):
        stores.append(Pyroscope(*arguments, **options))
        return stores[-1]

    yield open_one
    for store in stores:
        store.close()
        assert store.faults == []


def push(sonde, url, *arguments, **settings):
    return sonde("record", "-o", "p.json.gz", "--every", 0.5, "--push", url, *arguments,
                 env={**os.environ, **settings})


@timed
def test_each_window_arrives_whole_with_its_labels(sonde, build, open_store):
    store = open_store()
    push(sonde, store.url + "/prefix/", "--label", "region=eu \"west\"", "--tenant", "team-a",
         build("left_on.c"), "two_phases")
    assert len(store.taken) == len(list(sonde.directory.glob("p-*")))
    assert store.taken[0].labels == {"__name__": "process_cpu", "service_name": "left_on",
                                     "host": socket.gethostname(), "region": 'eu "west"'}
    assert store.taken[0].headers["X-Scope-OrgID"] == "team-a"
    assert sum(pushed.total_ns("late_work") for pushed in store.taken) / 1e3 == about_ms(1500)
    assert store.taken[2].total_ns("wait_throughout", "wait") == 500_000_000


@timed
def test_a_window_of_too_many_stacks_goes_in_parts(sonde, build, open_store):
    store = open_store()
    sonde("record", "-o", "p.json.gz", "--every", 60, "--push", store.url, "--rate", 20_000,
          build("many_paths.c"))
    window, = sonde.directory.glob("p-*")
    assert len({pushed.time_ns for pushed in store.taken}) == len(store.taken) > 1
    total_us = int(sonde("report", window, "--json", "--top", 1).stdout.split('"total":')[1]
                   .split(",")[0])
    pushed_ns = sum(values[0] for pushed in store.taken for _, values in pushed.samples)
    assert pushed_ns / 1e3 == pytest.approx(total_us, abs=1)


@pytest.mark.parametrize("source", ["file", "environment"])
def test_credentials_reach_the_store_and_nothing_else(sonde, open_store, source):
    store = open_store([401])
    (sonde.directory / "login").write_bytes(b"\xef\xbb\xbfalice:open sesame\r\n")
    options = ["--push-credentials", "login"] * (source == "file")
    result = push(sonde, store.url, *options, "--include-args", "sh", "-c", "env; sleep 0.7",
                  SONDE_PUSH_CREDENTIALS="t0ken")
    basic = base64.b64encode(b"alice:open sesame").decode()
    expected = f"Basic {basic}" if source == "file" else "Bearer t0ken"
    assert store.taken[0].headers["Authorization"] == expected
    assert "status 401" in result.stderr
    shown = result.stdout + result.stderr + "".join(
        gzip.decompress(path.read_bytes()).decode() for path in sonde.directory.glob("p-*"))
    assert [secret for secret in (basic, "sesame", "t0ken") if secret in shown] == []


def test_only_what_may_be_retried_is_retried(sonde, open_store):
    store = open_store([503, 429, 200, 400, 307])
    result = push(sonde, store.url, "sleep", 3.6)
    times, ids = zip(*store.tries)
    assert len(set(ids[:3])) == 1 and len(set(ids[2:])) == len(ids[2:])
    assert times[1] - times[0] >= 0.5 and times[2] - times[1] >= 2
    assert "2 profiles never reached the store" in result.stderr


@timed
@pytest.mark.parametrize("is_down", [True, False], ids=["down", "hanging"])
def test_a_bad_store_does_not_stall_the_recording(sonde, build, open_store, is_down):
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        url = (f"http://127.0.0.1:{unlistening.getsockname()[1]}" if is_down
               else open_store(["hang"]).url)
        start = time.monotonic()
        result = push(sonde, url, build("left_on.c"), "calm")
    assert time.monotonic() - start < 8
    assert len(list(sonde.directory.glob("p-*"))) == 7
    assert "never reached the store" in result.stderr


def test_windows_that_are_nowhere_are_a_failure(sonde, open_store):
    result = sonde("record", "--push", open_store([401]).url, "--keep", 0, "sleep", 0.1, status=1)
    assert "1 profile never reached the store" in result.stderr


def test_tls_needs_a_trusted_certificate(sonde, open_store):
    certificate = sonde.directory / "both.pem"
    run(tool("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=127.0.0.1",
        "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", certificate, "-out", certificate)
    store = open_store(certificate=certificate)
    assert "certificate is not trusted" in push(sonde, store.url, "sleep", 0.1).stderr
    assert store.tries == []
    push(sonde, store.url, "--keep", 0, "sleep", 0.1, SSL_CERT_FILE=str(certificate))
    assert len(store.taken) == len(list(sonde.directory.glob("p-*"))) == 1


@pytest.mark.parametrize("words, cause", [
    ("--push 127.0.0.1:4040", "not a URL"), ("--push ftp://127.0.0.1", "not a URL"),
    ("--push http://127.0.0.1:99999", "not a URL"), ("--push http://", "not a URL"),
    ("--push http://me:sesame@127.0.0.1", "holds credentials"),
    ("--push http://127.0.0.1 --label 9a=b", "no name of a label"),
    ("--push http://127.0.0.1 --label a", "a=VALUE"),
    ("--push http://127.0.0.1 --push-credentials missing", "No such file")])
def test_a_target_that_cannot_work_is_refused(sonde, words, cause):
    message = one_line(sonde("record", *words.split(), "true", status=2).stderr)
    assert cause in message and "sesame" not in message
