"""How each profiler is started, so that all do the same job."""

import ctypes
import os
import shutil
from pathlib import Path

from measure import Command

ROOT = Path(__file__).resolve().parents[1]
SONDE = ROOT / "build" / "sonde"
PARANOID = Path("/proc/sys/kernel/perf_event_paranoid")


def find_samply() -> str:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    fetched = Path(os.environ.get("SONDE_PEERS") or cache / "sonde" / "peers") / "samply/bin/samply"
    path = shutil.which(str(fetched)) or shutil.which("samply")
    if not path:
        raise SystemExit("samply is missing; run ./dev peers")
    return path


def let_samply_start(directory: Path) -> None:
    """samply reads perf_event_paranoid, and gives up at 2 even as root, whom the kernel allows.

    This moves us to a mount namespace in which that file reads 1. The real setting stays, and no
    wrapper adds to samply's time.
    """
    if int(PARANOID.read_text()) <= 1:
        return
    if os.geteuid() != 0:
        raise SystemExit("samply needs kernel.perf_event_paranoid=1; set that, or run this as root")
    stand_in = directory / "paranoid"
    stand_in.write_text("1\n")
    libc = ctypes.CDLL(None, use_errno=True)
    new_mount_namespace, bind, recursively_private = 0x20000, 0x1000, 0x44000
    if (
        libc.unshare(new_mount_namespace)
        or libc.mount(b"none", b"/", None, recursively_private, None)
        or libc.mount(bytes(stand_in), bytes(PARANOID), None, bind, None)
    ):
        raise SystemExit(f"cannot make a mount namespace: {os.strerror(ctypes.get_errno())}")


def recorders(program: Command, rate_hz: int = 1000) -> dict[str, Command]:
    """All unwind from copies of the stack. Only sonde's time includes naming the addresses."""
    commands: dict[str, Command] = {
        "sonde": [SONDE, "record", "-s", "-r", rate_hz, "-o", "sonde.json.gz", *program],
        "samply": [find_samply(), "record", "-s", "-r", rate_hz, "-o", "samply.json.gz", *program],
    }
    if shutil.which("perf"):
        commands["perf"] = [
            "perf", "record", "-N", "-F", rate_hz, "--call-graph", "dwarf,32768", "--", *program
        ]
    return commands
