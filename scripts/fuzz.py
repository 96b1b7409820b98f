"""Runs the fuzz targets, one for each CPU at a time, and reports what they found."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build-fuzz"
FUZZER = BUILD / "tests" / "fuzzer"
FAILURE = re.compile(r"runtime error:|^SUMMARY: (?!Undefined)|bug in sonde|Test unit written")


def known_targets() -> list[str]:
    """Given none, the fuzzer lists them."""
    no_settings: dict[str, str] = {}
    listing = subprocess.run([FUZZER], env=no_settings, capture_output=True, text=True)
    return listing.stdout.split()


def fuzz(target: str, seconds: int, seed: int) -> bool:
    corpus, found, log = (BUILD / part / target for part in ("corpus", "found", "logs"))
    for folder in (corpus, found, log.parent):
        folder.mkdir(parents=True, exist_ok=True)
    inputs = [corpus, BUILD / "seeds" / target, ROOT / "tests" / "fuzz" / "findings" / target]
    # With this much code, the entropic schedule takes ten times as long as the targets.
    command = [str(FUZZER), f"-max_total_time={seconds}", f"-seed={seed}", "-max_len=32768",
               "-entropic=0", "-timeout=60", "-report_slow_units=60",
               "-rss_limit_mb=4096", "-print_final_stats=1",
               f"-artifact_prefix={found}/", *(str(path) for path in inputs if path.exists())]
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch, log.open("w") as output:
        settings = {"SONDE_FUZZ_TARGET": target, "SONDE_FUZZ_FINDINGS": f"{found}/",
                    "TMPDIR": scratch, "HOME": scratch, "PATH": os.environ["PATH"],
                    "ASAN_OPTIONS": "malloc_context_size=8:quarantine_size_mb=32:handle_abort=1",
                    "UBSAN_OPTIONS": "print_stacktrace=1"}
        process = subprocess.Popen(command, cwd=scratch, env=settings, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
    text = log.read_text(errors="replace")
    failures = [line for line in text.splitlines() if FAILURE.search(line)]
    runs = re.findall(r"number_of_executed_units: (\d+)", text) or ["0"]
    has_passed = status == 0 and not failures
    verdict = (f"{target}: {runs[-1]} runs in {time.monotonic() - started:.0f} s, with "
               f"{usage.ru_utime + usage.ru_stime:.0f} s of CPU"
               + ("" if has_passed else f". FAILED; see {log}"))
    # One write, since several targets end together.
    print("\n  ".join([verdict, *failures]) + "\n", end="", flush=True)
    return has_passed


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("words", nargs="*", metavar="[SECONDS] TARGET",
                        help=f"600 seconds each, and all of: {', '.join(known_targets())}")
    parser.add_argument("--seed", type=int, default=0, help="of the mutations; 0 picks one")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    words: list[str] = options.words
    seconds = max(int(words.pop(0)), 1) if words and words[0].isdigit() else 600
    if unknown := set(words) - set(known_targets()):
        parser.error(f"no target {min(unknown)}; there are {', '.join(known_targets())}")
    subprocess.run([sys.executable, ROOT / "tests" / "fuzz" / "seeds.py", BUILD / "sonde",
                    BUILD / "seeds"], check=True)
    with ThreadPoolExecutor(options.jobs) as pool:
        results = list(pool.map(lambda target: fuzz(target, seconds, options.seed),
                                words or known_targets()))
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
