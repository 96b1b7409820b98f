#include "cli/option_values.h"

#include <absl/strings/str_join.h>
#include <arpa/inet.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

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

struct UnitSuffix {
  Unit unit;
  std::string_view text;
  double factor;
};

// A bare time is in microseconds, as in JSON.
constexpr std::array kUnitSuffixes = std::to_array<UnitSuffix>({
    {Unit::kCount, "", 1},
    {Unit::kNanoseconds, "", kNsPerUs},
    {Unit::kNanoseconds, "us", kNsPerUs},
    {Unit::kNanoseconds, "ms", kNsPerMs},
    {Unit::kNanoseconds, "s", kNsPerSecond},
    {Unit::kBytes, "", 1},
    {Unit::kBytes, "B", 1},
    {Unit::kBytes, "kB", 1e3},
    {Unit::kBytes, "MB", 1e6},
    {Unit::kBytes, "GB", 1e9},
    {Unit::kBytes, "KiB", kKiB},
    {Unit::kBytes, "MiB", kMiB},
    {Unit::kBytes, "GiB", 1024.0 * kMiB},
});

void parse_bound(std::string_view text, Limit& limit) {
  std::string_view suffix = text.substr(text.starts_with('+'));
  limit.bound = take_number(suffix);
  suffix = trim(suffix);
  using enum Limit::Kind;
  limit.kind = suffix == "%" ? kSoft : text.starts_with('+') ? kGrowth : kHard;
  limit.has_unit = !suffix.empty();
  if (limit.kind == kSoft && std::isfinite(limit.bound)) return;
  std::vector<std::string> known;
  for (const UnitSuffix& candidate : kUnitSuffixes) {
    if (candidate.unit != find_metric(limit.metric).unit) continue;
    if (candidate.text == suffix && limit.bound >= 0 && std::isfinite(limit.bound)) {
      limit.bound *= candidate.factor;
      return;
    }
    if (!candidate.text.empty()) known.emplace_back(candidate.text);
  }
  fail("\"{}\" is no bound for {}: give a change such as 5% or +500, or a most such as 5000{}",
       text, limit.metric, known.empty() ? "" : ", perhaps with " + absl::StrJoin(known, ", "));
}

// A function's name may hold commas and equals signs, but not "=" before a number.
size_t find_bound(std::string_view text) {
  size_t at = text.find('=');
  if (text.substr(0, at).find('@', 1) == std::string_view::npos) return at;
  for (; at != std::string_view::npos; at = text.find('=', at + 1)) {
    if (trim(text.substr(at + 1)).find_first_of("+-.0123456789") == 0) return at;
  }
  return text.rfind('=');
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
  seconds *= unit.empty() || unit == "s" ? 1 : unit == "ms" ? 1e-3 : unit == "m" ? 60 : NAN;
  if ((seconds > 0 || (may_be_zero && seconds == 0)) && seconds <= kLongestSeconds) {
    return std::llround(seconds * kNsPerSecond);
  }
  fail("\"{}\" is not a time such as 2.5, 500ms or 3m", text);
}

size_t parse_size_bytes(std::string_view text) {
  std::string_view unit = text;
  double bytes = take_number(unit);
  bytes *= unit.empty()                                                  ? 1
           : unit == "K" || unit == "k" || unit == "KB" || unit == "KiB" ? 1024
                                                                         : NAN;
  if (bytes >= 8 && bytes <= 64 * kKiB) return static_cast<size_t>(bytes);
  fail("\"{}\" is not a size from 8 to 64K", text);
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
  return arch == Arch::kX86_64 ? "x86_64" : "aarch64";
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

void parse_limits(std::string_view text, std::vector<Limit>& limits) {
  if (trim(text).empty()) fail("its value is empty");
  while (!trim(text).empty()) {
    const size_t equals = find_bound(text);
    if (equals == std::string_view::npos) {
      fail("\"{}\" is not METRIC=BOUND, as in cpu=5% or blocks@parse=5000", text);
    }
    const std::string_view subject = trim(text.substr(0, equals));
    text.remove_prefix(equals + 1);
    const std::string_view bounds = take_until(text, ',');
    const std::string_view name = subject.substr(0, subject.find('@', 1));
    const std::string function(trim(subject.substr(std::min(name.size() + 1, subject.size()))));
    const std::vector<std::string> metrics = metrics_named(trim(name));
    if (metrics.empty()) {
      fail("unknown metric \"{}\"{}; see `sonde diff --help`", name,
           suggestion_for(name, all_metric_names()));
    }
    if (function.empty() && name.size() < subject.size()) fail("no function follows the @");
    for (const std::string& metric : metrics) {
      std::string_view rest = bounds;
      std::set<Limit::Kind> kinds;
      do {
        Limit limit{metric, function, 0, Limit::Kind::kHard, name.starts_with('@')};
        parse_bound(trim(take_until(rest, '|')), limit);
        if (!kinds.insert(limit.kind).second) {
          fail("in \"{}\", | must join bounds of different kinds, as in 5%|+500|5000", bounds);
        }
        std::erase_if(limits, [&](const Limit& earlier) {
          const bool is_replaced = std::tie(earlier.metric, earlier.function, earlier.kind) ==
                                   std::tie(metric, function, limit.kind);
          if (is_replaced) limit.is_of_group &= earlier.is_of_group;
          return is_replaced;
        });
        limits.push_back(limit);
      } while (!rest.empty());
    }
  }
}

}  // namespace sonde
