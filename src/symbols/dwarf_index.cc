#include "symbols/dwarf_index.h"

#include <dwarf.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace sonde {
namespace {

// Corrupt entries can nest without end.
constexpr int kDeepestEntry = 500;

// Returns false if it met an entry that cannot be read.
template <class Visit>
bool for_each_child(Dwarf_Die& parent, Visit visit) {
  Dwarf_Die child;
  int status = dwarf_child(&parent, &child);
  for (; status == 0; status = dwarf_siblingof(&child, &child)) visit(child);
  return status > 0;
}

// libdw follows references to a dwz file in their GNU form, but not in that of DWARF 5.
bool follow_reference(Dwarf_Attribute& reference, Dwarf_Die& target) {
  if (reference.form != DW_FORM_ref_sup4) return dwarf_formref_die(&reference, &target) != nullptr;
  Dwarf_Attribute in_gnu_form = reference;
  in_gnu_form.form = DW_FORM_GNU_ref_alt;
  return dwarf_formref_die(&in_gnu_form, &target) != nullptr;
}

// From the entry itself, or else from its abstract origin or its declaration.
Dwarf_Attribute* inherited_attribute(Dwarf_Die die, unsigned name, Dwarf_Attribute& result) {
  constexpr int kLongestChain = 16;
  for (int step = 0; step < kLongestChain; ++step) {
    if (dwarf_attr(&die, name, &result)) return &result;
    const bool has_origin = dwarf_attr(&die, DW_AT_abstract_origin, &result) ||
                            dwarf_attr(&die, DW_AT_specification, &result);
    if (!has_origin || !follow_reference(result, die)) break;
  }
  return nullptr;
}

const char* inherited_string(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(inherited_attribute(die, name, attribute));
}

uint32_t own_number(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  dwarf_formudata(dwarf_attr(&die, name, &attribute), &value);
  return value;
}

Bytes section_bytes(const DwarfFile& file, std::string_view name) {
  const ElfSection* section = file.plain()->section(name);
  return section ? section->bytes : Bytes();
}

template <class Spans>
void sort_by_start(Spans& spans) {
  std::ranges::stable_sort(spans, {}, [](const auto& span) { return span.range.begin; });
}

}  // namespace

DwarfIndex::DwarfIndex(SharedElf file, SharedElf supplement)
    : file_(std::move(file), std::move(supplement)),
      line_sections_{section_bytes(file_, ".debug_line"), section_bytes(file_, ".debug_line_str"),
                     section_bytes(file_, ".debug_str")} {
  Dwarf_CU* unit = nullptr;
  Dwarf_Die die;
  while (true) {
    const int status = dwarf_get_units(file_.get(), unit, &unit, nullptr, nullptr, &die, nullptr);
    met_damage_ |= status < 0;
    if (status != 0) break;
    // There is no entry if libdw does not know the unit's version.
    if (!die.addr || dwarf_tag(&die) == DW_TAG_invalid) {
      met_damage_ = true;
      continue;
    }
    add_spans(die, units_.size(), unit_spans_);
    units_.push_back({die});
  }
  met_damage_ |= units_.empty();
  sort_by_start(unit_spans_);
}

void DwarfIndex::add_spans(Dwarf_Die& die, uint32_t index, std::vector<Span>& spans) {
  Dwarf_Addr base = 0;
  Dwarf_Addr begin = 0;
  Dwarf_Addr end = 0;
  for (ptrdiff_t at = 0; (at = dwarf_ranges(&die, at, &base, &begin, &end)) > 0;) {
    // Linkers move the ranges of discarded code to address 0 or 1.
    if (begin > 1 && begin < end) spans.push_back({{{begin}, {end}}, die, index});
  }
}

// Several units may claim one copy of an inline function. The first is the one that was linked.
const DwarfIndex::Span* DwarfIndex::find_span(const std::vector<Span>& sorted_spans,
                                              ElfAddress address) {
  constexpr int kMostOverlaps = 4;
  const auto start_of = [](const Span& span) { return span.range.begin; };
  auto end = std::ranges::upper_bound(sorted_spans, address, {}, start_of);
  for (int tries = 0; tries < kMostOverlaps && end != sorted_spans.begin(); ++tries) {
    const auto first =
        std::ranges::lower_bound(sorted_spans.begin(), end, start_of(*(end - 1)), {}, start_of);
    const auto found =
        std::find_if(first, end, [&](const Span& span) { return span.range.contains(address); });
    if (found != end) return &*found;
    end = first;
  }
  return nullptr;
}

void DwarfIndex::collect_functions(Dwarf_Die& parent, bool everywhere, int depth,
                                   std::vector<Span>& spans) {
  met_damage_ |= !for_each_child(parent, [&](Dwarf_Die& die) {
    const int tag = dwarf_tag(&die);
    if (tag == DW_TAG_subprogram) add_spans(die, 0, spans);
    if ((everywhere || tag == DW_TAG_namespace) && depth < kDeepestEntry) {
      collect_functions(die, everywhere, depth + 1, spans);
    }
  });
}

void DwarfIndex::collect_inlined_calls(Dwarf_Die& parent, uint32_t inline_depth, int depth,
                                       std::vector<Span>& spans) {
  met_damage_ |= !for_each_child(parent, [&](Dwarf_Die& die) {
    const int tag = dwarf_tag(&die);
    const bool is_call = tag == DW_TAG_inlined_subroutine;
    const bool is_block =
        tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
    if (is_call) add_spans(die, inline_depth, spans);
    if ((is_call || is_block) && depth < kDeepestEntry) {
      collect_inlined_calls(die, inline_depth + (is_call ? 1 : 0), depth + 1, spans);
    }
  });
}

