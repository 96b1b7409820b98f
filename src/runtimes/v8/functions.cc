#include "runtimes/v8/functions.h"

#include <fmt/format.h>

namespace sonde::v8 {
namespace {

constexpr uint64_t kSharedDataOffset = 8;

// Objects move and die, so the addresses that were seen would pile up for ever.
template <class Cache>
void limit_size(Cache& cache, size_t most_entries) {
  if (cache.size() >= most_entries) cache.clear();
}

}  // namespace

uint32_t Script::line_at(uint32_t offset) const {
  if (line_starts.empty()) return 0;
  const auto index = std::ranges::upper_bound(line_starts, offset) - line_starts.begin() - 1;
  return static_cast<uint32_t>(std::max<int64_t>(first_line + index, 0));
}

std::shared_ptr<const Script> Functions::find_script(uint64_t script) {
  constexpr uint64_t kSourceOffset = 8;
  constexpr uint64_t kNameOffset = 16;
  constexpr uint64_t kLineOffset = 24;
  const uint64_t source = heap_.field(script, kSourceOffset);
  const uint64_t name = heap_.field(script, kNameOffset);
  limit_size(scripts_, 20'000);
  std::shared_ptr<const Script>& known = scripts_[{script, source, name}];
  if (known) return known;

  Script read{heap_.text_of(name), 1 + number_in(heap_.field(script, kLineOffset)), {0}};
  if (read.name.starts_with("file://")) read.name.erase(0, std::string_view("file://").size());
  uint32_t offset = 0;
  const bool is_whole = heap_.read_string(source, [&](std::u16string_view piece) {
    for (const char16_t unit : piece) {
      ++offset;
      if (unit == u'\n') read.line_starts.push_back(offset);
    }
  });
  if (!is_whole) read.line_starts.clear();
  return known = std::make_shared<Script>(std::move(read));
}

// After its variables, a function's ScopeInfo has its name, a number, the name that V8 has inferred
// for it, and in older versions its place. That of a whole script has no inferred name.
std::optional<Function> Functions::read_function(uint64_t scope, uint64_t script) {
  constexpr uint64_t kVariableCountOffset = 24;
  constexpr uint64_t kFixedPartBytes = 32;
  constexpr int32_t kFewestVariablesInTable = 75;  // then their names take one word
  if (heap_.type_of(scope) != Type::kScopeInfo || heap_.type_of(script) != Type::kScript) {
    return std::nullopt;
  }
  const int32_t count = number_in(heap_.field(scope, kVariableCountOffset));
  const uint64_t names = kFixedPartBytes + (at_.has_position_before_variables ? 16 : 0) +
                         8 * uint64_t(count + (count < kFewestVariablesInTable ? count : 1));
  const uint64_t inferred = heap_.field(scope, names + 16);
  const uint64_t start = at_.has_position_before_variables ? heap_.field(scope, kFixedPartBytes)
                         : is_number(inferred)             ? inferred
                                                           : heap_.field(scope, names + 24);
  Function function{.script = find_script(script),
                    .start_offset = static_cast<uint32_t>(std::max(number_in(start), 0))};
  std::string name = heap_.text_of(heap_.field(scope, names));
  if (name.empty()) name = heap_.text_of(inferred);
  if (name.empty()) {
    name = function.start_offset == 0
               ? "(top level)"
               : fmt::format("(anonymous:{})", function.script->line_at(function.start_offset));
  }
  function.id = frames_.intern(std::move(name), function.script->name);
  clock_.note_new_code();
  return function;
}

std::optional<Function> Functions::find(uint64_t shared) {
  limit_size(by_shared_, 200'000);
  Known& known = by_shared_[shared];
  if (known.function && !clock_.is_stale(known.checked_ns)) return known.function;
  known.checked_ns = clock_.now_ns();
  const std::string object = heap_.memory().copy(address_of(shared), at_.shared_script + 8);
  const std::array identity{field_at(object, at_.shared_name), field_at(object, at_.shared_script)};
  if (object.empty() || (known.function && identity == known.identity)) return known.function;
  known.identity = identity;
  known.function = heap_.type_in_map(field_at(object, 0)) == Type::kSharedFunctionInfo
                       ? read_function(identity[0], identity[1])
                       : std::nullopt;
  return known.function;
}

// Those closures are nearly all made at the start, and stay.
bool Functions::is_built_in(uint64_t closure) {
  const uint64_t shared = shared_of(closure);
  if (shared == 0) return built_in_closures_.contains(closure);  // the process has ended
  const bool has_no_script = heap_.type_of(shared) == Type::kSharedFunctionInfo &&
                             heap_.type_of(heap_.field(shared, at_.shared_script)) == Type::kOther;
  limit_size(built_in_closures_, 10'000);
  if (has_no_script) built_in_closures_.insert(closure);
  return has_no_script;
}

// Baseline code, and what --interpreted-frames-native-stack makes, come between the two.
bool Functions::has_bytecode(uint64_t shared, uint64_t bytecode) const {
  const uint64_t data = heap_.field(shared, kSharedDataOffset);
  return data == bytecode || heap_.field(data, 8) == bytecode || heap_.field(data, 16) == bytecode;
}

// 0 if there is none.
uint64_t Functions::shared_with(uint64_t bytecode, const BytecodeOwners& owners) const {
  constexpr uint64_t kFeedbackSharedOffset = 24;
  if (const uint64_t shared = shared_of(owners.closure); has_bytecode(shared, bytecode)) {
    return shared;
  }
  for (const uint64_t vector : owners.feedback_vectors) {
    const uint64_t shared = heap_.field(vector, kFeedbackSharedOffset);
    if (has_bytecode(shared, bytecode)) return shared;
  }
  return 0;
}

const Bytecode* Functions::find_bytecode(uint64_t bytecode, const BytecodeOwners& owners) {
  if (!is_object(bytecode)) return nullptr;
  const auto read_positions = [&] {
    const uint64_t table = heap_.field(bytecode, at_.bytecode_positions);
    return SourcePositions(heap_.bytes_of(table), at_.major);
  };
  if (const auto found = bytecodes_.find(bytecode); found != bytecodes_.end()) {
    Bytecode& known = found->second;
    if (!clock_.is_stale(known.checked_ns)) return &known;
    known.checked_ns = clock_.now_ns();
    if (has_bytecode(known.shared, bytecode)) {
      if (known.positions.empty()) known.positions = read_positions();
      return &known;
    }
    if (heap_.field(bytecode, 0) == 0) return &known;  // the process has ended
    bytecodes_.erase(found);
  }
  const uint64_t shared = is_bytecode(bytecode) ? shared_with(bytecode, owners) : 0;
  if (shared == 0) return nullptr;
  std::optional<Function> function = find(shared);
  if (!function) return nullptr;
  const uint64_t start = at_.bytecode_start - 1;
  limit_size(bytecodes_, 200'000);
  return &(bytecodes_[bytecode] = {std::move(*function),
                                   {start, start + number_in(heap_.field(bytecode, 8))},
                                   read_positions(),
                                   shared,
                                   clock_.now_ns()});
}

}  // namespace sonde::v8
