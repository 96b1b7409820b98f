"""sonde for aarch64, on Debian's kernels. `./dev test-aarch64` runs these."""

import json
import os
import re

import pytest

from aarch64_guest import BUILD, KERNELS, MARKS, USERS, Guest
from guest import ARM_ROOT
from harness import PROGRAMS, ROOT, peer, run, tool
from heap_sites import INCLUDE, sites
from heaps import LEAKED, OWN_PEAK, PEAK, TOTAL, Heap, names
from live import whole_share
from margins import between
from test_access_counts import EXPECTED, counts
from waiting import total_under, wait_stacks

pytestmark = MARKS

MUSL = ARM_ROOT / "usr/lib/aarch64-linux-musl"
LINKAGES = {
    "dynamic": ("-Wl,-z,now",),
    "static": ("-static",),
    "musl": ("-nostdinc", f"-isystem{ARM_ROOT}/usr/include/aarch64-linux-musl", "-nostdlib",
             "-isystem/usr/lib/gcc-cross/aarch64-linux-gnu/12/include", MUSL / "Scrt1.o",
             MUSL / "crti.o", f"-L{ARM_ROOT}/lib/aarch64-linux-musl", "-lc", "-lgcc",
             MUSL / "crtn.o", "-Wl,-z,now", "-Wl,-dynamic-linker,/lib/ld-musl-aarch64.so.1"),
}
SIGNED = "-mbranch-protection=standard"
each_page_size = pytest.mark.parametrize("pages", KERNELS)


@pytest.fixture
def guest(sonde, build):
    return Guest(sonde, build)


def check_shares(profile, functions=("share_60", "share_30", "share_10")):
    stacks = profile.stacks()
    total_us = sum(total_under(stacks, name) for name in functions)
    assert total_us > 500_000, profile.summary
    for name, share in zip(functions, (0.6, 0.3, 0.1)):
        assert total_under(stacks, name) / total_us == pytest.approx(share, abs=0.03)
    assert whole_share(profile) >= 0.98, stacks


def test_a_short_part_for_ci(guest):
    shares = guest.compile("shares.c", SIGNED)
    for user in ("user", "paranoid"):
        guest.record(user, f"{shares} 80", user)
    guest.record("heap", guest.compile("known_blocks.c", INCLUDE, SIGNED), "user", "heap")
    guest.boot()
    for user in ("user", "paranoid"):
        check_shares(guest.profile(user))
    assert Heap(guest.profile("heap")).under("brief") == (63000, 700)


def test_known_shares(guest):
    builds = {"plain": (), "signed": (SIGNED,), "frameless": ("-fomit-frame-pointer", SIGNED),
              "static": ("-static",), "tableless": ("-fno-asynchronous-unwind-tables", "-g0",
                                                    "-fno-unwind-tables")}
    runs = [(user, "signed") for user in USERS] + [("paranoid", "static")]
    runs += [("user", kind) for kind in builds if kind != "signed"]
    for user, kind in runs:
        guest.record(f"{user}_{kind}", f"{guest.compile('shares.c', *builds[kind])} 80", user)
    guest.record("kernel", "dd if=/dev/urandom of=/dev/null bs=1M count=10")
    guest.boot()
    for user, kind in runs:
        profile = guest.profile(f"{user}_{kind}")
        assert profile.report()["sampler"] == ("poll" if user == "paranoid" else "perf")
        check_shares(profile)
        assert profile.share("main", "run_rounds", "share_60", among="share_60") > 0.99
    assert guest.profile("kernel").share("vfs_read") > 0.8


