"""The bytes that a program from `sonde cc` reads and writes, by site and by offset."""

import signal

import pytest

from harness import PROGRAMS, VALGRIND_WITH_HISTOGRAMS, one_line, run, tool, untimed
from heap_sites import INCLUDE, accesses, instrument, sites, under_valgrind

pytestmark = untimed

each_compiler = pytest.mark.parametrize("compiler", ["gcc", "clang"])


def zeros_but(size, offset, count):
    return [count if at == offset else 0 for at in range(size)]


# Bytes read, bytes written and the histogram, for each function of access_sites.c.
EXPECTED = {
    "every_width": (24, 15, [1, 0] + [1] * 6 + [4] * 8 + [0] * 16),
    "one_of_many": (400, 800, [0] * 4 + [200] * 4 + [100] * 4),
    "mixed_sizes": (0, 3, None),
    "untouched": (0, 0, None),
    "largest_automatic": (0, 1, zeros_but(1024, 1023, 1)),
    "not_requested": (0, 1, None),
    "requested": (0, 8, zeros_but(4096, 2000, 7)),
    "many_pages": (1, 1025, None),
    "grown": (140, 141, None),
    "hot": (0, 70000, [0, 70000]),
    "shared_by_threads": (16000, 16000, [2000] * 16 + [0] * 4),
}

# Bytes read and written, for each function of access_libc.c.
THROUGH_LIBC = {
    "memset": (0, 24), "memcpy": (0, 10), "strcpy": (0, 9), "snprintf": (0, 6),
    "assignment": (0, 64), "read": (0, 10), "recvfrom": (0, 10), "fread": (0, 6), "fgets": (0, 5),
    "strlen": (11, 11), "strcmp": (4, 11), "short_strcmp": (2, 11), "memcmp": (8, 11),
    "memchr": (5, 11), "strchr": (5, 11), "strstr": (6, 11), "strcasecmp": (4, 11),
    "strdup": (11, 11), "memmove": (10, 11), "strcat": (11, 22), "strncat": (11, 15),
    "write": (7, 11), "sendto": (7, 11), "writev": (5, 11), "fwrite": (10, 11), "fputs": (11, 11),
}


def counts(profile, names=EXPECTED):
    # What pthread_create allocates must not stand for its caller.
    found = {site["function"]: site for site in profile.report()["heap"]["sites"]
             if site["stack"][0]["function"] == site["function"]}
    return {name: (*accesses(found[name]), found[name]["histogram"]) for name in names}


@each_compiler
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_every_site_has_its_exact_counts(sonde, compiler, level):
    profile = sonde.heap(instrument(sonde, "access_sites.c", level, compiler=compiler))
    assert counts(profile) == EXPECTED


def test_real_dhat_gives_the_same_counts(sonde, build):
    program = build("access_sites.c", INCLUDE)
    theirs = counts(under_valgrind(sonde, program, at_least=VALGRIND_WITH_HISTOGRAMS))
    assert theirs == {**EXPECTED, "hot": (0, 70000, [0, 65535])}


def test_counts_survive_sigkill(sonde):
    profile = sonde.heap(instrument(sonde, "access_sites.c"), "kill", status=128 + signal.SIGKILL)
    assert counts(profile) == EXPECTED


def test_a_forked_child_counts_its_own_blocks_and_nothing_twice(sonde):
    profile = sonde.heap(instrument(sonde, "access_sites.c"), "fork")
    expected = {**EXPECTED, "in_child": (0, 2, [0, 0, 1, 1]), "before_fork": (0, 2, [2, 0, 0, 0])}
    assert counts(profile, expected) == expected


def test_a_program_without_counts_beside_one_with_them(sonde, build):
    counted, plain = instrument(sonde, "access_sites.c"), build("report_sites.c", INCLUDE)
    profile = sonde.heap("sh", "-c", f"{counted}; {plain}")
    assert counts(profile) == EXPECTED
    assert accesses(sites(profile)["hoard"]) == (None, None)
    never_read = sites(profile, "--rank", "never-read")
    assert "untouched" in never_read and "hoard" not in never_read


@each_compiler
def test_what_libc_and_the_kernel_touch_is_counted(sonde, compiler):
    profile = sonde.heap(instrument(sonde, "access_libc.c", compiler=compiler))
    listed = profile.report("--by-stack")["heap"]["sites"]
    found = {site["function"]: accesses(site) for site in listed if site["total_bytes"] == 64}
    assert {name: found[f"by_{name}"] for name in THROUGH_LIBC} == THROUGH_LIBC
    line, = (site for site in listed if site["function"] == "read_line")
    assert accesses(line) == (0, 22)
    buffer, = (site for site in listed if site["total_bytes"] == 4096)  # libc's own
    assert accesses(buffer) == (None, None)
    copy, = (site for site in listed if site["total_bytes"] == 11)
    assert (copy["function"], accesses(copy)) == ("by_strdup", (0, 11))
    assert not any("sonde" in frame for stack in profile.stacks() for frame in stack)


@pytest.mark.parametrize("is_instrumented", [False, True])
def test_libraries_that_were_not_instrumented_are_named(sonde, directory, is_instrumented):
    launcher = [sonde.path, "cc"] if is_instrumented else []
    library = directory / "libfill.so"
    run(*launcher, tool("gcc"), "-shared", "-fPIC", PROGRAMS / "access_library.c", "-o", library)
    profile = sonde.heap(instrument(sonde, "access_main.c", library))
    site, = (s for s in profile.report("--by-stack")["heap"]["sites"] if s["total_bytes"] == 40)
    assert accesses(site) == (8, 40 if is_instrumented else 0)
    assert (str(library) in profile.report()["heap"]["uninstrumented"]) != is_instrumented
    note, = (line for line in profile.summary.splitlines() if line.startswith("Not instrumented"))
    assert ("libfill.so" in note) != is_instrumented and "libc.so" in note


def test_without_counts_they_are_absent_and_a_request_gets_a_note(sonde, build):
    profile = sonde.heap(build("access_sites.c", INCLUDE))
    assert accesses(profile.report()["heap"]) == (None, None)
    assert counts(profile) == dict.fromkeys(EXPECTED, (None, None, None))
    assert "asked for a histogram" in profile.summary and "`sonde cc`" in profile.summary
    for text in (profile.summary, sonde("report", profile.path).stdout):
        assert "Reads" not in text and "  writes " not in text and "NEVER READ" not in text
    for option in ("--rank=never-read", "--weight=reads"):
        assert "sonde cc" in one_line(sonde("report", profile.path, option, status=1).stderr)


def test_other_modes_ignore_accesses_and_requests(sonde):
    profile = sonde.heap("--mode", "ad-hoc", instrument(sonde, "access_sites.c"))
    assert accesses(profile.report()["heap"]) == (None, None)
    assert "histogram" not in profile.summary
