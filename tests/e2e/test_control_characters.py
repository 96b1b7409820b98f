"""Names come from other programs, and must not drive the terminal or break a line of output."""

import json
import re
import shutil

import pytest

from harness import PROGRAMS, run, tool, untimed
from serving import load

# An escape sequence, a bell, both line ends, a tab, DEL, and the one-character form of ESC [.
ODD = "\x1b[7m\a\n\r\t\x7f\x9b"
CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def printed(sonde, *arguments, status=0):
    """Checks both streams, as bytes: text mode would turn a carriage return into a line end."""
    result = sonde(*arguments, status=status, text=False, errors=None)
    out, errors = result.stdout.decode(), result.stderr.decode()
    for text in (out, errors):
        assert not CONTROL.search(text), (arguments, text)
        assert "\ufffd[7m\ufffd\n" not in text
    return out + errors


@pytest.fixture
def program(build, directory):
    """Its file, its thread, a function and its source file all have ODD in their names."""
    path = directory / f"p{ODD}"
    (directory / "m\x1b[7m\a\n.c").write_text((ODD.replace("\n", "") + "\n") * 50)
    shutil.copy(build("mishaps.c", f"-fdebug-prefix-map={PROGRAMS}={directory}"), path)
    run(tool("objcopy"), "--redefine-sym", f"first_phase=first{ODD}", path)
    # The debug information names them too. Each replacement has the same length.
    content = path.read_bytes().replace(b"first_phase\0", f"fi{ODD}".encode()[:9] + b"se\0")
    path.write_bytes(content.replace(b"mishaps.c\0", b"m\x1b[7m\a\n.c\0"))
    return path


@pytest.mark.parametrize("verb", ["record", "heap"])
def test_no_verb_prints_them(sonde, program, start, directory, verb):
    path = directory / f"out{ODD}.json.gz"
    assert "\ufffd[7m" in printed(sonde, verb, "-s", "-o", path, program, ODD)
    views = [[], ["--tree"], ["--threads"], ["--callers", "fi*7m*"], ["--annotate", "fi*7m*"]]
    views += [["--by-stack"]] if verb == "heap" else [["--weight", "wall", "--tree"]]
    for view in views:
        assert "\ufffd[7m" in printed(sonde, "report", path, *view)
        assert "\\u001b[7m" in printed(sonde, "report", path, "--json", *view)
    assert json.loads(sonde("report", path, "--json").stdout)["threads"][0]["name"] == program.name
    for line in printed(sonde, "export", "-f", "folded", path).splitlines():
        assert re.fullmatch("p\ufffd\\[7m\ufffd{6};.* \\d+", line)
    printed(sonde, "import", "-s", "-o", "-", "--profile-name", ODD, path)
    if verb == "heap":
        printed(sonde, "export", "-f", "dhat", path)
    else:
        assert "\ufffd[7m" in printed(sonde, "analyze", path)
        printed(sonde, "analyze", "--json", path)
    program.unlink()
    printed(sonde, "report", path, "--annotate", "fi*7m*")
    printed(sonde, "report", path, "--callers", "*", "--thread", ODD + "?", status=1)

    server = load(sonde, start, path, "--verbose")
    server.request("GET", "/%1b%5b7m%07%0a%0d%c2%9b")
    assert not CONTROL.search(server.stop())


@untimed
@pytest.mark.parametrize("arguments", [
    [ODD], ["record", ODD], ["record", f"--{ODD}", "true"], ["record", "-e", ODD, "true"],
    ["record", "-r", ODD, "true"], ["record", "-o", f"{ODD}/p", "true"], ["heap", ODD],
    ["cc", ODD], ["report", ODD], ["analyze", ODD], ["import", ODD], ["load", ODD],
    ["export", "-f", ODD, "p"], ["report", "damaged.json"],
], ids=lambda arguments: " ".join(arguments).replace(ODD, "ODD"))
def test_no_error_message_holds_them(sonde, directory, arguments):
    (directory / "damaged.json").write_text(json.dumps({"dhatFileVersion": 2, "mode": ODD}))
    assert printed(sonde, *arguments, status=None).count("\n") == 1
