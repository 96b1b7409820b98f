#include "agent/recorder.h"

#include <sys/prctl.h>

#include <new>

#include "agent/access_counts.h"

namespace sonde::agent {

size_t Recorder::size_bytes() { return sizeof(Recorder) + kLaneBytes; }

Recorder* Recorder::create(uint32_t image, Need need, Shortage& shortage) {
  shortage = Shortage::kMemory;
  if (!grant(size_bytes(), need)) return nullptr;
  auto* memory = map_array<Recorder>(1);
  if (memory) {
    auto* recorder = new (memory) Recorder(image);
    if (!recorder->lane_.claim(image, need == Need::kVital)) {
      shortage = Shortage::kLanes;
    } else if (recorder->lane_.map_slots()) {
      return recorder;
    } else {
      recorder->lane_.leave_spare();
    }
  }
  unmap_array(memory, 1);
  end_grant(size_bytes());
  return nullptr;
}

void Recorder::release(uint32_t current_image) {
  if (is_being_released_.exchange(true)) return;
  forget_stacks();
  walker_.forget_rules();
  walker_.give_back_frames();
  lane_.unmap_slots();
  if (image_ == current_image) lane_.leave_spare();
  unmap_array(reinterpret_cast<char*>(this) + page_bytes(), sizeof(Recorder) - page_bytes());
  end_grant(size_bytes());
  is_released_ = true;
}

uint32_t Recorder::tally_of(uint32_t stack) {
  const uint32_t key = stack + 1;
  if (const StackTally* known = tallies_.find({key, thread_serial_})) return known->tally;
  const uint32_t tally = create_tally();
  tallies_.add({key, thread_serial_, tally});
  if (tally != 0) lane_.write_unstamped(HeapOperation::Kind::kBindTally, stack, tally, 0);
  return tally;
}

void Recorder::forget_stacks() {
  walker_.forget_stacks();
  python_.forget();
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
  if (may_be_kept) tallies_.clear();  // else the thread before will be back
  send_thread_name(Message::kThread);
}

void Recorder::send_thread_name(Message message) {
  std::array<char, 16> name{};
  system_call(SYS_prctl, PR_GET_NAME, name.data());
  lane_.send_text(message, system_call(SYS_gettid), name.data());
}

}  // namespace sonde::agent
