#include "store/firefox_reader.h"

#include <algorithm>
#include <map>

#include "base/special_paths.h"
#include "base/text.h"
#include "store/archive_reader.h"
#include "store/firefox_code_reader.h"
#include "store/firefox_format.h"
#include "store/sonde_key.h"

namespace sonde {
namespace {

constexpr int64_t kOldestReadableVersion = 41;
constexpr int64_t kNewestReadableVersion = 70;

std::string id_as_text(JsonValue id) {
  return id.is_string() ? std::string(id.text())
                        : std::to_string(id.optional_integer().value_or(0));
}

// Without the suffix that makes a reused id unique.
int32_t id_as_number(JsonValue id) {
  const std::string text = id_as_text(id);
  return parse_integer<int32_t>(text.substr(0, text.find('.'))).value_or(0);
}

Lifetime read_lifetime(JsonValue start, JsonValue end) {
  Lifetime lifetime{start ? ns_from_ms(start.number()) : 0};
  if (end) lifetime.end_ns = ns_from_ms(end.number());
  return lifetime;
}

// Reads a thread's samples one at a time, so that a profile of millions is never held twice.
class SampleCursor {
 public:
  SampleCursor(JsonValue table, const FirefoxCodeReader& tables, const Profile& profile,
               int64_t interval_ns, SampledEvent::Sum sums = SampledEvent::Sum::kNone)
      : tables_(tables),
        profile_(profile),
        interval_ns_(interval_ns),
        sums_(sums),
        has_deltas_(bool(table["timeDeltas"])),
        stacks_(table["stack"].numbers()),
        times_(column(table, has_deltas_ ? "timeDeltas" : "time", true)),
        weights_(column(table, "weight", false)),
        cpu_deltas_(column(table, "threadCPUDelta", false)) {}

  // It skips those that only show a wait.
  std::optional<Sample> next() {
    const auto integer_or_none = [](JsonNumbers& numbers) {
      return numbers.size() == 0 ? -1 : numbers.next_integer();
    };
    while (read_count_ < stacks_.size()) {
      ++read_count_;
      time_ns_ = (has_deltas_ ? time_ns_ : 0) + ns_from_ms(times_.next_number().value_or(0));
      const StackId stack = tables_.stack(stacks_.next_integer());
      const double given_weight = weights_.size() == 0 ? -1 : weights_.next_number().value_or(-1);
      const int64_t cpu_delta_us = integer_or_none(cpu_deltas_);
      const Category category = stack ? profile_.frame_of(stack).category : Category::kOther;
      if (category == Category::kWaiting || category == Category::kIdle) continue;
      if (std::abs(given_weight) > 9e18) fail("a sample has the weight {}", given_weight);
      if (sums_ != SampledEvent::Sum::kNone) {
        const double scale = sums_ == SampledEvent::Sum::kTime ? kNsPerMs : 1;
        const int64_t sum = std::llround(std::clamp(given_weight * scale, 0.0, 9e18));
        return Sample{.period = static_cast<uint64_t>(sum), .stack = stack, .event = EventId(0)};
      }
      const uint64_t weight = given_weight < 0 ? 1 : std::llround(given_weight);
      // samply writes a stretch of sleep as one heavy sample that used no CPU.
      const bool is_asleep = weight != 1 && cpu_delta_us == 0;
      return Sample{.time_ns = static_cast<int64_t>(time_ns_),
                    .period = weight,
                    .stack = stack,
                    .event = EventId(0),
                    .cpu_ns = static_cast<uint32_t>(
                        is_asleep ? 0 : std::min<uint64_t>(weight * interval_ns_, UINT32_MAX)),
                    .cpu_delta_us = static_cast<uint32_t>(std::max<int64_t>(cpu_delta_us, 0))};
    }
    return std::nullopt;
  }

 private:
  JsonNumbers column(JsonValue table, std::string_view name, bool is_needed) const {
    JsonNumbers numbers = table[name].numbers();
    if (is_needed || table[name]) check_length(name, numbers.size(), stacks_.size());
    return numbers;
  }

