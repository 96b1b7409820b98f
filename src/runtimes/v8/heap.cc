#include "runtimes/v8/heap.h"

#include <algorithm>
#include <filesystem>

#include "base/byte_reader.h"

namespace sonde::v8 {
namespace {

// The low bits of a string's type.
constexpr uint16_t kFirstTypeAfterStrings = 128;
constexpr uint16_t kFormBits = 7;
constexpr uint16_t kOneByteBit = 8;
enum Form : uint8_t { kSequential = 0, kConcatenated = 1, kExternal = 2, kSliced = 3, kThin = 5 };

constexpr uint64_t kLengthOffset = 12;
constexpr uint64_t kContentOffset = 16;
constexpr uint64_t kSecondOffset = 24;  // the second half, the characters, or a slice's start

bool read_characters(const ProcessMemory& memory, uint64_t address, uint64_t count, size_t width,
                     const std::function<void(std::u16string_view)>& visit) {
  constexpr uint64_t kPieceCharacters = 32 * kKiB;
  std::u16string piece;
  for (uint64_t done = 0; done < count; done += piece.size()) {
    piece.resize(std::min(count - done, kPieceCharacters));
    const std::string bytes = memory.copy(address + done * width, piece.size() * width);
    if (bytes.size() != piece.size() * width) return false;
    if (width == 1) std::ranges::copy(as_bytes(bytes), piece.begin());
    if (width == 2) std::memcpy(piece.data(), bytes.data(), bytes.size());
    visit(piece);
  }
  return true;
}

}  // namespace

TypeNumbers read_type_numbers(const LoadedBinary& binary) {
  TypeNumbers types;
  const auto add = [&](Type type, const std::string& name) {
    const uint64_t address = binary.address_of("v8dbg_type_" + name + "_TYPE");
    if (address != 0) types.emplace_back(QuietByteReader(binary.bytes_from(address)).u16(), type);
  };
  add(Type::kSharedFunctionInfo, "SharedFunctionInfo__SHARED_FUNCTION_INFO");
  add(Type::kScopeInfo, "ScopeInfo__SCOPE_INFO");
  add(Type::kScript, "Script__SCRIPT");
  add(Type::kBytecode, "BytecodeArray__BYTECODE_ARRAY");
  add(Type::kCode, "Code__CODE");
  add(Type::kInstructions, "InstructionStream__INSTRUCTION_STREAM");
  return types;
}

uint16_t Heap::type_number_in_map(uint64_t map) const {
  const uint64_t sizes_and_type = field(map, 8);
  return sizes_and_type != 0 ? static_cast<uint16_t>(sizes_and_type >> 32) : UINT16_MAX;
}

Type Heap::type_in_map(uint64_t map) const {
  const uint16_t number = type_number_in_map(map);
  if (number < kFirstTypeAfterStrings) return Type::kString;
  const auto found = std::ranges::find(types_, number, &std::pair<uint16_t, Type>::first);
  return found != types_.end() ? found->second : Type::kOther;
}

std::string Heap::bytes_of(uint64_t byte_array) const {
  const uint64_t length = field(byte_array, 8);
  return is_number(length) ? memory_.copy(address_of(byte_array) + 16, number_in(length)) : "";
}

bool Heap::read_string(uint64_t string,
                       const std::function<void(std::u16string_view)>& visit) const {
  constexpr int kMostParts = 10'000;
  struct Part {
    uint64_t string = 0;
    std::optional<Range<uint64_t>> slice;
  };
  std::vector<Part> parts{{string}};
  for (int count = 0; !parts.empty() && count < kMostParts; ++count) {
    const Part part = parts.back();
    parts.pop_back();
    const uint64_t start = address_of(part.string);
    const std::string header = is_object(part.string) ? memory_.copy(start, 32) : "";
    const uint16_t type = type_number_in_map(field_at(header, 0));
    if (type >= kFirstTypeAfterStrings) return false;
    const uint64_t length = field_at<uint32_t>(header, kLengthOffset);
    const uint64_t first = field_at(header, kContentOffset);
    const uint64_t second = field_at(header, kSecondOffset);
    const Range<uint64_t> slice = part.slice.value_or(Range<uint64_t>{0, length});
    const size_t width = (type & kOneByteBit) != 0 ? 1 : 2;
    const int form = type & kFormBits;
    if (form == kConcatenated) {
      parts.insert(parts.end(), {{second}, {first}});
    } else if (form == kSliced) {
      const uint64_t skipped = number_in(second);
      parts.push_back({first, Range<uint64_t>{skipped, skipped + length}});
    } else if (form == kThin) {
      parts.push_back({first, part.slice});
    } else if (const uint64_t content = form == kExternal ? second : start + kContentOffset;
               !read_characters(memory_, content + slice.begin * width, slice.size(), width,
                                visit)) {
      return false;
    }
  }
  return parts.empty();
}

std::string Heap::text_of(uint64_t string) const try {
  constexpr uint32_t kLongestText = 4096;
  std::u16string text;
  if (field(string, 8) >> 32 > kLongestText ||
      !read_string(string, [&](std::u16string_view piece) { text += piece; })) {
    return "";
  }
  return std::filesystem::path(text).string();
} catch (const std::filesystem::filesystem_error&) {
  return "";  // half of a surrogate pair
}

}  // namespace sonde::v8
