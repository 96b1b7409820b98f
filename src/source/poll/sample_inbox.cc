#include "source/poll/sample_inbox.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/parallel.h"
#include "os/own_resources.h"
#include "os/procfs.h"
#include "source/poll/processor.h"

namespace sonde {
namespace {

// The channel counts towards each program's limit on its address space.
uint32_t channel_scale() {
  if (address_space_limit_bytes() != RLIM_INFINITY) return 1;
  return std::clamp<size_t>(usable_cpu_count() / 4, 1, 16);
}

}  // namespace

AgentSample::AgentSample(std::string_view content) : fields(take_fields<SampleRecord>(content)) {
  for (unsigned number = 0; number < fields.registers.size(); ++number) {
    registers.set(number, fields.registers[number]);
  }
  runtime_frames = content.substr(0, fields.runtime_frames_bytes);
  stack = as_bytes(content.substr(runtime_frames.size()));
}

SampleInbox::SampleInbox(int64_t timer_period_ns, std::optional<size_t> most_stack_bytes)
    : scale_(channel_scale()),
      segment_(SharedSegment::create(slots_offset(scale_, kSlotClasses.size()))) {
  SampleChannel& shared = channel();
  shared.magic = kSampleChannelMagic;
  shared.reader_pid = getpid();
  shared.scale = scale_;
  shared.timer_period_ns = timer_period_ns;
  shared.signal_frame_bytes = signal_frame_bytes();
  shared.most_stack_bytes = most_stack_bytes.value_or(kSlotClasses.back().slot_bytes);
  hold_until_thread_ends(shared.reader_lock);
}

void SampleInbox::announce(int32_t pid, const python::Interpreter& interpreter) {
  const int32_t innermost_pid = read_task_status(pid).value_or(TaskStatus()).innermost_pid;
  if (innermost_pid != 0) pid = innermost_pid;
  InterpreterNotice& notice = channel().interpreters[notice_index(pid)];
  notice.pid = 0;
  notice.interpreter = interpreter;
  notice.pid = pid;
}

void SampleInbox::close() {
  if (channel().is_open()) pthread_mutex_unlock(&channel().reader_lock);
}

std::vector<SampleInbox::FullSlot> SampleInbox::full_slots() const {
  std::vector<FullSlot> full;
  for (size_t index = 0; index < kSlotClasses.size(); ++index) {
    const SlotRange range = slots_of(channel(), scale_, index);
    for (size_t i = 0; i < range.count; ++i) {
      int32_t state = range.states[i].load(std::memory_order_acquire);
      // Its writer was killed.
      if (state > 0 && task_is_gone(state)) {
        range.states[i].compare_exchange_strong(state, kFreeSlot);
      }
      if (state != kFullSlot) continue;
      const Bytes slot(range.slots + i * range.slot_bytes, range.slot_bytes);
      const auto header = load_unaligned<RecordHeader>(slot.data());
      full.push_back(
          {&range.states[i], {header, as_text(slot).substr(sizeof header, header.content_bytes)}});
    }
  }
  std::ranges::sort(full, {}, [](const FullSlot& slot) { return slot.record.header.time_ns; });
  return full;
}

// A record that came while the slots were searched may follow one that was passed over.
void SampleInbox::drain(const std::function<void(AgentRecord&)>& deliver) {
  const int64_t start_ns = monotonic_now_ns();
  std::vector<FullSlot> full = full_slots();
  const int64_t end_ns = monotonic_now_ns();
  for (auto& [state, record] : full) {
    int64_t& time_ns = record.header.time_ns;
    if (time_ns > start_ns && time_ns <= end_ns) continue;
    time_ns = std::min(time_ns, start_ns);  // its writer has a time namespace of its own
    deliver(record);
    state->store(kFreeSlot, std::memory_order_release);
  }
}

std::optional<AgentRecord> SampleInbox::peek(RecordKind kind, const RecordHeader& sender) const {
  for (const auto& [state, record] : full_slots()) {
    const RecordHeader& header = record.header;
    if (header.kind == kind && header.pid == sender.pid &&
        header.pid_namespace == sender.pid_namespace) {
      return record;
    }
  }
  return std::nullopt;
}

}  // namespace sonde
