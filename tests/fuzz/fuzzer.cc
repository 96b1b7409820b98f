// libFuzzer's entry points. SONDE_FUZZ_TARGET names the target.

#include <algorithm>
#include <cstring>
#include <fstream>
#include <random>

#include "base/bytes.h"
#include "base/environment.h"
#include "base/error.h"
#include "targets.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most_bytes);

namespace sonde {
namespace {

const FuzzTarget* chosen_target = nullptr;
std::string_view current_input;

// Changing bytes mostly breaks the syntax of a text, and seldom makes a number extreme.
size_t replace_number(std::span<uint8_t> buffer, size_t size, std::minstd_rand& random) {
  static constexpr std::array kNumbers = std::to_array<std::string_view>({"0",
                                                                          "1",
                                                                          "2",
                                                                          "3",
                                                                          "-1",
                                                                          "255",
                                                                          "65536",
                                                                          "2147483647",
                                                                          "-2147483648",
                                                                          "4294967295",
                                                                          "4000000000000",
                                                                          "-4000000000000",
                                                                          "72057594037927935",
                                                                          "4611686018427387904",
                                                                          "9223372036854775807",
                                                                          "-9223372036854775808",
                                                                          "18446744073709551615",
                                                                          "ffffffffffffffff",
                                                                          "0.5",
                                                                          "1e300",
                                                                          "null",
                                                                          "[]",
                                                                          "\"\""});
  constexpr std::string_view kDigits = "0123456789";
  std::string text(as_text(Bytes(buffer).first(size)));
  for (size_t left = 1 + random() % 3; left > 0; --left) {
    const size_t digit = text.find_first_of(kDigits, random() % (text.size() + 1));
    if (digit == std::string::npos) continue;
    const size_t begin = text.find_last_not_of(kDigits, digit) + 1;
    const size_t end = std::min(text.find_first_not_of(kDigits, digit), text.size());
    text.replace(begin, end - begin, kNumbers[random() % kNumbers.size()]);
  }
  text.resize(std::min(text.size(), buffer.size()));
  std::ranges::copy(text, buffer.begin());
  return text.size();
}

// Likewise, it leaves the offsets in a binary file as they are.
void replace_word(std::span<uint8_t> data, std::minstd_rand& random) {
  static constexpr std::array kWords = std::to_array<uint64_t>(
      {0, 1, INT32_MAX, UINT32_MAX, 1ULL << 31, 1ULL << 62, INT64_MAX, 1ULL << 63, UINT64_MAX});
  const size_t width = random() % 2 ? 4 : 8;
  if (data.size() < width) return;
  std::memcpy(&data[random() % (data.size() - width + 1) / 4 * 4],
              &kWords[random() % kWords.size()], width);
}

}  // namespace
}  // namespace sonde

// NOLINTBEGIN(readability-identifier-naming,bugprone-reserved-identifier): the runtimes' names
extern "C" {

int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  sonde::chosen_target = sonde::find_fuzz_target(sonde::environment_value("SONDE_FUZZ_TARGET"));
  if (sonde::chosen_target) return 0;
  for (const sonde::FuzzTarget& target : sonde::fuzz_targets()) fmt::print("{}\n", target.name);
  std::exit(2);
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  sonde::current_input = sonde::as_text(sonde::Bytes(data, size));
  sonde::chosen_target->run(sonde::current_input);
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most_bytes, unsigned seed) {
  std::minstd_rand random(seed);
  if (size == 0 || size > most_bytes || random() % 2) {
    return LLVMFuzzerMutate(data, size, most_bytes);
  }
  if (sonde::chosen_target->is_text) return sonde::replace_number({data, most_bytes}, size, random);
  sonde::replace_word({data, size}, random);
  return size;
}

// UBSan reports each place once and goes on, so one run finds many. libFuzzer saves only crashes.
void __ubsan_on_report() {
  const std::string_view prefix = sonde::environment_value("SONDE_FUZZ_FINDINGS");
  if (prefix.empty()) return;
  const std::string path = fmt::format("{}undefined-{:016x}", prefix,
                                       std::hash<std::string_view>()(sonde::current_input));
  std::ofstream(path, std::ios::binary) << sonde::current_input;
  fmt::print(stderr, "Test unit written to {}\n", path);
}
}
// NOLINTEND(readability-identifier-naming,bugprone-reserved-identifier)
