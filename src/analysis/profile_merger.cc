#include "analysis/profile_merger.h"

#include <algorithm>
#include <map>

#include "analysis/fractions.h"
#include "analysis/origin_timeline.h"
#include "analysis/weight.h"
#include "base/error.h"
#include "base/text.h"

namespace sonde {
namespace {

template <class Value>
void keep_if_equal(Value& merged, const Value& other) {
  if (merged != other) merged = {};
}

// The first failed input gives the status.
void merge_outcome(Outcome& merged, const Outcome& other) {
  if (merged.shell_status() == 0) {
    merged.exit_code = other.exit_code;
    merged.signal = other.signal;
  }
  merged.user_ns = saturating_sum(merged.user_ns, other.user_ns);
  merged.system_ns = saturating_sum(merged.system_ns, other.system_ns);
  merged.peak_resident_bytes = std::max(merged.peak_resident_bytes, other.peak_resident_bytes);
  merged.peak_resident_bound_bytes =
      std::max(merged.peak_resident_bound_bytes, other.peak_resident_bound_bytes);
}

void merge_recording(Recording& merged, const Recording& other) {
  for (const auto text : {&Recording::name, &Recording::sampler, &Recording::arch_name,
                          &Recording::system, &Recording::host}) {
    keep_if_equal(merged.*text, other.*text);
  }
  keep_if_equal(merged.command, other.command);
  merged.loss_is_known &= other.loss_is_known;
  merged.truncation_is_known &= other.truncation_is_known;
  merged.is_imported |= other.is_imported;
  merged.completed_stacks = saturating_sum(merged.completed_stacks, other.completed_stacks);
  if (merged.outcome && other.outcome) {
    merge_outcome(*merged.outcome, *other.outcome);
  } else {
    merged.outcome.reset();
  }
}

// Beside a profile with kernel frames, one with only kernel time counts as sampling the kernel.
std::optional<bool> merged_kernel_sampled(const Profile& merged, const Profile& other) {
  const bool differ =
      merged.coverage.kernel_time_in_callers != other.coverage.kernel_time_in_callers;
  const auto is_sampled = [&](const Profile& one) {
    return differ && one.coverage.kernel_time_in_callers ? true : one.recording.kernel_sampled;
  };
  return is_sampled(merged) == false || is_sampled(other) == true ? is_sampled(merged)
                                                                  : is_sampled(other);
}

void merge_coverage(Coverage& merged, const Coverage& other) {
  for (const auto saw :
       {&Coverage::switches, &Coverage::sleep_states, &Coverage::wakeups, &Coverage::faults,
        &Coverage::major_faults, &Coverage::memory_growth, &Coverage::kernel_time_in_callers}) {
    merged.*saw &= other.*saw;
  }
  merged.rough_switches |= other.rough_switches;
  merged.lacks_pids |= other.lacks_pids;
  merged.lacks_tids |= other.lacks_tids;
}

void merge_heap(HeapRecording& merged, const HeapRecording& other) {
  if (merged.maker() != other.maker() && !(merged.tool.empty() && other.tool.empty())) {
    merged.tool = "several tools";
  }
  merged.has_mapped_peaks = merged.has_mappings() && other.has_mappings() &&
                            (merged.has_mapped_peaks || other.has_mapped_peaks);
  merged.is_from_agent &= other.is_from_agent;
  merged.lacking |= other.lacking;
  merged.is_snapshot |= other.is_snapshot;
  merged.has_temporaries &= other.has_temporaries;
  merged.has_changes &= other.has_changes;
  merged.is_attached |= other.is_attached;
  merged.sample_bytes = std::max(merged.sample_bytes, other.sample_bytes);
  merged.end_time = std::max(merged.end_time, other.end_time);
  for (const std::string& library : other.uninstrumented) {
    if (std::ranges::count(merged.uninstrumented, library) == 0) {
      merged.uninstrumented.push_back(library);
    }
  }
}

// The CPUs of one number may be those of several hosts, so only their losses add up.
void merge_cpus(std::vector<CpuRecord>& merged, const std::vector<CpuRecord>& others) {
  std::map<int32_t, CpuRecord> by_number;
  for (const std::vector<CpuRecord>* records : {&std::as_const(merged), &others}) {
    for (const CpuRecord& record : *records) {
      CpuRecord& sum = by_number.try_emplace(record.cpu, CpuRecord{record.cpu}).first->second;
      sum.dropped_events = saturating_sum(sum.dropped_events, record.dropped_events);
      sum.drops_of_unknown_size =
          saturating_sum(sum.drops_of_unknown_size, record.drops_of_unknown_size);
    }
  }
  merged.clear();
  for (const auto& entry : by_number) merged.push_back(entry.second);
}

void drop_lacking_parts(const HeapRecording& heap, HeapSite& site) {
  using enum HeapPart;
  const std::array<std::pair<HeapPart, int64_t*>, 9> figures = {
      {{kTotalBytes, &site.total.bytes},
       {kTotalBlocks, &site.total.blocks},
       {kPeakBytes, &site.at_peak.bytes},
       {kPeakBlocks, &site.at_peak.blocks},
       {kExitBytes, &site.at_exit.bytes},
       {kExitBlocks, &site.at_exit.blocks},
       {kOwnPeaks, &site.at_own_peak.bytes},
       {kOwnPeaks, &site.at_own_peak.blocks},
       {kLifetimes, &site.lifetimes}}};
  for (const auto& [part, figure] : figures) {
    if (!heap.has(part)) *figure = 0;
  }
}

// The waits of some threads alone would pass for those of all.
void drop_uncovered(Profile& profile) {
  for (Thread& thread : profile.threads) {
    if (!profile.coverage.switches) {
      thread.spans = {};
      thread.holders = {};
    }
    if (!profile.coverage.memory_growth) thread.growth = {};
    for (HeapSite& site : thread.heap_sites) drop_lacking_parts(*profile.heap, site);
  }
}

template <class Tag>
void renumber_after(size_t earlier_count, Id<Tag>& id) {
  if (id) id = Id<Tag>(earlier_count + id.index());
}

}  // namespace

void ProfileMerger::add(Profile input, const std::string& file) {
  std::string kind = describe_kind(input);
  if (input.heap) kind += ", with its times in " + input.heap->time_unit;
  if (input.holds_only_sums() && !is_folded(input)) kind += ", with only a sum for each stack";
  if (input_count_ == 0) {
    first_file_ = file;
    kind_ = kind;
  } else if (kind != kind_) {
    fail("cannot merge profiles of different kinds: {} is {}, but {} is {}", first_file_, kind_,
         file, kind);
  }
  match_fractions(merged_, input);
  add_description(input);
  add_remarks(input, file);
  add_events(input);
  code_.import_from(input);
  add_tasks(input, file);
  ++input_count_;
}

void ProfileMerger::add_description(const Profile& input) {
  if (input_count_ == 0) {
    merged_.recording = input.recording;
    merged_.recording.runs.clear();
    merged_.recording.start_clock_ns = 0;
    merged_.coverage = input.coverage;
    merged_.coverage.all_cpus = false;
    merged_.heap = input.heap;
  } else {
    merged_.recording.kernel_sampled = merged_kernel_sampled(merged_, input);
    merge_recording(merged_.recording, input.recording);
    merge_coverage(merged_.coverage, input.coverage);
    if (input.heap) merge_heap(*merged_.heap, *input.heap);
  }
  merge_cpus(merged_.cpus, input.cpus);
  for (const DamageKind& kind : kDamageKinds) {
    merged_.diagnostics.count(kind.damage, input.diagnostics[kind.damage]);
  }
}

void ProfileMerger::add_events(Profile& input) {
  Table<EventId, EventId> new_ids;
  bool is_unchanged = true;
  for (const EventId id : input.events.ids()) {
    const SampledEvent& event = input.events[id];
    if (event.measures_cpu()) intervals_ns_.insert(event.interval_ns);
    const auto known = std::ranges::find(merged_.events, event.name, &SampledEvent::name);
    if (known == merged_.events.end()) {
      new_ids.add(merged_.events.add(event));
    } else {
      if (known->sum != event.sum) {
        fail("cannot merge: \"{}\" has different units in the files", printable(event.name));
      }
      known->has_counts &= event.has_counts;
      new_ids.add(EventId(known - merged_.events.begin()));
      keep_if_equal(known->interval_ns, event.interval_ns);
      if (!known->measures_cpu()) known->cpu_time = event.cpu_time;
    }
    is_unchanged &= new_ids[id] == id;
  }
  if (is_unchanged) return;
  for (Thread& thread : input.threads) {
    for (Sample sample : std::exchange(thread.samples, {})) {
      sample.event = new_ids[sample.event];
      thread.samples.push_back(sample);
    }
  }
}

void ProfileMerger::add_tasks(Profile& input, const std::string& file) {
  const size_t origin_count = merged_.origins.size();
  const size_t process_count = merged_.processes.size();
  const size_t thread_count = merged_.threads.size();
  if (input.origins.empty()) {
    const Recording& recording = input.recording;
    input.origins.add({file,
                       recording.name,
                       recording.host,
                       recording.start_unix_ms,
                       {0, recording.duration_ns}});
  }
  for (Origin& origin : input.origins) merged_.origins.add(std::move(origin));
  for (Process& process : input.processes) {
    if (!process.origin) process.origin = OriginId(0);
    renumber_after(origin_count, process.origin);
    renumber_after(process_count, process.parent);
    merged_.processes.add(std::move(process));
  }
  for (Thread& thread : input.threads) {
    renumber_after(process_count, thread.process);
    for (StateSpan& span : thread.spans) renumber_after(thread_count, span.waker);
    for (HolderSighting& sighting : thread.holders) renumber_after(thread_count, sighting.holder);
    merged_.threads.add(std::move(thread));
  }
}

void ProfileMerger::add_remarks(const Profile& input, const std::string& file) {
  constexpr size_t kMostRemarks = 2000;
  const auto count = [&](std::vector<Remark>& remarks, const Note& note) {
    if (const auto known = std::ranges::find(remarks, note, &Remark::note);
        known != remarks.end()) {
      ++known->input_count;
    } else if (remarks.size() < kMostRemarks) {
      remarks.push_back({note, file, 1});
    }
  };
  for (const Note& note : input.diagnostics.notes()) count(notes_, note);
  for (const Weight& weight : available_weights(input)) {
    // The event of any CPU clock is part of the weight "cpu".
    if (!weight.event || !input.events[weight.event].measures_cpu()) count(weights_, {weight.name});
  }
}

void ProfileMerger::note_remarks() {
  Diagnostics& diagnostics = merged_.diagnostics;
  const std::vector<Weight> kept = available_weights(merged_);
  for (const Remark& weight : weights_) {
    if (weight.input_count >= input_count_) continue;
    const bool is_kept = std::ranges::count(kept, weight.note.text, &Weight::name) != 0;
    diagnostics.note(fmt::format("The weight {} is in only {} of the {} files, such as {}, so {}.",
                                 weight.note.text, weight.input_count, input_count_,
                                 weight.first_file,
                                 is_kept ? "it covers only those" : "the merged profile lacks it"));
  }
  if (intervals_ns_.size() > 1) {
    diagnostics.note(
        "The files were sampled at different rates. Times add up rightly, but the Firefox Profiler "
        "counts each sample alike.");
  }
  for (const auto& [note, first_file, count] : notes_) {
    const std::string others = count == 1 ? "" : fmt::format(" and {} more", count - 1);
    diagnostics.note(count == input_count_
                         ? note.text
                         : fmt::format("In {}{}: {}", first_file, others, note.text),
                     note.blind_spot, note.program);
  }
}

Profile ProfileMerger::finish() && {
  SONDE_ASSERT(input_count_ != 0);
  drop_uncovered(merged_);
  if (available_weights(merged_).empty()) fail("cannot merge: the files have no figure in common");
  place_origins(merged_);
  note_remarks();
  if (merged_.recording.name.empty()) merged_.recording.name = "merged profile";
  return std::move(merged_);
}

Profile join_runs(std::vector<Profile> recordings) {
  ProfileMerger merger;
  Diagnostics diagnostics;
  const int64_t start_unix_ms = recordings[0].recording.start_unix_ms;
  Table<OriginId, std::vector<Run>> runs;
  for (Profile& recording : recordings) {
    runs.add(recording.recording.runs);
    diagnostics.add(std::exchange(recording.diagnostics, {}));
    recording.recording.start_unix_ms = 0;  // so that they lie one after another
    merger.add(std::move(recording), "a run");
  }
  Profile joined = std::move(merger).finish();
  joined.diagnostics.add(diagnostics);
  joined.recording.start_unix_ms = start_unix_ms;
  for (const OriginId id : joined.origins.ids()) {
    const int64_t begin_ns = joined.origins[id].span_ns.begin;
    for (const Run& run : runs[id]) {
      joined.recording.runs.push_back(
          {{begin_ns + run.span_ns.begin, begin_ns + run.span_ns.end}, run.cpu_ns});
    }
  }
  joined.origins = {};
  for (Process& process : joined.processes) process.origin = {};
  return joined;
}

}  // namespace sonde
