#include "report/heap_wording.h"

#include <fmt/format.h>

#include "analysis/function_names.h"
#include "report/units.h"

namespace sonde {
namespace {

std::string describe_peak(const Profile& profile, const HeapTotals& totals) {
  std::string amount = describe_amount(profile, totals.heap.at_peak);
  if (totals.process_count > 1) {
    return fmt::format("{}, adding up the peaks of {} processes", amount, totals.process_count);
  }
  if (!totals.largest) return amount;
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
  return fmt::format("{} in {}",
                     format_counted(amount.bytes, mode == HeapMode::kAdHoc ? "unit" : "byte"),
                     format_counted(amount.blocks, block_noun(mode)));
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
  // The name of an unnamed function has its binary already.
  const bool adds_something = function.is_named || place.is_library_start_up;
  return function.module && adds_something ? profile.modules[function.module].name : "";
}

void add_heap_totals(const Profile& profile, const HeapTotals& totals, TextPage& page) {
  const HeapSite& heap = totals.heap;
  TextRows rows{{"Total", describe_amount(profile, heap.total)}};
  if (profile.heap->mode == HeapMode::kHeap) {
    rows.push_back({"At peak", describe_peak(profile, totals)});
    rows.push_back({"At exit", describe_amount(profile, heap.at_exit)});
    if (heap.accesses) {
      rows.push_back({"Reads", format_counted(heap.accesses->read_bytes, "byte")});
      rows.push_back({"Writes", format_counted(heap.accesses->written_bytes, "byte")});
    }
    if (totals.mappings.total.blocks != 0) {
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
