#pragma once

#include <elfutils/libdw.h>

#include <map>
#include <optional>
#include <vector>

#include "symbols/demangle.h"
#include "symbols/dwarf_file.h"
#include "symbols/line_table.h"
#include "symbols/symbol_source.h"

namespace sonde {

// Finds the function, the inlined calls and the line of an address. libdw's own look-ups need
// .debug_aranges, which clang omits, miss what LTO moves between units, and scan a whole unit for
// each address. These indexes are built for a unit, and for a function, when it is first hit.
class DwarfIndex {
 public:
  DwarfIndex(SharedElf file, SharedElf supplement);

  struct Answer {
    std::vector<SourcePlace> places;  // empty if no unit covers the address
    std::optional<Range<ElfAddress>> function_range;
  };
  Answer describe(ElfAddress address);

  const DwarfFile& file() const { return file_; }
  // Whether an address fell in a unit whose .dwo could not be read.
  bool missed_split_units() const { return missed_split_units_; }
  // Whether any part that was needed could not be read.
  bool met_damage() const { return met_damage_; }

 private:
  struct Span {
    Range<ElfAddress> range;
    Dwarf_Die die;
    uint32_t index = 0;  // of a unit; or, of an inlined call, its depth
  };
  struct Unit {
    Dwarf_Die die;  // for split DWARF, the skeleton, which has the lines
    enum class Indexed : uint8_t { kNothing, kNamespaces, kEverything } indexed = Indexed::kNothing;
    std::vector<Span> functions;
  };

  static void add_spans(Dwarf_Die& die, uint32_t index, std::vector<Span>& spans);
  static const Span* find_span(const std::vector<Span>& sorted_spans, ElfAddress address);
  void collect_functions(Dwarf_Die& parent, bool everywhere, int depth, std::vector<Span>& spans);
  void collect_inlined_calls(Dwarf_Die& parent, uint32_t inline_depth, int depth,
                             std::vector<Span>& spans);

  const Span* find_function(Unit& unit, ElfAddress address);
  const std::vector<Span>& inlined_calls_in(Dwarf_Die function);
  SourcePlace place_in(Dwarf_Die function, Unit& unit);
  std::string_view file_named_by(Dwarf_Attribute* attribute, Unit& unit);
  // Null if the unit has none.
  LineTable* line_table_of(Dwarf_Die& unit);
  std::string_view path_in(const LineTable& table, uint64_t file_number, Unit& unit);
  std::string_view full_path(std::string_view path, Unit& unit);

  DwarfFile file_;
  LineTable::Sections line_sections_;
  std::vector<Unit> units_;
  std::vector<Span> unit_spans_;
  HashMap<const void*, std::vector<Span>> inlined_calls_;
  HashMap<const void*, SourcePlace> function_places_;
  std::map<uint64_t, LineTable> line_tables_;  // by offset
  HashMap<std::pair<const LineTable*, uint64_t>, std::string_view> full_paths_;
  StringTable paths_;
  DemangledNames names_;
  bool missed_split_units_ = false;
  bool met_damage_ = false;
};

}  // namespace sonde