// Most functions are defined in namespaces. Types and functions, which hold most of a unit's
// entries, are searched only for an address that is in none of those.
const DwarfIndex::Span* DwarfIndex::find_function(Unit& unit, ElfAddress address) {
  const Span* function = find_span(unit.functions, address);
  while (!function && unit.indexed != Unit::Indexed::kEverything) {
    const bool everywhere = unit.indexed == Unit::Indexed::kNamespaces;
    unit.indexed = everywhere ? Unit::Indexed::kEverything : Unit::Indexed::kNamespaces;
    uint8_t type = 0;
    Dwarf_Die split{};
    dwarf_cu_info(unit.die.cu, nullptr, &type, nullptr, &split, nullptr, nullptr, nullptr);
    const bool is_split = type == DW_UT_skeleton;
    missed_split_units_ |= is_split && !split.addr;
    unit.functions.clear();
    collect_functions(is_split && split.addr ? split : unit.die, everywhere, 0, unit.functions);
    sort_by_start(unit.functions);
    function = find_span(unit.functions, address);
  }
  return function;
}

const std::vector<DwarfIndex::Span>& DwarfIndex::inlined_calls_in(Dwarf_Die function) {
  const auto [entry, is_new] = inlined_calls_.try_emplace(function.addr);
  if (is_new) collect_inlined_calls(function, 0, 0, entry->second);
  return entry->second;
}

DwarfIndex::Answer DwarfIndex::describe(ElfAddress address) {
  const Span* unit_span = find_span(unit_spans_, address);
  if (!unit_span) return {};
  Unit& unit = units_[unit_span->index];
  Answer answer{.places = {SourcePlace()}};
  if (const Span* function = find_function(unit, address)) {
    answer.function_range = function->range;
    answer.places[0] = place_in(function->die, unit);
    // Callers come before their callees in this list.
    for (const Span& call : inlined_calls_in(function->die)) {
      if (!call.range.contains(address) || call.index + 1 != answer.places.size()) continue;
      Dwarf_Die die = call.die;
      Dwarf_Attribute file;
      answer.places.back().file = file_named_by(dwarf_attr(&die, DW_AT_call_file, &file), unit);
      answer.places.back().line = own_number(die, DW_AT_call_line);
      answer.places.push_back(place_in(die, unit));
    }
  }
  if (LineTable* table = line_table_of(unit.die)) {
    if (const std::optional<LineTable::Row> row = table->find(address)) {
      answer.places.back().file = path_in(*table, row->file, unit);
      answer.places.back().line = row->line;
    }
    met_damage_ |= table->is_damaged();
  }
  for (SourcePlace& place : answer.places) {
    if (place.file.empty()) place.line = 0;
  }
  return answer;
}

SourcePlace DwarfIndex::place_in(Dwarf_Die function, Unit& unit) {
  const auto [entry, is_new] = function_places_.try_emplace(function.addr);
  if (!is_new) return entry->second;
  for (const unsigned attribute : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name}) {
    if (const char* name = inherited_string(function, attribute)) {
      entry->second.function = names_[name];
      break;
    }
  }
  Dwarf_Attribute file;
  entry->second.declared_in =
      file_named_by(inherited_attribute(function, DW_AT_decl_file, file), unit);
  return entry->second;
}

// The number counts in the file table of the attribute's own unit, which with LTO and dwz is not
// the unit of the code.
std::string_view DwarfIndex::file_named_by(Dwarf_Attribute* attribute, Unit& unit) {
  Dwarf_Word number = 0;
  if (!attribute || dwarf_formudata(attribute, &number) != 0) return {};
  Dwarf_Half version = 0;
  Dwarf_Die owner;
  const int status =
      dwarf_cu_info(attribute->cu, &version, nullptr, &owner, nullptr, nullptr, nullptr, nullptr);
  if (status != 0 || (number == 0 && version < 5)) return {};
  if (dwarf_cu_getdwarf(attribute->cu) == file_.get()) {
    const LineTable* table = line_table_of(owner);
    return table ? path_in(*table, number, unit) : std::string_view();
  }
  // Only libdw knows where a .dwo file is. Like a dwz file, it has no rows to spend time on.
  Dwarf_Files* files = nullptr;
  dwarf_getsrcfiles(&owner, &files, nullptr);
  const char* path = dwarf_filesrc(files, number, nullptr, nullptr);
  return full_path(path ? path : "", unit);
}

LineTable* DwarfIndex::line_table_of(Dwarf_Die& unit) {
  Dwarf_Attribute attribute;
  if (!dwarf_attr(&unit, DW_AT_stmt_list, &attribute)) return nullptr;
  Dwarf_Word offset = UINT64_MAX;
  dwarf_formudata(&attribute, &offset);
  return &line_tables_.try_emplace(offset, line_sections_, offset).first->second;
}

std::string_view DwarfIndex::path_in(const LineTable& table, uint64_t file_number, Unit& unit) {
  const auto [entry, is_new] = full_paths_.try_emplace({&table, file_number});
  if (is_new) entry->second = full_path(table.path_of(file_number), unit);
  return entry->second;
}

std::string_view DwarfIndex::full_path(std::string_view path, Unit& unit) {
  if (path.empty()) return {};
  Dwarf_Attribute attribute;
  const char* directory =
      dwarf_formstring(dwarf_attr_integrate(&unit.die, DW_AT_comp_dir, &attribute));
  const std::string prefix = directory ? fmt::format("{}/", directory) : "";
  const bool is_full = path[0] == '/' || path.starts_with(prefix);
  return paths_[paths_.intern(repair_utf8(is_full ? path : prefix + std::string(path)))];
}

}  // namespace sonde
