#include "source/tracepoint/sleep_states.h"

#include "base/text.h"

namespace sonde {
namespace {

constexpr std::string_view kCurrentLetters =
    R"({ 1, "S" }, { 2, "D" }, { 4, "T" }, { 8, "t" }, { 16, "X" }, { 32, "Z" }, { 64, "P" }, { 128, "I" })";
constexpr uint64_t kCurrentPreemptedFlag = 0x100;
constexpr uint64_t kIndexedPreemptedFlag = 0x1000;

// Finds each `{ 0x0002, "D" }`.
std::vector<std::pair<uint64_t, std::string>> parse_letters(std::string_view format) {
  std::vector<std::pair<uint64_t, std::string>> letters;
  for (take_until(format, '{'); !format.empty(); take_until(format, '{')) {
    std::string_view entry = take_until(format, '}');
    const std::string_view number = trim(take_until(entry, ','));
    take_until(entry, '"');
    const auto bit = parse_integer<uint64_t>(number, number.starts_with("0x") ? 16 : 10);
    if (bit) letters.emplace_back(*bit, take_until(entry, '"'));
  }
  return letters;
}

std::array<int, 3> parse_release(std::string_view release) {
  release = release.substr(0, release.find_first_not_of("0123456789."));
  std::array<int, 3> parts{};
  for (int& part : parts) part = parse_integer<int>(take_until(release, '.')).value_or(0);
  return parts;
}

}  // namespace

RunState state_from_letters(std::string_view letters) {
  const auto has = [&](const char* any) {
    return letters.find_first_of(any) != std::string_view::npos;
  };
  if (letters.empty() || has("R")) return RunState::kPreempted;
  if (has("XZx")) return RunState::kEnded;
  if (has("N")) return RunState::kOther;  // "D|N" was an idle kernel thread before "I" was
  return has("D") ? RunState::kBlocked : has("S") ? RunState::kSleeping : RunState::kOther;
}

RunState guess_state_from_number(uint64_t value) {
  constexpr uint64_t kOldIdleKernelThread = 0x402;
  constexpr uint64_t kEndedInAnyKernel = 0x70;
  if (value == kOldIdleKernelThread) return RunState::kOther;
  if (value & kEndedInAnyKernel) return RunState::kEnded;
  if (value & 3) return value & 2 ? RunState::kBlocked : RunState::kSleeping;
  return value & 0xff ? RunState::kOther : RunState::kPreempted;
}

SleepStates::SleepStates(std::string_view print_format, std::string_view kernel_release)
    : letters_(parse_letters(print_format)) {
  if (letters_.empty()) letters_ = parse_letters(kCurrentLetters);
  for (size_t value = 0; value < usual_states_.size(); ++value) {
    usual_states_[value] = state_of_bits(value);
  }
  may_be_misdescribed_ = letters_ == parse_letters(kCurrentLetters);
  // A distribution's release says little about the fixes it has, so the data can overrule this.
  const std::array<int, 3> release = parse_release(kernel_release);
  using Release = std::array<int, 3>;
  if (release >= Release{4, 14, 0} && release < Release{4, 14, 64}) {
    encoding_ = Encoding::kIndex;
  } else if ((release >= Release{4, 14, 64} && release < Release{4, 14, 102}) ||
             (release >= Release{4, 15, 0} && release < Release{4, 19, 9})) {
    encoding_ = Encoding::kShiftedBits;
  }
}

RunState SleepStates::decode(uint64_t value, bool is_idle_task) {
  if (may_be_misdescribed_) {
    // The idle task is always runnable, and a set of bits never has two of them.
    if (value == kIndexedPreemptedFlag || value == 3 || (value >= 5 && value <= 7)) {
      encoding_ = Encoding::kIndex;
    } else if (is_idle_task && value == 1) {
      encoding_ = Encoding::kShiftedBits;
    } else if (value == 0 && encoding_ == Encoding::kShiftedBits) {
      encoding_ = Encoding::kBits;
    }
    if (encoding_ == Encoding::kIndex) value = value - 1 < 8 ? 1U << (value - 1) : 0;
    if (encoding_ == Encoding::kShiftedBits) value = value % kCurrentPreemptedFlag >> 1;
  }
  return value < usual_states_.size() ? usual_states_[value] : state_of_bits(value);
}

RunState SleepStates::state_of_bits(uint64_t value) const {
  std::string letters;
  for (const auto& [bit, letter] : letters_) {
    if (value & bit) letters += letter;
  }
  return state_from_letters(letters);
}

}  // namespace sonde