  const FirefoxCodeReader& tables_;
  const Profile& profile_;
  const int64_t interval_ns_;
  const SampledEvent::Sum sums_;
  const bool has_deltas_;
  JsonNumbers stacks_;
  JsonNumbers times_;
  JsonNumbers weights_;
  JsonNumbers cpu_deltas_;
  size_t read_count_ = 0;
  uint64_t time_ns_ = 0;
};

class FirefoxReader {
 public:
  explicit FirefoxReader(JsonValue root)
      : root_(root), meta_(root["meta"]), shared_(root["shared"]) {}

  Profile read() {
    profile_.modules = read_firefox_modules(root_);
    const int64_t version = meta_["preprocessedProfileVersion"].integer();
    if (version < kOldestReadableVersion || version > kNewestReadableVersion) {
      fail("it has the Firefox Profiler's format {}, and sonde reads {} to {}", version,
           kOldestReadableVersion, kNewestReadableVersion);
    }
    const JsonValue own_key = is_own_profile(root_) ? root_["sonde"] : JsonValue();
    if (own_key) read_own_strings(own_key);
    read_meta();

    const bool is_symbolicated = own_key || meta_["symbolicated"].is_true();
    std::optional<FirefoxCodeReader> tables;
    // Its own key refers to them, even in a profile that has no thread left.
    if (own_key) tables.emplace(shared_, shared_, meta_, is_symbolicated, profile_);
    const std::vector<JsonValue> threads = root_["threads"].items();
    for (const JsonValue& json : threads) {
      if ((json["stackTable"] && !own_key) || !tables) {
        tables.emplace(json["stackTable"] ? json : shared_, shared_, meta_, is_symbolicated,
                       profile_);
      }
      Thread& thread = read_thread(json, *tables);
      if (own_key) continue;
      SampleCursor cursor(json["samples"], *tables, profile_, interval_ns_,
                          profile_.events[EventId(0)].sum);
      while (const std::optional<Sample> sample = cursor.next()) thread.samples.push_back(*sample);
    }
    if (own_key) {
      std::optional<SampleCursor> cursor;
      const auto viewer_samples = [&](ThreadId id) {
        // The samples of a heap profile are only a view of its accounts.
        cursor.emplace(own_key["heap"] ? JsonValue() : threads[id.index()]["samples"], *tables,
                       profile_, interval_ns_);
        return ViewerSamples{[&] { return cursor->next(); }, marker_samples_[id]};
      };
      read_sonde_key(own_key, viewer_samples, profile_);
    } else {
      start_at_first_sample();
    }
    return std::move(profile_);
  }

 private:
  void read_own_strings(JsonValue own_key) {
    if (const int64_t version = own_key["version"].integer(); version > kSondeFormatVersion) {
      fail("it has sonde's format {}, and this release reads up to {}; upgrade sonde", version,
           kSondeFormatVersion);
    }
    const std::vector<JsonValue> strings = shared_["stringArray"].items();
    const size_t count =
        checked_index(own_key["stringCount"].integer(), strings.size() + 1, "string");
    for (size_t i = 0; i < count; ++i) {
      schema::add_string_row(std::string(strings[i].text()), profile_.strings);
    }
  }

  void read_meta() {
    Recording& recording = profile_.recording;
    recording.name = meta_["product"].text_or("");
    recording.system = meta_["oscpu"].text_or("");
    recording.arch_name = meta_["abi"].text_or("");
    recording.start_unix_ms = meta_["startTime"].optional_integer().value_or(0);
    if (const JsonValue end = meta_["profilingEndTime"]) {
      recording.duration_ns = ns_from_ms(end.number());
    }
    recording.loss_is_known = recording.truncation_is_known = false;
    interval_ns_ = ns_from_ms(meta_["interval"].number());
    profile_.events.add(event_of_weights());
  }

