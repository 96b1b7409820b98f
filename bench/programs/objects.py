"""Builds objects, serializes them and reads them back, a number of times."""

import json
import operator
import sys

for _ in range(int(sys.argv[1])):
    rows = [{"id": i, "name": f"row {i}", "tags": list(range(i % 8))} for i in range(50_000)]
    sorted(json.loads(json.dumps(rows)), key=operator.itemgetter("name"))
