#include "ingest/heap_tracker.h"

#include <algorithm>

#include "base/clock.h"
#include "base/heap_sampling.h"
#include "ingest/block_table.h"
#include "ingest/mapping_ledger.h"
#include "model/heap.h"

namespace sonde {
namespace {

using Account = HeapLedger::Account;

// Larger than any address space.
constexpr uint64_t kLargestBlockBytes = uint64_t{1} << 48;

struct Block {
  Account* account = nullptr;
  int64_t bytes = 0;
  int64_t birth_ns = 0;
};

// The size of a heap over time, in a bounded number of points. Each stretch of time keeps its
// highest point, so that no peak is lost, and the size at its end, which holds until the next.
class HeapCurve {
 public:
  bool stretch_is_over(int64_t time_ns) const { return time_ns >= stretch_end_ns_; }
  // `now` has the size from before the change that has come at its time.
  void start_stretch(const HeapPoint& now) {
    constexpr size_t kMostPoints = 4000;
    end_stretch(now);
    while (points_.size() > kMostPoints) {
      HeapCurve coarser;
      coarser.stretch_ns_ = stretch_ns_ *= 2;
      HeapPoint before;
      for (const HeapPoint& point : points_) {
        before.time_ns = point.time_ns;
        if (coarser.stretch_is_over(point.time_ns)) coarser.start_stretch(before);
        if (coarser.is_highest(point.heap_bytes + point.mapped_bytes)) coarser.set_highest(point);
        before = point;
      }
      points_ = coarser.finish(before);
    }
    stretch_end_ns_ = (now.time_ns / stretch_ns_ + 1) * stretch_ns_;
  }

  bool is_highest(int64_t bytes) const { return bytes > highest_bytes_; }
  void set_highest(const HeapPoint& point) {
    highest_ = point;
    highest_bytes_ = point.heap_bytes + point.mapped_bytes;
  }

  std::vector<HeapPoint> finish(const HeapPoint& now) {
    end_stretch(now);
    return std::move(points_);
  }

 private:
  void end_stretch(const HeapPoint& now) {
    const auto add = [&](const HeapPoint& point) {
      const HeapPoint last = points_.empty() ? HeapPoint() : points_.back();
      if (point.heap_bytes == last.heap_bytes && point.mapped_bytes == last.mapped_bytes) return;
      points_.push_back(
          {std::max(point.time_ns, last.time_ns), point.heap_bytes, point.mapped_bytes});
    };
    if (std::exchange(highest_bytes_, -1) != -1) add(highest_);
    add({std::clamp<int64_t>(stretch_end_ns_ - 1, 0, now.time_ns), now.heap_bytes,
         now.mapped_bytes});
  }

  std::vector<HeapPoint> points_;
  int64_t stretch_ns_ = 100 * kNsPerUs;
  int64_t stretch_end_ns_ = 0;
  HeapPoint highest_;
  int64_t highest_bytes_ = -1;  // while nothing has grown in this stretch
};

}  // namespace

struct HeapTracker::Heap {
  void add_block(uint64_t address, const Block& block, int64_t time_ns) {
    auto& slot = blocks.slot_of(address);
    // The one before was freed in a way that we do not see.
    if (slot != 0) [[unlikely]] {
      retire(blocks.empty(slot), time_ns);
    }
    blocks.fill(slot) = block;
  }

  // What it stands for. Its time of birth decides how a fraction of a block is rounded.
  HeapAmount amount_of(const Block& block) const {
    if (sample_bytes == 0) [[likely]] {
      return {block.bytes, 1};
    }
    const auto bytes = static_cast<double>(std::max<int64_t>(block.bytes, 1));
    const double count = 1 / chance_of_sample(bytes, sample_bytes);
    const double fraction = static_cast<double>(absl::HashOf(block.birth_ns) % 1024) / 1024;
    return {std::llround(bytes * count), static_cast<int64_t>(count + fraction)};
  }

