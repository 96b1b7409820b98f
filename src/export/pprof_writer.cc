#include "export/pprof_writer.h"

#include <fmt/format.h>
#include <protozero/pbf_writer.hpp>

#include <algorithm>
#include <cctype>
#include <map>

#include "base/clock.h"
#include "base/gzip.h"
#include "base/text.h"
#include "export/pprof_format.h"

namespace sonde {
namespace {

struct SampleType {
  std::string name;
  std::string_view unit;
  Weight weight;
  int64_t Amount::*figure = &Amount::weight;
};

// Uses the names of Go's own profiles where possible, since profile stores know them.
SampleType heap_sample_type(HeapMode mode, const Weight& weight) {
  constexpr std::array kHeapTypes = {"alloc_space",  "alloc_objects", "peak_space",   "inuse_space",
                                     "mapped_space", "read_space",    "written_space"};
  const bool is_blocks = weight.figure == HeapFigure::kBlocks;
  return {mode == HeapMode::kHeap   ? kHeapTypes.at(static_cast<size_t>(weight.figure))
          : mode == HeapMode::kCopy ? (is_blocks ? "copies" : "copied_space")
                                    : (is_blocks ? "events" : "units"),
          output_unit_name(weight.unit()), weight};
}

SampleType event_sample_type(const SampledEvent& event, const Weight& weight) {
  // Stores join names with colons, which tracepoints have.
  std::string name = std::string(pprof::kEventPrefix) + event.name;
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return {name, event.cpu_time == SampledEvent::CpuTime::kPeriod ? "nanoseconds" : "count", weight};
}

std::vector<SampleType> choose_sample_types(const Profile& profile) {
  std::vector<SampleType> types;
  for (const Weight& weight : available_weights(profile)) {
    const std::string_view unit = weight.is_time() ? "nanoseconds"
                                  : weight.unit() == Unit::kMillionths
                                      ? pprof::kMillionthsUnit
                                      : output_unit_name(weight.unit());
    SampleType type{weight.name, unit, weight};
    if (profile.heap) {
      type = heap_sample_type(profile.heap->mode, weight);
    } else if (weight.event && !weight.is_sum) {
      type = event_sample_type(profile.events[weight.event], weight);
    } else if (weight.event && !is_folded(profile)) {
      type.name = profile.events[weight.event].name;
    }
    if (std::ranges::count(types, type.name, &SampleType::name) != 0) {
      type.name += fmt::format("_{}", types.size());
    }
    types.push_back(std::move(type));
    if (profile.heap && weight.figure == HeapFigure::kLeaked && weight.has_counts) {
      types.push_back({"inuse_objects", "count", weight, &Amount::samples});
    }
  }
  // Last, so that a script's -sample_index keeps its meaning.
  if (profile.heap && profile.heap->has(HeapPart::kPeakBlocks)) {
    types.push_back({"peak_objects", "count", find_weight(profile, "peak"), &Amount::samples});
  }
  return types;
}

// Ids count from 1, since 0 means none.
uint64_t pprof_id(FunctionId id) { return uint64_t{id.index()} + 1; }

struct SampleRow {
  ThreadId thread;
  StackId stack;
  std::vector<int64_t> values;  // one for each type
};

// `track_of` gives the thread that stands for another.
std::vector<SampleRow> add_up_rows(const Profile& profile, const std::vector<SampleType>& types,
                                   const Filter& filter, auto track_of) {
  std::map<std::pair<ThreadId, StackId>, std::vector<int64_t>> sums;
  for (size_t column = 0; column < types.size(); ++column) {
    for (const auto& part : select_samples(profile, types[column].weight, filter).threads) {
      const ThreadId track = track_of(part.thread);
      for (const WeightedStack& entry : part.stacks) {
        std::vector<int64_t>& values = sums[{track, entry.stack}];
        values.resize(types.size());
        values[column] += entry.amount.*types[column].figure;
      }
    }
  }
  std::vector<SampleRow> rows;
  for (auto& [key, values] : sums) rows.push_back({key.first, key.second, std::move(values)});
  return rows;
}

class PprofWriter {
 public:
  PprofWriter(const Profile& profile, Inlined inlined, Writer& out)
      : profile_(profile), inlined_(inlined), gzip_(out), places_(profile.stacks.size()) {
    string("");
  }