def test_waits_and_the_holder_of_a_lock(guest):
    waits = guest.compile("known_waits.c", SIGNED)
    janitor = guest.compile("janitor.cc", compiler="aarch64-linux-gnu-g++")
    for user in USERS:
        guest.record(f"waits_{user}", waits, user)
        guest.record(f"janitor_{user}", janitor, user)
    guest.boot()
    for user in USERS:
        truth = json.loads(guest.text(f"waits_{user}"))
        stacks = wait_stacks(guest.profile(f"waits_{user}"))
        for thread, name in (("napper", "nap"), ("waiter", "lock")):
            whole_us, queued_us = truth[f"{name}_us"], truth[f"{name}_queued_us"]
            assert total_under(stacks, thread, f"take_{name}") == between(
                0.85 * (whole_us - queued_us), 1.1 * whole_us), (user, stacks)
        assert total_under(stacks, "[truncated]") < 0.02 * sum(stacks.values())
        assert "of the lock time while janitor slept in refresh_cache" in guest.text(
            f"janitor_{user}", "output")


def test_waits_in_leaves_and_under_frames_that_grow(guest):
    compilers = {"gcc": ("aarch64-linux-gnu-gcc",), "static": ("aarch64-linux-gnu-gcc", "-static"),
                 "clang": ("clang", "--target=aarch64-linux-gnu")}
    for name, (compiler, *flags) in compilers.items():
        for source in ("leaf_waits", "sleeping_frames"):
            program = guest.compile(f"{source}.c", *flags, compiler=compiler)
            guest.record(f"{source}_{name}", program)
    guest.boot()
    for name in compilers:
        stacks = [stack for stack in wait_stacks(guest.profile(f"leaf_waits_{name}"))
                  if "syscall" in stack]
        callers = {tuple(frame for frame in stack[stack.index("visit"):stack.index("syscall")]
                         if frame != "nap") for stack in stacks if "visit" in stack}
        assert callers - {("visit",)} == {("visit", "called_by_name"),
                                          ("visit", "behind_tail_call")}, stacks
        assert name == "clang" or all("main" in stack for stack in stacks), stacks
        stacks = guest.profile(f"sleeping_frames_{name}").stacks("--weight", "wait",
                                                                 "--waiting-for", "sleep")
        shapes = {stack[stack.index("doze") - 3:stack.index("doze")] for stack in stacks}
        assert {shape[:2] for shape in shapes} == {("main", "visit")} and len(shapes) == 7


@each_page_size
def test_exact_heap_figures_in_all_modes(guest, pages):
    program = guest.compile("known_blocks.c", INCLUDE, SIGNED)
    for user in USERS:
        guest.record(f"heap_{user}", program, user, "heap")
    for mode in ("copy", "ad-hoc"):
        guest.record(mode, f"--mode {mode} {program}", "user", "heap")
    guest.record("registers", f"--mode ad-hoc {guest.compile('aarch64_registers.c')} request",
                 verb="heap")
    guest.boot(pages)
    for user in USERS:
        heap = Heap(guest.profile(f"heap_{user}"), "--under", "main")
        assert heap.by_function(TOTAL + OWN_PEAK + PEAK + LEAKED) == {
            "brief": (63000, 700, 90, 1, 0, 0, 0, 0),
            "at_peak": (12_000_000, 6, 12_000_000, 6, 12_000_000, 6, 0, 0),
            "growing": (600, 3, 400, 1, 0, 0, 0, 0),
            "lost": (3000, 1, 3000, 1, 0, 0, 3000, 1)}
    assert Heap(guest.profile("copy"), "--under", "main").by_function() == {"copy_line": (7500, 25)}
    assert Heap(guest.profile("ad-hoc"), "--under", "main").by_function() == {
        "heavy_event": (400, 80), "weightless_event": (0, 30)}
    assert Heap(guest.profile("registers")).under("main") == (22, 2)


