"""Runs shell commands as root in an emulated machine, for what a test may not do to its host."""

import dataclasses
import io
import os
import platform
import re
import stat
import subprocess
import tarfile
from pathlib import Path

import pytest

from harness import PEERS, peer, run, tool

BOOT_TIMEOUT_SECONDS = 300
# Both CPUs take turns in one thread. With a thread each, QEMU 7.2 can hang them when the kernel
# patches its own code, as it does to switch a tracepoint on or off.
ACCELERATOR = "tcg,thread=single"
TWO_CPUS = ["-smp", "2"]
# Its clock counts instructions, at 4 ns each, so nothing in it can tell how busy the host is. With
# such a clock, QEMU 7.2 does not boot a second CPU.
OWN_CLOCK = ["-smp", "1", "-icount", "shift=2,sleep=off"]
INIT = """#!/bin/busybox sh
/bin/busybox mkdir -p /proc /sys /dev /tmp /results /etc
/bin/busybox --install -s /bin
for kind in proc:/proc sysfs:/sys devtmpfs:/dev; do mount -t ${kind%:*} none ${kind#*:}; done
printf '%s\\n' root:x:0:0::/:/bin/sh guest:x:1000:1000::/:/bin/sh >/etc/passwd
chmod 777 /tmp /results
cd /results
for step in /steps/*; do
  name=${step#/steps/*-}
  echo "step $name"
  sh $step >$name.output 2>&1
  echo $? >$name.status
done
exec 3<>/dev/$RESULTS_PORT
stty raw <&3
tar cf - . >&3
exec 3>&-
reboot -f
"""
ARM_ROOT = PEERS / "arm64-root"


@dataclasses.dataclass
class System:
    qemu: list
    kernel: Path
    root: Path  # with its busybox and its libraries
    list_libraries: list  # a command to which a program is added
    console: str
    results_port: str

    def libraries_of(self, program):
        """As {path in the guest: content}."""
        listing = run(*self.list_libraries, program, status=None).stdout
        paths = ["/" + found.removeprefix(str(self.root)).lstrip("/")
                 for found in re.findall(r"(/\S+) \(0x", listing)]
        return {path: (self.root / path[1:]).read_bytes() for path in paths}


def x86_64_system():
    if platform.machine() != "x86_64":
        pytest.skip("the guest is an x86-64 machine")
    tool("busybox")
    qemu = [tool("qemu-system-x86_64"), "-cpu", "max", "-serial", "file:console.txt",
            "-serial", "file:results.tar"]
    kernel = PEERS / "vmlinuz-old" if os.environ.get("SONDE_TEST_OLD_KERNEL") else peer("vmlinuz")
    return System(qemu, kernel, Path("/"), ["ldd"], "ttyS0", "ttyS1")


def aarch64_system(kernel, root=ARM_ROOT):
    """It has pointer authentication, by a cipher that is quick to emulate, and SVE."""
    qemu = [tool("qemu-system-aarch64"), "-machine", "virt",
            "-cpu", "max,pauth-impdef=on,sve256=on,sme=off", "-serial", "file:console.txt",
            "-chardev", "file,id=results,path=results.tar", "-device", "pci-serial,chardev=results"]
    loader = next(root.glob("**/lib/ld-linux-aarch64.so.1"))
    ldd = [tool("qemu-aarch64"), "-L", root, loader, "--list"]
    return System(qemu, kernel, root, ldd, "ttyAMA0", "ttyS0")


def initial_ram_disk(files):
    """A "newc" cpio archive of executable files, given as {absolute path: content}."""
    directories = {parent for path in files for parent in Path(path).parents[:-1]}
    entries = [(str(path), stat.S_IFDIR, b"") for path in sorted(directories)]
    entries += [(path, stat.S_IFREG, content) for path, content in files.items()]
    archive = bytearray()
    for inode, (path, kind, content) in enumerate([*entries, ("TRAILER!!!", 0, b"")], 1):
        name = path.lstrip("/").encode() + b"\0"
        fields = (inode, kind | 0o755, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name), 0)
        for part in (b"070701" + b"".join(b"%08x" % field for field in fields) + name, content):
            archive += part + bytes(-len(part) % 4)
    return archive


def boot(system, machine, directory):
    """Returns the tar archive that the guest sends, or fails with what its console shows."""
    try:
        subprocess.run(
            [*system.qemu, "-nodefaults", "-display", "none", "-no-reboot", "-accel", ACCELERATOR,
             *machine, "-m", "2048", "-kernel", system.kernel, "-initrd", "initrd", "-append",
             f"console={system.console} RESULTS_PORT={system.results_port} quiet panic=-1 "
             "softlockup_panic=1"],
            cwd=directory, stdin=subprocess.DEVNULL, check=True, timeout=BOOT_TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired:
        failure = f"still ran after {BOOT_TIMEOUT_SECONDS} s"
    else:
        if results := (directory / "results.tar").read_bytes():
            return results
        failure = "sent no results"
    console = (directory / "console.txt").read_text(errors="replace")
    pytest.fail(f"The guest {failure}. Its console:\n{console}", pytrace=False)


def run_in_guest(steps, programs, directory, machine=TWO_CPUS, system=None, files=None):
    """Runs each script of {name: script}, with `programs` in /bin, and {path: content}.

    `directory` gets the files that they make, and NAME.output and NAME.status for each.
    """
    system = system or x86_64_system()
    files = {"/init": INIT.encode(), **(files or {})}
    for number, (name, script) in enumerate(steps.items()):
        files[f"/steps/{number:02}-{name}"] = script.encode()
    for program in map(Path, [system.root / "bin/busybox", *programs]):
        files[f"/bin/{program.name}"] = program.read_bytes()
        files = {**system.libraries_of(program), **files}
    (directory / "initrd").write_bytes(initial_ram_disk(files))
    results = boot(system, machine, directory)
    with tarfile.open(fileobj=io.BytesIO(results)) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (directory / Path(member.name).name).write_bytes(archive.extractfile(member).read())
