#include "import/massif_reader.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/line_reader.h"
#include "base/text.h"
#include "import/valgrind_frames.h"

namespace sonde {
namespace {

struct Snapshot {
  int64_t time = 0;
  int64_t heap_bytes = 0;
  std::vector<std::string> tree;  // its lines; empty unless it is a detailed one
  bool is_peak = false;
};

int64_t massif_number(std::string_view text) {
  constexpr int64_t kLargest = int64_t{1} << 56;
  const std::optional<int64_t> number = parse_integer<int64_t>(trim(text));
  if (number < 0 || number > kLargest) fail("\"{}\" is no count", printable(text.substr(0, 40)));
  return *number;
}

class MassifReader {
 public:
  Profile read(InputFile& input) {
    LineReader lines(input);
    while (const std::optional<std::string_view> line = lines.next()) {
      if (lines.is_unfinished() && !line->starts_with("heap_tree=") && !line->ends_with(')')) break;
      try {
        read_line(trim(*line));
      } catch (const Error& error) {
        fail("line {}: {}", lines.number(), error.what());
      }
    }
    if (!end_snapshot()) {
      profile_.diagnostics.note(
          "Warning: the file is cut short. The snapshots before that are here, and the peak may "
          "have come later.",
          BlindSpot::kUnfinished);
    }
    if (curve_.empty()) fail("it has no whole snapshot");
    finish();
    return std::move(profile_);
  }

 private:
  void read_line(std::string_view line) {
    if (line.empty() || line.starts_with('#')) return;
    if (unread_nodes_ > 0) return add_node(line);
    const size_t key_size = line.find_first_of(":=");
    const std::string_view key = line.substr(0, key_size);
    const std::string_view value = trim(line.substr(std::min(key.size() + 1, line.size())));
    if (key == "cmd") {
      program_ = set_command(profile_, value);
    } else if (key == "time_unit") {
      time_unit_ = value;
    } else if (key == "snapshot") {
      end_snapshot();
      current_.emplace();
      is_whole_ = false;
    } else if (current_ && key == "time") {
      current_->time = massif_number(value);
    } else if (current_ && key == "mem_heap_B") {
      current_->heap_bytes = massif_number(value);
    } else if (current_ && key == "heap_tree") {
      current_->is_peak = value == "peak";
      unread_nodes_ = value == "empty" ? 0 : 1;
      is_whole_ = true;
    }
  }

  // "nCALLERS: BYTES FRAME"
  static int64_t take_caller_count(std::string_view& line) {
    if (!line.starts_with('n')) fail("a tree lacks some of its entries");
    return massif_number(take_until(line, ':').substr(1));
  }

  void add_node(std::string_view line) {
    current_->tree.emplace_back(line);
    unread_nodes_ = saturating_sum(unread_nodes_ - 1, take_caller_count(line));
  }

  // Returns whether it was whole.
  bool end_snapshot() {
    std::optional<Snapshot> snapshot = std::exchange(current_, std::nullopt);
    if (!snapshot || !is_whole_ || unread_nodes_ != 0) return false;
    curve_.push_back({std::max(snapshot->time, curve_.empty() ? 0 : curve_.back().time_ns),
                      snapshot->heap_bytes});
    if (!snapshot->tree.empty() &&
        (snapshot->is_peak || snapshot->heap_bytes > shown_.heap_bytes)) {
      shown_ = std::move(*snapshot);
    }
    return true;
  }

  // The tree leads from the allocator outwards, so each leaf ends a stack.
  void add_sites(std::vector<HeapSite>& sites) {
    struct Open {
      FrameId frame;
      int64_t unread_callers;
      int64_t own_bytes;
    };
    constexpr size_t kDeepestTree = 1024;  // massif allows 200
    std::vector<Open> path;
    for (std::string_view line : shown_.tree) {
      const int64_t caller_count = take_caller_count(line);
      const int64_t bytes = massif_number(take_word(line));
      line = trim(line);
      FrameId frame;
      if (!path.empty()) {
        frame = line.starts_with("0x") ? parse_valgrind_frame(line, code_)
                                       : code_.label("[below massif's threshold]");
        --path.back().unread_callers;
        path.back().own_bytes = std::max<int64_t>(path.back().own_bytes - bytes, 0);
      }
      path.push_back({frame, caller_count, bytes});
      if (path.size() > kDeepestTree) fail("a tree is deeper than the limit of {}", kDeepestTree);
      for (; !path.empty() && path.back().unread_callers == 0; path.pop_back()) {
        if (path.back().own_bytes == 0) continue;
        std::vector<FrameId> frames;
        for (size_t at = path.size(); at-- > 1;) frames.push_back(path[at].frame);
        sites.push_back({.stack = add_valgrind_stack(frames, profile_, code_),
                         .at_peak = {path.back().own_bytes}});
      }
    }
  }

  // massif takes the stacks of a peak when a block is next freed, and so may never do.
  void add_unexplained_rise(const HeapPoint& highest, std::vector<HeapSite>& sites) {
    const int64_t bytes = highest.heap_bytes - shown_.heap_bytes;
    if (bytes <= 0) return;
    sites.push_back({.stack = code_.call({}, code_.label("[after the last detailed snapshot]")),
                     .at_peak = {bytes}});
    profile_.diagnostics.note(
        fmt::format("The highest snapshot has no stacks, so these are of one that had {} bytes "
                    "less. Run massif with --detailed-freq=1.",
                    bytes));
  }

  void finish() {
    Thread& thread = profile_.threads[add_only_thread(profile_, program_)];
    const HeapPoint highest = std::ranges::max(curve_, {}, &HeapPoint::heap_bytes);
    // The peak that massif marks counts the allocator's overhead too.
    const bool shows_peak = shown_.is_peak && shown_.heap_bytes >= highest.heap_bytes / 100 * 99;
    add_sites(thread.heap_sites);
    if (!shows_peak) add_unexplained_rise(highest, thread.heap_sites);

    const bool has_times = time_unit_ == "ms" && curve_.back().time_ns < INT32_MAX;
    const int64_t scale = has_times ? kNsPerMs : 1;
    const std::string unit = has_times ? "ns" : time_unit_ == "B" ? "bytes" : "instrs";
    HeapRecording& heap =
        profile_.heap.emplace(HeapRecording{.is_from_agent = false,
                                            .time_unit = unit,
                                            .million_time_units = "M" + unit,
                                            .end_time = curve_.back().time_ns * scale,
                                            .tool = "massif"});
    heap.lacking.set();
    heap.set_lacking(HeapPart::kPeakBytes, false);
    heap.set_lacking(HeapPart::kPeakTime, false);
    Process& process = profile_.processes[thread.process];
    process.heap_peak_time = (shows_peak ? shown_.time : highest.time_ns) * scale;
    if (!has_times) return;
    profile_.recording.duration_ns = heap.end_time;
    for (HeapPoint& point : curve_) point.time_ns *= scale;
    process.heap = std::move(curve_);
  }

  Profile profile_ = make_imported_profile();
  CodeBuilder code_{profile_};
  std::string program_ = "program";
  std::string time_unit_;
  std::optional<Snapshot> current_;
  bool is_whole_ = false;
  int64_t unread_nodes_ = 0;
  Snapshot shown_;
  std::vector<HeapPoint> curve_;  // with massif's own times
};

}  // namespace

bool looks_like_massif(InputFile& input) {
  const std::string_view start = trim(input.peek(64 * kKiB));
  return start.starts_with("desc:") && contains(start, "\ntime_unit:");
}

Profile read_massif(InputFile& input) { return MassifReader().read(input); }

}  // namespace sonde
