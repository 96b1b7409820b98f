#include "runtimes/jvm/methods.h"

#include <algorithm>

#include "runtimes/jvm/compressed_reader.h"

namespace sonde::jvm {

uint32_t Method::line_at(uint64_t bytecode_index) const {
  const auto after = std::ranges::upper_bound(lines, bytecode_index, {}, &Line::bytecode_index);
  return after == lines.begin() ? 0 : (after - 1)->number;
}

// Each entry is a step in both numbers. Small steps share one byte.
std::vector<Method::Line> read_line_table(std::string_view table, int java_version) {
  constexpr uint8_t kLargeSteps = 0xff;
  std::vector<Method::Line> lines;
  CompressedReader reader(table, java_version);
  Method::Line line;
  while (const uint8_t steps = reader.byte()) {
    line.bytecode_index += steps == kLargeSteps ? reader.signed_number() : steps >> 3;
    line.number += steps == kLargeSteps ? reader.signed_number() : steps & 7;
    lines.push_back(line);
  }
  std::ranges::stable_sort(lines, {}, &Method::Line::bytecode_index);
  return lines;
}

std::string class_name_in_source(std::string_view internal_name) {
  std::string name(internal_name.substr(0, internal_name.find("+0x")));
  // Before Java 21, lambdas are numbered in the order in which they happen to be made.
  if (const size_t lambda = name.find("$$Lambda$"); lambda != std::string::npos) {
    name.resize(lambda + std::string_view("$$Lambda").size());
  }
  std::ranges::replace(name, '/', '.');
  return name;
}

Methods::Methods(VmStructs& structs, int java_version, const ProcessMemory& memory,
                 SourceFrames& frames, ReadClock& clock)
    : at_{.const_method = structs.require("Method::_constMethod"),
          .constants = structs.require("ConstMethod::_constants"),
          .flags = structs.require(java_version >= 21 ? "ConstMethod::_flags._flags"
                                                      : "ConstMethod::_flags"),
          .size_in_words = structs.require("ConstMethod::_constMethod_size"),
          .code_size = structs.require("ConstMethod::_code_size"),
          .name_index = structs.require("ConstMethod::_name_index"),
          .bytecode = structs.require("ConstMethod"),
          .pool_holder = structs.require("ConstantPool::_pool_holder"),
          .source_file_index = structs.require("ConstantPool::_source_file_name_index"),
          .pool_entries = structs.require("ConstantPool"),
          .class_name = structs.require("Klass::_name"),
          .class_constants = structs.require("InstanceKlass::_constants"),
          .symbol_length = structs.require("Symbol::_length"),
          .symbol_body = structs.require("Symbol::_body")},
      java_version_(java_version),
      memory_(memory),
      frames_(frames),
      clock_(clock) {}

template <class Known, class Read>
const Known* Methods::find_in(HashMap<uint64_t, Known>& cache, uint64_t address, Read read) {
  // The memory of a class that is unloaded may later hold another.
  constexpr int64_t kLifetimeNs = 500 * kNsPerMs;
  auto known = cache.find(address);
  if (known == cache.end() || clock_.is_stale(known->second.read_ns, kLifetimeNs)) {
    if (std::optional<Known> fresh = read()) {
      if (known == cache.end()) clock_.note_new_code();
      known = cache.insert_or_assign(address, std::move(*fresh)).first;
    }
    if (known == cache.end()) return nullptr;
    known->second.read_ns = clock_.now_ns();
  }
  return &known->second;
}

const Method* Methods::find(uint64_t address) {
  return find_in(methods_, address, [&] { return read_method(address); });
}

// Each read is a system call, so one mostly fetches an object's size together with all of it.
template <class SizeOf>
std::string Methods::read_object(uint64_t address, SizeOf size_of) const {
  constexpr uint64_t kUsualBytes = 512;
  constexpr uint64_t kMostBytes = 512 * kKiB;
  const std::string start = memory_.copy(address, kUsualBytes);
  const uint64_t size = std::min(size_of(start), kMostBytes);
  return size <= start.size() ? start.substr(0, size) : memory_.copy(address, size);
}

std::string Methods::read_symbol(uint64_t address) const {
  const auto size_of = [&](std::string_view start) {
    return at_.symbol_body + field_at<uint16_t>(start, at_.symbol_length);
  };
  return read_object(address, size_of).erase(0, at_.symbol_body);
}

std::string Methods::read_symbol_in_pool(uint64_t pool, uint16_t index) const {
  return index == 0 ? "" : read_symbol(memory_.read(pool + at_.pool_entries + 8 * index));
}

std::optional<Methods::Class> Methods::read_class(uint64_t pool) const {
  const std::string header = memory_.copy(pool, at_.pool_entries);
  const uint64_t holder = field_at(header, at_.pool_holder);
  // Any word of a stack may be tried, so the class has to vouch for the pool. One that an agent has
  // redefined has a new pool, which leads back to it too.
  const uint64_t holders_pool = memory_.read(holder + at_.class_constants);
  if (holders_pool == 0 ||
      (holders_pool != pool && memory_.read(holders_pool + at_.pool_holder) != holder)) {
    return std::nullopt;
  }
  const std::string name = read_symbol(memory_.read(holder + at_.class_name));
  std::string file = read_symbol_in_pool(pool, field_at<uint16_t>(header, at_.source_file_index));
  if (!file.empty()) file.insert(0, name, 0, name.rfind('/') + 1);
  return name.empty() ? std::nullopt : std::optional(Class{class_name_in_source(name), file});
}

std::optional<Method> Methods::read_method(uint64_t address) {
  constexpr uint8_t kHasLineTable = 1;
  constexpr char kMonitorEnter = '\xc2';
  const uint64_t start = address % 8 == 0 ? memory_.read(address + at_.const_method) : 0;
  if (start == 0) return std::nullopt;
  const std::string object = read_object(start, [&](std::string_view header) {
    return 8 * uint64_t{field_at<uint32_t>(header, at_.size_in_words)};
  });
  const uint64_t pool = field_at(object, at_.constants);
  const uint64_t code_bytes = field_at<uint16_t>(object, at_.code_size);
  const Class* holder = object.size() >= at_.bytecode + code_bytes
                            ? find_in(classes_, pool, [&] { return read_class(pool); })
                            : nullptr;
  const std::string name =
      holder ? read_symbol_in_pool(pool, field_at<uint16_t>(object, at_.name_index)) : "";
  if (name.empty()) return std::nullopt;

  Method method{frames_.intern(holder->name + '.' + name, holder->file),
                {start + at_.bytecode, start + at_.bytecode + code_bytes}};
  const std::string_view body = std::string_view(object).substr(at_.bytecode);
  for (uint32_t index = 0; index < code_bytes; ++index) {
    if (body[index] == kMonitorEnter) method.monitor_entries.push_back(index);
  }
  if (field_at<uint8_t>(object, at_.flags) & kHasLineTable) {
    method.lines = read_line_table(body.substr(code_bytes), java_version_);
  }
  return method;
}

}  // namespace sonde::jvm
