#include "source/perf/sample_decoder.h"

#include <bit>

#include "base/clock.h"
#include "source/perf/event_names.h"
#include "source/perf/registers.h"

namespace sonde {
namespace {

CallerCoverage coverage_of_chain(bool is_cut) {
  return is_cut ? CallerCoverage::kCut : CallerCoverage::kRecorded;
}

constexpr size_t kWordBytes = sizeof(uint64_t);
constexpr size_t kBranchEntryBytes = 24;
constexpr uint64_t kBranchHasHardwareIndex = 1U << 17;
constexpr uint64_t kBranchHasCounters = 1U << 19;
constexpr auto kDeferredUserContext = static_cast<uint64_t>(-640);
// The ids of the task, the period, and the length of the callchain.
constexpr size_t kOffCpuHeadBytes = 3 * kWordBytes;

void skip_counter_values(ByteReader& reader, uint64_t format) {
  const uint64_t count = format & PERF_FORMAT_GROUP ? reader.u64() : 1;
  const uint64_t times = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
  reader.take_array(std::popcount(format & times), kWordBytes);
  reader.take_array(count,
                    kWordBytes * (1 + std::popcount(format & (PERF_FORMAT_ID | kReadLostCount))));
}

Bytes read_branches(ByteReader& reader, uint64_t branch_flags) {
  const uint64_t count = reader.u64();
  if (branch_flags & kBranchHasHardwareIndex) reader.u64();
  const Bytes branches = reader.take_array(count, kBranchEntryBytes);
  if (branch_flags & kBranchHasCounters) reader.take_array(count, kWordBytes);
  return branches;
}

uint64_t configured_period(const perf_event_attr& attributes) {
  if (!attributes.freq) return attributes.sample_period;
  const bool is_clock = EventCode{attributes.type, attributes.config}.is_clock();
  return is_clock && attributes.sample_freq != 0 ? kNsPerSecond / attributes.sample_freq : 1;
}

}  // namespace

void SampleDecoder::decode(const perf_event_header& header, const RecordStamp& stamp,
                           SampleEvent& sample) {
  const RecordLayout& layout = *stamp.layout;
  const perf_event_attr& attributes = layout.attributes;
  const bool in_kernel = (header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
  ByteReader reader(stamp.body);
  sample.event_index = layout.event_index;
  kernel_chain_.clear();
  user_chain_.clear();

  sample.period = layout.has(PERF_SAMPLE_PERIOD) ? reader.u64() : configured_period(attributes);
  if (layout.has(PERF_SAMPLE_READ)) skip_counter_values(reader, attributes.read_format);
  if (layout.has(PERF_SAMPLE_CALLCHAIN)) {
    sample.callers = coverage_of_chain(read_callchain(reader, layout, in_kernel));
  }
  if (layout.has(PERF_SAMPLE_RAW)) sample.raw = reader.take(reader.u32());
  if (layout.role.is_off_cpu_time) {
    // Newer versions of perf put it all in the raw data: the record's own fields are of the switch.
    if (sample.raw.size() >= kOffCpuHeadBytes) {
      ByteReader raw(sample.raw.subspan(kWordBytes));
      sample.period = raw.u64();
      user_chain_.clear();
      sample.callers = coverage_of_chain(read_callchain(raw, layout, false));
    } else {
      sample.raw = {};
    }
    sample.user_chain = user_chain_;
    return;
  }
  if (layout.has(PERF_SAMPLE_BRANCH_STACK)) {
    const Bytes branches = read_branches(reader, attributes.branch_sample_type);
    if ((attributes.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK) && !branches.empty()) {
      sample.callers = coverage_of_chain(read_call_stack(branches, stamp, in_kernel));
    }
  }
  const uint64_t abi = layout.has(PERF_SAMPLE_REGS_USER) ? reader.u64() : 0;
  if (abi != PERF_SAMPLE_REGS_ABI_NONE) {
    const uint64_t mask = attributes.sample_regs_user;
    read_sampled_registers(arch_, mask, reader.take_array(std::popcount(mask), kWordBytes),
                           registers_);
  }
  if (layout.has(PERF_SAMPLE_STACK_USER)) {
    // The kernel reserves the whole size, and then says how much it could fill.
    const Bytes reserved = reader.take(reader.u64());
    if (!reserved.empty()) sample.user_stack = slice_or_empty(reserved, 0, reader.u64());
    // simpleperf unwinds while it records, and leaves the chain in place of the stack.
    const bool was_unwound = reserved.empty() && user_chain_.size() > 1;
    if (abi == PERF_SAMPLE_REGS_ABI_64 && !registers_.empty() && !was_unwound) {
      sample.user_registers = &registers_;
    } else if (abi != PERF_SAMPLE_REGS_ABI_NONE && user_chain_.empty()) {
      // A 32-bit program, or an architecture that we cannot unwind.
      sample.callers = CallerCoverage::kCut;
    }
  }

  std::vector<uint64_t>& innermost = in_kernel ? kernel_chain_ : user_chain_;
  if (innermost.empty() && layout.has(PERF_SAMPLE_IP)) innermost.push_back(stamp.ip);
  sample.kernel_chain = kernel_chain_;
  sample.user_chain = user_chain_;
}

bool SampleDecoder::read_callchain(ByteReader& reader, const RecordLayout& layout,
                                   bool starts_in_kernel) {
  const Bytes entries = reader.take_array(reader.u64(), kWordBytes);
  std::vector<uint64_t>* chain = starts_in_kernel ? &kernel_chain_ : &user_chain_;
  for (size_t at = 0; at < entries.size(); at += kWordBytes) {
    const auto entry = load_unaligned<uint64_t>(&entries[at]);
    if (entry == PERF_CONTEXT_KERNEL) {
      chain = &kernel_chain_;
    } else if (entry == PERF_CONTEXT_USER) {
      chain = &user_chain_;
    } else if (entry == kDeferredUserContext) {
      return take_deferred_chain(ByteReader(entries.subspan(at + kWordBytes)).u64());
    } else if (entry >= PERF_CONTEXT_MAX) {
      chain = nullptr;  // a guest's or a hypervisor's addresses
    } else if (chain && entry != 0) {
      chain->push_back(entry);
    }
  }
  const size_t limit = layout.attributes.sample_max_stack;
  return !user_chain_.empty() &&
         kernel_chain_.size() + user_chain_.size() == (limit != 0 ? limit : PERF_MAX_STACK_DEPTH);
}

bool SampleDecoder::take_deferred_chain(uint64_t cookie) {
  const auto found = deferred_chains_.find(cookie);
  if (found == deferred_chains_.end()) return true;  // lost, or the thread never came back
  user_chain_ = found->second;
  return user_chain_.size() >= PERF_MAX_STACK_DEPTH;
}

void SampleDecoder::add_deferred_chain(Bytes body) {
  ByteReader reader(body);
  const uint64_t cookie = reader.u64();
  std::vector<uint64_t> chain;
  for (ByteReader entries(reader.take_array(reader.u64(), kWordBytes)); !entries.at_end();) {
    const uint64_t entry = entries.u64();
    if (entry != 0 && entry < PERF_CONTEXT_MAX) chain.push_back(entry);
  }
  deferred_chains_[cookie] = std::move(chain);
}

void SampleDecoder::remove_deferred_chain(Bytes body) {
  deferred_chains_.erase(ByteReader(body).u64());
}

// With --call-graph lbr, the branches are the calls that have not returned, innermost first. The
// callchain beside them follows frame pointers that the code need not keep.
bool SampleDecoder::read_call_stack(Bytes branches, const RecordStamp& stamp, bool in_kernel) {
  const uint64_t innermost_callee = load_unaligned<uint64_t>(&branches[kWordBytes]);
  const bool has_user_ip = !in_kernel && stamp.layout->has(PERF_SAMPLE_IP);
  user_chain_.resize(1, has_user_ip ? stamp.ip : innermost_callee);
  for (size_t at = 0; at < branches.size(); at += kBranchEntryBytes) {
    // It is the call's own address, where a chain has one past the call.
    if (const auto call = load_unaligned<uint64_t>(&branches[at])) user_chain_.push_back(call + 1);
  }
  return branches.size() / kBranchEntryBytes >= stamp.layout->branch_depth;
}

}  // namespace sonde
