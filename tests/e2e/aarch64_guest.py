"""An emulated aarch64 machine with the sonde that `./dev build-aarch64` makes.

Its clock counts instructions, so it shows what sonde does, and nothing of its speed. What sonde
saves there is read here.
"""

import os
import shutil

import pytest

from guest import ARM_ROOT, OWN_CLOCK, aarch64_system, run_in_guest
from harness import PEERS, ROOT, Profile, untimed

BUILD = ROOT / "build-aarch64"
MARKS = [untimed, pytest.mark.skipif(not os.environ.get("SONDE_TEST_AARCH64"),
                                     reason="./dev test-aarch64 builds what it needs")]
SONDE_FILES = ("sonde", "sigwitness", "libsonde-agent.so", "libsonde-sampler.so")
# Debian starts at level 3, at which an ordinary user gets no perf events.
USERS = {"root": (3, "root"), "user": (2, "guest"), "paranoid": (3, "guest")}
# The variable names another kernel, such as one for 64 KiB pages, of which Debian has none.
KERNELS = {"usual": os.environ.get("SONDE_TEST_AARCH64_KERNEL", ARM_ROOT / "vmlinuz-4k"),
           "16k": PEERS / "vmlinuz-arm64-16k"}


class Guest:
    """Collects commands, and runs them all in one boot."""

    def __init__(self, sonde, build):
        self.sonde, self.build = sonde, build
        self.steps, self.files = {}, {}
        self.programs = [BUILD / name for name in SONDE_FILES]
        self.add_file("/lib/ld-musl-aarch64.so.1")
        self.add_file("/lib/aarch64-linux-gnu/libgcc_s.so.1")  # for pthread_cancel

    def add_file(self, path):
        self.files[str(path)] = (ARM_ROOT / str(path).lstrip("/")).read_bytes()

    def add_installed(self, root, program, *patterns):
        """Adds a program of another root with its libraries, and the files that match there."""
        for path in (program, *(path for pattern in patterns for path in root.glob(pattern))):
            if path.is_file():
                self.files[f"/{path.relative_to(root)}"] = path.read_bytes()
            if path == program or path.suffix == ".so":
                libraries = aarch64_system(None, root).libraries_of(path)
                # The loader looks in /lib first, and sonde runs with newer libraries too.
                self.files.update({name.removeprefix("/usr"): content
                                   for name, content in libraries.items() if "/jvm/" not in name})
        return f"/{program.relative_to(root)}"

    def add_program(self, path):
        copy = self.sonde.directory / f"{path.name}{len(self.programs)}"
        self.programs.append(shutil.copy(path, copy))
        return copy.name

    def compile(self, source, *flags, compiler="aarch64-linux-gnu-gcc"):
        return self.add_program(self.build(source, *flags, compiler=compiler))

    def add(self, name, command, user="root"):
        level, login = USERS[user]
        self.files[f"/scripts/{name}"] = command.encode()
        self.steps[name] = (f"echo {level} >/proc/sys/kernel/perf_event_paranoid\n"
                            f"su -s /bin/sh {login} /scripts/{name}")

    def record(self, name, arguments, user="root", verb="record"):
        self.add(name, f"sonde {verb} -s -o {name}.json.gz {arguments} >{name}.stdout", user)

    def boot(self, pages="usual"):
        run_in_guest(self.steps, self.programs, self.sonde.directory, OWN_CLOCK,
                     aarch64_system(KERNELS[pages]), self.files)
        if failed := [name for name in self.steps if int(self.text(name, "status")) != 0]:
            pytest.fail(f"{', '.join(failed)} failed. The first:\n{self.text(failed[0], 'output')}")

    def text(self, name, suffix="stdout"):
        return (self.sonde.directory / f"{name}.{suffix}").read_text(errors="replace")

    def profile(self, name):
        profile = Profile(self.sonde, self.sonde.directory / f"{name}.json.gz")
        profile.summary = self.text(name, "output")
        return profile
