"""The HTML page writes figures as the terminal does, which tests/unit/units_test.cc checks."""

import json

from harness import ROOT, run, tool

SCRIPT = """
const units = await import(process.argv[1]);
const formats = {duration: units.formatDuration, bytes: units.formatBytes, count: units.formatCount,
                 percent: (part) => units.formatPercent(part, 10000)};
for (const [kind, value] of JSON.parse(process.argv[2])) console.log(formats[kind](Number(value)));
"""


def test_the_page_has_the_units_of_the_table():
    rows = [line.split("\t") for line in (ROOT / "tests/data/units.tsv").read_text().splitlines()]
    result = run(tool("node"), "--input-type=module", "-e", SCRIPT,
                 (ROOT / "src/page/units.js").as_uri(), json.dumps(rows))
    assert result.stdout.splitlines() == [text for _, _, text in rows]