def test_the_heap_agents_stacks_are_whole(guest):
    inner = ("leaf", "recurse", "recurse", "recurse", "shared")
    expected = {
        "deep": {("leaf", *["recurse"] * 100, "deep"): 1},
        "odd_frames": {("leaf", "with_alloca", "realigned", "odd_frames"): 4},
        "two_callers": {(*inner, "left", "two_callers"): 200,
                        (*inner, "right", "two_callers"): 100}}
    builds = {"signed": (SIGNED,), "frameless": ("-fomit-frame-pointer",),
              "tableless": ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")}
    for kind, flags in builds.items():
        program = guest.compile("heap_stacks.c", *flags)
        for case in (*expected, "in_handler", "switching"):
            guest.record(f"{kind}_{case}", f"{program} {case}", verb="heap")
    guest.boot()

    def blocks_by_stack(name):
        return {tuple(names(site)[:names(site).index("main")]): site["total_blocks"]
                for site in Heap(guest.profile(name)).sites}

    for kind in builds:
        assert {case: blocks_by_stack(f"{kind}_{case}") for case in expected} == expected
        heap = Heap(guest.profile(f"{kind}_switching"))
        assert (heap.under("coroutine"), heap.under("main")) == ((50, 5), (5, 5))
    (stack, count), = blocks_by_stack("signed_in_handler").items()
    assert (stack[:2], stack[-2:], count) == (("leaf", "handler"), ("interrupted", "in_handler"), 2)


@each_page_size
def test_access_counts(guest, directory, pages):
    # `sonde cc` runs in the emulator, and the compiler and the linker that it starts here.
    (directory / "ld").symlink_to(tool("aarch64-linux-gnu-ld"))
    run("qemu-aarch64", "-L", ARM_ROOT, BUILD / "sonde", "cc", "aarch64-linux-gnu-gcc", "-O2", "-g",
        "-pthread", INCLUDE, PROGRAMS / "access_sites.c", "-o", directory / "sites",
        env={**os.environ, "PATH": f"{directory}:{os.environ['PATH']}"})
    guest.record("sites", guest.add_program(directory / "sites"), "user", "heap")
    guest.boot(pages)
    assert counts(guest.profile("sites")) == EXPECTED


@each_page_size
def test_the_heap_of_a_running_process(guest, pages):
    service = guest.compile("live_heap.c", SIGNED)
    guest.add("live", f"""mkfifo input; {service} leak_and_cache <input & exec 3>input; sleep 1
        sonde heap -s -o first.json.gz --sample -p $! -d 0.5 3>&- &&
        sonde heap -s -o live.json.gz -p $! -d 1.5 3>&- && exec 3>&- && rm input && wait $!""",
              "user")
    guest.boot(pages)
    assert set(sites(guest.profile("live"))) >= {"leak_session", "render"}
    assert list(sites(guest.profile("live"), "--rank", "growing")) == ["leak_session"]


PYTHON_SHARES = b"""
import time
def spin(count):
    for _ in range(count): pass
def share_60(): spin(1800000)
def share_30(): spin(900000)
def share_10(): spin(300000)
def nap(): time.sleep(0.3)
share_60(); share_30(); share_10(); nap()
"""


def test_python_shows_its_functions(guest):
    guest.programs.append(ARM_ROOT / "usr/bin/python3.11")
    for path in (*(ARM_ROOT / "usr/lib/python3.11/encodings").glob("*.py"),
                 ARM_ROOT / "usr/lib/python3.11/os.py"):
        guest.add_file(f"/{path.relative_to(ARM_ROOT)}")
    guest.files["/shares.py"] = PYTHON_SHARES
    guest.files["/blocks.py"] = b"def keep(): return [bytearray(9000) for _ in range(100)]\nkeep()"
    for user in USERS:
        guest.record(user, "PYTHONHOME=/usr python3.11 -S /shares.py", user)
    guest.record("heap", "PYTHONHOME=/usr python3.11 -S /blocks.py", verb="heap")
    guest.boot()
    for user in USERS:
        check_shares(guest.profile(user))
        assert total_under(wait_stacks(guest.profile(user)), "nap") > 280_000
    assert Heap(guest.profile("heap")).under("keep")[0] == between(900_000, 920_000)


def test_go(guest, directory):
    programs = {}
    for name in ("shares", "sandboxed"):
        run(peer("go/bin/go"), "build", "-ldflags=-s -w", "-o", directory / name,
            PROGRAMS / f"{name}.go", env={**os.environ, "GOARCH": "arm64", "CGO_ENABLED": "0",
                                          "GOCACHE": str(BUILD / "go-cache")})
        programs[name] = guest.add_program(directory / name)
    for user in ("user", "paranoid"):
        guest.record(user, programs["shares"], user)
    guest.record("sandboxed", programs["sandboxed"], "paranoid")
    guest.boot()
    for user in ("user", "paranoid"):
        check_shares(guest.profile(user), ("main.share60", "main.share30", "main.share10"))
        assert guest.profile(user).share("runtime.main", "main.main", "main.share60", "main.spin",
                                         among="main.share60") > 0.97
    assert guest.text("sandboxed") == "0\n"
    assert total_under(guest.profile("sandboxed").stacks(), "main.compute") > 0


@each_page_size
def test_blocking_calls_give_the_same_log(guest, pages):
    commands = {linkage: f"{guest.compile('blocking_calls.c', *flags)} 1 30 2"
                for linkage, flags in LINKAGES.items()}
    runs = [("dynamic", "root", "record"), ("dynamic", "user", "record"),
            ("dynamic", "user", "heap"), *((linkage, "paranoid", "record") for linkage in LINKAGES)]
    for linkage, command in commands.items():
        guest.add(linkage, f"{command} >{linkage}.stdout", "user")
    for linkage, user, verb in runs:
        guest.record(f"{linkage}_{user}_{verb}", commands[linkage], user, verb)
    guest.boot(pages)
    for linkage, user, verb in runs:
        name = f"{linkage}_{user}_{verb}"
        assert guest.text(name) == guest.text(linkage) and guest.text(name).count("\n") == 61, name
        assert verb == "heap" or total_under(guest.profile(name).stacks(), "compute") > 0


@pytest.mark.parametrize("linkage", ["dynamic", "static"])
def test_nothing_that_a_timer_signal_would_change(guest, linkage):
    program = guest.compile("own_signals.c", *LINKAGES[linkage])
    cases = re.findall(r"(?m)^  CASE\((\w+)\)", (PROGRAMS / "own_signals.c").read_text())
    for case in cases:
        guest.record(case, f"{program} {case}", "paranoid")
    guest.boot()
    assert [case for case in cases
            if total_under(guest.profile(case).stacks(), "work") < 150_000] == []


def test_a_thread_that_is_entered_keeps_every_register(guest):
    program = guest.compile("aarch64_registers.c", "-static")
    for case in ("spin", "spin_with_sve"):
        guest.record(case, f"{program} {case}", "paranoid")
    guest.boot()
    for case in ("spin", "spin_with_sve"):
        stacks = guest.profile(case).stacks()
        assert total_under(stacks, "_start", "changes", case) > 200_000, guest.text(case, "output")


@pytest.mark.parametrize("has_libraries", [True, False], ids=["system", "fallback"])
def test_the_packages(guest, directory, has_libraries):
    run(ROOT / "packaging/build-packages", BUILD, directory / "packages", ARM_ROOT)
    deb = next(directory.glob("packages/*_arm64.deb"))
    assert {"libc6", "libdw1"} <= set(run("dpkg-deb", "--field", deb, "Depends").stdout.split())
    assert "/sonde-llvm" in run("dpkg-deb", "--contents", deb).stdout

    guest.programs.clear()
    guest.files["/sonde.tar.gz"] = next(directory.glob("packages/*-aarch64.tar.gz")).read_bytes()
    for name in ("libssl.so.3", "libcrypto.so.3", "libstdc++.so.6") if has_libraries else ():
        guest.add_file(f"/usr/lib/aarch64-linux-gnu/{name}")
    for name in ("libm.so.6", "libdl.so.2", "libpthread.so.0"):  # every glibc has them
        guest.add_file(f"/lib/aarch64-linux-gnu/{name}")
    guest.add("unpack", "cd /tmp && tar xzf /sonde.tar.gz && ln -s /tmp/sonde-*/bin/sonde /bin")
    guest.record("cpu", f"{guest.compile('shares.c')} 80", "paranoid")
    guest.record("heap", guest.compile("known_blocks.c", INCLUDE), "user", "heap")
    guest.boot()
    check_shares(guest.profile("cpu"))
    assert Heap(guest.profile("heap")).under("brief") == (63000, 700)
