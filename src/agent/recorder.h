#pragma once

#include "agent/python_stacks.h"
#include "agent/stack_walker.h"

namespace sonde::agent {

// All that a thread needs in order to report: a lane, and the caches that make its stacks cheap.
// One thread uses it at a time, so nothing in it is locked.
class Recorder {
 public:
  // It comes taken. Null, with the reason in `shortage`, without memory or without a lane. Only a
  // vital one waits for a lane.
  static Recorder* create(uint32_t image, Need need, Shortage& shortage);
  // What one takes with its lane, before its tables grow.
  static size_t size_bytes();
  // Unmaps all but its first page, where a thread that still points to it finds it retired. Nobody
  // may be using it. Only the first call does anything.
  void release(uint32_t current_image);

  bool is_released() const { return is_released_; }

  LaneWriter& lane() { return lane_; }
  uint32_t image() const { return image_; }

  uint32_t stack_of(const Caller& caller) {
    if (numbers_.lacks_room_for(StackWalker::kMostFrames)) [[unlikely]] {
      forget_stacks();
    }
    if (process.has_python) [[unlikely]] {
      if (const uint32_t stack = python_.stack_of(numbers_)) {
        return walker_.add_frames_called_by(process.python_code, stack, caller);
      }
    }
    return walker_.stack_of(caller);
  }
  // The tally for this thread's blocks from `stack`; 0 if there is no room for one.
  uint32_t tally_of(uint32_t stack);

  // Makes it the calling thread's. Rules from an earlier `code_version` may be for unloaded code.
  void prepare(uint64_t code_version);
  bool is_prepared_for(uint64_t code_version) const { return code_version_ == code_version; }
  void send_thread_name(Message message);

  std::atomic<bool> is_taken = true;
  bool may_be_kept = false;              // by a thread, from one call to the next
  std::atomic<bool> is_retired = false;  // nobody may start to use it
  // The variable that points to it while the thread that took it last keeps it between calls.
  std::atomic<Recorder* const*> keeper = nullptr;
  Recorder* older = nullptr;  // in the list of all, which a forked child inherits

 private:
  struct StackTally {
    uint32_t stack = 0;
    uint32_t thread_serial = 0;
    uint32_t tally = 0;

    uint64_t hash() const { return stack + (uint64_t{thread_serial} << 24); }
    bool has_key_of(const StackTally& other) const {
      return stack == other.stack && thread_serial == other.thread_serial;
    }
  };

  explicit Recorder(uint32_t image) : image_(image) {}
  void forget_stacks();

  std::atomic<bool> is_being_released_ = false;
  std::atomic<bool> is_released_ = false;
  uint32_t image_;
  uint32_t thread_serial_ = 0;
  uint64_t code_version_ = UINT64_MAX;
  LaneWriter lane_;
  GrowingTable<StackTally> tallies_;
  StackNumbers numbers_{lane_};
  PythonStacks python_;
  StackWalker walker_{numbers_};
};

}  // namespace sonde::agent
