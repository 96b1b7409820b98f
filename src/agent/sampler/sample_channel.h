#pragma once

#include <linux/futex.h>
#include <pthread.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "agent/sampler/host_code.h"
#include "base/arch.h"
#include "runtimes/python/interpreter.h"

// The memory that sonde shares with the sampling agent in every process of a recording: a
// `SampleChannel`, the states of its slots, and the slots. A slot holds one record. No writer ever
// waits, and one that is killed in the middle of a record holds up no other.

namespace sonde {

inline constexpr const char* kSamplerLibraryName = "libsonde-sampler.so";
// Changes with this file, since the agent and sonde could be of different releases.
inline constexpr uint64_t kSampleChannelMagic = 0x04'6c'70'6d'61'73'64'73;

// glibc and musl keep this signal for themselves, so a program can neither handle nor block it.
// Their handlers, and Go's, ignore one that they did not send, and nothing resets or waits for it.
inline constexpr int kTickSignal = 33;
constexpr uint64_t signal_bit(int number) { return uint64_t{1} << (number - 1); }
inline constexpr uint64_t kTickSignalBit = signal_bit(kTickSignal);

struct SlotClass {
  uint32_t slot_bytes;
  uint32_t count;  // times the channel's `scale`
};
inline constexpr std::array<SlotClass, 4> kSlotClasses = {
    {{512, 1024}, {16 << 10, 64}, {64 << 10, 24}, {512 << 10, 6}}};

// Any other state is the tid of the thread that is writing.
inline constexpr int32_t kFreeSlot = 0;
inline constexpr int32_t kFullSlot = -1;
inline constexpr int32_t kSlotOfOtherNamespace = -2;  // being written, and the tid would mislead

struct SlotRange {
  std::atomic<int32_t>* states;
  uint8_t* slots;
  uint32_t slot_bytes;
  uint32_t count;
};

// What sonde has found in a process, which it names by the pid that the process itself sees.
struct InterpreterNotice {
  std::atomic<int32_t> pid;
  python::Interpreter interpreter;
};
inline constexpr size_t kNoticeCount = 251;
constexpr size_t notice_index(int32_t pid) { return static_cast<uint32_t>(pid) % kNoticeCount; }

struct SampleChannel {
  uint64_t magic;
  int32_t reader_pid;
  uint32_t scale;
  int64_t timer_period_ns;
  uint32_t signal_frame_bytes;
  uint32_t most_stack_bytes;
  pthread_mutex_t reader_lock;  // robust, so the kernel clears its owner if sonde is killed
  std::atomic<uint32_t> dropped_samples;
  std::atomic<uint32_t> dropped_records;  // of the other kinds
  std::atomic<bool> has_tracers;          // some program of the recording has called ptrace
  // The signatures of code in which a tick may also come in the kernel, each at its remainder.
  std::array<std::atomic<uint64_t>, 251> cleared_code;
  bool wants_only_interpreters;  // perf events sample all else
  std::array<InterpreterNotice, kNoticeCount> interpreters;

  bool is_open() const {
    return (__atomic_load_n(reinterpret_cast<const int32_t*>(&reader_lock), __ATOMIC_RELAXED) &
            FUTEX_TID_MASK) != 0;
  }
  std::atomic<uint64_t>& clearance_of(uint64_t signature) {
    return cleared_code[signature % cleared_code.size()];
  }
};

// Where the slots of a class begin. For the index past the last, it is the size of the segment.
constexpr size_t slots_offset(uint32_t scale, size_t class_index) {
  size_t offset = sizeof(SampleChannel);
  for (const SlotClass& one : kSlotClasses) offset += sizeof(int32_t) * one.count * scale;
  offset = (offset + 4095) / 4096 * 4096;
  for (size_t i = 0; i < class_index; ++i) {
    offset += size_t{kSlotClasses[i].slot_bytes} * kSlotClasses[i].count * scale;
  }
  return offset;
}

// `scale` is an argument because a program can overwrite the one in the channel.
inline SlotRange slots_of(SampleChannel& channel, uint32_t scale, size_t class_index) {
  auto* states = reinterpret_cast<std::atomic<int32_t>*>(&channel + 1);
  for (size_t i = 0; i < class_index; ++i) states += kSlotClasses[i].count * scale;
  return {states, reinterpret_cast<uint8_t*>(&channel) + slots_offset(scale, class_index),
          kSlotClasses[class_index].slot_bytes, kSlotClasses[class_index].count * scale};
}

// The header is followed by the struct that is named here, and that by its bytes.
enum class RecordKind : uint32_t {
  kImage,     // ImageRecord; the arguments, each ended by a NUL
  kThread,    // ThreadRecord
  kSample,    // SampleRecord; the interpreter's frames, and then the stack
  kUsage,     // UsageRecord, from a thread that is about to end
  kMappings,  // /proc/self/maps, from an image that is about to end
  kExecFailure,
};

struct RecordHeader {
  RecordKind kind;
  uint32_t content_bytes;
  int32_t pid;
  int32_t tid;
  uint64_t pid_namespace;  // 0 for sonde's own, and else its inode
  int64_t time_ns;
  int64_t cpu_ns;  // the thread's, since it began
};

// A process has been forked, or runs a new program.
struct ImageRecord {
  int32_t parent_pid;
  bool is_fork;
  bool may_fail;           // the exec is still to come
  uint64_t entry_address;  // of the agent; 0 if the program cannot have it preloaded
  uint64_t code_signature;
  std::array<char, 16> name;
};

// A thread has got its timer.
struct ThreadRecord {
  uint64_t entry_address;
};

struct SampleRecord {
  std::array<uint64_t, program_counter_number(kHostArch) + 1> registers;  // by DWARF number
  bool covers_kernel_time;
  bool is_after_system_call;
  uint32_t runtime_frames_bytes;
};

struct UsageRecord {
  int64_t faults;
  int64_t major_faults;
  int64_t sleep_count;
  std::array<char, 16> name;
};

inline constexpr size_t kMostSyscallSites = 24;

// What sonde gives a thread that it sends to the agent's entry point.
struct EntryRequest {
  host::EntryRegisters registers;
  uint64_t signal_mask;
  uint64_t stack_end;  // 0 if it is not known
  uint32_t channel_id;
  uint32_t syscall_site_count;
  std::array<SyscallSite, kMostSyscallSites> syscall_sites;
};

// The stack on which a thread comes to the entry point.
inline constexpr size_t kEntryStackBytes = 64 << 10;

}  // namespace sonde
