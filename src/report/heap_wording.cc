#include "report/heap_wording.h"

#include <fmt/format.h>

#include "analysis/function_names.h"
#include "base/heap_sampling.h"
#include "base/text.h"
#include "report/units.h"

namespace sonde {
namespace {

std::string describe_peak(const Profile& profile, const HeapTotals& totals) {
  std::string amount = describe_amount(profile, totals.heap.at_peak);
  if (totals.process_count > 1) {
    return fmt::format("{}, adding up the peaks of {} processes", amount, totals.process_count);
  }
  if (!totals.largest || !profile.heap->has(HeapPart::kPeakTime)) return amount;
  return fmt::format(
      "{}, after {}", amount,
      format_heap_time(*profile.heap, profile.processes[totals.largest].heap_peak_time));
}

std::optional<MemoryBytes> highest_memory_reading(const Profile& profile) {
  std::optional<MemoryBytes> highest;
  for (const Process& process : profile.processes) {
    for (const MemoryPoint& point : process.memory) {
      if (!highest || resident_bytes(point.bytes) > resident_bytes(*highest)) highest = point.bytes;
    }
  }
  return highest;
}

bool is_bare_call_operator(std::string_view name) {
  return name == "operator()" || name.starts_with("operator()<");
}

// A lambda has no name of its own, so it goes by the function that it was written in.
std::string name_function(const Profile& profile, FunctionId function, FunctionId host,
                          size_t width) {
  constexpr std::string_view kLambda = "lambda in ";
  const std::string_view name = profile.name_of(function);
  std::string_view owner =
      owner_of_lambda(host && is_bare_call_operator(name) ? profile.name_of(host) : name);
  if (owner.empty()) return brief_name(name, width);
  if (owner.ends_with("()")) owner.remove_suffix(2);
  return std::string(kLambda) + shorten_name(owner, width - std::min(width, kLambda.size()));
}

}  // namespace

std::string describe_amount(const Profile& profile, const HeapAmount& amount) {
  const HeapMode mode = profile.heap->mode;
  std::string blocks = format_counted(amount.blocks, block_noun(mode));
  if (amount.bytes == 0 && amount.blocks != 0 && !profile.heap->has(HeapPart::kTotalBytes)) {
    return blocks;
  }
  const std::string error = describe_error(profile, amount);
  const std::string bytes =
      error.empty() ? format_counted(amount.bytes, mode == HeapMode::kAdHoc ? "unit" : "byte")
                    : fmt::format("about {} {}", format_bytes(amount.bytes), error);
  const bool lacks_blocks =
      amount.blocks == 0 && (amount.bytes != 0 || !profile.heap->has(HeapPart::kTotalBlocks));
  return lacks_blocks ? bytes : fmt::format("{} in {}", bytes, blocks);
}

std::string name_site(const Profile& profile, const CallSite& place, size_t width) {
  const std::string_view callee = place.library_callee ? profile.name_of(place.library_callee) : "";
  if (place.is_library_start_up) return "[library start-up]";
  if (!place.function) {
    return callee.empty() ? "[in a library]"
                          : name_function(profile, place.library_callee, {}, width);
  }
  // A callee such as strdup is worth naming. An allocator or a container's method is not.
  const bool tells_more = !callee.empty() && callee.size() < width / 2 &&
                          callee.find_first_of(":( ") == std::string_view::npos &&
                          !callee.ends_with("alloc");
  const std::string ending = tells_more ? fmt::format(" > {}", callee) : "";
  return name_function(profile, place.function, place.function_host, width - ending.size()) +
         ending;
}

std::string name_caller(const Profile& profile, const RankedSite& site, size_t width) {
  const CallSite& place = site.place;
  if (!place.caller) return site.shares_line ? "from elsewhere" : "";
  const std::string_view whole = profile.name_of(place.caller);
  if (!site.shares_line && (whole == "main" || whole.ends_with("::main"))) return "";
  const std::string name = name_function(profile, place.caller, place.caller_host, width);
  return is_bare_call_operator(name) ? "" : "from " + name;
}

std::string locate_site(const Profile& profile, const CallSite& place) {
  if (place.line != 0) return format_source_line(profile.strings[place.file], place.line);
  const FunctionId id = place.main_function();
  const Function function = id ? profile.functions[id] : Function();
  if (function.file && function.module &&
      profile.modules[function.module].kind == ModuleKind::kJit) {
    return std::string(base_name(profile.strings[function.file]));
  }
  // The name of an unnamed function has its binary already.
  const bool adds_something = function.is_named || place.is_library_start_up;
  return function.module && adds_something ? profile.modules[function.module].name : "";
}

std::string title_of(const Profile& profile, const Ranking& ranking) {
  return std::string(profile.heap->ends_before_exit() && ranking.name == "at-exit" ? "STILL LIVE"
                                                                                   : ranking.title);
}

std::string describe_error(const Profile& profile, const HeapAmount& amount) {
  const int64_t sample_bytes = profile.heap->sample_bytes;
  if (sample_bytes == 0 || amount.bytes == 0) return "";
  const double percent = 100 *
                         static_cast<double>(margin_of_estimate_bytes(*profile.heap, amount)) /
                         static_cast<double>(amount.bytes);
  return fmt::format("±{:.0f}%", std::ceil(percent));
}

int64_t margin_of_estimate_bytes(const HeapRecording& heap, const HeapAmount& amount) {
  return std::llround(1.96 * sampling_error_bytes(amount.bytes, amount.blocks, heap.sample_bytes));
}

std::vector<double> heights_of_growth(const Growth& growth, size_t count) {
  const auto top = static_cast<double>(std::max<int64_t>(std::ranges::max(growth.live_bytes), 1));
  std::vector<double> heights;
  for (size_t i = 1; i <= count; ++i) {
    const int64_t bytes = growth.live_bytes[i * Growth::kPointCount / count - 1];
    heights.push_back(static_cast<double>(bytes) / top);
  }
  return heights;
}

HeapAmount in_blocks_of(const HeapSite& site, int64_t bytes) {
  const HeapAmount& kept = site.at_own_peak;
  const int64_t block_bytes = std::max<int64_t>(kept.bytes / std::max<int64_t>(kept.blocks, 1), 1);
  return {bytes, std::max<int64_t>(bytes / block_bytes, 1)};
}

std::string describe_trend(const Profile& profile, const HeapSite& site, const Growth& growth) {
  if (growth.trend == Growth::Trend::kLevelled) return "level";
  return std::string(
      trim(fmt::format("+{}/s {}", format_bytes(growth.bytes_per_second),
                       describe_error(profile, in_blocks_of(site, growth.late_bytes)))));
}

void add_turnover_warning(const Profile& profile, std::span<const RankedSite> growing,
                          Range<int64_t> time_ns, TextPage& page) {
  int64_t kept_bytes = 0;
  for (const RankedSite& site : growing) kept_bytes = saturating_sum(kept_bytes, site.figure);
  const std::optional<int64_t> resident_bytes = resident_growth_bytes(profile, time_ns);
  if (!profile.heap->is_attached || growing.empty() || resident_bytes > kept_bytes / 2) return;
  page.line(fmt::format(
                "  Resident memory rose by {}, so these blocks may be replacing older ones, as in "
                "a full cache. Record for longer to tell.",
                format_bytes(std::max<int64_t>(resident_bytes.value_or(0), 0))),
            Tone::kWarning);
}

void add_heap_totals(const Profile& profile, const HeapTotals& totals, TextPage& page) {
  const HeapSite& heap = totals.heap;
  const HeapRecording& recording = *profile.heap;
  TextRows rows;
  if (recording.has(HeapPart::kTotalBytes) || recording.has(HeapPart::kTotalBlocks)) {
    rows.push_back({"Total", describe_amount(profile, heap.total)});
  }
  if (recording.has(HeapPart::kPeakBytes)) {
    rows.push_back({"At peak", describe_peak(profile, totals)});
  }
  if (recording.has(HeapPart::kExitBytes)) {
    rows.push_back({recording.ends_before_exit() ? "Still live" : "At exit",
                    describe_amount(profile, heap.at_exit)});
  }
  if (recording.has_temporaries) {
    rows.push_back({"Temporary", format_counted(heap.temporary_blocks, "block") +
                                     ", each freed before the next allocation"});
  }
  if (recording.mode == HeapMode::kHeap) {
    if (heap.accesses) {
      rows.push_back({"Reads", format_counted(heap.accesses->read_bytes, "byte")});
      rows.push_back({"Writes", format_counted(heap.accesses->written_bytes, "byte")});
    }
    if (!totals.mappings.is_empty()) {
      rows.push_back(
          {"Mapped", fmt::format("{} at its peak, by anonymous mmap outside malloc",
                                 format_counted(totals.mappings.at_peak.bytes, "byte"))});
    }
    if (const std::optional<MemoryBytes> rss = highest_memory_reading(profile)) {
      rows.push_back(
          {"RSS", fmt::format("{} anonymous, and {} of files and shared memory, at its "
                              "highest reading",
                              format_bytes((*rss)[kAnonymousMemory]),
                              format_bytes((*rss)[kFileMemory] + (*rss)[kSharedMemory]))});
    }
  }
  page.line();
  page.table({{"", false, Tone::kStrong}, {}}, rows);
}

}  // namespace sonde
