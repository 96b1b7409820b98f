#include "runtimes/dotnet/methods.h"

#include <bit>

#include "runtimes/dotnet/processor.h"

namespace sonde::dotnet {

const MethodCode* Methods::find(uint64_t address) {
  // Only the methods that a program emits while it runs are ever freed.
  constexpr int64_t kLifetimeNs = kNsPerSecond;
  const auto after = code_.upper_bound(address);
  MethodCode* known = after != code_.begin() && std::prev(after)->second.range.contains(address)
                          ? &std::prev(after)->second
                          : nullptr;
  int64_t& checked_ns =
      known ? known->checked_ns : stubs_.try_emplace(address, INT64_MIN).first->second;
  if (!clock_.is_stale(checked_ns, kLifetimeNs)) return known;
  checked_ns = clock_.now_ns();
  std::optional<MethodCode> read = read_code(address);
  if (!read) return known;
  if (!known) clock_.note_new_code();
  stubs_.erase(address);
  read->checked_ns = clock_.now_ns();
  const Range<uint64_t> range = read->range;
  code_.erase(code_.lower_bound(known ? std::min(known->range.begin, range.begin) : range.begin),
              code_.lower_bound(range.end));
  return &(code_[range.begin] = std::move(*read));
}

std::optional<MethodCode> Methods::read_code(uint64_t address) {
  if (!assemblies_.find(address).is_code) assemblies_.refresh();
  const LoadedAssemblies::Place place = assemblies_.find(address);
  return place.assembly ? read_precompiled(address, place) : read_compiled(address);
}

std::optional<MethodCode> Methods::read_precompiled(uint64_t address,
                                                    LoadedAssemblies::Place place) {
  const std::optional<uint32_t> in_file = place.assembly->file().address_of(place.file_offset);
  const auto* part = in_file ? place.assembly->precompiled().find(*in_file) : nullptr;
  if (!part) return std::nullopt;
  const uint64_t start = address - (*in_file - part->addresses.begin);
  const Bytes code = place.assembly->file().bytes_from(part->addresses.begin);
  return MethodCode{{start, start + part->addresses.size()},
                    std::string(as_text(code).substr(0, part->addresses.size())),
                    frame_of(place.assembly, part->method_row)};
}

// Each method that the JIT compiles is preceded by a pointer to its header. That ends in a table of
// its parts, whose offsets count from the start of some page.
std::optional<MethodCode> Methods::read_compiled(uint64_t address) {
  constexpr uint64_t kLargestMethodBytes = 256 * kKiB;
  constexpr uint32_t kMostParts = 1000;
  constexpr uint64_t kPageBytes = 4 * kKiB;
  constexpr uint64_t kDescriptorOffset = 24;
  constexpr uint64_t kPartCountOffset = 32;
  std::string page;
  uint64_t page_start = UINT64_MAX;
  for (uint64_t link = address - address % 8 - 8; address - link < kLargestMethodBytes; link -= 8) {
    if (link < page_start) {
      page_start = link - link % kPageBytes;
      page = memory_.copy(page_start, kPageBytes);
      if (page.empty()) break;
    }
    const uint64_t header = field_at(page, link - page_start);
    const bool is_pointer = header >> 40 != 0 && header >> user_address_bits(kHostArch) == 0;
    const auto count =
        header % 8 == 0 && is_pointer ? memory_.read<uint32_t>(header + kPartCountOffset) : 0;
    if (count == 0 || count > kMostParts) continue;
    const std::string entries =
        memory_.copy(header + kPartCountOffset + 4, count * kProcessor.entry_bytes);
    const uint64_t base = link + 8 - field_at<uint32_t>(entries, 0);
    const auto range_at = [&](size_t at) {
      const Range<uint32_t> part = kProcessor.range_of_entry(
          std::string_view(entries).substr(at),
          [&](uint32_t offset) { return memory_.read<uint32_t>(base + offset); });
      return Range<uint64_t>{base + part.begin, base + part.end};
    };
    if (base % kPageBytes != 0 || range_at(0).size() - 1 >= kLargestMethodBytes) continue;
    for (size_t at = 0; at < entries.size(); at += kProcessor.entry_bytes) {
      const Range<uint64_t> range = range_at(at);
      if (!range.contains(address) || range.size() > kLargestMethodBytes) continue;
      return MethodCode{range, memory_.copy(range.begin, range.size()),
                        frame_of_descriptor(memory_.read(header + kDescriptorOffset))};
    }
    break;
  }
  return std::nullopt;
}

RuntimeAddress Methods::frame_of(const Assembly* assembly, uint32_t method_row) {
  Assembly::Method method = assembly ? assembly->method(method_row) : Assembly::Method();
  if (method.name.empty()) return frames_.label(std::string(kUnnamedCodeName));
  return SourceFrames::stand_in(frames_.intern(std::move(method.name), std::move(method.file)),
                                method.first_line);
}

// Descriptors lie in chunks, which have their type and the upper half of their rows in common.
RuntimeAddress Methods::frame_of_descriptor(uint64_t descriptor) {
  struct Descriptor {
    uint16_t row_and_flags;
    uint8_t index_in_chunk;
    uint8_t unused;
    uint16_t slot;
    uint16_t kind_and_flags;
  };
  struct Chunk {
    uint64_t type, next;
    uint16_t sizes, rows_and_flags;
  };
  constexpr unsigned kRowBits = 12;
  constexpr uint16_t kEmittedKind = 7;
  constexpr size_t kLongestNameBytes = 256;
  const auto method = memory_.read<Descriptor>(descriptor);
  if ((method.kind_and_flags & 7) == kEmittedKind) {
    const uint64_t name = memory_.read(descriptor + (major_version_ >= 9 ? 32 : 24));
    return frames_.label(
        std::string(text_before_nul(as_bytes(memory_.copy(name, kLongestNameBytes)))));
  }
  const auto chunk =
      memory_.read<Chunk>(descriptor - 8 * uint64_t{method.index_in_chunk} - sizeof(Chunk));
  const auto low_bits = [](uint32_t value) { return value % (1U << kRowBits); };
  return frame_of(assembly_of(module_of(chunk.type)),
                  low_bits(chunk.rows_and_flags) << kRowBits | low_bits(method.row_and_flags));
}

// In .NET 8, a generic type may have been loaded for another module than the one that defines it.
// It then keeps the latter in the first of its spare slots that is free.
uint64_t Methods::module_of(uint64_t type) const {
  constexpr uint64_t kSlotFlagsOffset = 8;
  constexpr uint64_t kVirtualCountOffset = 12;
  constexpr uint64_t kModuleOffset = 24;
  constexpr uint64_t kCanonicalTypeOffset = 40;
  constexpr uint64_t kSpareSlotsOffset = 48;
  constexpr unsigned kHasOtherModule = 0x10;
  if (major_version_ >= 9) return memory_.read(type + kModuleOffset);
  if (const uint64_t canonical = memory_.read(type + kCanonicalTypeOffset); canonical % 4 != 0) {
    type = canonical - canonical % 4;
  }
  const unsigned flags = memory_.read<uint16_t>(type + kSlotFlagsOffset);
  if ((flags & kHasOtherModule) == 0) return memory_.read(type + kModuleOffset);
  uint64_t slot = std::popcount(flags % kHasOtherModule);
  // All but two follow the virtual methods, which come in groups of 8.
  if (slot >= 2) slot += (memory_.read<uint16_t>(type + kVirtualCountOffset) + 7) / 8;
  return memory_.read(type + kSpareSlotsOffset + 8 * slot);
}

// One of a module's first fields points into its file: at its name, or at its start.
const Assembly* Methods::assembly_of(uint64_t module) {
  const auto fields = memory_.read<std::array<uint64_t, 40>>(module);
  for (const bool is_retry : {false, true}) {
    if (is_retry) assemblies_.refresh();
    for (const uint64_t field : fields) {
      if (const Assembly* assembly = assemblies_.find(field).assembly) return assembly;
    }
  }
  return nullptr;
}

}  // namespace sonde::dotnet
