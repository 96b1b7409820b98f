#include "object/debug_id.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/hex.h"

namespace sonde {
namespace {

constexpr size_t kGuidBytes = 16;
constexpr size_t kHashedCodeBytes = 4096;

// A GUID, whose first three fields are little-endian, and then an "age" of 0.
std::string format_as_guid(Bytes bytes) {
  std::vector<uint8_t> id(bytes.begin(), bytes.end());
  id.resize(kGuidBytes);
  return fmt::format("{:08X}{:04X}{:04X}{:02X}0", load_unaligned<uint32_t>(id.data()),
                     load_unaligned<uint16_t>(&id[4]), load_unaligned<uint16_t>(&id[6]),
                     fmt::join(id.begin() + 8, id.end(), ""));
}

}  // namespace

std::string debug_id_from_build_id(std::string_view build_id) {
  return format_as_guid(as_bytes(from_hex(build_id)));
}

std::string debug_id_from_code(Bytes code) {
  std::vector<uint8_t> hash(kGuidBytes);
  for (size_t i = 0; i < std::min(code.size(), kHashedCodeBytes); ++i) {
    hash[i % kGuidBytes] ^= code[i];
  }
  return format_as_guid(hash);
}

}  // namespace sonde
