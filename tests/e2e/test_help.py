"""The help, the man page, the reference and the completions, each in the tool that shows it."""

import os
import pty
import re
import select
import shlex

import pytest

from harness import ROOT, TIMEOUT_SECONDS, one_line, run, tool, untimed

pytestmark = untimed

VERBS = ["record", "top", "heap", "cc", "report", "analyze", "diff", "load", "import", "export",
         "merge", "doctor", "help", "completions"]


def options_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]+", text))


def test_the_overview_lists_every_verb(sonde):
    assert re.findall(r"^  ([a-z]+)  ", sonde("--help").stdout, re.MULTILINE) == VERBS
    assert sonde(status=2).stderr == sonde("help").stdout == sonde("-h").stdout


@pytest.mark.parametrize("verb", VERBS)
def test_help_fits_two_screens_and_names_every_option(sonde, verb):
    brief, whole = sonde(verb, "--help").stdout, sonde("help", verb).stdout
    assert len(brief.splitlines()) <= 2 * 24
    assert [line for line in (brief + whole).splitlines() if len(line) > 80] == []
    assert options_in(brief) == options_in(whole)
    assert re.search(rf"\nExamples:\n(  .*\n)*  .*sonde {verb}", brief)


@pytest.mark.parametrize("words, meant", [
    ("recrod true", "record"),
    ("dif a b", "diff"),
    ("report x -tree", "--tree"),
    ("help reprot", "report"),
    ("record --durtion 1 true", "--duration"),
    ("record --sampler pol true", "poll"),
    ("report x --weight byte", "bytes"),
    ("report x --rank shortlived", "short-lived"),
    ("export x --format htlm", "html"),
    ("completions fsih", "fish"),
])
def test_a_typo_gets_a_suggestion(sonde, words, meant):
    assert f"did you mean {meant}?" in one_line(sonde(*words.split(), status=2).stderr)


def test_the_reference_is_current(sonde):
    reference = (ROOT / "docs" / "commands.md").read_text()
    assert sonde("help", "--format", "markdown").stdout == reference, "run ./dev docs"


def test_groff_shows_every_option_without_complaint(sonde):
    shown = run(tool("groff"), "-man", "-Tascii", "-ww", "-P-cbou",
                input=sonde("help", "--format", "man").stdout)
    assert shown.stderr == ""
    for verb in VERBS:
        assert options_in(sonde("help", verb).stdout) <= options_in(shown.stdout)
    assert "make CC='sonde cc gcc'" in shown.stdout and "EXIT STATUS" in shown.stdout


class Shell:
    """An interactive shell, in which a line is typed, completed with Tab, and then printed."""

    SET_UP = {
        "bash": "source /usr/share/bash-completion/bash_completion; source completions/_sonde",
        "plain bash": "source completions/_sonde",
        "zsh": "fpath=($PWD/completions $fpath); autoload compinit; compinit -u -D",
    }

    def __init__(self, kind, start):
        self.terminal, other_end = pty.openpty()
        name = kind.split()[-1]
        start(tool(name), *(["--norc"] if name == "bash" else ["-f"]), "-i", stdin=other_end,
              stdout=other_end, stderr=other_end, env={**os.environ, "TERM": "vt100"})
        os.close(other_end)
        self.type(self.SET_UP[kind] + "; sonde() { printf '<%s>\\n' \"$*\"; }\n")

    def type(self, text):
        os.write(self.terminal, text.encode())

    def complete(self, line):
        self.type(f"{line}\t\n")
        seen = ""
        while not (found := re.search(r"<([a-z][^<>]*)>\r\n", seen)):
            assert select.select([self.terminal], [], [], TIMEOUT_SECONDS)[0], seen
            seen += os.read(self.terminal, 4096).decode(errors="replace")
        return "sonde " + found[1].rstrip("/")


COMPLETED = {
    "sonde anal": "sonde analyze",
    "sonde record --itera": "sonde record --iteration-count",
    "sonde heap --mode ad": "sonde heap --mode ad-hoc",
    "sonde heap --mode=co": "sonde heap --mode=copy",
    "sonde report -w lea": "sonde report -w leaked",
    "sonde report --tree sav": "sonde report --tree saved.json.gz",
    "sonde report --symbol-dir s": "sonde report --symbol-dir symbols",
    "sonde record -s -r 100 uniquely-n": "sonde record -s -r 100 uniquely-named",
    "sonde record -s uniquely-named sav": "sonde record -s uniquely-named saved.json.gz",
    "sonde help expo": "sonde help export",
}


@pytest.mark.parametrize("kind", ["bash", "plain bash", "zsh", "fish"])
def test_completions(sonde, directory, start, monkeypatch, kind):
    if kind == "bash" and not os.path.exists("/usr/share/bash-completion/bash_completion"):
        pytest.skip("bash-completion is not installed")
    for folder in ("completions", "symbols", "bin"):
        (directory / folder).mkdir()
    (directory / "saved.json.gz").touch()
    (directory / "bin" / "uniquely-named").touch(0o755)
    (directory / "completions" / "_sonde").write_text(sonde("completions", kind.split()[-1]).stdout)
    monkeypatch.setenv("PATH", f"{directory / 'bin'}:{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(directory))

    def complete_in_fish(line):
        script = f"source completions/_sonde; complete -C {shlex.quote(line)}"
        offered = run(tool("fish"), "-c", script, cwd=directory).stdout.splitlines()
        start, typed = line.rsplit(" ", 1)
        # It also offers what merely contains the letters.
        words = [offer.split("\t")[0].rstrip("/") for offer in offered if offer.startswith(typed)]
        return " ".join([start, *words])

    complete = complete_in_fish if kind == "fish" else Shell(kind, start).complete
    assert {line: complete(line) for line in COMPLETED} == COMPLETED
