#pragma once

#include <dwarf.h>

#include <vector>

#include "unwind/code_map.h"

namespace sonde {

using Code = std::vector<uint8_t>;

inline constexpr uint8_t kRspNumber = 7;
inline constexpr uint8_t kRipNumber = 16;
inline constexpr uint64_t kRootFunction = 0x1900;

// A binary of 256-byte functions from 0x1000 to `end`, with a hand-written .debug_frame.
class FakeBinary final : public BinaryCfi, public CodeMap {
 public:
  explicit FakeBinary(uint64_t end = 0x2000) : region_{{{0x1000}, {end}}, {0x1000}, this} {
    add_entry(UINT32_MAX, {1, 0, 1, 0x78, kRipNumber, DW_CFA_def_cfa, kRspNumber, 8,
                           DW_CFA_offset | kRipNumber, 1});
    add_function(kRootFunction, {DW_CFA_undefined, kRipNumber});
  }

  void add_function(uint64_t start, const Code& instructions) {
    Code body;
    append(body, start);
    append(body, uint64_t{256});
    body.insert(body.end(), instructions.begin(), instructions.end());
    add_entry(0, body);
    table_ = CfiTable({.bytes = bytes_, .is_debug_frame = true});
  }

  std::optional<Match> find(ElfAddress address) override {
    ++lookup_count;
    const std::optional<Fde> fde = table_.find(address);
    return fde ? std::optional(Match{&table_.section(), *fde}) : std::nullopt;
  }
  ElfAddress entry_point() const override { return {}; }
  RuntimeUnwinder* runtime_unwinder() const override { return nullptr; }
  const CodeRegion* find(RuntimeAddress address) const override {
    return region_.range.contains(address) ? &region_ : nullptr;
  }

  size_t lookup_count = 0;

 private:
  template <class T>
  static void append(Code& code, T value) {
    for (size_t i = 0; i < sizeof value; ++i) code.push_back(value >> 8 * i);
  }
  void add_entry(uint32_t id, const Code& body) {
    append(bytes_, static_cast<uint32_t>(body.size() + 4));
    append(bytes_, id);
    bytes_.insert(bytes_.end(), body.begin(), body.end());
  }

  Code bytes_;
  CfiTable table_;
  CodeRegion region_;
};

}  // namespace sonde
