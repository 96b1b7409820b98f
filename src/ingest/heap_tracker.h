#pragma once

#include <memory>
#include <vector>

#include "ingest/stack_tracker.h"

namespace sonde {

// Keeps the accounts of each process's heap, with the meanings that DHAT gives them.
class HeapTracker {
 public:
  HeapTracker(Profile& profile, StackTracker& stacks);
  ~HeapTracker();

  void on_lane(const LaneEvent& event, ThreadState& thread);
  void on_operations(std::span<const HeapOperation> operations);
  void on_interpreted_frame(const InterpretedFrameEvent& event, const ProcessState& process);
  void on_tally(const TallyEvent& event, const ProcessState& process);
  void on_end(const HeapEndEvent& event, const ProcessState& process, int64_t time_ns);
  void show_so_far(int64_t time_ns);

 private:
  struct Heap;
  struct Lane;

  void apply_rarer(const HeapOperation& operation, Lane& lane, int64_t time_ns);
  void put_in_profile(Heap& heap, bool by_exec, int64_t time_ns);
  void define_stack(const HeapOperation& operation, Lane& lane);

  Profile& profile_;
  StackTracker& stacks_;
  HashMap<ProcessId, std::unique_ptr<Heap>> heaps_;
  std::vector<Lane> lanes_;
};

}  // namespace sonde
