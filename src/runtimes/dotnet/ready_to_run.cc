#include "runtimes/dotnet/ready_to_run.h"

#include <algorithm>
#include <bit>
#include <map>

#include "runtimes/dotnet/metadata.h"
#include "runtimes/dotnet/processor.h"

namespace sonde::dotnet {
namespace {

enum Section : uint8_t { kRuntimeFunctions = 102, kEntryPoints = 103, kGenericEntryPoints = 109 };

// The first part of each method, by its index, and the method's row.
using Entries = std::map<uint32_t, uint32_t>;

// Its lowest bits count the bytes that follow.
int64_t read_number(QuietByteReader& reader, bool is_signed = false) {
  uint64_t bits = reader.u8();
  const int more = std::countr_one(bits);
  if (more >= 4) return is_signed ? int64_t{reader.i32()} : reader.u32();
  for (int i = 1; i <= more; ++i) bits |= uint64_t{reader.u8()} << 8 * i;
  const int unused = is_signed ? 56 - 8 * more : 0;
  return static_cast<int64_t>(bits << unused) >> (unused + more + 1);
}

uint32_t read_offset(QuietByteReader& reader, unsigned size_shift) {
  return size_shift == 0 ? reader.u8() : size_shift == 1 ? reader.u16() : reader.u32();
}

uint32_t read_part_index(QuietByteReader& reader) {
  const auto entry = static_cast<uint32_t>(read_number(reader));
  const bool has_fixups = (entry & 1) != 0;
  return entry >> (has_fixups ? 2 : 1);
}

// A sparse array by row, in blocks of 16 that are each a binary tree.
void read_entries(Bytes array, Entries& entries) {
  constexpr uint32_t kBlockSize = 16;
  QuietByteReader reader(array);
  const auto header = static_cast<uint32_t>(read_number(reader));
  const size_t start = reader.position();
  for (uint32_t index = 0; index < header >> 2 && reader.ok(); ++index) {
    reader.seek(start + (uint64_t{index / kBlockSize} << (header & 3)));
    reader.seek(start + read_offset(reader, header & 3));
    bool is_present = true;
    for (uint32_t bit = kBlockSize / 2; bit != 0; bit /= 2) {
      const size_t node_start = reader.position();
      const int64_t node = read_number(reader);
      if ((index & bit) != 0 && (node & 2) != 0) {
        reader.seek(node_start + (node >> 2));
      } else if ((index & bit) != 0 || (node & 1) == 0) {
        is_present = node == index % kBlockSize << 2;  // a leaf
        break;
      }
    }
    if (is_present) entries[read_part_index(reader)] = index + 1;
  }
}

// Returns whether the type is defined in this assembly.
bool skip_type(QuietByteReader& reader, int depth = 0) {
  constexpr int kDeepestType = 100;
  const auto skip_numbers = [&] {
    for (uint32_t left = read_compressed(reader); left > 0 && reader.ok(); --left) {
      read_compressed(reader);
    }
  };
  if (depth > kDeepestType) reader.skip(UINT64_MAX);
  switch (reader.u8()) {
    case 0x0f:  // a pointer, a reference, an array and a marshalled form of another type
    case 0x10:
    case 0x1d:
    case 0x3d: return skip_type(reader, depth + 1);
    case 0x11:  // a struct, a class and three kinds of parameter
    case 0x12:
    case 0x13:
    case 0x1e:
    case 0x3b: read_compressed(reader); return true;
    case 0x14:  // an array of several dimensions
      skip_type(reader, depth + 1);
      if (read_compressed(reader) != 0) {
        skip_numbers();
        skip_numbers();
      }
      return false;
    case 0x15: {  // a generic type and its arguments
      const bool is_own = skip_type(reader, depth + 1);
      for (uint32_t left = read_compressed(reader); left > 0 && reader.ok(); --left) {
        skip_type(reader, depth + 1);
      }
      return is_own;
    }
    case 0x3f:  // in another assembly
      read_compressed(reader);
      skip_type(reader, depth + 1);
      return false;
    default: return true;
  }
}

// 0 if the method is not one of this assembly's.
uint32_t read_row_in_signature(QuietByteReader& reader) {
  enum Flag : uint8_t {
    kHasArguments = 0x04,
    kIsSlot = 0x08,
    kIsReference = 0x10,
    kIsConstrained = 0x20,
    kHasOwner = 0x40,
    kIsElsewhere = 0x80,
  };
  const uint32_t flags = read_compressed(reader);
  if (flags & kIsElsewhere) read_compressed(reader);
  const bool has_own_type = (flags & kHasOwner) == 0 || skip_type(reader);
  const uint32_t row = read_compressed(reader);
  uint64_t type_count = (flags & kHasArguments) != 0 ? read_compressed(reader) : 0;
  if (flags & kIsConstrained) ++type_count;
  for (; type_count > 0 && reader.ok(); --type_count) skip_type(reader);
  return has_own_type && (flags & (kIsSlot | kIsReference | kIsElsewhere)) == 0 ? row : 0;
}

// A hash table whose buckets lie end to end. Each entry leads to a signature and then a part.
// `bytes` starts at the table, and those may lie beyond its end.
void read_generic_entries(Bytes bytes, Entries& entries) {
  QuietByteReader table(bytes);
  const uint8_t header = table.u8();
  const uint32_t first = 1 + read_offset(table, header & 3);
  table.seek(1 + ((uint64_t{1} << (header >> 2) % 32) << (header & 3)));
  const uint32_t end = 1 + read_offset(table, header & 3);
  for (table.seek(first); table.position() < end && table.ok();) {
    table.skip(1);  // a byte of the hash
    const size_t origin = table.position();
    QuietByteReader entry(bytes);
    entry.seek(origin + read_number(table, true));
    const uint32_t row = read_row_in_signature(entry);
    const uint32_t part = read_part_index(entry);
    if (entry.ok()) entries.try_emplace(part, row);
  }
}

std::vector<PrecompiledMethods::Part> read_parts(const PeFile& file, Bytes table) {
  const Processor::ReadWord read_word = [&](uint32_t address) {
    return QuietByteReader(file.bytes_from(address)).u32();
  };
  std::vector<PrecompiledMethods::Part> parts;
  for (QuietByteReader reader(table); reader.remaining() >= kProcessor.entry_bytes;) {
    const std::string_view entry = as_text(reader.take(kProcessor.entry_bytes));
    parts.push_back({kProcessor.range_of_entry(entry, read_word)});
  }
  return parts;
}

}  // namespace

PrecompiledMethods::PrecompiledMethods(const PeFile& file) {
  QuietByteReader header(file.ready_to_run_header());
  if (as_text(header.take(3)) != "RTR") return;
  header.seek(12);
  Entries entries;
  for (uint32_t left = header.u32(); left > 0 && header.ok(); --left) {
    const uint32_t type = header.u32();
    const Bytes from = file.bytes_from(header.u32());
    const Bytes section = slice_or_empty(from, 0, header.u32());
    if (type == kEntryPoints) read_entries(section, entries);
    if (type == kGenericEntryPoints) read_generic_entries(from, entries);
    if (type == kRuntimeFunctions) parts_ = read_parts(file, section);
  }
  // A method's handlers follow its body.
  uint32_t row = 0;
  for (uint32_t index = 0; index < parts_.size(); ++index) {
    if (const auto entry = entries.find(index); entry != entries.end()) row = entry->second;
    parts_[index].method_row = row;
  }
}

const PrecompiledMethods::Part* PrecompiledMethods::find(uint32_t address) const {
  const auto after = std::ranges::partition_point(
      parts_, [&](const Part& part) { return part.addresses.begin <= address; });
  return after != parts_.begin() && (after - 1)->addresses.contains(address) ? &after[-1] : nullptr;
}

}  // namespace sonde::dotnet