  // The viewer saves what it has imported with the weights of that format.
  SampledEvent event_of_weights() const {
    const std::vector<JsonValue> threads = root_["threads"].items();
    const std::string type = threads.empty() ? "" : threads[0]["samples"]["weightType"].text_or("");
    if (type == "bytes") return {.name = "space", .sum = SampledEvent::Sum::kBytes};
    if (type == "tracing-ms") return {.name = "time", .sum = SampledEvent::Sum::kTime};
    return {"samples", SampledEvent::CpuTime::kEstimated, interval_ns_};
  }

  Thread& read_thread(JsonValue json, FirefoxCodeReader& tables) {
    ProcessId& process = process_by_pid_[id_as_text(json["pid"])];
    if (!process) {
      process = profile_.processes.add(
          {id_as_number(json["pid"]), json["processName"].text_or(""),
           read_lifetime(json["processStartupTime"], json["processShutdownTime"])});
    }
    Thread thread{.process = process,
                  .tid = id_as_number(json["tid"]),
                  .name = json["name"].text_or(""),
                  // Formats before 46 do not say.
                  .is_main = json["isMainThread"]
                                 ? json["isMainThread"].is_true()
                                 : id_as_text(json["tid"]) == id_as_text(json["pid"]),
                  .lifetime = read_lifetime(json["registerTime"], json["unregisterTime"])};
    // samply's tracks for each CPU repeat the samples of the threads.
    thread.is_cpu_track =
        id_as_number(json["pid"]) == 0 && profile_.processes[process].name == "CPU";
    marker_samples_.add(read_markers(json["markers"], tables, thread));
    return profile_.threads[profile_.threads.add(std::move(thread))];
  }

  // Returns the markers that stand for samples.
  static std::vector<Sample> read_markers(JsonValue table, FirefoxCodeReader& tables,
                                          Thread& thread) {
    const std::vector<JsonValue> data = table["data"].items();
    const std::vector<int64_t> names = read_column(table, "name", data.size());
    constexpr int64_t kInstantPhase = 0;
    constexpr int64_t kStartPhase = 2;
    const std::vector<int64_t> phases = read_optional_column(table, "phase", data.size());
    JsonNumbers starts = table["startTime"].numbers();
    JsonNumbers ends = table["endTime"].numbers();
    if (starts.size() != data.size() || ends.size() != data.size()) {
      fail("thread {} has no time for each marker", thread.tid);
    }
    std::vector<Sample> samples;
    for (size_t i = 0; i < data.size(); ++i) {
      Lifetime span{ns_from_ms(starts.next_number().value_or(0))};
      // An array of JSLB has 0 for null, and then only the phase tells.
      const bool has_end = phases[i] != kInstantPhase && phases[i] != kStartPhase;
      if (const std::optional<double> end_ms = ends.next_number(); end_ms && has_end) {
        span.end_ns = ns_from_ms(*end_ms);
      }
      const std::string type = data[i]["type"].text_or("");
      if (type == kStateMarkerType) continue;
      if (type == kEventMarkerType) {
        const int64_t stack = data[i]["cause"]["stack"].optional_integer().value_or(-1);
        samples.push_back({.time_ns = span.start_ns, .stack = tables.stack(stack)});
        continue;
      }
      const JsonValue text = data[i]["text"];
      const bool has_text = text.is_number() && text.integer() != names[i];
      thread.markers.push_back({tables.string(names[i]),
                                tables.string(has_text ? text.integer() : -1), span.start_ns,
                                span.end_ns});
    }
    return samples;
  }

