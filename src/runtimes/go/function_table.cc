#include "runtimes/go/function_table.h"

#include <algorithm>

#include "base/byte_reader.h"

namespace sonde::go {
namespace {

constexpr uint32_t kMagicOf118 = 0xfffffff0;
constexpr uint32_t kMagicOf120 = 0xfffffff1;

// Offsets in `pcHeader`, in `_func` and in `moduledata`.
enum HeaderField : uint8_t {
  kInstructionBytes = 6,
  kPointerBytes = 7,
  kFunctionCount = 8,
  kNames = 32,
  kFilesByUnit = 40,
  kFiles = 48,
  kValueTables = 56,
  kFunctions = 64
};
enum FunctionField : uint8_t {
  kName = 4,
  kFrameBytesTable = 16,
  kFileTable = 20,
  kLineTable = 24,
  kTableCount = 28,
  kUnit = 32
};
enum ModuleField : uint16_t {
  kTextStart = 176,
  kFunctionDataOf118 = 304,
  kFunctionDataOf120 = 320
};

Bytes from(Bytes bytes, uint64_t offset) {
  return bytes.subspan(std::min<uint64_t>(offset, bytes.size()));
}

// 0 past the end.
template <class Number = uint32_t>
Number number_at(Bytes bytes, uint64_t offset) {
  return QuietByteReader(from(bytes, offset)).read<Number>();
}

bool starts_table(Bytes bytes) {
  const uint32_t magic = number_at(bytes, 0);
  return (magic == kMagicOf118 || magic == kMagicOf120) && number_at<uint16_t>(bytes, 4) == 0 &&
         number_at<uint8_t>(bytes, kPointerBytes) == 8;
}

}  // namespace

// Only an executable that Go linked itself has a section for the table. But `moduledata` always
// starts with pointers to the table and to its names.
std::optional<FunctionTable> FunctionTable::find_in(std::vector<Segment> segments) {
  const auto find_pointers = [&](uint64_t first, uint64_t second) -> Bytes {
    const std::array pointers{first, second};
    const std::string_view wanted(reinterpret_cast<const char*>(pointers.data()), sizeof pointers);
    for (size_t i = segments.size(); i-- > 0;) {
      const size_t at = as_text(segments[i].bytes).find(wanted);
      if (at != std::string_view::npos) return segments[i].bytes.subspan(at);
    }
    return {};
  };
  constexpr std::string_view kAfterVersion{"\xff\xff\xff\0\0", 5};
  for (const Segment& segment : segments) {
    for (size_t at = 0;
         (at = as_text(segment.bytes).find(kAfterVersion, at + 1)) != std::string_view::npos;) {
      const Bytes table = segment.bytes.subspan(at - 1);
      if (!starts_table(table)) continue;
      const uint64_t address = segment.address.value + at - 1;
      const Bytes module = find_pointers(address, address + number_at<uint64_t>(table, kNames));
      if (!module.empty()) return FunctionTable(std::move(segments), table, module);
    }
  }
  return std::nullopt;
}

FunctionTable::FunctionTable(std::vector<Segment> segments, Bytes table, Bytes module)
    : segments_(std::move(segments)),
      has_start_lines_(number_at(table, 0) == kMagicOf120),
      instruction_bytes_(number_at<uint8_t>(table, kInstructionBytes)),
      function_count_(number_at(table, kFunctionCount)),
      text_start_{number_at<uint64_t>(module, kTextStart)} {
  const auto part = [&](HeaderField field) {
    return from(table, number_at<uint64_t>(table, field));
  };
  names_ = part(kNames);
  files_by_unit_ = part(kFilesByUnit);
  files_ = part(kFiles);
  value_tables_ = part(kValueTables);
  functions_ = part(kFunctions);
  function_data_ = bytes_from(
      number_at<uint64_t>(module, has_start_lines_ ? kFunctionDataOf120 : kFunctionDataOf118));
}

Bytes FunctionTable::bytes_from(uint64_t address) const {
  for (const Segment& segment : segments_) {
    const Bytes bytes = from(segment.bytes, address - segment.address.value);
    if (!bytes.empty()) return bytes;
  }
  return {};
}

// The table starts with a pair of offsets for each function: of its code, and of its `_func`. One
// more has the end of the last.
std::optional<FunctionTable::Function> FunctionTable::function_at(ElfAddress address) const {
  const auto start_of = [&](size_t index) {
    return text_start_ + number_at(functions_, index * 8);
  };
  size_t low = 0;
  for (size_t high = function_count_; high - low > 1;) {
    const size_t middle = low + (high - low) / 2;
    (start_of(middle) <= address ? low : high) = middle;
  }
  const Function function{{start_of(low), start_of(low + 1)},
                          from(functions_, number_at(functions_, low * 8 + 4))};
  // Where the linker has put C code between two functions, the first has no frame size for it.
  return function.range.contains(address) && frame_bytes_at(function, address)
             ? std::optional(function)
             : std::nullopt;
}

int32_t FunctionTable::value_at(uint32_t table_offset, const Function& function,
                                ElfAddress address) const {
  if (table_offset == 0) return -1;
  QuietByteReader reader(from(value_tables_, table_offset));
  uint32_t value = UINT32_MAX;
  for (ElfAddress end = function.range.begin; !reader.at_end();) {
    const auto step = static_cast<uint32_t>(reader.uleb128());
    if (step == 0 && end != function.range.begin) break;
    value += step & 1 ? ~(step >> 1) : step >> 1;
    end = end + reader.uleb128() * instruction_bytes_;
    if (address < end) return static_cast<int32_t>(value);
  }
  return -1;
}

FunctionTable::Place FunctionTable::line_at(const Function& function, ElfAddress address) const {
  const int32_t file = value_at(number_at(function.fields, kFileTable), function, address);
  const int32_t line = value_at(number_at(function.fields, kLineTable), function, address);
  if (file < 0 || line < 0) return {};
  const uint64_t index = uint64_t{number_at(function.fields, kUnit)} + file;
  return {.file = text_before_nul(from(files_, number_at(files_by_unit_, index * 4))),
          .line = static_cast<uint32_t>(line)};
}

std::vector<FunctionTable::Place> FunctionTable::places_at(const Function& function,
                                                           ElfAddress address) const {
  constexpr uint64_t kInlineIndexTable = 2;
  constexpr uint64_t kInlineTreeData = 3;
  constexpr size_t kMostInlinedCalls = 256;
  // The offsets of its further tables follow the fixed fields, and then those of its data.
  const uint64_t tables = has_start_lines_ ? 44 : 40;
  const uint64_t table_count = number_at(function.fields, kTableCount);
  const bool has_tree = table_count > kInlineIndexTable &&
                        number_at<uint8_t>(function.fields, tables - 1) > kInlineTreeData;
  const uint32_t index_table =
      has_tree ? number_at(function.fields, tables + kInlineIndexTable * 4) : 0;
  const Bytes tree = from(function_data_,
                          number_at(function.fields, tables + (table_count + kInlineTreeData) * 4));

  std::vector<Place> places;
  for (int32_t index; places.size() < kMostInlinedCalls &&
                      (index = value_at(index_table, function, address)) >= 0;) {
    // An `inlinedCall` has the callee's name, and then the offset of an instruction of the call.
    const Bytes call =
        from(tree, has_start_lines_ ? index * uint64_t{16} + 4 : index * uint64_t{20} + 12);
    const uint32_t name = number_at(call, 0);
    const ElfAddress in_caller = function.range.begin + number_at(call, 4);
    // A later release may keep the tree elsewhere.
    if (call.empty() || name == 0 || name >= names_.size() || names_[name - 1] != 0 ||
        !function.range.contains(in_caller)) {
      return {{.function = text_before_nul(from(names_, number_at(function.fields, kName)))}};
    }
    places.push_back(line_at(function, address));
    places.back().function = text_before_nul(from(names_, name));
    address = in_caller;
  }
  places.push_back(line_at(function, address));
  places.back().function = text_before_nul(from(names_, number_at(function.fields, kName)));
  std::ranges::reverse(places);
  return places;
}

FunctionTable::Frame FunctionTable::frame_of(const Function& function) const {
  constexpr uint8_t kTopFrame = 1;
  constexpr uint8_t kWritesStackPointer = 2;
  const auto flags = number_at<uint8_t>(function.fields, has_start_lines_ ? 41 : 37);
  const std::string_view name = text_before_nul(from(names_, number_at(function.fields, kName)));
  // The scheduler runs under mcall, for no goroutine.
  if ((flags & kTopFrame) || name == "runtime.mcall") return Frame::kOutermost;
  return flags & kWritesStackPointer ? Frame::kSwitchesStack : Frame::kPlain;
}

std::optional<uint32_t> FunctionTable::frame_bytes_at(const Function& function,
                                                      ElfAddress address) const {
  const int32_t bytes = value_at(number_at(function.fields, kFrameBytesTable), function, address);
  return bytes < 0 ? std::nullopt : std::optional<uint32_t>(bytes);
}

}  // namespace sonde::go