  void allocate(Account& account, uint64_t address, int64_t bytes, int64_t time_ns) {
    const Block block{&account, bytes, time_ns};
    add_block(address, block, time_ns);
    const HeapAmount amount = amount_of(block);
    account.site.total += amount;
    ledger.change(account, amount.bytes, amount.blocks, time_ns);
  }

  // A block without an account if there is none: it may be from before a fork.
  Block take_block(uint64_t address) {
    auto& slot = blocks.slot_of(address);
    return slot != 0 ? blocks.empty(slot) : Block();
  }

  void resize(const Block& old, uint64_t address, int64_t bytes, int64_t time_ns) {
    add_block(address, {old.account, bytes, old.birth_ns}, time_ns);
    old.account->site.total += {bytes, 1};
    ledger.change(*old.account, bytes - old.bytes, 0, time_ns);
  }

  int64_t lifetimes_of(const Block& block, int64_t time_ns) const {
    int64_t product = 0;
    const int64_t age_ns = std::max<int64_t>(time_ns - block.birth_ns, 0);
    return __builtin_mul_overflow(age_ns, amount_of(block).blocks, &product) ? INT64_MAX : product;
  }

  void end_lifetime(const Block& block, int64_t time_ns) const {
    int64_t& lifetimes = block.account->site.lifetimes;
    lifetimes = saturating_sum(lifetimes, lifetimes_of(block, time_ns));
  }

  void retire(const Block& block, int64_t time_ns) {
    if (!block.account) return;
    end_lifetime(block, time_ns);
    const HeapAmount amount = amount_of(block);
    ledger.change(*block.account, -amount.bytes, -amount.blocks, time_ns);
  }

  HeapPoint point_at(int64_t time_ns) {
    return {time_ns, ledger.live_bytes(), mappings.ledger().live_bytes()};
  }

  void note_size(int64_t time_ns) {
    if (curve.is_highest(ledger.live_bytes() + mappings.ledger().live_bytes())) {
      curve.set_highest(point_at(time_ns));
    }
  }

  ProcessState* process = nullptr;
  int64_t sample_bytes = 0;
  HeapLedger ledger;
  BlockTable<Block> blocks;
  MappingLedger mappings;
  HeapCurve curve;
  HashMap<uint64_t, Account*> accounts_by_tally;
  HashMap<uint64_t, FrameId> interpreted_frames;
  HashSet<ThreadId> shown_threads;  // whose sites are in the profile
};

struct HeapTracker::Lane {
  struct Stack {
    StackId id;
    Account* account = nullptr;  // of the thread that last used it
  };

  // The program can write over the memory that operations come from.
  bool makes_sense_of(const HeapOperation& operation) const {
    return operation.stack < stacks.size() &&
           (operation.size <= kLargestBlockBytes || operation.kind == HeapOperation::Kind::kCount);
  }

  Account& account_of(uint32_t number, int64_t time_ns) {
    Stack& stack = stacks[number];
    if (!stack.account || stack.account->thread != thread) [[unlikely]] {
      stack.account = &heap->ledger.account_of(thread, stack.id, time_ns);
    }
    return *stack.account;
  }

