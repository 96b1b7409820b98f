#include "import/other_formats.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace sonde {
namespace {

using std::string_view_literals::operator""sv;

struct OtherFormat {
  std::string_view start;
  std::string_view description;
};

constexpr std::string_view kCallgrind =
    "a file of callgrind or cachegrind, which holds calls and no stacks; open it in KCachegrind";
constexpr std::string_view kPprofText =
    "one of pprof's forms of text; in Go, fetch it without debug=1, or else convert it with `pprof "
    "-proto`";

constexpr std::array kOtherFormats = std::to_array<OtherFormat>({
    {"FLR\0"sv, "a JFR recording; convert it with async-profiler's `jfrconv -o collapsed`"},
    {"# callgrind format", kCallgrind},
    {"Nettrace", "a .NET trace; convert it with `dotnet-trace convert --format speedscope`"},
    {"SIMPLEPERF", "a report of simpleperf; give sonde the perf.data itself"},
    {"gmon\1"sv, "a gmon.out, which holds calls and no stacks; read it with gprof"},
    {"memray\0"sv, "a capture of Memray; read it with `memray`"},
    {"go 1.", "an execution trace of Go; convert it with `go tool trace -pprof=sync`"},
    {"goroutine profile:", kPprofText},
    {"threadcreate profile:", kPprofText},
    {"--- mutex:", kPprofText},
    {"--- contention", kPprofText},
    {"--- threadz", "a list of threads for pprof; convert it with `pprof -proto`"},
    {"--- heapz", "a heap of Java for pprof; convert it with `pprof -proto`"},
    {"heap_v2/", "a heap dump of jemalloc; convert it with `jeprof --collapsed`"},
    {"v8-version,", "a log of V8; record with `node --cpu-prof`, and not with --prof"},
    {"JAVA PROFILE", "a heap dump of Java, which holds objects and no allocations"},
    {"PK\3\4", "a zip archive; unpack it first"},
    {"\xfd"
     "7zXZ",
     "compressed with xz; unpack it with `xz -d`"},
    {"BZh", "compressed with bzip2; unpack it with `bzip2 -d`"},
});

bool has_line_starting(std::string_view text, std::string_view start) {
  return text.starts_with(start) || contains(text, "\n" + std::string(start));
}

// Each packet is a field 1, with its length.
bool starts_with_packets(std::string_view start) {
  if (!is_binary(start)) return false;
  for (int count = 0; count < 3; ++count) {
    if (!start.starts_with('\n')) return count != 0 && start.empty();
    size_t size = 0;
    size_t at = 1;
    for (bool goes_on = true; goes_on && at < std::min<size_t>(start.size(), 5); ++at) {
      size |= static_cast<size_t>(start[at] & 0x7f) << 7 * (at - 1);
      goes_on = (start[at] & 0x80) != 0;
    }
    start.remove_prefix(std::min(at + size, start.size()));
  }
  return true;
}

}  // namespace

std::string_view describe_other_format(std::string_view start) {
  for (const OtherFormat& format : kOtherFormats) {
    if (start.starts_with(format.start)) return format.description;
  }
  if (start.size() > 262 && start.substr(257, 5) == "ustar") {
    return "a tar archive; unpack it first";
  }
  if (has_line_starting(start, "events:") &&
      (has_line_starting(start, "fn=") || has_line_starting(start, "fl="))) {
    return kCallgrind;
  }
  if (has_line_starting(start, "# Samples:") && contains(start, "# Event count")) {
    return "the text of `perf report`; give sonde the perf.data, or the text of `perf script`";
  }
  if (contains(start, "Performance counter stats for")) {
    return "the text of `perf stat`, which has no stacks; record with `perf record -g`";
  }
  if (starts_with_packets(start)) {
    return "a Perfetto trace; convert it with `traceconv systrace` for the scheduler, or "
           "`traceconv profile` for stacks";
  }
  return {};
}

std::string_view describe_other_json(JsonValue root) {
  if (!root.is_object()) return {};
  const JsonValue gecko = root["profile"].is_object() ? root["profile"] : root;
  const JsonValue meta = gecko["meta"];
  if (meta.is_object() && meta["version"] && !meta["preprocessedProfileVersion"] &&
      gecko["threads"]) {
    return "a Gecko profile; open it in the Firefox Profiler, and download it from there";
  }
  if (root["head"].is_object() && root["head"]["selfSize"]) {
    return "a .heapprofile of V8; open it in speedscope, and export it from there";
  }
  if (root["snapshot"].is_object()) {
    return "a heap snapshot of V8, which holds objects and no allocations";
  }
  if (root["frames"] && root["mode"]) {
    return "a profile of stackprof; convert it with `stackprof --stackcollapse`";
  }
  return {};
}

}  // namespace sonde
