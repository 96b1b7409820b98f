#pragma once

#include "agent/recorder.h"

namespace sonde::agent {

// The recorders of the process. A thread keeps one as long as it lives. With very many threads,
// under a memory limit, and in a thread's last moments, one is borrowed for each call instead. A
// forked child finds all of this zeroed, and so starts an image of its own.
struct RecorderPool {
  static constexpr size_t kMostKept = 192;
  static constexpr size_t kMostRecorders = 256;

  std::atomic<uint64_t> code_version;  // 0 until the image is announced
  std::atomic<bool> is_announcing;
  uint32_t image;
  std::atomic<uint32_t> reported_shortages;  // a bit for each
  std::atomic<bool> has_shared;   // a recorder that no thread keeps is there, or is being made
  std::atomic<bool> has_reserve;  // one more was made because those did not come free
  std::atomic<size_t> count;      // of the places in `recorders` that were ever filled
  std::array<std::atomic<Recorder*>, kMostRecorders> recorders;
  Recorder* newest_of_others;    // in the list of all: of a parent, or of an earlier recording
  std::atomic<uint32_t> takers;  // the threads that may be making one
  std::atomic<uint32_t>
      return_count;  // of borrowed recorders; far from `code_version`'s cache line
};

extern constinit RecorderPool* recorder_pool;

bool prepare_recorder_pool();
// After `stop_recording`: releases all recorders, so that another recording can start. False if a
// thread would not let go of one.
bool empty_recorder_pool();
// For when a library is unloaded: other code may come to its addresses.
void forget_all_code();
// True in the child of a vfork.
bool has_parents_memory();
// If a memory limit has come since the recorders were made, and they exceed the allowance, gives
// them back. Threads then get new ones within it.
void fit_recorders_to_limit();
// Tells sonde, once for each image.
void report_shortage(Shortage shortage);
// Tells sonde which process this is. The first message of an image.
void describe_image(LaneWriter& lane);

// The use of a recorder for one report. The thread is without one meanwhile, so a signal handler
// that calls a hook borrows another.
class RecorderLease {
 public:
  RecorderLease() : recorder_(this_thread.recorder) {
    keep(nullptr, std::memory_order_relaxed);  // `retire_all_recorders` supplies the barrier
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (!recorder_ ||
        !recorder_->is_prepared_for(recorder_pool->code_version.load(std::memory_order_relaxed)))
        [[unlikely]] {
      recorder_ = take(recorder_);
    }
  }
  RecorderLease(const RecorderLease&) = delete;
  RecorderLease& operator=(const RecorderLease&) = delete;
  ~RecorderLease() {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (!recorder_) return;
    if (recorder_->may_be_kept && !this_thread.has_ended && !this_thread.recorder) [[likely]] {
      // Another thread that sees it idle may release it, so all use of it must come before.
      keep(recorder_, std::memory_order_release);
    } else {
      put_back(*recorder_);
    }
  }

  // False if the recording has had to stop.
  explicit operator bool() const { return recorder_ != nullptr; }
  Recorder* operator->() const { return recorder_; }

 private:
  // Other threads read the variable.
  static void keep(Recorder* recorder, std::memory_order order = std::memory_order_seq_cst) {
    std::atomic_ref(this_thread.recorder).store(recorder, order);
  }
  static Recorder* take(Recorder* own);
  static void put_back(Recorder& recorder);

  Recorder* recorder_;
};

inline void report(HeapOperation::Kind kind, const void* address, uint64_t size = 0) {
  if (const RecorderLease recorder{}) {
    recorder->lane().write(kind, kEmptyLaneStack, address_of(address), size);
  }
}

inline void report_with_stack(HeapOperation::Kind kind, const void* address, uint64_t size,
                              const Caller& caller) {
  if (const RecorderLease recorder{}) {
    recorder->lane().write(kind, recorder->stack_of(caller), address_of(address), size);
  }
}

inline void report_text(Message message, uint64_t number, std::string_view text = {}) {
  if (const RecorderLease recorder{}) recorder->lane().send_text(message, number, text);
}

}  // namespace sonde::agent
