"""A process that writes a title over its command line is named by the role in it."""

import gzip

import pytest

from harness import UNPRIVILEGED
from live import PIPES, reach_gate, record_from_gate

TITLES = ["checkpointer", "worker process 2", "planted_user planted_database [local] idle"]
NAMES = {"titled_server", "titled_server: checkpointer", "titled_server: worker process 2",
         "titled_server: <omitted>"}


@pytest.fixture
def server(build):
    return [build("titled_server.c"), *TITLES]


def process_names(profile):
    return {track["processName"] for track in profile.json["threads"]}


def has_secret(profile):
    return b"planted" in gzip.decompress(profile.path.read_bytes()) or "planted" in profile.summary


@pytest.mark.parametrize("polls", [False, True], ids=["default", "polling"])
def test_launched(sonde, server, denying, polls):
    profile = sonde.record(*server, prefix=denying() if polls else UNPRIVILEGED)
    assert process_names(profile) == NAMES
    assert not has_secret(profile)
    assert "titled_server: checkpointer" in sonde("report", profile.path, "--processes").stdout
    assert profile.stacks("--process", "titled_server") == profile.stacks()
    assert {stack[0] for stack in profile.stacks("--process", "checkpointer")} == {
        "titled_server: checkpointer"}


def test_attached(sonde, start, server):
    profile = record_from_gate(sonde, start, reach_gate(start(*server, **PIPES)))
    assert process_names(profile) == NAMES
    assert not has_secret(profile)


def test_the_options_for_arguments_apply(sonde, server):
    assert process_names(sonde.record("--no-args", *server)) == {"titled_server"}
    assert f"titled_server: {TITLES[2]}" in process_names(sonde.record("--include-args", *server))
