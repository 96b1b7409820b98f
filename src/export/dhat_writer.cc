#include "export/dhat_writer.h"

#include <absl/strings/str_join.h>

#include "analysis/heap_sites.h"
#include "base/error.h"
#include "model/stack_index.h"
#include "store/histogram_runs.h"

namespace sonde {
namespace {

// DHAT's viewer refuses a larger count, and two points whose frames have the same texts.
constexpr int64_t kLargestDhatCount = 65535;

// Some readers insist on the address and on the part in parentheses.
std::string dhat_frame_text(const Profile& profile, const Frame& frame) {
  const std::string place = frame.line != 0
                                ? fmt::format("{}:{}", profile.strings[frame.file], frame.line)
                            : frame.module ? "in " + profile.modules[frame.module].path
                                           : "???:0";
  return fmt::format("0x{:X}: {} ({})", frame.address.value_or(ModuleOffset()).value,
                     profile.name_of(frame.function), place);
}

class DhatWriter {
 public:
  DhatWriter(const Profile& profile, Writer& out)
      : profile_(profile), heap_(*profile.heap), json_(out), text_ids_(profile.frames.size()) {
    texts_.intern("[root]");
  }

  void add_sites(const std::vector<HeapSite>& sites, Inlined inlined) {
    HashMap<StackId, size_t> positions;
    for (const HeapSite& site : sites) {
      StackId stack;
      if (has_accesses_ && !site.accesses) {
        stack = extend({}, texts_.intern(fmt::format("0x0: {} (???:0)", kUncountedAccessesName)));
      }
      for (const FrameId id : frames_outermost_first(profile_, site.stack)) {
        const Frame& frame = profile_.frames[id];
        if (frame.inline_depth != 0 && inlined == Inlined::kInTheirCallers) continue;
        if (!text_ids_[id]) text_ids_[id] = texts_.intern(dhat_frame_text(profile_, frame));
        stack = extend(stack, text_ids_[id]);
      }
      if (!stack) stack = extend({}, texts_.intern("0x0: ??? (???:0)"));
      const auto [entry, is_new] = positions.try_emplace(stack, points_.size());
      HeapSite& point = is_new ? points_.emplace_back(site) : points_[entry->second] += site;
      point.stack = stack;
    }
  }

  void write() {
    json_.object([&] {
      write_header();
      json_.key("pps").objects(points_, [&](const HeapSite& point) { write_point(point); });
      json_.key("ftbl").values(texts_, std::identity());
    });
    json_.finish();
  }

 private:
  // The frames of `stacks_` are indexes of `texts_`.
  StackId extend(StackId caller, StringId text) {
    return index_.intern(caller, FrameId(text.index()));
  }

  void write_header() {
    constexpr std::array kVerbs = {"Allocated", "Copied", "Occurred"};
    const Recording& recording = profile_.recording;
    const ProcessId largest = total_heap(profile_, {}).largest;
    const Process process = largest ? profile_.processes[largest] : Process();
    json_.field("dhatFileVersion", 2);
    json_.field("mode", name_of(heap_.mode));
    json_.field("verb", kVerbs[static_cast<size_t>(heap_.mode)]);
    json_.field("bklt", heap_.mode == HeapMode::kHeap);
    json_.field("bkacc", has_accesses_);
    if (heap_.mode == HeapMode::kAdHoc) {
      json_.field("bu", "unit");
      json_.field("bsu", "units");
      json_.field("bksu", "events");
    }
    json_.field("tu", heap_.time_unit);
    json_.field("Mtu", heap_.million_time_units);
    json_.field("cmd",
                recording.command.empty() ? recording.name : absl::StrJoin(recording.command, " "));
    json_.field("pid", process.pid);
    json_.field("te", heap_.end_time);
    if (heap_.mode != HeapMode::kHeap) return;
    json_.field("tuth", heap_.short_lifetime);
    json_.field("tg", process.heap_peak_time);
  }

  void write_point(const HeapSite& point) {
    const auto write_amount = [&](const std::string& key, const HeapAmount& amount) {
      json_.field(key, amount.bytes);
      json_.field(key + "k", amount.blocks);
    };
    write_amount("tb", point.total);
    if (heap_.mode == HeapMode::kHeap) {
      json_.field("tl", point.lifetimes);
      write_amount("mb", point.at_own_peak);
      write_amount("gb", point.at_peak);
      write_amount("eb", point.at_exit);
    }
    if (has_accesses_) {
      const Accesses accesses = point.accesses.value_or(Accesses());
      json_.field("rb", accesses.read_bytes);
      json_.field("wb", accesses.written_bytes);
      if (!accesses.histogram.empty()) {
        write_histogram(accesses.histogram, json_.key("acc"), kLargestDhatCount);
      }
    }
    json_.key("fs").array([&] {
      for (StackId at = point.stack; at; at = stacks_[at].caller) json_.value(stacks_[at].frame);
    });
  }

  const Profile& profile_;
  const HeapRecording& heap_;
  JsonWriter json_;
  bool has_accesses_ = has_access_counts(profile_);
  StringTable texts_;
  Table<FrameId, StringId> text_ids_;
  Table<StackId, StackNode> stacks_;
  StackIndex index_{stacks_};
  std::vector<HeapSite> points_;
};

}  // namespace

void write_dhat(const Profile& profile, const Filter& filter, Inlined inlined, Writer& out) {
  if (!profile.heap) fail("DHAT's format is for profiles from `sonde heap`, and this is not one");
  if (profile.heap->lacking.any()) {
    fail("DHAT's format needs lifetimes and peaks, which files of {} lack; try --format pprof",
         profile.heap->maker());
  }
  DhatWriter writer(profile, out);
  writer.add_sites(sites_by_stack(profile, filter), inlined);
  writer.write();
}

}  // namespace sonde
