#include "agent/sampler/records.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/uio.h>

#include <algorithm>

#include "agent/readable_stack.h"
#include "agent/sampler/entry.h"
#include "agent/sampler/interpreter_frames.h"
#include "agent/sampler/processor.h"
#include "base/clock.h"

namespace sonde::agent {
namespace {

int64_t read_clock_ns(clockid_t clock) {
  timespec now{};
  system_call(SYS_clock_gettime, clock, &now);
  return now.tv_sec * kNsPerSecond + now.tv_nsec;
}

// A slot that is being filled. sonde sees the record when this is destroyed.
class Record {
 public:
  // Takes the smallest slot that has room for `content_bytes`, or else the largest that is free.
  Record(SampleChannel& channel, RecordKind kind, int32_t tid, size_t content_bytes) {
    size_t fitting = 0;
    while (fitting + 1 < kSlotClasses.size() &&
           kSlotClasses[fitting].slot_bytes < sizeof(RecordHeader) + content_bytes) {
      ++fitting;
    }
    for (size_t i = fitting; !state_ && i < kSlotClasses.size(); ++i) claim(channel, i, tid);
    for (size_t i = fitting; !state_ && i-- > 0;) claim(channel, i, tid);
    if (!state_) {
      ++(kind == RecordKind::kSample ? channel.dropped_samples : channel.dropped_records);
      return;
    }
    header() = {kind,
                0,
                sampled_process.pid,
                tid,
                sampled_process.pid_namespace,
                read_clock_ns(CLOCK_MONOTONIC),
                read_clock_ns(CLOCK_THREAD_CPUTIME_ID)};
  }
  Record(const Record&) = delete;
  Record& operator=(const Record&) = delete;
  ~Record() {
    if (state_) state_->store(kFullSlot, std::memory_order_release);
  }

  explicit operator bool() const { return state_ != nullptr; }
  RecordHeader& header() { return *reinterpret_cast<RecordHeader*>(slot_.data()); }
  std::span<char> room() { return slot_.subspan(sizeof(RecordHeader) + header().content_bytes); }
  void keep(size_t size_bytes) { header().content_bytes += size_bytes; }

  // The smallest slot has room for any of the structs.
  template <class Fields>
  Fields& add() {
    auto* fields = reinterpret_cast<Fields*>(room().data());
    keep(sizeof(Fields));
    return *fields = {};
  }

  void add_arguments(Strings arguments) {
    for (; arguments && *arguments; ++arguments) {
      const std::string_view with_nul(*arguments, std::string_view(*arguments).size() + 1);
      keep(with_nul.copy(room().data(), room().size()));
    }
  }

  void add_file(const char* path) {
    const ReadOnlyFile file(path);
    for (size_t offset = 0, size = 1; size != 0; offset += size) {
      keep(size = file.read_at(offset, room()).size());
    }
  }

 private:
  void claim(SampleChannel& channel, size_t class_index, int32_t tid) {
    const SlotRange range = slots_of(channel, channel.scale, class_index);
    const int32_t writer = sampled_process.pid_namespace == 0 ? tid : kSlotOfOtherNamespace;
    for (size_t i = 0; !state_ && i < range.count; ++i) {
      int32_t state = range.states[i].load(std::memory_order_relaxed);
      if (state != kFreeSlot || !range.states[i].compare_exchange_strong(state, writer)) continue;
      state_ = &range.states[i];
      slot_ = {reinterpret_cast<char*>(range.slots) + i * range.slot_bytes, range.slot_bytes};
    }
  }

