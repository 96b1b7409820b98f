#include "source/ftrace/text_line.h"

#include <algorithm>

#include "base/clock.h"
#include "source/ftrace/trace_info.h"
#include "source/tracepoint/sleep_states.h"

namespace sonde {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr std::string_view kDigits = "0123456789";

std::optional<int64_t> parse_timestamp_ns(std::string_view text) {
  if (!text.ends_with(':')) return std::nullopt;
  text.remove_suffix(1);
  if (const std::optional<uint64_t> ticks = parse_integer<uint64_t>(text)) {
    return std::clamp<uint64_t>(*ticks, 1, kLatestTraceSeconds * kNsPerSecond);
  }
  const std::optional<int64_t> time_ns = parse_trace_seconds_ns(text);
  if (!time_ns || time_ns == INT64_MAX) return std::nullopt;
  return std::max<int64_t>(*time_ns, 1);
}

// A name may hold blanks, dashes, colons and brackets, so this reads from the right.
bool parse_task(std::string_view text, size_t name_width, TraceLine& line) {
  if (text.ends_with(')') && contains(text, "(")) {
    const size_t open = text.rfind('(');
    line.context.pid = parse_integer<int32_t>(trim(text.substr(open + 1, text.size() - open - 2)))
                           .value_or(kUnknownTask);
    text = trim(text.substr(0, open));
  }
  const size_t dash = text.rfind('-');
  const auto tid = dash == kNowhere ? std::nullopt : parse_integer<int32_t>(text.substr(dash + 1));
  if (!tid) return false;
  line.context.tid = *tid;
  line.task_name = text.substr(0, dash);
  // Names are padded to one width, so what lies further left is an instance's.
  if (dash > name_width && contains(text.substr(0, dash - name_width), ": ")) {
    line.instance = take_until(line.task_name, ':');
    line.task_name = trim(line.task_name);
  }
  if (line.task_name.starts_with('<')) line.task_name = {};
  return true;
}

std::optional<int32_t> parse_cpu(std::string_view text) {
  const std::optional<uint32_t> cpu = parse_integer<uint32_t>(text);
  return cpu && *cpu < kMostTracedCpus ? std::optional<int32_t>(*cpu) : std::nullopt;
}

// `rest` is what follows the CPU.
std::optional<TraceLine> parse_parts(std::string_view task, size_t name_width,
                                     std::optional<int32_t> cpu, std::string_view rest) {
  TraceLine line;
  if (!cpu || !parse_task(trim(task), name_width, line)) return std::nullopt;
  std::string_view word = take_word(rest);
  if (!word.ends_with(':')) {
    line.in_interrupt = word.size() > 2 && contains("hHsZz", word.substr(2, 1));
    word = take_word(rest);
  }
  const std::optional<int64_t> time_ns = parse_timestamp_ns(word);
  if (!time_ns) return std::nullopt;
  line.counts_ticks = !contains(word, ".");
  line.context.time_ns = *time_ns;
  line.context.cpu = *cpu;
  line.event_name = trim(take_until(rest, ':'));
  line.fields = trim(rest);
  return line;
}

}  // namespace

std::optional<int64_t> parse_trace_seconds_ns(std::string_view text) {
  const std::optional<uint64_t> seconds = parse_integer<uint64_t>(take_until(text, '.'));
  std::optional<uint64_t> fraction = parse_integer<uint64_t>(text);
  if (!seconds || !fraction || text.size() > 9) return std::nullopt;
  if (*seconds > kLatestTraceSeconds) return INT64_MAX;
  for (size_t digits = text.size(); digits < 9; ++digits) *fraction *= 10;
  return *seconds * kNsPerSecond + *fraction;
}

std::optional<TraceLine> parse_trace_line(std::string_view line) {
  constexpr size_t kNameWidth = 16;
  constexpr size_t kNameWidthWithJoinedFlags = 8;
  constexpr size_t kLastCpuColumn = 512;
  if (line.starts_with("# ")) return std::nullopt;
  for (size_t at = line.find(' '); at < kLastCpuColumn; at = line.find(' ', at + 1)) {
    std::string_view rest = line.substr(at + 1);
    std::optional<TraceLine> parsed;
    if (rest.starts_with('[')) {
      const std::optional<int32_t> cpu = parse_cpu(take_until(rest, ']').substr(1));
      parsed = parse_parts(line.substr(0, at), kNameWidth, cpu, rest);
    } else if (const size_t size = rest.find_first_not_of(kDigits); size != 0 && size != kNowhere) {
      parsed = parse_parts(line.substr(0, at), kNameWidthWithJoinedFlags,
                           parse_cpu(rest.substr(0, size)), rest.substr(size));
    }
    if (parsed) return parsed;
  }
  return std::nullopt;
}

