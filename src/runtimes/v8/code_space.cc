#include "runtimes/v8/code_space.h"

#include "base/arch.h"

namespace sonde::v8 {
namespace {

constexpr uint64_t kPageBytes = 256 * kKiB;
constexpr uint64_t kCodeAlignment = 32;

}  // namespace

// There is one such map, which never moves. Before Node.js 22, each worker may have its own.
bool CodeSpace::is_map_of_instructions(uint64_t word) {
  if (word == map_of_instructions_) return word != 0;
  const Type wanted = at_.instructions_code != 0 ? Type::kInstructions : Type::kCode;
  const bool is_reference = word % 8 == 1 && word >> user_address_bits(kHostArch) == 0;
  if (!is_reference || heap_.type_in_map(word) != wanted) return false;
  map_of_instructions_ = word;
  return true;
}

bool CodeSpace::was_searched_in_vain(uint64_t address) const {
  constexpr int64_t kLifetimeNs = kNsPerSecond;
  const auto search = vain_searches_.find(address / kPageBytes);
  return search != vain_searches_.end() && address <= search->second.address &&
         !clock_.is_stale(search->second.time_ns, kLifetimeNs);
}

// Objects lie end to end, so the nearest header before an instruction is its own. 0 if none is.
uint64_t CodeSpace::find_object(uint64_t address) {
  constexpr uint64_t kStepBytes = 4 * kKiB;
  if (was_searched_in_vain(address)) return 0;
  const uint64_t page = address - address % kPageBytes;
  std::string piece;
  uint64_t piece_start = UINT64_MAX;
  for (uint64_t object = address - address % kCodeAlignment - at_.instructions_start;
       object >= page; object -= kCodeAlignment) {
    if (object < piece_start) {
      piece_start = object - object % kStepBytes;
      piece = heap_.memory().copy(piece_start, kStepBytes);
      if (piece.empty()) break;
    }
    if (is_map_of_instructions(field_at(piece, object - piece_start))) return object + 1;
  }
  return 0;
}

std::array<uint64_t, 3> CodeSpace::identity_of(uint64_t object) const {
  std::array<uint64_t, 3> words = heap_.memory().read<decltype(words)>(address_of(object));
  if (at_.instructions_start < sizeof words) words[2] = heap_.field(words[1], at_.code_data);
  return words;
}

// Only an instruction shows that its page is not V8's. A guess may point at room for later code.
const Code* CodeSpace::find(uint64_t instruction_address) {
  const Code* code = guess(instruction_address);
  if (!code && !was_searched_in_vain(instruction_address) && !find_object(instruction_address)) {
    vain_searches_[instruction_address / kPageBytes] = {instruction_address, clock_.now_ns()};
  }
  return code;
}

const Code* CodeSpace::guess(uint64_t address) {
  const auto after = code_.upper_bound(address);
  if (after == code_.begin() || !std::prev(after)->second.range.contains(address)) {
    return read_code(address);
  }
  auto& [start, known] = *std::prev(after);
  if (!clock_.is_stale(known.checked_ns)) return &known;
  known.checked_ns = clock_.now_ns();
  if (identity_of(start - at_.instructions_start + 1) == known.identity) return &known;
  // If nothing has taken its place, it was there when the sample was taken.
  const Code* successor = read_code(address);
  return successor ? successor : &known;
}

const Code* CodeSpace::read_code(uint64_t address) {
  const uint64_t object = find_object(address);
  if (object == 0) return nullptr;
  const uint64_t code_object =
      at_.instructions_code != 0 ? heap_.field(object, at_.instructions_code) : object;
  const uint64_t start = address_of(object) + at_.instructions_start;
  Code code{{start, start + static_cast<uint32_t>(heap_.field(code_object, at_.code_size))}};
  if (heap_.type_of(code_object) != Type::kCode || !code.range.contains(address)) return nullptr;
  read_inlined_calls(code_object, code);
  code.identity = identity_of(object);
  code.checked_ns = clock_.now_ns();
  clock_.note_new_code();

  auto overlapped = code_.lower_bound(start);
  if (overlapped != code_.begin() && std::prev(overlapped)->second.range.end > start) --overlapped;
  code_.erase(overlapped, code_.lower_bound(code.range.end));
  return &code_.emplace(start, std::move(code)).first->second;
}

void CodeSpace::read_inlined_calls(uint64_t code_object, Code& code) {
  struct StoredCall {
    SourcePosition position;
    int32_t literal_index;  // negative for a call to the outermost function itself
  };
  const uint64_t data = heap_.field(code_object, at_.code_data);
  const uint64_t shared_index = at_.literals_index + 4;
  if (heap_.type_of(data) != Type::kOther || number_in(heap_.field(data, 8)) <= int(shared_index)) {
    return;
  }
  code.shared = heap_.element(data, shared_index);
  // Newer versions wrap it.
  if (heap_.type_of(code.shared) == Type::kOther) code.shared = heap_.field(code.shared, 8);
  code.function = is_object(code.shared) ? functions_.find(code.shared) : std::nullopt;
  if (!code.function) return;
  code.positions = {heap_.bytes_of(heap_.field(code_object, at_.code_positions)), at_.major};
  code.instructions = heap_.memory().copy(code.range.begin, code.range.size());

  const uint64_t literals = heap_.element(data, at_.literals_index);
  const std::string calls = heap_.bytes_of(heap_.element(data, shared_index + 1));
  for (size_t at = 0; at < calls.size(); at += sizeof(StoredCall)) {
    const auto [position, index] = field_at<StoredCall>(calls, at);
    code.inlined_calls.push_back(
        {index < 0 ? code.function
                   : functions_.find(address_of(heap_.element(literals, index)) + 1),
         position});
  }
}

}  // namespace sonde::v8
