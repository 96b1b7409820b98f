#include "import/pprof_labels.h"

#include <absl/strings/str_join.h>
#include <fmt/format.h>

#include "base/text.h"

namespace sonde {
namespace {

// A key with more, such as the id of a request, would give each sample a track of its own.
constexpr size_t kMostLabelValues = 1000;

enum class LabelRole : uint8_t { kOther, kThreadName, kTid, kProcessName, kPid };

LabelRole role_of_label(std::string_view key) {
  if (key == "thread" || key == "thread_name" || key == "thread name") {
    return LabelRole::kThreadName;
  }
  if (key == "tid" || key == "thread_id" || key == "thread id") return LabelRole::kTid;
  if (key == "process") return LabelRole::kProcessName;
  return key == "pid" || key == "process_id" ? LabelRole::kPid : LabelRole::kOther;
}

// None if it is no id of the kernel's, as that of a pthread.
std::optional<int32_t> id_in_label(const pprof::Label& label) {
  const int64_t id =
      label.text.empty() ? label.number : parse_integer<int64_t>(label.text).value_or(0);
  return id > 0 && id <= INT32_MAX ? std::optional<int32_t>(id) : std::nullopt;
}

}  // namespace

void PprofLabels::survey(const std::vector<pprof::Label>& labels) {
  for (const pprof::Label& label : labels) {
    const LabelRole role = role_of_label(label.key);
    has_tids_ |= role == LabelRole::kTid && id_in_label(label);
    has_pids_ |= role == LabelRole::kPid && id_in_label(label);
    if (role != LabelRole::kOther || label.text.empty()) continue;
    HashSet<std::string_view>& values = values_[label.key];
    if (values.size() <= kMostLabelValues) values.insert(label.text);
  }
}

bool PprofLabels::tells_apart(std::string_view key) const {
  const size_t count = values_.at(key).size();
  return count <= kMostLabelValues && !(count == 1 && key == "host");
}

ThreadId PprofLabels::thread_of(const std::vector<pprof::Label>& labels) {
  key_.clear();
  for (const pprof::Label& label : labels) {
    if (role_of_label(label.key) != LabelRole::kOther ||
        (!label.text.empty() && tells_apart(label.key))) {
      fmt::format_to(std::back_inserter(key_), "{}\n{}\n{}\n", label.key, label.text, label.number);
    }
  }
  ThreadId& id = threads_[key_];
  if (!id) id = add_thread(labels);
  return id;
}

ThreadId PprofLabels::add_thread(const std::vector<pprof::Label>& labels) {
  Thread thread;
  Process process{.name = program_};
  std::vector<std::string> parts;
  for (const pprof::Label& label : labels) {
    switch (role_of_label(label.key)) {
      case LabelRole::kThreadName: parts.emplace(parts.begin(), label.text); break;
      case LabelRole::kProcessName: process.name = repair_utf8(label.text); break;
      case LabelRole::kPid: process.pid = id_in_label(label).value_or(0); break;
      case LabelRole::kTid: thread.tid = id_in_label(label).value_or(0); break;
      case LabelRole::kOther:
        if (label.text.empty() || !tells_apart(label.key)) break;
        parts.push_back(fmt::format("{}={}", label.key, label.text));
    }
  }
  const bool others_have_labels =
      std::ranges::any_of(values_, [&](const auto& entry) { return tells_apart(entry.first); });
  thread.name = !parts.empty()       ? repair_utf8(absl::StrJoin(parts, " "))
                : others_have_labels ? "(no labels)"
                                     : process.name;
  ProcessId& id = processes_[{process.pid, process.name}];
  thread.is_main = has_tids_ && has_pids_ ? thread.tid == process.pid : !id;
  if (!id) id = profile_.processes.add(std::move(process));
  thread.process = id;
  return profile_.threads.add(std::move(thread));
}

void PprofLabels::finish() {
  if (profile_.threads.empty()) add_thread({});
  // Labels may split a thread into several tracks, which could not be counted.
  profile_.coverage.lacks_tids = !has_tids_ || std::ranges::any_of(values_, [&](const auto& entry) {
    return entry.first != "host" && entry.first != "origin" && tells_apart(entry.first);
  });
  profile_.coverage.lacks_pids = !has_pids_;
  for (const auto& [key, values] : values_) {
    if (key == "host" && values.size() == 1) profile_.recording.host = repair_utf8(*values.begin());
    if (values.size() <= kMostLabelValues) continue;
    profile_.diagnostics.note(
        fmt::format("The label \"{}\" is left out: it has more than {} values.", printable(key),
                    kMostLabelValues));
  }
}

}  // namespace sonde