  Heap* heap = nullptr;
  ThreadId thread;
  std::vector<Stack> stacks;
  uint64_t lifted_address = 0;
  Block lifted_block;
  MappingLedger::Lifted lifted_mapping;
};

HeapTracker::HeapTracker(Profile& profile, StackTracker& stacks)
    : profile_(profile), stacks_(stacks) {}

HeapTracker::~HeapTracker() = default;

void HeapTracker::on_lane(const LaneEvent& event, ThreadState& thread) {
  std::unique_ptr<Heap>& heap = heaps_[thread.process->id];
  if (!heap) heap = std::make_unique<Heap>();
  heap->process = thread.process;
  heap->sample_bytes = profile_.heap->sample_bytes;
  if (event.lane >= lanes_.size()) lanes_.resize(event.lane + 1);
  Lane& lane = lanes_[event.lane];
  if (lane.heap != heap.get()) {
    lane = {.heap = heap.get(), .stacks = {{}, {stacks_.truncated_root()}}};
  }
  lane.thread = thread.id;
}

// Nearly all operations are of two kinds, which get the shortest way.
[[gnu::flatten]] void HeapTracker::on_operations(std::span<const HeapOperation> operations) {
  const int64_t start_ns = profile_.recording.start_clock_ns;
  const std::span lanes(lanes_);
  // The next operations are nearly always of the same process.
  if (const size_t first = operations[0].lane; first < lanes.size() && lanes[first].heap) {
    const BlockTable<Block>& blocks = lanes[first].heap->blocks;
    for (const HeapOperation& operation : operations) blocks.prefetch_slot(operation.address);
    for (const HeapOperation& operation : operations) blocks.prefetch_block(operation.address);
  }
  for (const HeapOperation& operation : operations) {
    const int64_t time_ns = std::max<int64_t>(operation.time - start_ns, 0);
    if (operation.lane >= lanes.size() || !lanes[operation.lane].makes_sense_of(operation))
        [[unlikely]] {
      profile_.diagnostics.count(Damage::kBadRecords);
      continue;
    }
    Lane& lane = lanes[operation.lane];
    Heap& heap = *lane.heap;
    if (heap.curve.stretch_is_over(time_ns)) [[unlikely]] {
      heap.curve.start_stretch(heap.point_at(time_ns));
      heap.ledger.end_step_if_over(time_ns);
    }
    if (operation.kind == HeapOperation::Kind::kAllocate) {
      heap.allocate(lane.account_of(operation.stack, time_ns), operation.address,
                    static_cast<int64_t>(operation.size), time_ns);
      heap.note_size(time_ns);
    } else if (operation.kind == HeapOperation::Kind::kFree) {
      heap.retire(heap.take_block(operation.address), time_ns);
    } else {
      apply_rarer(operation, lane, time_ns);
      heap.note_size(time_ns);
    }
  }
}

[[gnu::noinline]] void HeapTracker::apply_rarer(const HeapOperation& operation, Lane& lane,
                                                int64_t time_ns) {
  using enum HeapOperation::Kind;
  const auto& [kind, lane_index, stack, time, address, size] = operation;
  Heap& heap = *lane.heap;
  const auto bytes = static_cast<int64_t>(std::min<uint64_t>(size, INT64_MAX));
  const MappingLedger::Span span{address, address + std::min(size, ~address)};
  const auto mapping_account = [&lane, time_ns, number = stack] {
    return &lane.heap->mappings.ledger().account_of(lane.thread, lane.stacks[number].id, time_ns);
  };
  switch (kind) {
    case kLiftBlock:
      lane.lifted_address = address;
      lane.lifted_block = heap.take_block(address);
      break;
    case kMoveBlock:
      if (const Block old = std::exchange(lane.lifted_block, {}); !old.account) {
        if (address != 0) heap.allocate(lane.account_of(stack, time_ns), address, bytes, time_ns);
      } else if (address != 0) {
        heap.resize(old, address, bytes, time_ns);
      } else {
        size == 0 ? heap.retire(old, time_ns) : heap.add_block(lane.lifted_address, old, time_ns);
      }
      break;
    case kCount: lane.account_of(stack, time_ns).site.total += {bytes, 1}; break;
    case kMap: heap.mappings.map(span, mapping_account(), time_ns); break;
    case kReserve: heap.mappings.map(span, nullptr, time_ns); break;
    case kUnmap: heap.mappings.unmap(span, time_ns); break;
    case kAllowAccess: heap.mappings.protect(span, mapping_account(), time_ns); break;
    case kForbidAccess: heap.mappings.protect(span, nullptr, time_ns); break;
    case kLiftMapping: lane.lifted_mapping = heap.mappings.lift(span, time_ns); break;
    case kMoveMapping: {
      const MappingLedger::Lifted old = std::exchange(lane.lifted_mapping, {});
      heap.mappings.put_down(old, address != 0 ? span : old.span, time_ns);
      break;
    }
    case kDefineStack: define_stack(operation, lane); break;
    case kBindTally: heap.accounts_by_tally[address] = &lane.account_of(stack, time_ns); break;
    default: profile_.diagnostics.count(Damage::kBadRecords);
  }
}

// Stack numbers come in order, and start again when the agent empties its tables.
void HeapTracker::define_stack(const HeapOperation& operation, Lane& lane) {
  if (operation.size <= kTruncatedLaneStack || operation.size > lane.stacks.size()) {
    return profile_.diagnostics.count(Damage::kBadRecords);
  }
  ProcessState& process = *lane.heap->process;
  process.has_own_heap = true;
  StackId stack = lane.stacks[operation.stack].id;
  if (!(operation.address & kInterpretedBit)) {
    stack = stacks_.add_frame(stack, {operation.address}, process);
  } else if (const FrameId frame = lane.heap->interpreted_frames[operation.address]) {
    stack = stacks_.index().intern(stack, frame);
  }
  lane.stacks.resize(operation.size);
  lane.stacks.push_back({stack});
}

void HeapTracker::on_interpreted_frame(const InterpretedFrameEvent& event,
                                       const ProcessState& process) {
  const auto heap = heaps_.find(process.id);
  if (heap == heaps_.end()) return;
  heap->second->interpreted_frames[event.instruction] = stacks_.runtime_frame(event.entry);
}

void HeapTracker::on_tally(const TallyEvent& event, const ProcessState& process) {
  const auto heap = heaps_.find(process.id);
  Account* account = heap != heaps_.end() ? heap->second->accounts_by_tally[event.tally] : nullptr;
  if (!account) return;
  account->site += {.accesses = Accesses{event.read_bytes,
                                         event.written_bytes,
                                         {event.histogram.begin(), event.histogram.end()}}};
}

void HeapTracker::on_end(const HeapEndEvent& event, const ProcessState& process, int64_t time_ns) {
  const auto entry = heaps_.extract(process.id);
  if (!entry) return;
  Heap& heap = *entry.mapped();
  for (Lane& lane : lanes_) {
    if (lane.heap != &heap) continue;
    if (lane.lifted_block.account) heap.end_lifetime(lane.lifted_block, time_ns);
    lane = {};
  }
  put_in_profile(heap, event.by_exec, time_ns);
}

void HeapTracker::show_so_far(int64_t time_ns) {
  profile_.heap->end_time = time_ns;
  for (const auto& [process, heap] : heaps_) put_in_profile(*heap, false, time_ns);
}

void HeapTracker::put_in_profile(Heap& heap, bool by_exec, int64_t time_ns) {
  HashMap<const Account*, int64_t> ages;
  heap.blocks.for_each([&](const Block& block) {
    int64_t& age = ages[block.account];
    age = saturating_sum(age, heap.lifetimes_of(block, time_ns));
  });
  for (const ThreadId thread : std::exchange(heap.shown_threads, {})) {
    profile_.threads[thread].heap_sites.clear();
    profile_.threads[thread].mapping_sites.clear();
  }
  const auto put = [&](HeapLedger& ledger, std::vector<HeapSite> Thread::*sites) {
    ledger.for_each_account([&](const Account& account) {
      HeapSite& site = (profile_.threads[account.thread].*sites).emplace_back(account.site);
      if (!by_exec) site.at_exit = account.live;  // an exec frees it all
      if (account.live.blocks != 0) site.lifetimes = saturating_sum(site.lifetimes, ages[&account]);
      if (&ledger == &heap.ledger) site.changes = ledger.changes_until(account, time_ns);
      heap.shown_threads.insert(account.thread);
    });
  };
  put(heap.ledger, &Thread::heap_sites);
  put(heap.mappings.ledger(), &Thread::mapping_sites);
  Process& process = profile_.processes[heap.process->id];
  process.heap = HeapCurve(heap.curve).finish(heap.point_at(time_ns));
  process.heap_peak_time = heap.ledger.peak_time_ns();
}

}  // namespace sonde
