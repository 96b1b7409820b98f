"""How each profiler is started, so that all do the same job."""

import ctypes
import os
import shutil
from pathlib import Path

from measure import Command

ROOT = Path(__file__).resolve().parents[1]
SONDE = ROOT / "build" / "sonde"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
PEERS = Path(os.environ.get("SONDE_PEERS") or CACHE / "sonde" / "peers")
PARANOID = Path("/proc/sys/kernel/perf_event_paranoid")


def find_peer(name: str) -> str:
    path = shutil.which(str(PEERS / name / "bin" / name)) or shutil.which(name)
    if not path:
        raise SystemExit(f"{name} is missing; run scripts/fetch-peers {name}")
    return path


def mount_for_ourselves(source: Path, target: Path, kind: bytes = b"") -> bool:
    """Mounts in a new namespace, which only we and our children see. No `kind` is a bind mount."""
    libc = ctypes.CDLL(None)
    new_mount_namespace, bind, recursively_private = 0x20000, 0x1000, 0x44000
    return not (
        libc.unshare(new_mount_namespace)
        or libc.mount(b"none", b"/", None, recursively_private, None)
        or libc.mount(bytes(source), bytes(target), kind, 0 if kind else bind, None)
    )


def let_samply_start(directory: Path) -> None:
    """samply reads perf_event_paranoid, and gives up at 2 even as root, whom the kernel allows.

    This shows it a 1 instead. The real setting stays, and no wrapper adds to samply's time.
    """
    stand_in = directory / "paranoid"
    stand_in.write_text("1\n")
    if int(PARANOID.read_text()) > 1 and not mount_for_ourselves(stand_in, PARANOID):
        raise SystemExit("samply needs kernel.perf_event_paranoid=1; set that, or run this as root")


def mount_tracefs() -> bool:
    tracefs = Path("/sys/kernel/tracing")
    return os.access(tracefs / "events", os.R_OK) or mount_for_ourselves(
        Path("nodev"), tracefs, b"tracefs"
    )


def recorders(program: Command, rate_hz: int = 1000) -> dict[str, Command]:
    """Both unwind from copies of the stack, and name the addresses. 1000 Hz is their default."""
    record = ["record", "-s", *(["-r", rate_hz] if rate_hz != 1000 else [])]
    return {
        "sonde": [SONDE, *record, "-o", "sonde.json.gz", *program],
        "samply": [find_peer("samply"), *record, "--unstable-presymbolicate", "-o",
                   "samply.json.gz", *program],
    }
