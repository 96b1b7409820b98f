#include "agent/stack_numbers.h"

#include <algorithm>

namespace sonde::agent {

void StackNumbers::start_again() {
  entries_.clear();
  known_code_.clear();
  latest_code_ = {};
  next_number_ = kTruncatedLaneStack + 1;
}

uint32_t StackNumbers::add(uint32_t caller, uint64_t instruction) {
  // A hook that passed a call on is no part of the program, and a context has no caller.
  const bool is_left_out =
      process.own_code.contains(instruction) || instruction + 1 == process.context_return_address;
  const uint32_t number = is_left_out ? caller : next_number_++;
  entries_.add({instruction, caller, number});
  if (is_left_out) return number;
  if (!(instruction & kInterpretedBit) && !latest_code_.contains(instruction)) {
    describe_code_at(instruction);
  }
  lane_.write_unstamped(HeapOperation::Kind::kDefineStack, caller, instruction, number);
  return number;
}

void StackNumbers::describe_code_at(uint64_t address) {
  const std::optional<LoadedObject> object = LoadedObject::holding(address);
  const Elf64_Phdr* segment = object ? object->segment_holding(address) : nullptr;
  const Range<uint64_t> range =
      segment ? object->range_of(*segment) : Range<uint64_t>{address, address + 1};
  latest_code_ = {start_of_page(range.begin), in_whole_pages(range.end)};
  if (known_code_.find({latest_code_.begin})) return;
  known_code_.add({latest_code_.begin});

  CodeMessage code{latest_code_.begin, latest_code_.end};
  if (!segment) return lane_.send(Message::kCode, 0, code);
  code.file_offset = start_of_page(segment->p_offset);
  if (const Bytes id = object->build_id(); id.size() <= code.build_id.size()) {
    std::ranges::copy(id, code.build_id.begin());
    code.build_id_bytes = id.size();
  }
  const std::string_view path = object->path(path_buffer_);
  lane_.send(Message::kCode, 0, code, path.empty() ? "[no path]" : path);
}

}  // namespace sonde::agent
