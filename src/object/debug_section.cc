#include "object/debug_section.h"

#include <elf.h>

#include <algorithm>

#include "base/byte_reader.h"
#include "base/error.h"
#include "base/text.h"

namespace sonde {
namespace {

constexpr uint32_t kElfCompressZstd = 2;
// zlib cannot exceed 1032 to 1, and debug information is nowhere near that in zstd either.
constexpr uint64_t kHighestCompressionRatio = 2000;

const ElfSection* find_zdebug_section(const ElfFile& file, std::string_view name) {
  return file.section(fmt::format(".z{}", name.substr(1)));
}

// DWARF 5 has the same section at both ends of the link. In the supplement, its path is empty.
std::optional<SupplementLink> read_debug_sup(const ElfFile& file, bool of_supplement) {
  try {
    const DebugSection section(file, ".debug_sup");
    if (!section.exists()) return std::nullopt;
    const Blob content = section.plain_copy();
    ByteReader reader(content.bytes());
    reader.skip(2);  // the version
    if ((reader.u8() != 0) != of_supplement) return std::nullopt;
    return SupplementLink{std::string(reader.c_string()), to_hex(reader.take(reader.uleb128()))};
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

DebugSection::DebugSection(const ElfFile& file, std::string_view name) {
  const ElfSection* section = file.section(name);
  const ElfSection* old_style = section ? nullptr : find_zdebug_section(file, name);
  if (!section && !old_style) return;
  ByteReader reader(section ? section->bytes : old_style->bytes);
  const auto read_header = [&](auto header) {
    compression_ = header.ch_type == kElfCompressZstd ? Compression::kZstd : Compression::kZlib;
    plain_size_ = header.ch_size;
  };
  if (old_style) {
    compression_ = Compression::kZlib;
    reader.skip(4);  // "ZLIB"
    plain_size_ = __builtin_bswap64(reader.u64());
  } else if (!(section->flags & SHF_COMPRESSED)) {
    plain_size_ = reader.remaining();
  } else if (file.is_64_bit()) {
    read_header(reader.read<Elf64_Chdr>());
  } else {
    read_header(reader.read<Elf32_Chdr>());
  }
  stored_ = reader.take_rest();
  if (plain_size_ / kHighestCompressionRatio > stored_.size()) {
    fail("{} claims to hold {} bytes, past the limit of {} to 1", name, plain_size_,
         kHighestCompressionRatio);
  }
}

void DebugSection::copy_plain_to(std::span<uint8_t> target) const {
  if (compression_) {
    decompress_into(*compression_, stored_, target);
  } else {
    std::ranges::copy(stored_, target.begin());
  }
}

Blob DebugSection::plain_copy() const {
  Blob copy = Blob::zeroed(plain_size_);
  copy_plain_to(copy.writable());
  return copy;
}

bool has_debug_section(const ElfFile& file, std::string_view name) {
  return file.section(name) || find_zdebug_section(file, name);
}

std::optional<SupplementLink> read_supplement_link(const ElfFile& file) {
  const ElfSection* section = file.section(".gnu_debugaltlink");
  if (!section) return read_debug_sup(file, false);
  QuietByteReader reader(section->bytes);
  return SupplementLink{std::string(reader.c_string()), to_hex(reader.take_rest())};
}

std::string supplement_id_of(const ElfFile& file) {
  const std::optional<SupplementLink> own = read_debug_sup(file, true);
  return own ? own->id : file.build_id();
}

SharedElf unpack_mini_debug_info(const ElfFile& file) {
  const ElfSection* section = file.section(".gnu_debugdata");
  if (!section) return nullptr;
  return std::make_shared<ElfFile>(Blob::copy_of(decompress_xz(section->bytes)), file.path());
}

}  // namespace sonde
