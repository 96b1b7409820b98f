"""The programs that the profilers are run on."""

import shlex
from pathlib import Path

from measure import Command, run
from peers import ROOT

PROGRAMS = ROOT / "tests" / "programs"
OWN_PROGRAMS = ROOT / "bench" / "programs"
DEBUG_PYTHON = "/usr/bin/python3.11-dbg"


def compile_program(name: str, directory: Path, folder: Path = PROGRAMS,
                    static: bool = False) -> Path:
    path = directory / (f"{name}-static" if static else name)
    run(["gcc", "-O2", "-g", "-pthread", *["-static"] * static, folder / f"{name}.c", "-o", path],
        directory)
    return path


def repeated(command: Command, count: int) -> Command:
    return ["sh", "-c", f'for _ in $(seq {count}); do "$@"; done', "sh", *command]


def compilation(*options: str) -> Command:
    """Some five seconds of g++."""
    return ["g++", "-std=c++20", "-O2", "-c", OWN_PROGRAMS / "templates.cc", *options]


def compiler_proper(directory: Path) -> Command:
    """The same without the driver, for a peer that does not follow an exec."""
    commands = run(compilation("-S", "-###"), directory).stderr.splitlines()
    return shlex.split(next(line for line in commands if "cc1plus" in line))


def python_for(seconds: int) -> Command:
    """A mix of work, so that many of the interpreter's functions are sampled."""
    return [DEBUG_PYTHON, OWN_PROGRAMS / "mixed_work.py", seconds]