  // samply counts time from when the machine started.
  void start_at_first_sample() {
    int64_t first_ns = INT64_MAX;
    for (const Thread& thread : profile_.threads) {
      for (const Sample& sample : thread.samples) first_ns = std::min(first_ns, sample.time_ns);
    }
    if (first_ns == INT64_MAX || first_ns < 0 || profile_.holds_only_sums()) return;
    const auto shift = [&](int64_t& start_ns, std::optional<int64_t>& end_ns) {
      start_ns = std::max(start_ns, first_ns) - first_ns;
      if (end_ns) end_ns = std::max(*end_ns, first_ns) - first_ns;
    };
    int64_t last_ns = 0;
    for (Process& process : profile_.processes) {
      shift(process.lifetime.start_ns, process.lifetime.end_ns);
    }
    for (Thread& thread : profile_.threads) {
      shift(thread.lifetime.start_ns, thread.lifetime.end_ns);
      for (Marker& marker : thread.markers) shift(marker.start_ns, marker.end_ns);
      for (size_t i = 0; i < thread.samples.size(); ++i) {
        last_ns = std::max(last_ns, thread.samples.time_ns_at(i) -= first_ns);
      }
    }
    profile_.recording.duration_ns = last_ns;
  }

  JsonValue root_;
  JsonValue meta_;
  JsonValue shared_;
  Profile profile_;
  int64_t interval_ns_ = 0;
  std::map<std::string, ProcessId> process_by_pid_;
  Table<ThreadId, std::vector<Sample>> marker_samples_;
};

}  // namespace

Profile read_firefox_profile(JsonValue root) { return FirefoxReader(root).read(); }

// The viewer keeps our key when it saves a profile, but renumbers what the key refers to.
bool is_own_profile(JsonValue root) {
  return root["meta"]["preprocessedProfileVersion"].integer() == kFirefoxFormatVersion &&
         root["sonde"];
}

Table<ModuleId, Module> read_firefox_modules(JsonValue root) {
  if (!root.is_object() || !root["meta"].is_object() ||
      !root["meta"]["preprocessedProfileVersion"] || !root["threads"].is_array()) {
    fail("it is JSON, but not a profile of sonde, samply, speedscope, V8 or DHAT");
  }
  Table<ModuleId, Module> modules;
  for (const JsonValue& lib : root["libs"].items()) {
    Module module{.name = lib["debugName"].text_or(""),
                  .path = lib["path"].text_or(""),
                  .build_id = lib["codeId"].text_or(""),
                  .debug_id = lib["breakpadId"].text_or("")};
    if (module.path == kKernelPath) module.kind = ModuleKind::kKernel;
    modules.add(std::move(module));
  }
  return modules;
}

void read_samply_sidecar(JsonValue root, Profile& profile) {
  const std::vector<JsonValue> strings = root["string_table"].items();
  HashMap<std::pair<ModuleId, ModuleOffset>, SymbolId> symbol_at;
  for (const JsonValue& lib : root["data"].items()) {
    const auto module = std::ranges::find_if(profile.modules, [&](const Module& candidate) {
      return candidate.name == lib["debug_name"].text() &&
             candidate.build_id == lib["code_id"].text_or("");
    });
    if (module == profile.modules.end()) continue;
    const ModuleId id(module - profile.modules.begin());
    std::vector<SymbolId> symbols;
    for (const JsonValue& entry : lib["symbol_table"].items()) {
      const JsonValue name =
          strings[checked_index(entry["symbol"].integer(), strings.size(), "string")];
      symbols.push_back(
          profile.symbols.add({id,
                               {entry["rva"].unsigned_integer()},
                               static_cast<uint32_t>(entry["size"].optional_integer().value_or(0)),
                               profile.strings.intern(name.text())}));
    }
    for (const JsonValue& known : lib["known_addresses"].items()) {
      const std::vector<int64_t> pair = known.integers();
      if (pair.size() != 2) fail("an entry of \"known_addresses\" is malformed");
      symbol_at[{id, {static_cast<uint64_t>(pair[0])}}] = optional_row(pair[1], symbols, "symbol");
    }
  }
  for (Frame& frame : profile.frames) {
    if (!frame.function && frame.address) frame.symbol = symbol_at[{frame.module, *frame.address}];
  }
}

}  // namespace sonde