  // A store makes a series of each set of labels, and takes two profiles of one time for copies.
  void write_for_store(int64_t part_number) {
    is_for_store_ = true;
    delay_ms_ = part_number;
  }

  // Returns its size before compression.
  size_t write(const std::vector<SampleType>& types, const Weight& default_weight,
               std::span<const SampleRow> rows) {
    write_description(types, default_weight);
    write_samples(rows);
    write_locations(write_mappings());
    for (const FunctionId id : functions_.ids()) write_function(id);
    for (const std::string& text : strings_) {
      protozero::pbf_writer(buffer_).add_string(pprof::kStringTable, text);
    }
    gzip_.write(buffer_);
    gzip_.finish();
    return size_bytes_ + buffer_.size();
  }

 private:
  using Message = protozero::pbf_writer;
  using LocationId = Id<struct PprofLocation>;
  // An instruction, within as many inlined calls as lead to `frame`.
  struct Location {
    LocationId inlined_into;
    FrameId frame;
    uint64_t number = 0;  // in the file; 0 while no sample has it
  };
  struct Mapping {
    uint64_t number = 0;
    uint64_t start = 0;
  };
  // A stack's innermost instruction, and the stack of that instruction's caller.
  struct Place {
    LocationId location;
    StackId caller;
  };

  int64_t string(std::string_view text) { return strings_.intern(repair_utf8(text)).index(); }

  template <class Fill>
  void message(pprof::ProfileField field, Fill fill) {
    {
      Message whole(buffer_);
      Message part(whole, field);
      fill(part);
    }
    gzip_.write(buffer_);
    size_bytes_ += buffer_.size();
    buffer_.clear();
  }

  void write_value_type(pprof::ProfileField field, std::string_view name, std::string_view unit) {
    message(field, [&](Message& type) {
      type.add_int64(pprof::kType, string(name));
      type.add_int64(pprof::kUnit, string(unit));
    });
  }

  void write_description(const std::vector<SampleType>& types, const Weight& default_weight) {
    for (const SampleType& type : types) write_value_type(pprof::kSampleType, type.name, type.unit);
    const auto clock = std::ranges::find_if(profile_.events, [](const SampledEvent& event) {
      return event.measures_cpu() || event.sum == SampledEvent::Sum::kCpuTime;
    });
    const bool is_of_space = profile_.heap && profile_.heap->mode == HeapMode::kHeap;
    write_value_type(pprof::kPeriodType, is_of_space ? "space" : types[0].name, types[0].unit);

    const Recording& recording = profile_.recording;
    Message whole(buffer_);
    whole.add_int64(pprof::kPeriod, is_of_space ? std::max<int64_t>(profile_.heap->sample_bytes, 1)
                                    : clock != profile_.events.end() ? clock->interval_ns
                                                                     : 1);
    if (recording.start_unix_ms > 0 && recording.start_unix_ms < INT64_MAX / kNsPerMs) {
      whole.add_int64(pprof::kTimeNanos, (recording.start_unix_ms + delay_ms_) * kNsPerMs);
    }
    whole.add_int64(pprof::kDurationNanos, recording.duration_ns);
    const auto chosen = std::ranges::find_if(
        types, [&](const SampleType& type) { return type.weight.name == default_weight.name; });
    whole.add_int64(pprof::kDefaultSampleType, string(chosen->name));
    if (const uint64_t lost = profile_.diagnostics.lost()) {
      whole.add_int64(pprof::kComment, string(fmt::format("{} records were lost.", lost)));
    }
    for (const Note& note : profile_.diagnostics.notes()) {
      whole.add_int64(pprof::kComment, string(note.text));
    }
  }

  void write_samples(std::span<const SampleRow> rows) {
    place_stacks();
    for (const SampleRow& row : rows) {
      std::vector<uint64_t> innermost_first;
      for (StackId at = row.stack; at; at = places_[at].caller) {
        innermost_first.push_back(number_of(places_[at].location));
      }
      message(pprof::kSample, [&](Message& sample) {
        sample.add_packed_uint64(pprof::kSampleLocations, innermost_first.begin(),
                                 innermost_first.end());
        sample.add_packed_int64(pprof::kSampleValues, row.values.begin(), row.values.end());
        write_labels(profile_.threads[row.thread], sample);
      });
    }
  }

