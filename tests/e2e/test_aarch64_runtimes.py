"""The frames of Debian's Java and Node.js on aarch64. `./dev test-aarch64` runs these."""

import re

import pytest

from aarch64_guest import MARKS, Guest
from harness import PEERS, PROGRAMS, run, tool
from live import frames_of
from runtimes import check_callers, check_split, line_of
from test_java import CALLERS as JAVA_CALLERS
from test_java import NATIVE_METHOD
from test_java import SPLIT as JAVA_SPLIT
from test_node import SPLIT as NODE_SPLIT
from test_node import TIERS, check_node_callers
from waiting import waiting_section

pytestmark = MARKS

JAVA_RELEASES = {17: "bookworm", 21: "trixie", 25: "trixie"}
NODE_RELEASES = {18: "bookworm", 20: "trixie"}
JAVA_TIERS = {"interpreter": "-Xint", "quick": "-XX:TieredStopAtLevel=1", "calls": "-XX:-Inline",
              "mixed": "-Xmixed"}


@pytest.fixture
def guest(sonde, build):
    return Guest(sonde, build)


@pytest.fixture(params=JAVA_RELEASES)
def java(request, guest, directory):
    run(tool("javac"), "--release", 17, "-d", directory, PROGRAMS / "Cases.java")
    guest.files.update({f"/cases/{path.name}": path.read_bytes()
                        for path in directory.glob("*.class")})
    root = PEERS / f"arm64-{JAVA_RELEASES[request.param]}"
    home = f"usr/lib/jvm/java-{request.param}-openjdk-arm64"
    parts = ("modules", "jvm.cfg", "server/libjvm.so", "server/classes.jsa",
             *(f"lib{name}.so" for name in ("jli", "java", "jimage", "nio", "net", "zip")))
    program = guest.add_installed(root, root / home / "bin/java",
                                  *(f"{home}/lib/{part}" for part in parts))
    return f"{program} -cp /cases"


@pytest.fixture(params=NODE_RELEASES)
def node(request, guest):
    guest.files["/cases.js"] = (PROGRAMS / "cases.js").read_bytes()
    root = PEERS / f"arm64-{NODE_RELEASES[request.param]}"
    return guest.add_installed(root, root / "usr/bin/node", "usr/share/nodejs/**/*.js")


def test_java_shares_and_locks(guest, java):
    for user in ("user", "paranoid"):
        guest.record(user, f"{java} Cases split 5", user)
    guest.record("monitor", f"{java} Cases monitor 1", "user")
    guest.boot()
    for user in ("user", "paranoid"):
        profile = guest.profile(user)
        check_split(profile, *JAVA_SPLIT)
        lines = [line for _, line in frames_of(profile, "Cases.split")]
        assert line_of("Cases.java", "line of split") in lines
        assert f"Cases.java:{line_of('Cases.java', 'line of sixty')} " in profile.summary
    waits = waiting_section(guest.profile("monitor"))
    assert re.search(r"^  lock .* Cases.handle .* in worker .*\n.* slept in Cases.refresh", waits,
                     re.M), waits


def test_no_java_stack_is_impossible(guest, java):
    for tier, flag in JAVA_TIERS.items():
        guest.record(tier, f"{java} {flag} Cases alternate 4", "user")
    guest.boot()
    for tier in JAVA_TIERS:
        check_callers(guest.profile(tier), "Cases.alternate", JAVA_CALLERS, NATIVE_METHOD)


def test_node_shares(guest, node):
    for user in ("user", "paranoid"):
        guest.record(user, f"{node} /cases.js split 5", user)
    guest.boot()
    for user in ("user", "paranoid"):
        profile = guest.profile(user)
        check_split(profile, *NODE_SPLIT)
        assert ("JIT", line_of("cases.js", "line of split")) in frames_of(profile, "split")
        assert f"cases.js:{line_of('cases.js', 'line of sixty')} " in profile.summary


def test_no_node_stack_is_impossible(guest, node):
    for tier, flags in TIERS.items():
        guest.record(tier, f"{node} {' '.join(flags)} /cases.js alternate 4", "user")
    guest.boot()
    for tier in TIERS:
        check_node_callers(guest.profile(tier))
