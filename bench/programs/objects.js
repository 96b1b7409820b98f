// Builds objects, serializes them and reads them back, a number of times.
for (let round = 0; round < Number(process.argv[2]); ++round) {
  const rows = Array.from({ length: 50000 }, (_, id) => ({
    id,
    name: `row ${id}`,
    tags: Array.from({ length: id % 8 }, (__, tag) => tag),
  }));
  JSON.parse(JSON.stringify(rows)).sort((one, other) => (one.name < other.name ? -1 : 1));
}
