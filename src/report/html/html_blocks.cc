#include "report/html/html_blocks.h"

#include <absl/strings/ascii.h>

#include <cmath>

#include "base/text.h"
#include "report/json_fields.h"

namespace sonde {
namespace {

bool names_option(std::string_view clause) {
  for (size_t at = clause.find("--"); at < clause.size() - 2; at = clause.find("--", at + 1)) {
    if ((at == 0 || clause[at - 1] == ' ') && absl::ascii_islower(clause[at + 2])) return true;
  }
  return false;
}

// Where the separator after the first clause of `text` starts.
size_t end_of_clause(std::string_view text) {
  size_t end = text.size() - (text.ends_with('.') ? 1 : 0);
  for (const std::string_view separator : {". ", "; ", ": ", ", or "}) {
    end = std::min(end, text.find(separator, 1));
  }
  return std::max<size_t>(end, 1);
}

// The summary is of the whole recording, and so names things that the export's filter leaves out.
bool is_in_page(const Subject& subject, const PageNumbers& numbers) {
  const Filter& filter = numbers.filter();
  const auto has_thread = [&](ThreadId id) { return numbers.number_of(id).has_value(); };
  return (subject.threads.empty() || std::ranges::any_of(subject.threads, has_thread)) &&
         (!subject.time_ns || filter.window_ns().contains(subject.time_ns->begin)) &&
         (!subject.origin || numbers.has_origin(subject.origin)) &&
         (!filter.chooses_stacks() || numbers.number_of(subject.function));
}

void write_subject(const Subject& subject, const PageNumbers& numbers, JsonWriter& json) {
  if (!is_in_page(subject, numbers)) return json.value(nullptr);
  std::vector<uint32_t> threads;
  for (const ThreadId id : subject.threads) {
    if (const std::optional<uint32_t> number = numbers.number_of(id)) threads.push_back(*number);
  }
  const Range<int64_t> time_ns = subject.time_ns.value_or(Range<int64_t>());
  json.object([&] {
    json.key("threads").values(threads, std::identity());
    json.field("begin_ns", only_if(subject.time_ns.has_value(), time_ns.begin));
    json.field("end_ns", only_if(subject.time_ns.has_value(), time_ns.end));
    json.field("weight", subject.weight);
    json.field("function", numbers.number_of(subject.function));
    json.field("line", subject.line);
    json.field("ranking", subject.ranking);
    json.field("origin", subject.origin);
    json.field("is_of_targets", subject.is_of_targets);
  });
}

int64_t in_thousandths(double value) { return std::llround(value * 1000); }

void write_row(const TextPage::Row& row, const PageNumbers* numbers, JsonWriter& json) {
  json.array([&] {
    for (size_t cell = 0; cell < row.size(); ++cell) {
      json.object([&] {
        json.field("text", printable(row.size() == 1 ? without_option_advice(row[0]) : row[cell]));
        if (numbers && row.subjects.contains(cell)) {
          write_subject(row.subjects.at(cell), *numbers, json.key("subject"));
        }
        if (row.heights.contains(cell)) {
          json.key("thousandths").values(row.heights.at(cell), in_thousandths);
        }
      });
    }
  });
}

}  // namespace

std::string without_option_advice(std::string_view text) {
  std::string kept;
  bool skips_sentence = false;
  // Each clause but the first starts with its separator.
  while (!text.empty()) {
    const std::string_view clause = text.substr(0, end_of_clause(text));
    text.remove_prefix(clause.size());
    if (clause.starts_with('.')) skips_sentence = false;
    skips_sentence |= !kept.empty() && names_option(clause);
    if (!skips_sentence) kept += clause;
  }
  return kept;
}

void write_blocks(const TextPage& page, const PageNumbers* numbers, JsonWriter& json) {
  constexpr std::array kKinds = {"line", "heading", "table", "chart"};
  constexpr std::array kTones = {"plain", "strong", "faint", "warning"};
  json.objects(page.blocks(), [&](const TextPage::Block& block) {
    json.field("kind", kKinds[static_cast<size_t>(block.kind)]);
    // A strong line has the program's own command, or a verdict.
    json.field("text", printable(block.tone == Tone::kStrong ? block.text
                                                             : without_option_advice(block.text)));
    json.field("tone", kTones[static_cast<size_t>(block.tone)]);
    json.key("columns").objects(block.columns, [&](const TextPage::Column& column) {
      json.field("title", column.title);
      json.field("aligns_right", column.aligns_right);
      json.field("tone", kTones[static_cast<size_t>(column.tone)]);
    });
    json.key("rows").array([&] {
      for (const TextPage::Row& row : block.rows) write_row(row, numbers, json);
    });
    if (numbers && block.subject) write_subject(*block.subject, *numbers, json.key("subject"));
    if (block.kind != TextPage::Block::Kind::kChart) return;
    json.key("thousandths").values(block.values, in_thousandths);
    json.field("begin_ns", block.time_ns.begin);
    json.field("end_ns", block.time_ns.end);
    json.field("top", std::llround(block.top));
  });
}

}  // namespace sonde
