#include "ingest/argument_filter.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

#include "base/text.h"
#include "event/event.h"

namespace sonde {
namespace {

// The significant digits of a plain number. An option's value may be a PIN of four, and any word a
// one-time code of six.
constexpr size_t kMostDigitsOfValue = 3;
constexpr size_t kMostDigitsOfQuantity = 5;

constexpr std::string_view kUnitSuffixes =
    "% ns us ms s m h d k K M g G T kb mb gb kB KB MB GB TB KiB MiB GiB TiB";
// The last words of the names of options whose values are known to be quantities.
constexpr std::string_view kQuantityNames =
    "bytes count depth duration epochs index iterations jobs length limit lines offset pid port "
    "rank rate rounds rows seed shard size steps threads timeout workers";
// Nothing else tells "-pthread" from "-p" with the value "thread".
constexpr std::string_view kSingleDashOptions =
    "-Wall -Werror -Wextra -classpath -dumpbase -dumpbase-ext -dumpdir -exec -fPIC -fPIE -flto "
    "-ggdb -help -include -isystem -maxdepth -name -pipe -plugin -print -pthread -quiet -server "
    "-shared -static -type -verbose -version";
// What servers call their processes. The rest of a title may name a user, a database or a client.
constexpr std::string_view kRoleWords =
    "apply archiver autovacuum background cache checkpointer collector io launcher listener loader "
    "logger logical manager master parallel pool process replication scheduler slotsync startup "
    "stats tablesync walreceiver walsender walsummarizer walwriter worker writer";

bool is_listed(std::string_view word, std::string_view list) {
  while (!list.empty()) {
    if (take_word(list) == word) return true;
  }
  return false;
}

template <class Test>
std::string_view take_leading(std::string_view& text, Test test) {
  const std::string_view run = text.substr(0, std::ranges::find_if_not(text, test) - text.begin());
  text.remove_prefix(run.size());
  return run;
}

// Such as 8, -1, 0.25, 1000000, 1048576 and 30s: too few are like it for it to be a key.
bool is_plain_number(std::string_view text, size_t most_digits) {
  constexpr size_t kLongestDigits = 13;
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  const std::string_view whole = take_leading(text, absl::ascii_isdigit);
  std::string digits(whole);
  if (text.starts_with('.')) {
    text.remove_prefix(1);
    digits += take_leading(text, absl::ascii_isdigit);
  }
  if (digits.empty() || digits.size() > kLongestDigits) return false;
  if (!text.empty() && !is_listed(text, kUnitSuffixes)) return false;
  if (digits.size() <= kMostDigitsOfValue) return true;
  if (whole.size() > 1 && whole.starts_with('0')) return false;  // a code, and no quantity
  if (std::has_single_bit(parse_integer<uint64_t>(digits).value_or(0))) return true;
  const size_t first = digits.find_first_not_of('0');
  return first == std::string::npos || digits.find_last_not_of('0') - first < most_digits;
}

// Such as "jobs", "sha256", "noEmit" and "PREFIX".
bool is_word_of_name(std::string_view text) {
  constexpr size_t kLongestRunLetters = 16;
  const size_t capitals = take_leading(text, absl::ascii_isupper).size();
  const size_t small = capitals > 1 ? 0 : take_leading(text, absl::ascii_islower).size();
  if (capitals + small > kLongestRunLetters) return false;
  while (small > 0 && !text.empty() && absl::ascii_isupper(text[0])) {
    text.remove_prefix(1);
    const size_t rest = take_leading(text, absl::ascii_islower).size();
    if (rest < 2 || rest > kLongestRunLetters) return false;
  }
  return take_leading(text, absl::ascii_isdigit).size() <= kMostDigitsOfValue && text.empty();
}

// Whether it is spelled as people name options and variables. Base64 and hex keys are not.
bool is_spelled_as_name(std::string_view text) {
  constexpr size_t kLongestNameBytes = 48;
  if (text.empty() || text.size() > kLongestNameBytes || !absl::ascii_isalpha(text[0])) {
    return false;
  }
  const std::vector<std::string> words = absl::StrSplit(std::string(text), absl::ByAnyChar("-_."));
  return std::ranges::all_of(words, is_word_of_name);
}

size_t most_digits_for(std::string_view option) {
  const std::string last_word(option.substr(option.find_last_of("-_.") + 1));
  return is_listed(absl::AsciiStrToLower(last_word), kQuantityNames) ? kMostDigitsOfQuantity
                                                                     : kMostDigitsOfValue;
}

// Takes the words after the program, in order.
class WordFilter {
 public:
  explicit WordFilter(const ExistingNames& existing) : existing_(existing) {}

  std::string filter(std::string_view word) {
    std::string kept = harmless_part(word);
    const bool is_whole = kept == word;
    const bool is_option = word.size() > 1 && word.starts_with('-') && word != "--";
    may_be_value_ = !is_whole || (is_option && !contains(word, "="));
    most_digits_ = !may_be_value_ ? kMostDigitsOfQuantity
                   : is_whole     ? most_digits_for(word)
                                  : kMostDigitsOfValue;
    return kept;
  }

