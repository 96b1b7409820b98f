#include "source/perf/registers.h"

#include <bit>

namespace sonde {
namespace {

constexpr uint8_t kUnused = UINT8_MAX;

// ax bx cx dx si di bp sp ip, flags and the segment registers, then r8 to r15.
constexpr std::array<uint8_t, 24> kDwarfNumbersOnX86 = {
    0,       3,       2,       1,       4, 5, 6,  7,  16, kUnused, kUnused, kUnused,
    kUnused, kUnused, kUnused, kUnused, 8, 9, 10, 11, 12, 13,      14,      15};

uint8_t dwarf_number(Arch arch, unsigned perf_number) {
  if (arch == Arch::kAarch64 && perf_number < Registers::kCount) return perf_number;
  if (arch == Arch::kX86_64 && perf_number < kDwarfNumbersOnX86.size()) {
    return kDwarfNumbersOnX86[perf_number];
  }
  return kUnused;
}

}  // namespace

uint64_t sampled_register_mask(Arch arch) {
  uint64_t mask = 0;
  for (unsigned number = 0; number < 64; ++number) {
    if (dwarf_number(arch, number) != kUnused) mask |= uint64_t{1} << number;
  }
  return mask;
}

void read_sampled_registers(Arch arch, uint64_t mask, Bytes values, Registers& registers) {
  registers.forget_all();
  for (size_t at = 0; mask != 0; mask &= mask - 1, at += sizeof(uint64_t)) {
    const uint8_t number = dwarf_number(arch, std::countr_zero(mask));
    if (number != kUnused) registers.set(number, load_unaligned<uint64_t>(&values[at]));
  }
}

}  // namespace sonde
