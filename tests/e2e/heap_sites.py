"""Builds the programs of the heap reports, and reads those reports."""

import re

from harness import PROGRAMS, ROOT, peer, run, tool

INCLUDE = f"-I{ROOT / 'include'}"


def instrument(sonde, source, *flags, compiler="gcc"):
    """Builds a file of tests/programs with `sonde cc`."""
    path = sonde.directory / f"{source.split('.')[0]}-{compiler}"
    sonde("cc", tool(compiler), "-O2", "-gdwarf-4", "-pthread", INCLUDE, PROGRAMS / source, *flags,
          "-o", path)
    return path


def under_valgrind(sonde, *arguments, at_least=()):
    valgrind = peer("valgrind/bin/valgrind", at_least)
    return sonde.heap("--engine", "valgrind", *arguments, prefix=["env", f"VALGRIND={valgrind}"])


def real_dhat_file(directory, program, mode="heap"):
    path = directory / f"dhat.{mode}.out"
    run(peer("valgrind/bin/valgrind"), "--tool=dhat", f"--mode={mode}", f"--dhat-out-file={path}",
        program)
    return path


def sites(profile, *options):
    """By function, heaviest first. Of several in one function, the heaviest."""
    found = {}
    for site in profile.report(*options)["heap"]["sites"]:
        found.setdefault(site["function"], site)
    return found


def accesses(site):
    return site["read_bytes"], site["written_bytes"]


def section(text, title):
    """The rows under a heading of the summary, as lists of cells."""
    body = re.search(rf"^{title}\n((?:  .*\n)+)", text, re.M)
    assert body, text
    return [re.split(r"  +", row.strip()) for row in body[1].splitlines()]