 private:
  std::string harmless_part(std::string_view word) const {
    if (word == "-" || word == "--" || is_plain_value(word, most_digits_)) return std::string(word);
    if (word.starts_with("--")) return harmless_part_of_long_option(word);
    if (word.starts_with('-')) return harmless_part_of_short_option(word);
    // As in "timeout 9 make". A password can be a word such as "test" too.
    const bool is_program = !may_be_value_ && !contains(word, "/") && existing_.has_program(word);
    return std::string(is_program || is_plain_setting(word) ? word : kOmitted);
  }

  std::string harmless_part_of_long_option(std::string_view word) const {
    std::string_view value = word.substr(2);
    const std::string_view name = take_until(value, '=');
    if (!is_spelled_as_name(name) && !is_plain_number(name, kMostDigitsOfValue)) {
      return std::string(kOmitted);
    }
    if (is_plain_value(value, most_digits_for(name))) return std::string(word);
    return fmt::format("--{}={}", name, kOmitted);
  }

  // All that follows the first letter may be its value, as in "-pSECRET".
  std::string harmless_part_of_short_option(std::string_view word) const {
    constexpr size_t kMostGroupedLetters = 3;
    if (!absl::ascii_isalpha(word[1])) return std::string(kOmitted);
    std::string_view after_letters = word.substr(1);
    const size_t letters = take_leading(after_letters, absl::ascii_isalpha).size();
    const bool is_harmless = (letters <= kMostGroupedLetters && after_letters.empty()) ||
                             is_listed(word, kSingleDashOptions) ||
                             is_plain_value(word.substr(2), kMostDigitsOfValue) ||
                             is_plain_setting(word.substr(1)) || is_plain_setting(word.substr(2));
    return is_harmless ? std::string(word) : fmt::format("{}{}", word.substr(0, 2), kOmitted);
  }

  // NAME=VALUE. With any other value, the name may be the start of a secret that has "=" in it.
  bool is_plain_setting(std::string_view text) const {
    const std::string_view name = take_until(text, '=');
    return !text.empty() && is_spelled_as_name(name) && is_plain_value(text, most_digits_for(name));
  }

  bool is_plain_value(std::string_view text, size_t most_digits) const {
    return text.empty() || is_plain_number(text, most_digits) || existing_.has_file(text);
  }

  const ExistingNames& existing_;
  bool may_be_value_ = false;  // the next word, of the option or the unknown word before it
  size_t most_digits_ = kMostDigitsOfQuantity;
};

bool names_program(std::string_view word, std::string_view task_name,
                   const ExistingNames& existing) {
  return word == task_name || existing.has_file(word) || existing.has_program(word);
}

// Of a program that is in no place that we know, only the name that the kernel gives is certain.
std::string known_program(std::string_view word, std::string_view task_name,
                          const ExistingNames& existing) {
  if (names_program(word, task_name, existing)) return std::string(word);
  const std::string_view name = base_name(word);
  const bool was_cut =
      name.substr(0, kLongestTaskNameBytes) == task_name && is_spelled_as_name(name);
  return std::string(was_cut ? name : task_name);
}

}  // namespace

std::vector<std::string> filter_command(std::span<const std::string> words,
                                        const ExistingNames& existing) {
  std::vector<std::string> kept;
  WordFilter filter(existing);
  for (const std::string& word : words) kept.push_back(kept.empty() ? word : filter.filter(word));
  return kept;
}

std::vector<std::string> filter_joined_command(std::string_view text,
                                               const ExistingNames& existing) {
  std::vector<std::string> kept;
  WordFilter filter(existing);
  for (text = trim(text); !text.empty(); text = trim(text)) {
    const std::string_view word = take_word(text);
    kept.push_back(kept.empty() ? std::string(word) : filter.filter(word));
    if (kept.back() != word) break;
  }
  return kept;
}

std::vector<std::string> filter_process_command(std::span<const std::string> words,
                                                std::string_view task_name,
                                                const ExistingNames& existing) {
  if (words.empty()) return {};
  const bool is_title =
      contains(trim(words[0]), " ") && !names_program(words[0], task_name, existing);
  std::vector<std::string> kept =
      is_title ? filter_joined_command(fmt::to_string(fmt::join(words, " ")), existing)
               : filter_command(words, existing);
  kept[0] = known_program(kept[0], task_name, existing);
  return kept;
}

std::string filter_title(std::string_view text, std::string_view task_name) {
  std::string kept(take_word(text));
  text = trim(text);
  if (kept.size() < 2 || !kept.ends_with(':') || text.empty() ||
      !task_name.starts_with(std::string_view(kept).substr(0, kept.size() - 1))) {
    return "";
  }
  // PostgreSQL puts the name of its cluster first, if that has one.
  if (std::string_view rest = text; take_word(rest).ends_with(':')) text = trim(rest);
  for (bool follows_role = false; !text.empty(); text = trim(text)) {
    const std::string_view word = take_word(text);
    const bool is_role = is_listed(word, kRoleWords);
    if (!is_role && !(follows_role && is_plain_number(word, kMostDigitsOfValue))) {
      return fmt::format("{} {}", kept, kOmitted);
    }
    kept += fmt::format(" {}", word);
    follows_role = is_role;
  }
  return kept;
}

}  // namespace sonde
