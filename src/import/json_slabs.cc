#include "import/json_slabs.h"

#include <cmath>
#include <vector>

#include "base/byte_reader.h"
#include "base/error.h"
#include "base/text.h"
#include "store/json_columns.h"

namespace sonde {
namespace {

constexpr std::string_view kSlabsMagic = "\xdc\xdfJSLB";
constexpr int kDeepestSlabs = 64;

enum SlabType : uint32_t {
  kInt8Slab,
  kUint8Slab,
  kInt16Slab,
  kUint16Slab,
  kInt32Slab,
  kUint32Slab,
  kFloat32Slab,
  kFloat64Slab,
  kInt64Slab,
  kUint64Slab,
  kJsonSlab
};

class SlabExpander {
 public:
  std::string expand(std::string_view container) {
    ByteReader reader(as_bytes(container));
    if (container.size() < 20) fail("its JSLB container is cut short");
    reader.skip(8);
    if (const uint32_t version = reader.u32(); version != 1) {
      fail("it has version {} of JSLB, and sonde reads 1", version);
    }
    const uint32_t count = reader.u32();
    const uint32_t root = reader.u32();
    size_t bytes_left = container.size();  // so that slabs cannot overlap
    for (uint32_t index = 0; index < count; ++index) {
      if (reader.remaining() < 12) fail("its JSLB container is cut short");
      const uint32_t type = reader.u32();
      const size_t offset = reader.u32();
      const size_t size = reader.u32();
      if (offset + size > container.size() || size > std::exchange(bytes_left, bytes_left - size)) {
        fail("its JSLB container is cut short");
      }
      slabs_.push_back({type, container.substr(offset, size)});
    }
    add_slab(root, 0);
    return std::move(json_);
  }

 private:
  struct Slab {
    uint32_t type;
    std::string_view bytes;
    int use_count = 0;
  };

  void add_slab(size_t index, int depth) {
    constexpr int kMostUses = 4;  // writers give each array its own
    Slab& slab = slabs_[checked_index(static_cast<int64_t>(index), slabs_.size(), "slab")];
    if (++slab.use_count > kMostUses || depth > kDeepestSlabs) {
      fail("slab {} is used past the limit of {} times, or {} deep", index, kMostUses,
           kDeepestSlabs);
    }
    switch (slab.type) {
      case kInt8Slab: return add_numbers<int8_t>(slab.bytes);
      case kUint8Slab: return add_numbers<uint8_t>(slab.bytes);
      case kInt16Slab: return add_numbers<int16_t>(slab.bytes);
      case kUint16Slab: return add_numbers<uint16_t>(slab.bytes);
      case kInt32Slab: return add_numbers<int32_t>(slab.bytes);
      case kUint32Slab: return add_numbers<uint32_t>(slab.bytes);
      case kFloat32Slab: return add_numbers<float>(slab.bytes);
      case kFloat64Slab: return add_numbers<double>(slab.bytes);
      case kInt64Slab: return add_numbers<int64_t>(slab.bytes);
      case kUint64Slab: return add_numbers<uint64_t>(slab.bytes);
      case kJsonSlab: return add_json(slab.bytes, depth);
      default: fail("slab {} has the unknown type {}", index, slab.type);
    }
  }

  // Inside a string the quotes would be escaped, so the mark cannot occur there.
  void add_json(std::string_view text, int depth) {
    constexpr std::string_view kMark = "{\"$s\":";
    for (size_t at = 0; (at = text.find(kMark)) != std::string_view::npos;) {
      json_.append(text.substr(0, at));
      text.remove_prefix(at + kMark.size());
      add_slab(parse_integer<uint32_t>(trim(take_until(text, '}'))).value_or(UINT32_MAX),
               depth + 1);
    }
    json_.append(text);
  }

  template <class Number>
  void add_numbers(std::string_view bytes) {
    json_ += '[';
    for (size_t at = 0; at + sizeof(Number) <= bytes.size(); at += sizeof(Number)) {
      if (at != 0) json_ += ',';
      const auto number = load_unaligned<Number>(&as_bytes(bytes)[at]);
      std::array<char, 32> digits{};
      std::isfinite(number)
          ? json_.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr)
          : json_.append("null");
    }
    json_ += ']';
  }

  std::vector<Slab> slabs_;
  std::string json_;
};

}  // namespace

bool starts_json_slabs(std::string_view start) { return start.starts_with(kSlabsMagic); }

std::string json_from_slabs(std::string_view container) { return SlabExpander().expand(container); }

}  // namespace sonde