  // Parca refuses a file unless each of its tables is numbered from 1, in order and without gaps.
  uint64_t number_of(LocationId id) {
    if (locations_[id].number == 0) {
      used_locations_.push_back(id);
      locations_[id].number = used_locations_.size();
    }
    return locations_[id].number;
  }

  void place_stacks() {
    HashMap<std::pair<LocationId, FrameId>, LocationId> known;
    for (const StackId id : profile_.stacks.ids()) {
      const StackNode& node = profile_.stacks[id];
      const bool is_inlined = node.caller && profile_.frames[node.frame].inline_depth != 0;
      Place& place = places_[id] = is_inlined ? places_[node.caller] : Place{{}, node.caller};
      if (is_inlined && inlined_ == Inlined::kInTheirCallers) continue;
      LocationId& location = known[{place.location, node.frame}];
      if (!location) location = locations_.add({place.location, node.frame});
      place.location = location;
    }
  }

  void write_label(std::string_view key, pprof::LabelField field, int64_t value, Message& sample) {
    if (value == 0) return;  // readers take 0 for no label
    Message label(sample, pprof::kSampleLabel);
    label.add_int64(pprof::kLabelKey, string(key));
    label.add_int64(field, value);
  }

  void write_labels(const Thread& thread, Message& sample) {
    const Process& process = profile_.processes[thread.process];
    if (is_for_store_) {
      return write_label("process", pprof::kLabelText, string(process.name), sample);
    }
    const Coverage& coverage = profile_.coverage;
    if (!is_folded(profile_) && !(coverage.lacks_tids && profile_.threads.size() == 1)) {
      write_label("thread", pprof::kLabelText, string(thread.name), sample);
      write_label("process", pprof::kLabelText, string(process.name), sample);
      write_label("tid", pprof::kLabelNumber, coverage.lacks_tids ? 0 : thread.tid, sample);
      write_label("pid", pprof::kLabelNumber, coverage.lacks_pids ? 0 : process.pid, sample);
    }
    const Origin* origin = process.origin ? &profile_.origins[process.origin] : nullptr;
    write_label("host", pprof::kLabelText, string(origin ? origin->host : profile_.recording.host),
                sample);
    if (origin) write_label("origin", pprof::kLabelText, string(origin->file), sample);
  }

  // The profile has offsets and no load addresses, so the modules are laid out one after another.
  Table<ModuleId, Mapping> write_mappings() {
    constexpr uint64_t kAlignment = uint64_t{1} << 32;
    Table<ModuleId, uint64_t> sizes(profile_.modules.size());
    HashSet<ModuleId> with_lines;
    for (const Frame& frame : profile_.frames) {
      if (!frame.module) continue;
      const uint64_t offset = frame.address.value_or(ModuleOffset()).value;
      sizes[frame.module] = std::max(sizes[frame.module], (offset | (4 * kKiB - 1)) + 1);
      if (frame.line != 0) with_lines.insert(frame.module);
    }
    std::vector<ModuleId> order;
    for (const ModuleId id : profile_.modules.ids()) {
      if (sizes[id] != 0) order.push_back(id);
    }
    // Readers take mapping 1 as the program.
    std::stable_partition(order.begin(), order.end(), [&](ModuleId id) {
      const Module& module = profile_.modules[id];
      return module.kind == ModuleKind::kUser && !contains(module.name, ".so") &&
             !module.name.starts_with('[');
    });
    Table<ModuleId, Mapping> mappings(profile_.modules.size());
    uint64_t count = 0;
    uint64_t end = 0;
    for (const ModuleId id : order) {
      mappings[id] = {++count, (end / kAlignment + 1) * kAlignment};
      end = mappings[id].start + sizes[id];
      message(pprof::kMapping, [&](Message& mapping) {
        const Module& module = profile_.modules[id];
        mapping.add_uint64(pprof::kMappingId, mappings[id].number);
        mapping.add_uint64(pprof::kMemoryStart, mappings[id].start);
        mapping.add_uint64(pprof::kMemoryLimit, end);
        mapping.add_int64(pprof::kMappingFile,
                          string(module.path.empty() ? module.name : module.path));
        mapping.add_int64(pprof::kBuildId, string(module.build_id));
        mapping.add_bool(pprof::kHasFunctions, true);
        for (const auto flag :
             {pprof::kHasFileNames, pprof::kHasLineNumbers, pprof::kHasInlineFrames}) {
          mapping.add_bool(flag, with_lines.contains(id));
        }
      });
    }
    return mappings;
  }

