"""What the frames of a language's own functions cost the program."""

import functools
import statistics
from pathlib import Path
from typing import Callable, Iterator

from measure import Command, Run, Setting, interleave, run
from peers import ROOT, SONDE, find_peer
from program_cost import slowdown_points, timed_figure
from real_programs import real_programs
from rows import Row
from workloads import OWN_PROGRAMS, compile_program, repeated

RECORD: Command = [SONDE, "record", "-s", "-o", "sonde.json.gz"]


def run_under(recorders: dict[str, Command], program: Command,
              setting: Setting) -> dict[str, list[Run]]:
    timed = [compile_program("timed", setting.directory, OWN_PROGRAMS), *program]
    commands = {"alone": timed, **{name: [*words, *timed] for name, words in recorders.items()}}
    interleave(commands, 1, setting.directory)  # fills the caches
    return interleave(commands, setting.rounds, setting.directory)


def slowdown_row(name: str, runs: dict[str, list[Run]], base: str, most_points: float) -> Row:
    seconds = statistics.median(timed_figure(one, 2) for one in runs["alone"])
    gap, error = slowdown_points(runs["sonde"], runs[base])
    points = {key: slowdown_points(runs[key], runs["alone"])[0] for key in runs if key != "alone"}
    return Row(f"Slowdown of {name} with its own frames, from {seconds:.2f} s alone", points,
               "{:+.1f}%", f"{gap:+.1f} ± {error:.1f} points over {base}, at most {most_points}",
               gap <= most_points)


def python_frames(setting: Setting) -> Iterator[Row]:
    """Both show native frames too, each at its default rate: py-spy's is 100 Hz."""
    program = real_programs(setting.directory, 2 * setting.size)["python"]
    # py-spy prints as it ends, where the program's figures are expected.
    py_spy: Command = ["sh", "-c", '"$@" | grep -v -e py-spy -e "^$"', "sh", find_peer("py-spy"),
                       "record", "--native", "--subprocesses", "-f", "raw", "-o", "spy.txt", "--"]
    runs = run_under({"sonde": RECORD, "py-spy": py_spy}, program, setting)
    yield slowdown_row("Python", runs, "alone", 5)


def compile_java(directory: Path) -> Path:
    run(["javac", "-d", directory, OWN_PROGRAMS / "Objects.java"], directory)
    return directory


def jit_frames(name: str, setting: Setting) -> Iterator[Row]:
    go_root = Path(find_peer("go")).resolve().parents[1]
    programs: dict[str, Command] = {
        "java": ["java", "-cp", compile_java(setting.directory), "Objects", 30 * setting.size],
        "javac": repeated(["javac", "-d", ".", ROOT / "tests/programs/Cases.java"], setting.size),
        "node": real_programs(setting.directory, 2 * setting.size)["node"],
        "go": repeated([go_root / "bin/gofmt", "-l", go_root / "src/net"], 2 * setting.size),
    }
    runs = run_under({"sonde": RECORD, "--native-only": [*RECORD, "--native-only"]}, programs[name],
                     setting)
    yield slowdown_row(name, runs, "--native-only", 2)


RUNTIME_GROUPS: dict[str, Callable[[Setting], Iterator[Row]]] = {
    "python-frames": python_frames,
    **{f"{name}-frames": functools.partial(jit_frames, name)
       for name in ("java", "javac", "node", "go")},
}
