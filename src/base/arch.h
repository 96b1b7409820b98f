#pragma once

#include <elf.h>

#include <array>
#include <cstdint>
#include <string_view>

namespace sonde {

// The architectures whose stacks we can unwind. Recordings from others still have callchains.
enum class Arch : uint8_t { kOther, kX86_64, kAarch64 };

constexpr Arch arch_from_name(std::string_view name) {
  if (name == "x86_64" || name == "amd64" || name == "x86-64") return Arch::kX86_64;
  if (name == "aarch64" || name == "arm64") return Arch::kAarch64;
  return Arch::kOther;
}

// What sonde itself is built for, and so the programs that its agents can enter.
#ifdef __aarch64__
inline constexpr Arch kHostArch = Arch::kAarch64;
#else
inline constexpr Arch kHostArch = Arch::kX86_64;
#endif

constexpr std::string_view arch_name(Arch arch) {
  return arch == Arch::kAarch64 ? "aarch64" : "x86_64";
}
constexpr uint16_t elf_machine(Arch arch) {
  return arch == Arch::kAarch64 ? EM_AARCH64 : EM_X86_64;
}
// Unless a program asks for more.
constexpr unsigned user_address_bits(Arch arch) { return arch == Arch::kAarch64 ? 48 : 47; }
// The bits of a return address that are not a signature of pointer authentication.
constexpr uint64_t code_address_mask(Arch arch) {
  return arch == Arch::kAarch64 ? (uint64_t{1} << user_address_bits(arch)) - 1 : UINT64_MAX;
}

// As DWARF numbers them.
constexpr unsigned frame_pointer_number(Arch arch) { return arch == Arch::kAarch64 ? 29 : 6; }
constexpr unsigned stack_pointer_number(Arch arch) { return arch == Arch::kAarch64 ? 31 : 7; }
constexpr unsigned program_counter_number(Arch arch) { return arch == Arch::kAarch64 ? 32 : 16; }

// A thread's integer registers, by DWARF register number.
class Registers {
 public:
  static constexpr unsigned kCount = 33;

  bool empty() const { return known_ == 0; }
  bool has(uint64_t number) const { return number < kCount && (known_ >> number & 1); }
  uint64_t get(uint64_t number) const { return values_[number]; }
  void set(unsigned number, uint64_t value) {
    values_[number] = value;
    known_ |= uint64_t{1} << number;
  }
  // Sets the register `entry.number` to `value_of(entry)`, for each entry.
  template <class Entries, class ValueOf>
  void set_each(const Entries& entries, ValueOf value_of) {
    uint64_t known = known_;
    for (const auto& entry : entries) {
      values_[entry.number] = value_of(entry);
      known |= uint64_t{1} << entry.number;
    }
    known_ = known;
  }
  void forget(unsigned number) { known_ &= ~(uint64_t{1} << number); }
  void forget_all() { known_ = 0; }

 private:
  std::array<uint64_t, kCount> values_{};
  uint64_t known_ = 0;
};

}  // namespace sonde
