"""Runs every formatter check, linter and type checker, and reports all that fail."""

import json
import os
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
PEERS = Path(os.environ.get("SONDE_PEERS") or CACHE / "sonde" / "peers")
SHELL_SCRIPTS = [
    "dev", ".ci/run", "scripts/fetch-peers", "scripts/packages.sh", "packaging/build-packages",
    "packaging/check-fresh-machine", "packaging/try-installed",
]
SAMPLE_PROGRAM_CHECKS = [
    "-bugprone-suspicious-realloc-usage",
    "-bugprone-unchecked-string-to-number-conversion",
    "-bugprone-unsafe-functions",
    "-misc-predictable-rand",
    "-performance-no-int-to-ptr",
    "-clang-analyzer-optin.taint.GenericTaint",
    "-clang-analyzer-security.MmapWriteExec",
    "-clang-analyzer-unix.StdCLibraryFunctions",
    "-clang-analyzer-unix.Stream",
    "-clang-analyzer-security.insecureAPI.vfork",
    "-clang-analyzer-unix.Vfork",
    "-clang-analyzer-unix.Malloc",
    "-clang-analyzer-cplusplus.NewDeleteLeaks",
]

Command = list[str]


def files(*patterns: str) -> list[str]:
    folders = ("src", "include", "tests", "examples", "bench", "scripts")
    return sorted(
        str(path.relative_to(ROOT))
        for folder in folders
        for pattern in patterns
        for path in (ROOT / folder).rglob(pattern)
    )


def clang_tidy(path: str, *flags: str, checks: str = "") -> Command:
    config = f"--config-file={ROOT / '.clang-tidy'}"
    program = str(PEERS / "clang-tidy" / "bin" / "clang-tidy")
    # GCC 12's std::stable_sort calls a deprecated function, and Clang blames the caller.
    flags += ("-Wno-deprecated-declarations", "-Wno-unknown-warning-option")  # some are GCC's
    return [program, path, "--quiet", config, f"--checks={checks}", "--", *flags]


def compiled_files() -> Iterator[tuple[Path, list[str]]]:
    """Each of our sources with its command, which may be that of a group of them."""
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        unit = Path(entry["file"])
        is_group = unit.parent.name == "Unity"
        for name in re.findall(r'#include "(.*)"', unit.read_text()) if is_group else [unit]:
            if BUILD not in Path(name).parents:
                yield Path(name), shlex.split(entry["command"])


def tidy_built_sources() -> list[Command]:
    """Checks each folder as one unit. Most of clang-tidy's time goes on the headers they share."""
    sources: dict[Path, list[Path]] = defaultdict(list)
    flags: dict[Path, list[str]] = {}
    for path, words in compiled_files():
        if path in sources[path.parent]:  # the agent is built from some of the same
            continue
        sources[path.parent].append(path)
        own = [word for word in words if word.startswith(("-D", "-I", "-std", "-W"))]
        own += [f"-isystem{after}" for word, after in zip(words, words[1:]) if word == "-isystem"]
        flags[path.parent] = max(own, flags.get(path.parent, []), key=len)
    # The other processor's files are in no command. They get the flags of the folder above.
    for path in (ROOT / name for name in files("*.cc")):
        if path.parent.name in {"x86_64", "aarch64"} - {os.uname().machine}:
            sources[path.parent].append(path)
            flags[path.parent] = [*flags[path.parents[1]], f"--target={path.parent.name}-linux-gnu"]
    if unchecked := [name for name in files("*.cc") if name.startswith("src/")
                     and ROOT / name not in sources[(ROOT / name).parent]]:
        sys.exit(f"{unchecked[0]} is not in build/compile_commands.json. Run ./dev build.")

    (BUILD / "lint").mkdir(exist_ok=True)
    commands = []
    for folder, paths in sorted(sources.items(), key=lambda item: -len(item[1])):
        unit = BUILD / "lint" / ("_".join(folder.relative_to(ROOT).parts) + ".cc")
        unit.write_text("".join(f'#include "{path}"\n' for path in paths))
        commands.append(clang_tidy(str(unit), *flags[folder]))
    return commands


def tidy_sample_programs() -> list[Command]:
    programs = [
        path for path in files("*.c", "*.cc") if "/programs/" in path
    ]
    commands = []
    for path in programs:
        # They are for gcc, and do on purpose what these checks warn of.
        flags = ["-Wno-unknown-attributes", "-Wno-dangling-assignment-gsl", "-Iinclude"]
        flags += ["-std=c++20" if path.endswith(".cc") else "-std=gnu17"]
        flags += ["--target=aarch64-linux-gnu"] if "aarch64" in path else []
        commands.append(clang_tidy(path, *flags, checks=",".join(SAMPLE_PROGRAM_CHECKS)))
    return commands


def passes(command: Command) -> bool:
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    if result.returncode != 0:
        print(f"FAILED: {shlex.join(command[:3])}\n{result.stdout}{result.stderr}", flush=True)
    return result.returncode == 0


def main() -> int:
    c_sources = files("*.c", "*.cc", "*.h")
    if sys.argv[1:] == ["--fix-format"]:
        return 0 if passes(["clang-format", "-i", *c_sources]) else 1
    typed_python = [path for path in files("*.py") if not path.startswith("tests/")]
    commands = [
        [sys.executable, "scripts/check_includes.py"],
        ["clang-format", "--dry-run", "-Werror", *c_sources],
        ["shellcheck", "--external-sources", *SHELL_SCRIPTS],
        [sys.executable, "-m", "flake8", *files("*.py")],
        [sys.executable, "-m", "mypy", f"--cache-dir={BUILD / 'mypy'}", *typed_python],
        [str(PEERS / "actionlint" / "bin" / "actionlint"), ".github/workflows/ci.yml"],
        ["node_modules/.bin/tsc"],
        ["node_modules/.bin/eslint", "src/page", "bench/programs", "tests/e2e"],
        *tidy_built_sources(),
        *tidy_sample_programs(),
    ]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(passes, commands))
    print(f"{sum(results)} of {len(results)} checks passed.")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
