#include "ingest/address_space.h"

#include <algorithm>

#include "ingest/jit_unwind_tables.h"

namespace sonde {
namespace {

Mapping unbound_mapping(Range<RuntimeAddress> range, MappedFile* file, FileOffset file_offset) {
  Mapping mapping;
  mapping.range = range;
  mapping.file = file;
  mapping.file_offset = file_offset;
  return mapping;
}

// Without the file, its offsets stand in for addresses. With GNU ld the two are equal.
void bind_to_file(Mapping& mapping) {
  mapping.is_bound = true;
  mapping.module_start = {mapping.file_offset.value};
  const ObjectFile* binary = mapping.file ? mapping.file->binary().get() : nullptr;
  const std::optional<ElfAddress> address =
      binary ? binary->address_of_mapping(mapping.file_offset, mapping.range.size()) : std::nullopt;
  if (!address) return;
  mapping.elf_start = *address;
  mapping.module_start = {*address - binary->base_address()};
  mapping.cfi = mapping.file->cfi();
  if (binary->is_debug_only()) return;
  mapping.code =
      binary->bytes().subspan(std::min(mapping.file_offset.value, binary->bytes().size()));
}

}  // namespace

void AddressSpace::map(Range<RuntimeAddress> range, MappedFile* file, FileOffset file_offset) {
  if (range.size() == 0) return;
  const auto first = std::ranges::partition_point(
      mappings_, [&](const Mapping& old) { return old.range.end <= range.begin; });
  const auto end = std::ranges::partition_point(
      mappings_, [&](const Mapping& old) { return old.range.begin < range.end; });

  std::vector<Mapping> pieces;
  if (first != end && first->range.begin < range.begin) {
    pieces.push_back(
        unbound_mapping({first->range.begin, range.begin}, first->file, first->file_offset));
  }
  pieces.push_back(unbound_mapping(range, file, file_offset));
  if (first != end && range.end < (end - 1)->range.end) {
    const Mapping& last = *(end - 1);
    pieces.push_back(unbound_mapping({range.end, last.range.end}, last.file,
                                     last.file_offset + (range.end - last.range.begin)));
  }
  mappings_.insert(mappings_.erase(first, end), pieces.begin(), pieces.end());
  ++version_;
}

void AddressSpace::clear() {
  mappings_.clear();
  jit_tables_ = nullptr;
  runtime_.reset();
  ++version_;
}

const Mapping* AddressSpace::find(RuntimeAddress address) const {
  const auto found = std::ranges::partition_point(
      mappings_, [&](const Mapping& mapping) { return mapping.range.end <= address; });
  if (found == mappings_.end() || address < found->range.begin) return nullptr;
  if (!found->is_bound) bind_to_file(*found);
  const Mapping* function = jit_tables_ && !found->file ? jit_tables_->find(address) : nullptr;
  return function ? function : &*found;
}

const Mapping* AddressSpace::find_file_before(RuntimeAddress address) const {
  auto after = std::ranges::partition_point(
      mappings_, [&](const Mapping& mapping) { return mapping.range.begin <= address; });
  while (after != mappings_.begin() && !(after - 1)->file) --after;
  return after == mappings_.begin() ? nullptr : find((after - 1)->range.begin);
}

}  // namespace sonde
