#include "cli/option_values.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <arpa/inet.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/arch.h"
#include "base/clock.h"
#include "base/text.h"

namespace sonde {
namespace {

// Swapping two neighbours counts as one edit.
size_t edit_distance(std::string_view one, std::string_view other) {
  std::vector<size_t> row(other.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<size_t> above = row;
  for (size_t i = 0; i < one.size(); ++i) {
    const std::vector<size_t> two_above = std::exchange(above, row);
    row[0] = i + 1;
    for (size_t j = 0; j < other.size(); ++j) {
      row[j + 1] =
          std::min({above[j] + (one[i] == other[j] ? 0 : 1), above[j + 1] + 1, row[j] + 1});
      if (i > 0 && j > 0 && one[i] == other[j - 1] && one[i - 1] == other[j]) {
        row[j + 1] = std::min(row[j + 1], two_above[j - 1] + 1);
      }
    }
  }
  return row.back();
}

// Not a number if it is no size.
double bytes_in(std::string_view text) {
  const double number = take_number(text);
  if (text.empty() || text == "B") return number;
  const size_t power = std::string_view("KMGT").find(absl::ascii_toupper(text[0]));
  text.remove_prefix(1);
  const bool is_unit =
      power != std::string_view::npos && (text.empty() || text == "B" || text == "iB");
  return is_unit ? std::ldexp(number, 10 * static_cast<int>(power + 1)) : NAN;
}

}  // namespace

double take_number(std::string_view& text) {
  double value = NAN;
  text.remove_prefix(std::from_chars(text.data(), text.data() + text.size(), value).ptr -
                     text.data());
  return value;
}

double parse_number(std::string_view text, double least, double most) {
  std::string_view rest = text;
  const double value = take_number(rest);
  if (rest.empty() && value >= least && value <= most) return value;
  fail("\"{}\" is not a number from {} to {}", text, least, most);
}

size_t parse_count(std::string_view text, size_t least) {
  const std::optional<size_t> count = parse_integer<size_t>(text);
  if (!count || *count < least) fail("\"{}\" is not a whole number of {} or more", text, least);
  return *count;
}

int64_t parse_duration_ns(std::string_view text, bool may_be_zero) {
  constexpr double kLongestSeconds = 1e9;
  std::string_view unit = text;
  double seconds = take_number(unit);
  constexpr auto kUnits = std::to_array<std::pair<std::string_view, double>>(
      {{"", 1}, {"us", 1e-6}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}});
  const auto* known = std::ranges::find(kUnits, unit, &decltype(kUnits)::value_type::first);
  seconds *= known == kUnits.end() ? NAN : known->second;
  if ((seconds > 0 || (may_be_zero && seconds == 0)) && seconds <= kLongestSeconds) {
    return std::llround(seconds * kNsPerSecond);
  }
  fail("\"{}\" is not a time such as 2.5, 500ms or 3m", text);
}

size_t parse_size_bytes(std::string_view text, std::string_view least, std::string_view most) {
  const double bytes = bytes_in(text);
  if (bytes >= bytes_in(least) && bytes <= bytes_in(most)) return static_cast<size_t>(bytes);
  fail("\"{}\" is not a size from {} to {}", text, least, most);
}

size_t parse_choice(std::string_view text, const std::vector<std::string>& choices) {
  const auto found = std::ranges::find(choices, text);
  if (found != choices.end()) return found - choices.begin();
  fail("\"{}\" is not {} or {}{}", text, absl::StrJoin(choices.begin(), choices.end() - 1, ", "),
       choices.back(), suggestion_for(text, choices));
}

void parse_pids(std::string_view text, std::vector<int32_t>& pids) {
  std::string list(trim(text));
  std::ranges::replace(list, ',', ' ');
  std::string_view rest = list;
  do {
    const std::optional<int32_t> pid = parse_integer<int32_t>(take_word(rest));
    if (!pid || *pid < 0) fail("\"{}\" is not a process id, or a list of them", text);
    pids.push_back(*pid);
  } while (!rest.empty());
}

void parse_port_range(std::string_view text, ServerOptions& options) {
  constexpr int kPortsToTry = 100;
  const bool is_range = text.ends_with('+');
  const auto port = parse_integer<uint16_t>(text.substr(0, text.size() - (is_range ? 1 : 0)));
  if (!port) fail("\"{}\" is not a port such as 3000 or 3000+", text);
  options.first_port = *port;
  options.last_port = is_range ? std::min<int>(*port + kPortsToTry - 1, UINT16_MAX) : *port;
}

std::string parse_arch_name(std::string_view text) {
  const Arch arch = arch_from_name(text);
  if (arch == Arch::kOther) fail("\"{}\" is not x86_64 or aarch64", text);
  return std::string(arch_name(arch));
}

std::string parse_ip_address(const std::string& text) {
  if (text == "localhost") return "127.0.0.1";
  in6_addr address{};
  if (inet_pton(contains(text, ":") ? AF_INET6 : AF_INET, text.c_str(), &address) != 1) {
    fail("\"{}\" is not an IP address", text);
  }
  return text;
}

size_t row_limit(std::optional<size_t> chosen, bool is_json, size_t for_people) {
  const size_t count = chosen.value_or(is_json ? 0 : for_people);
  return count == 0 ? SIZE_MAX : count;
}

std::string suggestion_for(std::string_view typed, const std::vector<std::string>& known) {
  // Any short word is near some other.
  const size_t most_edits = typed.size() > 3 ? 2 : typed.size() == 3 ? 1 : 0;
  const auto distance = [&](const std::string& name) {
    return name.starts_with(typed) ? 1 : edit_distance(typed, name);
  };
  const auto best = std::ranges::min_element(known, {}, distance);
  if (best == known.end() || distance(*best) > most_edits) return {};
  return fmt::format(" (did you mean {}?)", *best);
}

}  // namespace sonde
