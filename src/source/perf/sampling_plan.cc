#include "source/perf/sampling_plan.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/clock.h"
#include "base/error.h"
#include "os/machine.h"
#include "os/own_resources.h"
#include "source/perf/event_names.h"
#include "source/perf/perf_access.h"
#include "source/perf/perf_syscall.h"
#include "source/perf/sample_decoder.h"

namespace sonde {
namespace {

// A record's size has 16 bits, and the registers and the kernel's frames need room too.
constexpr size_t kLargestStackBytes = 63 * kKiB;
// The kernel reserves the whole size in the ring for each sample, however little it fills.
constexpr double kFastRateHz = 2000;
constexpr size_t kFastRateStackBytes = 32 * kKiB;
constexpr size_t kCountedEventStackBytes = 16 * kKiB;

constexpr double kRingSeconds = 0.05;
constexpr size_t kSmallestWantedRingBytes = 2 * kMiB;
constexpr size_t kLargestRingBytes = 16 * kMiB;
constexpr size_t kAllRingsBytes = 256 * kMiB;
constexpr size_t kFewestSamplesPerRing = 16;
// Page faults can come every few microseconds, and the reader may wait milliseconds for a CPU.
constexpr size_t kWantedCountedSamplesPerRing = 1024;
constexpr size_t kSmallestCountedEventStackBytes = 4 * kKiB;

bool can_open(const perf_event_attr& attributes) {
  return bool(open_perf_event(attributes, 0, -1));
}

double allowed_rate_hz(double wanted_hz, Diagnostics& diagnostics) {
  const int64_t limit_hz = kernel_setting("perf_event_max_sample_rate").value_or(100'000);
  if (wanted_hz <= static_cast<double>(limit_hz)) return wanted_hz;
  diagnostics.note(fmt::format(
      "Sampled at {} Hz, not {:.0f}: that is the limit in kernel.perf_event_max_sample_rate.",
      limit_hz, wanted_hz));
  return static_cast<double>(limit_hz);
}

perf_event_attr sampling_attributes(EventCode code, double rate_hz, bool kernel_sampled) {
  perf_event_attr attributes = stack_attributes(code, kernel_sampled);
  attributes.sample_stack_user = rate_hz > kFastRateHz ? kFastRateStackBytes : kLargestStackBytes;
  if (code.is_clock()) {
    attributes.sample_period = std::llround(kNsPerSecond / rate_hz);
  } else if (code.type == PERF_TYPE_SOFTWARE || code.type == PERF_TYPE_TRACEPOINT) {
    attributes.sample_period = 1;
    attributes.sample_stack_user = kCountedEventStackBytes;
  } else {
    attributes.freq = 1;
    attributes.sample_freq = std::max(1LL, std::llround(rate_hz));
  }
  return attributes;
}

// Whether the samples of a cycles event would each stand for the time since the one before.
bool can_time_by_cycles(const SamplingRequest& request, double rate_hz, bool kernel_sampled) {
  const auto needs_counter = [](const std::string& name) {
    const EventCode code = event_code_from_name(name);
    return code.is_hardware() && code != kCycles;
  };
  // Without the kernel, the period shrinks until the rate is met, and user code gets the kernel's
  // time. On a hybrid processor, it would see only one kind of core. Beside other hardware events,
  // it may have to take turns.
  return kernel_sampled && !has_hybrid_cores() &&
         std::ranges::none_of(request.extra_events, needs_counter) &&
         can_open(sampling_attributes(kCycles, rate_hz, true));
}

SamplingPlan::Entry plan_cpu_event(const SamplingRequest& request, double rate_hz,
                                   bool kernel_sampled) {
  const bool use_cycles = can_time_by_cycles(request, rate_hz, kernel_sampled);
  const EventCode code = use_cycles ? kCycles : kCpuClock;
  perf_event_attr attributes = sampling_attributes(code, rate_hz, kernel_sampled);
  attributes.mmap = attributes.mmap2 = attributes.comm = attributes.comm_exec = attributes.task = 1;
  attributes.mmap_data = 1;  // programs announce marker files by mapping them
  attributes.context_switch = 1;
  if (!can_open(attributes)) fail_to_open_perf_events(errno);
  attributes.build_id = 1;  // since Linux 5.12
  attributes.build_id = can_open(attributes);
  return {{event_name_from_code(code),
           use_cycles ? SampledEvent::CpuTime::kEstimated : SampledEvent::CpuTime::kPeriod,
           std::llround(kNsPerSecond / rate_hz)},
          attributes};
}

void add_extra_event(SamplingPlan& plan, const std::string& name, double rate_hz,
                     Diagnostics& diagnostics) {
  const EventCode code = event_code_from_name(name);
  for (const SamplingPlan::Entry& entry : plan.entries) {
    if (code == EventCode{entry.attributes.type, entry.attributes.config}) return;
  }
  const perf_event_attr attributes = sampling_attributes(code, rate_hz, plan.kernel_sampled);
  if (!can_open(attributes)) {
    const bool is_missing = errno == ENOENT || errno == EOPNOTSUPP;
    fail("cannot record {}: {}", name,
         is_missing ? "this machine has no such counter (virtual machines often have none)"
                    : errno_text());
  }
  const bool happens_in_kernel =
      code.type == PERF_TYPE_TRACEPOINT ||
      (code.type == PERF_TYPE_SOFTWARE && (code.config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
                                           code.config == PERF_COUNT_SW_CPU_MIGRATIONS));
  if (happens_in_kernel && !plan.kernel_sampled) {
    fail(
        "cannot record {}: it happens in the kernel, which needs root or "
        "kernel.perf_event_paranoid=1",
        name);
  }
  if (attributes.freq && has_hybrid_cores()) {
    diagnostics.note(fmt::format("{} was counted on the performance cores only.", name));
  }
  plan.entries.push_back({{.name = name}, attributes});
}

// A sample of a few words, for every occurrence.
perf_event_attr stackless_attributes(EventCode code, bool kernel_sampled) {
  perf_event_attr attributes = base_attributes(code);
  attributes.sample_type =
      PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
  if (code.type == PERF_TYPE_TRACEPOINT) attributes.sample_type |= PERF_SAMPLE_RAW;
  attributes.sample_id_all = 1;
  attributes.sample_period = 1;
  attributes.exclude_kernel = !kernel_sampled;
  return attributes;
}

EventCode add_tracepoint_format(SamplingPlan& plan, const char* option, const char* system,
                                const char* name) {
  if (!plan.kernel_sampled) fail("cannot record with {}: tracepoints need root", option);
  return {PERF_TYPE_TRACEPOINT,
          plan.tracing.formats.emplace_back(read_tracepoint_format(system, name)).id};
}

void add_tracepoints(SamplingPlan& plan, const SamplingRequest& request, double rate_hz) {
  if (request.wants_rss) {
    const EventCode code = add_tracepoint_format(plan, "--rss", "kmem", "rss_stat");
    plan.entries.push_back(
        {.attributes = sampling_attributes(code, rate_hz, true), .role{.is_kept = false}});
    for (SamplingPlan::Entry& entry : plan.entries) entry.attributes.sample_type |= PERF_SAMPLE_RAW;
  }
  for (const char* name : {"sched_switch", "sched_waking", "sched_wakeup", "sched_wakeup_new"}) {
    if (!request.wants_scheduler) break;
    const EventCode code = add_tracepoint_format(plan, "--sched", "sched", name);
    plan.entries.push_back(
        {.attributes = stackless_attributes(code, true), .role{.is_kept = false}});
  }
}

// Each CPU's two rings take a file each too. A third ring counts as an event.
bool has_files_for(const SamplingRequest& request, size_t event_count) {
  constexpr size_t kRingsPerCpu = 2;
  constexpr size_t kOtherFiles = 64;
  const size_t files_per_cpu =
      std::max<size_t>(request.attached_thread_count, 1) * event_count + kRingsPerCpu;
  return files_per_cpu * online_cpus().size() + kOtherFiles < raise_open_file_limit();
}

// Major faults are rare, and each gets a record. So does each minor one, unless a counter will do.
// `counts_loss` stands for Linux 6.0, which is new enough to write that counter's records in turn.
void add_fault_counting(SamplingPlan& plan, const SamplingRequest& request, bool counts_loss,
                        Diagnostics& diagnostics) {
  // Each CPU has a counter, and a switch between two of the program's threads goes through them
  // all. Four of them cost as much as the record of one fault.
  constexpr size_t kMostCounters = 16;
  const bool uses_counter = !request.is_whole_system && request.attached_thread_count == 0 &&
                            online_cpus().size() <= kMostCounters && counts_loss &&
                            kernel_writes_exit_counts();
  plan.counts_faults = has_files_for(request, plan.entries.size() + (uses_counter ? 3 : 2));
  if (!plan.counts_faults) {
    return diagnostics.note("Page faults were not counted: `ulimit -n` is too low for that.");
  }
  const auto attributes_of = [&](uint64_t config) {
    return stackless_attributes({PERF_TYPE_SOFTWARE, config}, plan.kernel_sampled);
  };
  SamplingPlan::Entry minor{
      .attributes = attributes_of(PERF_COUNT_SW_PAGE_FAULTS_MIN),
      .role{.is_kept = false, .counts_faults = true, .is_minor_fault_counter = uses_counter}};
  if (uses_counter) minor.attributes.sample_period = 0;
  plan.entries.push_back(minor);
  plan.entries.push_back(
      {.attributes = attributes_of(PERF_COUNT_SW_PAGE_FAULTS_MAJ),
       .role{.is_kept = false, .counts_faults = true, .counts_major_faults = true}});
}

// An event writes to one ring only, so these records need another event to reach their own ring.
// The one for major faults rarely fires, and using it saves a file for each thread and CPU.
void separate_task_records(SamplingPlan& plan, const SamplingRequest& request) {
  if (!plan.counts_faults) {
    if (!has_files_for(request, plan.entries.size() + 1)) return;
    plan.entries.push_back(
        {.attributes = stackless_attributes(kDummyEvent, false), .role{.is_kept = false}});
  }
  perf_event_attr& from = plan.entries.front().attributes;
  perf_event_attr& to = plan.entries.back().attributes;
  to.mmap = to.mmap2 = to.mmap_data = to.comm = to.comm_exec = to.task = 1;
  to.build_id = from.build_id;
  from.mmap = from.mmap2 = from.mmap_data = from.comm = from.comm_exec = from.task = 0;
  from.build_id = 0;
}

size_t wanted_ring_bytes(const SamplingPlan& plan, const SamplingRequest& request, double rate_hz) {
  // Counted events come in bursts, at no rate that we could know.
  const double bytes =
      !request.extra_events.empty() || request.wants_rss
          ? kLargestRingBytes * 2
          : std::min<double>(kLargestRingBytes,
                             rate_hz * kRingSeconds * plan.entries[0].attributes.sample_stack_user);
  const size_t fair_share = std::bit_floor(kAllRingsBytes / online_cpus().size());
  return std::max(kSmallestWantedRingBytes,
                  std::min(std::bit_ceil(static_cast<size_t>(bytes)), fair_share));
}

}  // namespace

bool SamplingPlan::has_fault_counter() const {
  return std::ranges::any_of(entries,
                             [](const Entry& entry) { return entry.role.is_minor_fault_counter; });
}

SamplingPlan plan_sampling(const SamplingRequest& request, Diagnostics& diagnostics) {
  if (this_machine().arch() == Arch::kOther) {
    fail("cannot record on {}: sonde can unwind only x86-64 and aarch64", this_machine().arch_name);
  }
  const double rate_hz = allowed_rate_hz(request.rate_hz, diagnostics);
  SamplingPlan plan;
  plan.kernel_sampled = can_open(sampling_attributes(kCpuClock, rate_hz, true));
  plan.entries.push_back(plan_cpu_event(request, rate_hz, plan.kernel_sampled));
  for (const std::string& name : request.extra_events) {
    add_extra_event(plan, name, rate_hz, diagnostics);
  }
  add_tracepoints(plan, request, rate_hz);
  perf_event_attr probe = base_attributes(kDummyEvent);
  probe.read_format = kReadLostCount;
  const bool counts_loss = can_open(probe);
  if (!request.skips_fault_counts) add_fault_counting(plan, request, counts_loss, diagnostics);
  separate_task_records(plan, request);

  for (SamplingPlan::Entry& entry : plan.entries) {
    entry.attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING |
                                   (counts_loss ? kReadLostCount : 0);
    if (request.stack_bytes && entry.attributes.sample_stack_user != 0) {
      entry.attributes.sample_stack_user =
          std::min(*request.stack_bytes / 8 * 8, kLargestStackBytes);
    }
  }
  plan.wanted_ring_bytes = wanted_ring_bytes(plan, request, rate_hz);
  return plan;
}

void fit_plan_to_rings(SamplingPlan& plan, const SamplingRequest& request, size_t ring_bytes,
                       Diagnostics& diagnostics) {
  // A size that the user chose is kept for as long as it can work at all.
  const size_t limit_bytes = ring_bytes / (request.stack_bytes ? 4 : kFewestSamplesPerRing);
  if (plan.entries[0].attributes.sample_stack_user > limit_bytes) {
    diagnostics.note(fmt::format(
        "The limit on locked memory (ulimit -l) shrank the buffers to {} KB for each CPU, and the "
        "stack copies to {} KB.",
        ring_bytes / kKiB, limit_bytes / kKiB));
  }
  const size_t counted_limit_bytes = std::min(
      limit_bytes,
      std::max(ring_bytes / kWantedCountedSamplesPerRing, kSmallestCountedEventStackBytes));
  for (SamplingPlan::Entry& entry : plan.entries) {
    perf_event_attr& attributes = entry.attributes;
    const bool is_counted = !attributes.freq && attributes.sample_period == 1;
    if (is_counted && !request.stack_bytes && attributes.sample_stack_user > counted_limit_bytes) {
      diagnostics.note(fmt::format(
          "To lose fewer events, only {} KB of each one's stack was copied. For more, raise "
          "`ulimit -l` or --stack-size.",
          counted_limit_bytes / kKiB));
    }
    attributes.sample_stack_user =
        std::min<size_t>(attributes.sample_stack_user,
                         is_counted && !request.stack_bytes ? counted_limit_bytes : limit_bytes);
  }
}

}  // namespace sonde