  std::atomic<int32_t>* state_ = nullptr;
  std::span<char> slot_;
};

// sonde keeps no more than this of a command line.
constexpr size_t kMostArgumentBytes = 32 * kKiB;

size_t size_of_arguments(Strings arguments) {
  size_t size = 0;
  for (; arguments && *arguments && size < kMostArgumentBytes; ++arguments) {
    size += std::string_view(*arguments).size() + 1;
  }
  return std::min(size, kMostArgumentBytes);
}

void add_own_image(Record& record, int32_t parent_pid, bool is_fork) {
  auto& image = record.add<ImageRecord>();
  image = {parent_pid, is_fork, false, entry_address(), sampled_process.code_signature};
  system_call(SYS_prctl, PR_GET_NAME, image.name.data());
}

// A coroutine's stack has no known end.
size_t stack_bytes_to_copy(const SampledThread& thread, uint64_t sp) {
  constexpr uint64_t kLargestStackBytes = 128 * kMiB;
  constexpr uint64_t kCoroutineBytes = 63 * kKiB;
  return thread.stack_end - sp < kLargestStackBytes ? thread.stack_end - sp : kCoroutineBytes;
}

// The kernel makes the copy, so that it ends where the memory does and cannot crash.
size_t copy_stack(int32_t tid, uint64_t sp, std::span<char> buffer) {
  const iovec to{buffer.data(), buffer.size()};
  const iovec from{pointer_to<void>(sp), buffer.size()};
  const long size = system_call(SYS_process_vm_readv, tid, &to, 1, &from, 1, 0);
  if (size != -EPERM && size != -ENOSYS) return std::max(size, 0L);
  // Some sandboxes deny that call.
  uint64_t end = sp;
  while (end < sp + buffer.size() && is_readable(end)) end = (end | (kSmallPageBytes - 1)) + 1;
  return std::string_view(pointer_to<char>(sp), end - sp).copy(buffer.data(), buffer.size());
}

}  // namespace

void send_image(SampleChannel& channel, Strings arguments) {
  Record record(channel, RecordKind::kImage, sampled_process.pid,
                sizeof(ImageRecord) + (arguments ? size_of_arguments(arguments) : 4 * kKiB));
  if (!record) return;
  add_own_image(record, static_cast<int32_t>(system_call(SYS_getppid)), false);
  arguments ? record.add_arguments(arguments) : record.add_file("/proc/self/cmdline");
}

void send_fork(SampleChannel& channel, int32_t parent_pid) {
  if (Record record{channel, RecordKind::kImage, sampled_process.pid, sizeof(ImageRecord)}) {
    add_own_image(record, parent_pid, true);
  }
}

void send_image_without_agent(SampleChannel& channel, const Launch& launch) {
  Record record(channel, RecordKind::kImage, own_tid(),
                sizeof(ImageRecord) + size_of_arguments(launch.arguments));
  if (!record) return;
  RecordHeader& header = record.header();
  header.pid = header.tid = launch.spawned_pid ? *launch.spawned_pid : own_pid();
  header.pid_namespace = pid_namespace_of_caller(channel);
  if (launch.spawned_pid) header.cpu_ns = 0;
  auto& image = record.add<ImageRecord>();
  image.parent_pid =
      static_cast<int32_t>(system_call(launch.spawned_pid ? SYS_getpid : SYS_getppid));
  image.may_fail = !launch.spawned_pid;
  std::string_view name = launch.path;
  name.remove_prefix(name.rfind('/') + 1);
  name.copy(image.name.data(), image.name.size() - 1);
  record.add_arguments(launch.arguments);
}

void send_exec_failure(SampleChannel& channel) {
  if (Record record{channel, RecordKind::kExecFailure, own_tid(), 0}) {
    record.header().pid = record.header().tid = own_pid();
    record.header().pid_namespace = pid_namespace_of_caller(channel);
  }
}

void send_thread(SampleChannel& channel, const SampledThread& thread) {
  if (Record record{channel, RecordKind::kThread, thread.tid, sizeof(ThreadRecord)}) {
    record.add<ThreadRecord>() = {entry_address()};
  }
}

void send_sample(SampleChannel& channel, SampledThread& thread, const ucontext_t& context) {
  const bool is_interpreter = has_interpreter(channel);
  if (channel.wants_only_interpreters && !is_interpreter) return;
  const uint64_t sp = stack_pointer_in(context);
  const size_t stack_bytes =
      std::min<size_t>(stack_bytes_to_copy(thread, sp), channel.most_stack_bytes);
  // The size of the frames is known only once they are written.
  const size_t frames_room_bytes =
      is_interpreter ? 4 * kKiB + 2 * size_t{thread.runtime_frames_bytes} : 0;
  Record record(channel, RecordKind::kSample, thread.tid,
                sizeof(SampleRecord) + frames_room_bytes + stack_bytes);
  if (!record) return;
  sampled_process.has_samples = true;
  auto& sample = record.add<SampleRecord>();
  copy_registers(context, sample);
  sample.covers_kernel_time = thread.clock == TickClock::kAllTime;
  if (is_interpreter) {
    const size_t spare_bytes =
        record.room().size() - std::min(stack_bytes, record.room().size() / 2);
    sample.runtime_frames_bytes = write_interpreter_frames(record.room().first(spare_bytes));
    record.keep(sample.runtime_frames_bytes);
    // The room shrinks slowly, since a thread that has been deep will be again.
    thread.runtime_frames_bytes =
        std::max(sample.runtime_frames_bytes, thread.runtime_frames_bytes * 63 / 64);
  }
  record.keep(
      copy_stack(thread.tid, sp, record.room().first(std::min(stack_bytes, record.room().size()))));
}

void send_usage(SampleChannel& channel) {
  Record record(channel, RecordKind::kUsage, own_tid(), sizeof(UsageRecord));
  if (!record) return;
  rusage used{};
  system_call(SYS_getrusage, RUSAGE_THREAD, &used);
  auto& usage = record.add<UsageRecord>();
  usage = {used.ru_minflt + used.ru_majflt, used.ru_majflt, used.ru_nvcsw};
  system_call(SYS_prctl, PR_GET_NAME, usage.name.data());
}

void send_mappings(SampleChannel& channel) {
  constexpr size_t kUsualBytes = 48 * kKiB;
  if (!sampled_process.has_samples || channel.wants_only_interpreters) return;
  if (Record record{channel, RecordKind::kMappings, own_tid(), kUsualBytes}) {
    record.add_file("/proc/thread-self/maps");
  }
}

}  // namespace sonde::agent
