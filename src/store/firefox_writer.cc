#include "store/firefox_writer.h"

#include <absl/strings/str_join.h>
#include <fmt/format.h>

#include "base/json_writer.h"
#include "base/text.h"
#include "store/firefox_code_writer.h"
#include "store/firefox_format.h"
#include "store/firefox_thread_writer.h"
#include "store/firefox_timeline.h"
#include "store/sonde_key.h"

namespace sonde {
namespace {

constexpr int kGeckoFormatVersion = 33;
class FirefoxWriter {
 public:
  FirefoxWriter(const Profile& profile, Writer& out)
      : profile_(profile), json_(out), pids_(make_unique_pids(profile)) {}

  void write() {
    const std::vector<bool> timeline_events = choose_timeline_events(profile_);
    json_.object([&] {
      json_.key("meta").object([&] { write_meta(); });
      json_.key("libs").objects(profile_.modules, [&](const Module& module) { write_lib(module); });
      json_.key("shared").object([&] { write_firefox_code(profile_, json_); });
      write_firefox_threads(profile_, pids_, timeline_events, json_.key("threads"));
      write_memory_counters(profile_, pids_, json_);
      write_sonde_key(profile_, timeline_events, json_);
    });
    json_.finish();
  }

 private:
  void write_meta() {
    const Recording& recording = profile_.recording;
    json_.field("version", kGeckoFormatVersion);
    json_.field("preprocessedProfileVersion", kFirefoxFormatVersion);
    json_.field("product", recording.name);
    json_.field("oscpu", recording.system);
    json_.field("abi", recording.arch_name);
    json_.field("arguments", absl::StrJoin(recording.command, " "));
    json_.field("interval", JsonMilliseconds{timeline_interval_ns(profile_)});
    json_.field("startTime", recording.start_unix_ms);
    json_.field("profilingStartTime", 0);
    json_.field("profilingEndTime", JsonMilliseconds{recording.duration_ns});
    json_.field("processType", 0);
    json_.field("stackwalk", 1);
    for (const char* flag :
         {"symbolicated", "usesOnlyOneStackType", "sourceCodeIsNotOnSearchfox"}) {
      json_.field(flag, true);
    }
    json_.key("sampleUnits").literal(R"({"time":"ms","eventDelay":"ms","threadCPUDelta":"µs"})");
    json_.key("categories").objects(kCategoryStyles, [&](const CategoryStyle& style) {
      json_.field("name", style.name);
      json_.field("color", style.color);
      json_.key("subcategories").literal(R"(["Other"])");
    });
    if (!profile_.origins.empty()) write_origins();
    json_.key("markerSchema").array([&] {
      write_marker_schema(kTextMarkerType, "text", "Details", "unique-string");
      write_marker_schema(kEventMarkerType, "period", "Occurrences", "integer");
      write_marker_schema(kStateMarkerType, "details", "Details", "string");
    });
  }

  // For the viewer's "Profile Info", since its tracks show only names and pids.
  void write_origins() {
    Table<OriginId, std::string> first_pids(profile_.origins.size());
    for (const ProcessId id : profile_.processes.ids()) {
      const OriginId origin = profile_.processes[id].origin;
      if (origin && first_pids[origin].empty()) first_pids[origin] = "pid " + pids_[id];
    }
    json_.key("extra").array([&] {
      json_.object([&] {
        json_.field("label", "Merged from");
        json_.key("entries").objects(profile_.origins.ids(), [&](OriginId id) {
          const Origin& origin = profile_.origins[id];
          json_.field("label", origin.file);
          json_.field("format", "string");
          json_.field("value", first_pids[id] + (origin.host.empty() ? "" : " on " + origin.host));
        });
      });
    });
  }

  void write_marker_schema(std::string_view type, const char* key, const char* label,
                           const char* format) {
    json_.object([&] {
      json_.field("name", type);
      json_.field("tableLabel", fmt::format("{{marker.data.{}}}", key));
      json_.field("chartLabel", fmt::format("{{marker.data.{}}}", key));
      json_.key("display").literal(type != kEventMarkerType
                                       ? R"(["marker-chart","marker-table","timeline-overview"])"
                                       : R"(["marker-chart","marker-table"])");
      json_.key("fields").literal(
          fmt::format(R"([{{"key":"{}","label":"{}","format":"{}"}}])", key, label, format));
    });
  }

  void write_lib(const Module& module) {
    for (const char* key : {"name", "debugName"}) json_.field(key, module.name);
    for (const char* key : {"path", "debugPath"}) json_.field(key, module.path);
    json_.field("breakpadId", module.debug_id);
    json_.field("codeId", module.build_id.empty() ? std::nullopt : std::optional(module.build_id));
    json_.field("arch", profile_.recording.arch_name);
  }

  const Profile& profile_;
  JsonWriter json_;
  Table<ProcessId, std::string> pids_;
};

}  // namespace

size_t write_firefox_profile(const Profile& profile, Writer& out) {
  CountingWriter counted(out);
  FirefoxWriter(profile, counted).write();
  return counted.bytes();
}

}  // namespace sonde
