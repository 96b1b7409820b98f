#include "agent/recorder.h"

#include <sys/prctl.h>

#include <new>

#include "agent/access_counts.h"

namespace sonde::agent {

Recorder* Recorder::create(uint32_t image, bool may_wait) {
  auto* memory = map_array<Recorder>(1);
  if (!memory) return nullptr;
  auto* recorder = new (memory) Recorder(image);
  if (recorder->lane_.claim(image, may_wait)) return recorder;
  unmap_array(memory, 1);
  return nullptr;
}

uint32_t Recorder::tally_of(uint32_t stack) {
  const uint32_t key = stack + 1;
  if (const StackTally* known = tallies_.find({key})) return known->tally;
  const uint32_t tally = create_tally();
  tallies_.add({key, tally});
  if (tally != 0) lane_.write_unstamped(HeapOperation::Kind::kBindTally, stack, tally, 0);
  return tally;
}

void Recorder::forget_stacks() {
  walker_.forget_stacks();
  numbers_.start_again();
  tallies_.clear();
}

void Recorder::prepare(uint64_t code_version) {
  if (std::exchange(code_version_, code_version) != code_version) {
    walker_.forget_rules();
    forget_stacks();
  }
  if (std::exchange(thread_serial_, this_thread.serial) == this_thread.serial) return;
  walker_.forget_stacks();
  walker_.forget_thread();
  tallies_.clear();
  send_thread_name(Message::kThread);
}

void Recorder::send_thread_name(Message message) {
  std::array<char, 16> name{};
  system_call(SYS_prctl, PR_GET_NAME, name.data());
  lane_.send_text(message, system_call(SYS_gettid), name.data());
}

}  // namespace sonde::agent
