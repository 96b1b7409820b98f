#include "symbols/breakpad_source.h"

#include <algorithm>

#include "base/text.h"
#include "symbols/demangle.h"
#include "symbols/symbol_table.h"

namespace sonde {
namespace {

// Reads the numbers of one line, and remembers whether any was bad.
struct LineFields {
  std::string_view rest;
  bool ok = true;

  uint64_t number(int base) {
    const std::optional<uint64_t> value = parse_integer<uint64_t>(take_word(rest), base);
    ok = ok && value;
    return value.value_or(0);
  }
  Range<uint64_t> range() {
    const uint64_t start = number(16);
    return {start, start + number(16)};
  }
  std::string_view name() {
    ok = ok && !trim(rest).empty();
    return trim(rest);
  }
};

class BreakpadSource final : public SymbolSource {
 public:
  BreakpadSource(std::string text, Diagnostics& diagnostics) : text_(std::move(text)) {
    for_each_line(text_, [&](std::string_view line) {
      if (!read_line(line)) diagnostics.count(Damage::kBadLines);
    });
    symbols_.finish();
  }

  CodeInfo describe(ModuleOffset offset) override {
    const uint64_t address = offset.value;
    const SymbolTable::Entry* symbol = symbols_.find(address);
    if (!symbol) return {.function_start = offset};
    CodeInfo info{{symbol->start},
                  symbol->has_size ? symbol->size_bytes : 0,
                  {{.function = names_[symbol->name]}}};
    const auto set_place = [&](const Row& row) {
      SourcePlace& place = info.places.back();
      place.file = place.declared_in = files_[row.file];
      place.line = row.line;
    };
    const Body& body = bodies_[symbol->start];
    for (const Row& call : body.inlined_calls) {
      if (!call.range.contains(address) || call.depth + 1 != info.places.size()) continue;
      set_place(call);
      info.places.push_back({.function = origins_[call.origin]});
    }
    const auto line = std::ranges::find_if(
        body.lines, [&](const Row& row) { return row.range.contains(address); });
    if (line != body.lines.end()) set_place(*line);
    return info;
  }

 private:
  struct Row {
    Range<uint64_t> range;
    uint32_t line = 0;
    uint32_t file = 0;
    uint32_t depth = 0;
    uint32_t origin = 0;
  };
  struct Body {
    std::vector<Row> lines;
    std::vector<Row> inlined_calls;
  };

  bool read_line(std::string_view line) {
    LineFields fields{line};
    const std::string_view kind = take_word(fields.rest);
    if (kind == "MODULE" || kind == "INFO" || kind == "STACK") return true;
    if (kind == "FUNC" || kind == "PUBLIC") return read_symbol(fields, kind == "FUNC");
    if (kind == "FILE" || kind == "INLINE_ORIGIN") {
      const uint32_t number = fields.number(10);
      const std::string_view name = fields.name();
      if (fields.ok) (kind == "FILE" ? files_ : origins_)[number] = name;
      return fields.ok;
    }
    if (!current_function_) return false;
    Body& body = bodies_[*current_function_];
    if (kind == "INLINE") return read_inlined_call(fields, body);
    fields.rest = line;
    Row row{fields.range()};
    row.line = fields.number(10);
    row.file = fields.number(10);
    if (fields.ok) body.lines.push_back(row);
    return fields.ok;
  }

  // FUNC [m] ADDRESS SIZE PARAMETER_SIZE NAME, and PUBLIC likewise but without SIZE.
  bool read_symbol(LineFields& fields, bool has_size) {
    if (trim(fields.rest).starts_with("m ")) take_word(fields.rest);
    SymbolTable::Entry entry{.start = fields.number(16), .has_size = has_size};
    entry.size_bytes = has_size ? fields.number(16) : UINT32_MAX;
    fields.number(16);
    entry.name = fields.name();
    current_function_ = fields.ok && has_size ? std::optional(entry.start) : std::nullopt;
    if (fields.ok) symbols_.add(entry);
    return fields.ok;
  }

  // INLINE DEPTH CALL_LINE CALL_FILE ORIGIN [ADDRESS SIZE]...
  static bool read_inlined_call(LineFields& fields, Body& body) {
    Row row;
    for (uint32_t* field : {&row.depth, &row.line, &row.file, &row.origin}) {
      *field = fields.number(10);
    }
    while (fields.ok && !fields.rest.empty()) {
      row.range = fields.range();
      if (fields.ok) body.inlined_calls.push_back(row);
    }
    return fields.ok;
  }

  std::string text_;
  SymbolTable symbols_;
  DemangledNames names_;
  HashMap<uint64_t, Body> bodies_;  // by the start of their function
  HashMap<uint32_t, std::string_view> files_;
  HashMap<uint32_t, std::string_view> origins_;
  std::optional<uint64_t> current_function_;
};

}  // namespace

std::unique_ptr<SymbolSource> open_breakpad_source(std::string text, Diagnostics& diagnostics) {
  return std::make_unique<BreakpadSource>(std::move(text), diagnostics);
}

}  // namespace sonde