  void write_locations(const Table<ModuleId, Mapping>& mappings) {
    for (const LocationId id : used_locations_) {
      message(pprof::kLocation, [&](Message& location) {
        const Frame& frame = profile_.frames[locations_[id].frame];
        const Mapping mapping = frame.module ? mappings[frame.module] : Mapping();
        location.add_uint64(pprof::kLocationId, locations_[id].number);
        location.add_uint64(pprof::kLocationMapping, mapping.number);
        location.add_uint64(pprof::kAddress,
                            mapping.start + frame.address.value_or(ModuleOffset()).value);
        for (LocationId at = id; at; at = locations_[at].inlined_into) {
          const Frame& call = profile_.frames[locations_[at].frame];
          Message line(location, pprof::kLocationLine);
          line.add_uint64(pprof::kLineFunction, pprof_id(function_of(call)));
          line.add_int64(pprof::kLineNumber, call.line);
        }
      });
    }
  }

  // pprof puts a line in its function's file, so code from another file is another function.
  FunctionId function_of(const Frame& frame) {
    Function function = profile_.functions[frame.function];
    if (frame.file) function.file = frame.file;
    FunctionId& id = function_ids_[{function.name, function.file}];
    if (!id) id = functions_.add(function);
    return id;
  }

  // Without a system name, pprof leaves the name as it is, and does not shorten it.
  void write_function(FunctionId id) {
    message(pprof::kFunction, [&](Message& function) {
      function.add_uint64(pprof::kFunctionId, pprof_id(id));
      function.add_int64(pprof::kFunctionName, string(profile_.strings[functions_[id].name]));
      function.add_int64(pprof::kFunctionFile, string(profile_.strings[functions_[id].file]));
    });
  }

  const Profile& profile_;
  Inlined inlined_;
  bool is_for_store_ = false;
  int64_t delay_ms_ = 0;
  size_t size_bytes_ = 0;
  GzipWriter gzip_;
  std::string buffer_;
  StringTable strings_;
  Table<StackId, Place> places_;
  Table<LocationId, Location> locations_;
  std::vector<LocationId> used_locations_;
  Table<FunctionId, Function> functions_;  // those of the file
  HashMap<std::pair<StringId, StringId>, FunctionId> function_ids_;
};

}  // namespace

void write_pprof(const Profile& profile, const Weight& default_weight, const Filter& filter,
                 Inlined inlined, Writer& out) {
  const std::vector<SampleType> types = choose_sample_types(profile);
  PprofWriter(profile, inlined, out)
      .write(types, default_weight, add_up_rows(profile, types, filter, std::identity()));
}

std::vector<std::string> write_pprof_parts(const Profile& profile, size_t most_samples,
                                           size_t most_bytes) {
  std::vector<SampleType> types = choose_sample_types(profile);
  std::erase_if(types,
                [](const SampleType& type) { return type.name != "cpu" && type.name != "wait"; });
  if (types.empty()) return {};
  HashMap<std::string_view, ThreadId> tracks;  // by the name of the process
  const std::vector<SampleRow> rows = add_up_rows(profile, types, {}, [&](ThreadId id) {
    return tracks.try_emplace(profile.processes[profile.threads[id].process].name, id)
        .first->second;
  });
  std::vector<std::string> parts;
  size_t count = most_samples;
  for (std::span rest(rows); !rest.empty();) {
    count = std::min(count, rest.size());
    StringWriter out;
    PprofWriter writer(profile, Inlined::kAsFrames, out);
    writer.write_for_store(std::ssize(parts));
    if (writer.write(types, types[0].weight, rest.first(count)) > most_bytes && count > 1) {
      count /= 2;
      continue;
    }
    parts.push_back(std::move(out.text));
    rest = rest.subspan(count);
  }
  return parts;
}

}  // namespace sonde
