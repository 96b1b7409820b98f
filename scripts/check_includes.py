"""Checks that each folder of src/ includes only what the table in docs/architecture.md allows."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def without_processor(folder: str) -> str:
    """The code for one processor belongs to the folder above its own."""
    return re.sub(r"/(x86_64|aarch64)$", "", folder)


def read_allowed_includes(page: str) -> dict[str, set[str]]:
    allowed = {}
    for folder, others in re.findall(r"^\| `([a-z0-9_/]+)/` \|.*\|(.*)\|$", page, re.MULTILINE):
        allowed[folder] = {folder, "base", *re.findall(r"[a-z0-9_/]+", others)}
    return allowed


def find_violations(source: Path, allowed: dict[str, set[str]]) -> list[str]:
    violations = []
    for path in sorted(path for path in source.rglob("*") if path.is_file()):
        name = path.relative_to(source)
        folder = without_processor(str(name.parent))
        if folder not in allowed:
            violations.append(f"{name}: the table has no row for {folder}/")
            continue
        included = re.findall(r'^\s*#\s*include "(.*)/[^/]*"', path.read_text(), re.MULTILINE)
        for other in map(without_processor, included):
            if other not in allowed[folder] and "all" not in allowed[folder]:
                violations.append(f"{name}: {folder}/ may not include {other}/")
    return violations


def main() -> int:
    allowed = read_allowed_includes((ROOT / "docs" / "architecture.md").read_text())
    violations = find_violations(ROOT / "src", allowed)
    for violation in violations:
        print(violation)
    return 1 if violations else 0


if __name__ == "__main__":
    sys.exit(main())
