#include "cli/limit_syntax.h"

#include <absl/strings/str_join.h>

#include <cmath>
#include <set>

#include "base/clock.h"
#include "base/text.h"
#include "cli/option_values.h"

namespace sonde {
namespace {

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
