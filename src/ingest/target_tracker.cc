#include "ingest/target_tracker.h"

#include <fmt/format.h>

#include "base/text.h"

namespace sonde {
namespace {

// A program may make a lock for each request. Those must leave room for its files and sockets.
constexpr size_t kMostTargetsBeforeNamelessLocks = 64;
constexpr size_t kMostLockVariables = 4096;
// In a larger variable than any of pthread's, such as an array, the offset tells the locks apart.
constexpr uint64_t kLargestLockBytes = 64;

}  // namespace

std::string TargetTracker::variable_at(RuntimeAddress word, const ProcessState& process) {
  const Mapping* code = process.code.find_file_before(word);
  const ObjectFile* binary = code ? code->file->binary().get() : nullptr;
  if (!binary) return "";
  const ElfAddress address = code->elf_start + (word - code->range.begin);
  if (address >= binary->end_address()) return "";
  if (const auto known = variables_.find({code->file, address}); known != variables_.end()) {
    return known->second;
  }
  if (variables_.size() >= kMostLockVariables) return "";
  std::string& name = variables_[{code->file, address}];
  if (const std::optional<ObjectFile::Variable> variable = binary->variable_at(address)) {
    name = repair_utf8(variable->name);
    if (variable->range.size() > kLargestLockBytes) {
      name += fmt::format("+{}", address - variable->range.begin);
    }
  }
  return name;
}

void TargetTracker::on_target(const Event& event, const TargetEvent& seen, ThreadState& state) {
  Thread& thread = profile_.threads[state.id];
  if (is_withheld_ || thread.spans.empty()) return;
  StateSpan& sleep = thread.spans.back();
  if (!is_asleep(sleep.state) || sleep.target != 0) return;
  WaitTarget target{repair_utf8(seen.name), seen.is_inbound};
  if (seen.name.empty()) {
    const std::string variable = variable_at({seen.lock_address}, *state.process);
    target.name = variable.empty() ? fmt::format("{}at {:#x}", kLockTargetPrefix, seen.lock_address)
                                   : fmt::format("{}{}", kLockTargetPrefix, variable);
    if (variable.empty() && thread.targets.size() >= kMostTargetsBeforeNamelessLocks &&
        std::ranges::count(thread.targets, target) == 0) {
      target.name = "(other locks)";
    }
  }
  sleep.target = thread.intern_target(target);
  state.schedule.target_is_good_from_ns = event.time_ns + seen.read_duration_ns;
}

}  // namespace sonde