std::optional<Event> parse_loss_line(std::string_view line) {
  if (constexpr std::string_view kStart = "##### CPU "; line.starts_with(kStart)) {
    line.remove_prefix(kStart.size());
    const std::optional<int32_t> cpu = parse_cpu(take_word(line));
    return cpu ? std::optional(Event{.cpu = *cpu, .body = LossEvent{}}) : std::nullopt;
  }
  const size_t start = line.find("CPU:");
  if (start == kNowhere || !(line.ends_with("EVENTS]") || line.ends_with("EVENTS DROPPED]"))) {
    return std::nullopt;
  }
  line.remove_prefix(start + 4);
  const std::optional<int32_t> cpu = parse_cpu(take_word(line));
  if (!cpu) return std::nullopt;
  line.remove_prefix(std::min(line.find_first_of(kDigits), line.size()));
  return Event{.cpu = *cpu,
               .body = LossEvent{parse_integer<uint32_t>(take_word(line)).value_or(0)}};
}

uint64_t parse_overwritten_count(std::string_view line) {
  if (take_word(line) != "#" || take_word(line) != "entries-in-buffer/entries-written:") return 0;
  std::string_view counts = take_word(line);
  const auto kept = parse_integer<uint64_t>(take_until(counts, '/'));
  const auto written = parse_integer<uint64_t>(counts);
  return kept && written && *written > *kept ? *written - *kept : 0;
}

TextFields::TextFields(const TraceLine& line, Tracepoint tracepoint)
    : in_interrupt_(line.in_interrupt) {
  const std::string_view fields = line.fields;
  const bool is_wake = tracepoint == Tracepoint::kWaking || tracepoint == Tracepoint::kWakeup ||
                       tracepoint == Tracepoint::kWakeupNew;
  const size_t arrow = fields.find(" ==> ");
  if (tracepoint == Tracepoint::kSwitch && !fields.starts_with("prev_comm=") && arrow != kNowhere) {
    // NAME:TID [PRIORITY] STATE ==> NAME:TID [PRIORITY]
    const std::string_view before = fields.substr(0, arrow);
    read_short_task(before, Field::kPrevName, Field::kTid);
    set(Field::kPrevState, before.substr(before.rfind(' ') + 1));
    read_short_task(fields.substr(arrow + 5), Field::kNextName, Field::kNextTid);
  } else if (is_wake && !fields.starts_with("comm=")) {
    read_short_task(fields, Field::kName, Field::kTid);
  } else {
    read_pairs(fields);
  }
  const auto has_number = [&](Field field) {
    return parse_integer<int32_t>(text(field)).has_value();
  };
  if (tracepoint == Tracepoint::kSwitch) {
    is_complete_ = has(Field::kPrevState) && has_number(Field::kNextTid);
  }
  if (is_wake || tracepoint == Tracepoint::kNewTask) is_complete_ = has_number(Field::kTid);
  if (tracepoint == Tracepoint::kFork) is_complete_ = has_number(Field::kChildTid);
  if (tracepoint == Tracepoint::kRss) is_complete_ = has(Field::kPart) && has(Field::kSize);
}

void TextFields::read_short_task(std::string_view task, Field name, Field tid) {
  task = task.substr(0, task.rfind(" ["));
  const size_t colon = task.rfind(':');
  if (colon == kNowhere) return;
  set(name, task.substr(0, colon));
  set(tid, task.substr(colon + 1));
}

// A value may hold blanks, so it reaches to the next word that looks like a key.
void TextFields::read_pairs(std::string_view fields) {
  std::string_view* value = nullptr;
  for (std::string_view rest = fields; !rest.empty();) {
    const std::string_view word = take_word(rest);
    const size_t key_size = word.find_first_not_of("abcdefghijklmnopqrstuvwxyz_");
    if (word == "==>") {
      value = nullptr;
    } else if (key_size != 0 && key_size != kNowhere && word[key_size] == '=') {
      const std::string_view key = word.substr(0, key_size);
      const auto* known = std::ranges::find(kFieldNames, key == "type" ? "member" : key);
      value = known == kFieldNames.end() ? nullptr : &values_[known - kFieldNames.begin()];
      if (value) *value = word.substr(key_size + 1);
    } else if (value) {
      *value = {value->data(), word.data() + word.size()};
    }
  }
}

int64_t TextFields::number(Field field) const {
  std::string_view value = text(field);
  if (field == Field::kSize && value.ends_with('B')) value.remove_suffix(1);
  if (field == Field::kPart && value.starts_with("MM_")) {
    constexpr std::array<std::string_view, 4> kParts = {"MM_FILEPAGES", "MM_ANONPAGES",
                                                        "MM_SWAPENTS", "MM_SHMEMPAGES"};
    return std::ranges::find(kParts, value) - kParts.begin();
  }
  return parse_integer<int64_t>(value, field == Field::kCloneFlags ? 16 : 10).value_or(0);
}

RunState TextFields::state() const {
  const std::string_view value = text(Field::kPrevState);
  const auto number = parse_integer<uint64_t>(value, value.starts_with("0x") ? 16 : 10);
  return number ? guess_state_from_number(*number) : state_from_letters(value);
}

}  // namespace sonde
