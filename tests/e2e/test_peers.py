"""Which programs the tests compare with."""

import pytest

import harness

pytestmark = harness.untimed


@pytest.fixture
def install(directory, monkeypatch):
    """Writes a program that prints a version, in the only folder of PATH unless told."""
    monkeypatch.setattr(harness, "PEERS", directory / "peers")
    monkeypatch.setenv("PATH", str(directory / "bin"))
    monkeypatch.delenv("SONDE_REQUIRE_PEERS", raising=False)

    def install_program(name, text, folder="bin"):
        path = directory / folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\necho '{text}'\n")
        path.chmod(0o755)
        return path

    return install_program


def chosen(*arguments):
    """The path, or the reason for the skip."""
    try:
        return harness.peer(*arguments)
    except pytest.skip.Exception as skip:
        return skip.msg


@pytest.mark.parametrize("name, text, will_do", [
    ("valgrind", "valgrind-3.19.0", True), ("valgrind", "valgrind-3.9.0", False),
    ("valgrind", "", False), ("go", "go version go1.19.8 linux/amd64", False),
    ("go", "go version go1.24 linux/amd64", True), ("node", "v18.19.0", False),
    ("samply", "samply 0.13.1", True), ("samply", "samply 0.12.0", False),
    ("samply", "samply 0.14.0", False), ("profiler-cli", "0.9.0", False)])
def test_a_program_on_path_is_taken_only_in_a_version_that_will_do(install, name, text, will_do):
    path = install(name, text)
    found = chosen(f"home/bin/{name}")
    assert found == path if will_do else "will not do; run ./dev peers" in found


def test_a_test_can_ask_for_a_later_version(install):
    install("valgrind", "valgrind-3.19.0")
    assert "3.19.0 will not do" in chosen("valgrind/bin/valgrind", (3, 21))
    fetched = install("valgrind", "valgrind-3.21.0", "peers/valgrind/bin")
    assert chosen("valgrind/bin/valgrind", (3, 21)) == chosen("valgrind/bin/valgrind") == fetched


def test_a_required_peer_of_the_wrong_version_fails(install, monkeypatch):
    monkeypatch.setenv("SONDE_REQUIRE_PEERS", "1")
    install("samply", "samply 0.12.0", "peers/samply/bin")
    with pytest.raises(pytest.fail.Exception, match="0.12.0 will not do"):
        chosen("samply/bin/samply")
