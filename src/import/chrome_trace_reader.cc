#include "import/chrome_trace_reader.h"

#include <map>

#include "base/error.h"
#include "import/v8_samples.h"

namespace sonde {

bool is_chrome_trace(JsonValue root) {
  if (root.is_object()) return root["traceEvents"].is_array();
  const std::vector<JsonValue> events = root.is_array() ? root.items() : std::vector<JsonValue>();
  return !events.empty() && events[0].is_object() && events[0]["ph"];
}

Profile read_chrome_trace(JsonValue root) {
  std::map<std::pair<int32_t, std::string>, V8Thread> threads;  // by pid and id of the profile
  std::map<std::pair<int32_t, int32_t>, std::string> names;     // a process's has the tid -1
  for (const JsonValue& event : (root.is_array() ? root : root["traceEvents"]).items()) {
    if (!event["name"].is_string() || !event["pid"].is_number()) continue;
    const std::string_view name = event["name"].text();
    const auto pid = static_cast<int32_t>(event["pid"].integer());
    const auto tid = static_cast<int32_t>(event["tid"].is_number() ? event["tid"].integer() : 0);
    if (name == "thread_name" || name == "process_name") {
      names[{pid, name == "thread_name" ? tid : -1}] = event["args"]["name"].text_or("");
    }
    if (name != "Profile" && name != "ProfileChunk" && name != "CpuProfile") continue;
    const JsonValue data = event["args"]["data"];
    V8Thread& thread =
        threads[{pid, event["id"].is_string() ? event["id"].text_or("") : std::to_string(tid)}];
    if (name == "CpuProfile") thread = read_whole_v8_profile(data["cpuProfile"]);
    if (name == "Profile") {
      thread.start_us = v8_time_us(data["startTime"] ? data["startTime"] : event["ts"]);
    }
    if (name == "ProfileChunk") thread.add_piece(data["cpuProfile"], data);
    if (name != "ProfileChunk") std::tie(thread.pid, thread.tid) = std::pair(pid, tid);
  }
  // The pieces of a profile that began before the trace have no time.
  std::erase_if(threads, [](const auto& entry) {
    return entry.second.ticks.empty() || entry.second.pid == 0;
  });
  if (threads.empty()) {
    fail(
        "it is a trace in Chrome's format, without samples of JavaScript; open it in "
        "ui.perfetto.dev, or export it from speedscope");
  }
  std::vector<V8Thread> recorded;
  for (auto& entry : threads) recorded.push_back(std::move(entry.second));
  std::map<int32_t, ProcessId> processes;
  return convert_v8_threads(std::move(recorded), [&](const V8Thread& thread, Profile& profile) {
    ProcessId& process = processes[thread.pid];
    if (!process) process = profile.processes.add({thread.pid, names[{thread.pid, -1}]});
    const std::string& name = names[{thread.pid, thread.tid}];
    return profile.threads.add({.process = process,
                                .tid = thread.tid,
                                .name = name.empty() ? "JavaScript" : name,
                                .is_main = name.ends_with("Main")});
  });
}

}  // namespace sonde
