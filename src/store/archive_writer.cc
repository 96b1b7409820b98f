#include "store/archive_writer.h"

#include "base/hash_map.h"

namespace sonde::schema {

void ArchiveWriter::span_columns(std::span<const StateSpan> spans) {
  std::vector<StateSpan> shapes;
  HashMap<StateSpan, uint32_t> shape_indexes;
  std::vector<SpanRow> rows;
  rows.reserve(spans.size());
  for (StateSpan shape : spans) {
    SpanRow& row = rows.emplace_back();
    row.start_ns = std::exchange(shape.start_ns, 0);
    row.folded_count = std::exchange(shape.folded_count, 0);
    const auto [entry, is_new] = shape_indexes.try_emplace(shape, shapes.size());
    if (is_new) shapes.push_back(shape);
    row.shape = entry->second;
  }
  columns(rows);
  list("shapes", shapes);
}

void ArchiveWriter::notes(const Diagnostics& diagnostics) {
  std::vector<std::string> texts;
  std::vector<BlindSpotRow> spots;
  for (const auto& [text, kind, program] : diagnostics.notes()) {
    if (kind != BlindSpot::kNone) spots.push_back({texts.size(), kind, program});
    texts.push_back(text);
  }
  (*this)("notes", texts);
  list("blindSpots", spots);
}

}  // namespace sonde::schema
