#include "ingest/title_tracker.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "ingest/argument_filter.h"

namespace sonde {

// A title is mostly set just after the start.
void TitleTracker::read_title(ProcessState& process, int64_t time_ns) {
  const int64_t age_ns = time_ns - profile_.processes[process.id].lifetime.start_ns;
  process.next_title_ns = time_ns + std::clamp(age_ns, 5 * kNsPerMs, kNsPerSecond);
  take_title(process);
}

void TitleTracker::take_title(const ProcessState& process) {
  constexpr size_t kLongestTitleBytes = 128;
  const Process& known = profile_.processes[process.id];
  if (known.lifetime.end_ns) return;  // its pid may be another's by now
  const UniqueFd file = open_regular_file(fmt::format("/proc/{}/cmdline", process.pid));
  std::string start(kLongestTitleBytes, '\0');
  if (!file || read(file.get(), start.data(), start.size()) <= 0) return;
  const std::string_view whole = trim(text_before_nul(as_bytes(start)));
  std::string harmless = filter_title(whole, known.name);
  if (harmless.empty()) return;
  titles_[process.id] = {known.name, keeps_whole_titles_ ? repair_utf8(whole) : harmless};
}

// Null if it has executed another program since, or was seen only with the title of its parent.
const std::string* TitleTracker::own_title_of(const ProcessState& process) const {
  const auto own = titles_.find(process.id);
  if (own == titles_.end() || own->second.task_name != profile_.processes[process.id].name) {
    return nullptr;
  }
  const auto parent = process.forked_from ? titles_.find(process.forked_from->id) : titles_.end();
  const bool is_inherited = parent != titles_.end() && parent->second.text == own->second.text;
  return is_inherited ? nullptr : &own->second.text;
}

void TitleTracker::finish(const std::deque<ProcessState>& processes) {
  if (!is_wanted_) return;
  for (const ProcessState& process : processes) take_title(process);
  for (Thread& thread : profile_.threads) {
    if (!thread.is_main || thread.is_cpu_track) continue;
    if (const std::string* title = own_title_of(processes[thread.process.index()])) {
      profile_.processes[thread.process].name = thread.name = *title;
    }
  }
}

}  // namespace sonde
