#include "agent/loaded_object.h"

#include <dlfcn.h>
#include <sys/auxv.h>

#include <algorithm>
#include <charconv>

#include "agent/process.h"
#include "base/build_id.h"

namespace sonde::agent {
namespace {

std::string_view mapped_path(uint64_t address, std::span<char> buffer) {
  const ReadOnlyFile maps("/proc/self/maps");
  uint64_t offset = 0;
  for (std::string_view text; !(text = maps.read_at(offset, buffer)).empty();) {
    if (text.find('\n') == std::string_view::npos) break;
    for (size_t end = 0; (end = text.find('\n')) != std::string_view::npos; offset += end + 1) {
      std::string_view line(text.data(), end);
      text.remove_prefix(end + 1);
      Range<uint64_t> range{};
      const char* dash = std::from_chars(line.begin(), line.end(), range.begin, 16).ptr;
      std::from_chars(dash + 1, line.end(), range.end, 16);
      if (!range.contains(address)) continue;
      buffer[line.end() - buffer.data()] = '\0';
      line.remove_prefix(std::min(line.find_first_of("/["), line.size()));
      return line;
    }
  }
  return "";
}

// It takes the loader's lock, as the unwinder for exceptions does on such a glibc.
std::optional<LoadedObject> search_all_objects(uint64_t address) {
  struct Search {
    uint64_t address;
    LoadedObject latest;
  } search{address};
  const auto holds = [](dl_phdr_info* info, size_t /*size*/, void* context) -> int {
    auto& [wanted, latest] = *static_cast<Search*>(context);
    latest = {info->dlpi_addr, info->dlpi_name, {info->dlpi_phdr, info->dlpi_phnum}};
    return latest.segment_holding(wanted) != nullptr;
  };
  return dl_iterate_phdr(holds, &search) != 0 ? std::optional(search.latest) : std::nullopt;
}

}  // namespace

std::optional<LoadedObject> LoadedObject::holding(uint64_t address) {
  if (!process.find_object) return search_all_objects(address);
  dl_find_object found;
  if (process.find_object(pointer_to<void>(address), &found) != 0) return std::nullopt;
  LoadedObject object{found.dlfo_link_map->l_addr, found.dlfo_link_map->l_name};
  // The program may be mapped with gaps, and is then found a segment at a time.
  if (object.name[0] == '\0') {
    object.segments = {pointer_to<const Elf64_Phdr>(getauxval(AT_PHDR)), getauxval(AT_PHNUM)};
    return object;
  }
  for (const uint64_t start : {address_of(found.dlfo_map_start), object.bias}) {
    const auto* header = pointer_to<const Elf64_Ehdr>(start);
    if (header && std::equal(header->e_ident, header->e_ident + SELFMAG, ELFMAG)) {
      object.segments = {pointer_to<const Elf64_Phdr>(start + header->e_phoff), header->e_phnum};
      return object;
    }
  }
  return std::nullopt;
}

Range<uint64_t> LoadedObject::extent() const {
  Range<uint64_t> all{UINT64_MAX, 0};
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type != PT_LOAD) continue;
    all = {std::min(all.begin, range_of(segment).begin), std::max(all.end, range_of(segment).end)};
  }
  return all;
}

Range<uint64_t> LoadedObject::up_to_end_of_code() const {
  Range<uint64_t> range{extent().begin, extent().begin};
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X)) range.end = range_of(segment).end;
  }
  return range;
}

const Elf64_Phdr* LoadedObject::segment_holding(uint64_t address) const {
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type == PT_LOAD && range_of(segment).contains(address)) return &segment;
  }
  return nullptr;
}

Bytes LoadedObject::build_id() const {
  for (const Elf64_Phdr& segment : segments) {
    const uint64_t start = range_of(segment).begin;
    if (segment.p_type != PT_NOTE || !segment_holding(start)) continue;
    const Bytes id = find_build_id({pointer_to<const uint8_t>(start), segment.p_memsz});
    if (!id.empty()) return id;
  }
  return {};
}

std::string_view LoadedObject::path(std::span<char> buffer) const {
  return name[0] == '/' ? name : mapped_path(extent().begin, buffer);
}

std::optional<Rule> LoadedObject::rule_at(uint64_t address, CfiSection& frames) const {
  const auto section_from = [&](uint64_t start) -> CfiSection {
    const Elf64_Phdr* segment = segment_holding(start);
    if (!segment) return {};
    return {{pointer_to<const uint8_t>(start), range_of(*segment).end - start}, {start}};
  };
  const auto header = std::ranges::find(segments, PT_GNU_EH_FRAME, &Elf64_Phdr::p_type);
  if (header == segments.end()) return std::nullopt;
  const LinkerTable table(section_from(range_of(*header).begin));
  if (!table.frames_address()) return std::nullopt;
  frames = section_from(table.frames_address()->value);
  const std::optional<Fde> fde = table.find(frames, {address});
  return fde ? compile_rule(frames, *fde, {address}) : std::nullopt;
}

}  // namespace sonde::agent
