"""The guides work, the command lines in the docs exist, and their links lead somewhere."""

import os
import re
import shutil

import pytest

from harness import ROOT, UNPRIVILEGED, run, timed, tool, untimed

pytestmark = untimed

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("tests/**/*.md")])
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
CODE_SPAN = re.compile(r"`([^`]+)`")

# For each `sh` block of a guide, what both its output and the output on the page must have.
FINDINGS = {
    "cpu": [
        r"^CPU\n.* count_word",
        r"- split_words$",
        r"\d\d\.\d% +25 +const std::regex word",
        r"^CPU: -.* beyond the noise(.*\n)* +-\d(?!.*noise).* count_word",
    ],
    "waiting": [
        r"lock .* look_up.*\n.* while refresher slept in .*fetch_prices",
        r"- refresh_prices.*\n.* fetch_prices",
        r"^ +-\d(?!.*noise).* look_up",
    ],
    "tail-latency": [
        r"^SLOW TURNS\n(.*\n)*.* computed in open_sessions.* > .*_M_(rehash|insert_unique_node)",
        r"\d\d ms +session_store, waiting in serve(.*\n)+ +\d\d+\.\d% .*_M_rehash(_aux)? ",
        r"s +session_store, waiting in serve",
    ],
    "production": [
        r"^WAITING\n.*\n +lock .* look_up",
        r"saved profile-event-.* for wait>40ms(.*\n)+.* while refresher slept",
        r"^Saved \d+ windows",
    ],
    "memory": [
        r"^AT THE PEAK\n.* note_failure(.*\n)*AT EXIT\n.* item_number +access_log.cc:33$",
        r"stack .*(\n.*)? note_failure +access_log.cc:29$",
        r" main\n +5\d\.\d% +1,200,\d+ +std::map<.*>::map",
        r"At exit .* in [12] blocks?\n(.*\n)*at the peak: -4\d MB",
    ],
    # A busy machine can decide the limit on CPU time either way, so only the heap's is checked.
    "ci": [
        r"\A\Z",
        r"limit exceeded: blocks: \+1\d\d%(.*\n)*status 3$",
        r"\*\*\+1,200,\d+\*\*.* `main, mostly std::map<.*>::map`",
        r"passed \| `blocks` .* \| 0% \|",
    ],
}


def steps_of(guide):
    """Each `sh` block, with the output that the page shows after it."""
    steps = []
    for language, text in FENCE.findall(guide.read_text()):
        if language == "sh":
            steps.append([text, ""])
        else:
            steps[-1][1] += text
    return steps


def test_each_guide_has_its_findings():
    assert {guide.stem for guide in ROOT.glob("docs/guides/*.md")} == set(FINDINGS)


@timed
@pytest.mark.parametrize("name", FINDINGS)
def test_a_guide_finds_what_it_says(sonde, directory, name):
    for program in ("g++", "git", "patch"):
        tool(program)
    shutil.copytree(ROOT / "examples", directory / "examples")
    run("chmod", "-R", "a+rX", "examples", cwd=directory)
    # This copy belongs to the ordinary user, as git demands.
    run(*UNPRIVILEGED, "cp", "-r", "examples", name, cwd=directory)
    (directory / ".gitconfig").write_text("[user]\nname = test\nemail = test@example.invalid\n")
    # Under a hook, git's variables would point the guide's commit at the real repository.
    environment = {key: value for key, value in os.environ.items() if not key.startswith("GIT_")}
    environment.update(HOME=str(directory), XDG_CONFIG_HOME=str(directory),
                       PATH=f"{sonde.path.parent}:{os.environ['PATH']}")
    steps = steps_of(ROOT / f"docs/guides/{name}.md")
    for (commands, shown), finding in zip(steps, FINDINGS[name], strict=True):
        assert re.search(finding, shown, re.MULTILINE), f"the page shows:\n{shown}"
        result = run(*UNPRIVILEGED, "bash", "-euo", "pipefail", "-c", commands,
                     cwd=directory / name, env=environment)
        printed = result.stderr + result.stdout
        assert re.search(finding, printed, re.MULTILINE), commands + printed


def command_lines_in(markdown):
    """The words after each `sonde` in `sh` blocks, and in code spans that start with it."""
    lines = [span.replace("\n", " ") for span in CODE_SPAN.findall(FENCE.sub("", markdown))
             if re.match(r"(\S*/)?sonde\s", span)]
    for language, text in FENCE.findall(markdown):
        if language == "sh":
            lines += re.sub(r"#.*", "", text.replace("\\\n", " ")).splitlines()
    return [rest.split() for line in lines
            for rest in re.findall(r"(?<![\w.-])sonde +([^|&;>']+)", line)]


class CommandChecker:
    """Asks sonde's own parser, since its help leaves some options out."""

    def __init__(self, sonde):
        self.sonde = sonde
        self.answers = {}

    def complaint(self, *words):
        if words not in self.answers:
            self.answers[words] = self.sonde(*words, status=None).stderr
        return self.answers[words]

    def mistakes_in(self, words):
        verb, *rest = [word.strip("[].") or word for word in words]
        if verb.isupper():  # a placeholder
            return []
        if self.complaint(verb, "--help"):
            return [verb]
        mistakes = []
        rest = iter(rest)
        for word in rest:
            if re.match(r"--?[a-zA-Z]", word):
                complaint = self.complaint(verb, "--help", re.match(r"[\w-]+", word)[0])
                if "unknown option" in complaint:
                    mistakes.append(word)
                elif "needs a value" in complaint and "=" not in word:
                    next(rest, None)
            elif verb in ("record", "top", "heap", "cc") and word != "OPTIONS":
                break  # the other program's command line
        return mistakes


def mistakes_in_commands(checker, markdown):
    return [word for words in command_lines_in(markdown) for word in checker.mistakes_in(words)]


def test_every_command_line_has_a_real_verb_and_real_options(sonde):
    checker = CommandChecker(sonde)
    planted = ("`sonde recrod`, `build/sonde report x --tree\n--trea`, `sonde record make -j8`\n"
               "```sh\ntrue | sonde heap -o x --mood copy  # sonde is here\n```\n")
    assert mistakes_in_commands(checker, planted) == ["recrod", "--trea", "--mood"]
    assert [(page.name, word) for page in PAGES
            for word in mistakes_in_commands(checker, page.read_text())] == []


def anchors_of(page):
    """As GitHub makes them."""
    anchors = []
    for title in re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.MULTILINE):
        anchor = first = re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
        repeat_count = 0
        while anchor in anchors:
            repeat_count += 1
            anchor = f"{first}-{repeat_count}"
        anchors.append(anchor)
    return anchors


def broken_links_of(page):
    prose = CODE_SPAN.sub("", FENCE.sub("", page.read_text()))
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)]+)\)", prose):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(link)
    return broken


def test_every_link_resolves(directory):
    planted = directory / "a.md"
    planted.write_text("# `A` b\n[](#a-b) [](a.md#a-b) [](https://a.invalid) [](#b) [`c`](c.md)")
    assert broken_links_of(planted) == ["#b", "c.md"]
    assert [(page.name, link) for page in PAGES for link in broken_links_of(page)] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/**/*.md")
            if f"({page.relative_to(ROOT)})" not in readme] == []
