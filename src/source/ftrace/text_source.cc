#include <algorithm>
#include <map>
#include <set>

#include "base/clock.h"
#include "base/error.h"
#include "source/ftrace/text_line.h"
#include "source/ftrace/trace_info.h"
#include "source/ftrace/trace_source.h"

namespace sonde {
namespace {

constexpr int64_t kLargestClockSkewNs = kNsPerMs;

// What the tools print that is neither an event nor a mistake.
bool is_commentary(std::string_view line) {
  return line.starts_with('#') || line.starts_with("=>") || line.starts_with("cpus=") ||
         line.starts_with("version") || line.ends_with("is empty") || line.starts_with("TRACE:");
}

// Free text, which may go on for several lines.
bool is_message(std::string_view event_name) {
  return event_name == "print" || event_name == "bprint" || event_name == "bputs" ||
         event_name == "tracing_mark_write";
}

std::string first_instance_with_switches(std::string_view text) {
  for (size_t at = 0; (at = text.find("sched_switch:", at)) != std::string_view::npos; ++at) {
    std::string_view rest = text.substr(text.rfind('\n', at) + 1);
    const std::optional<TraceLine> line = parse_trace_line(trim(take_until(rest, '\n')));
    if (line) return std::string(line->instance);
    at = text.size() - rest.size();
  }
  return {};
}

// Keyed by the address of the CPU's last line before the loss; null if it had none.
using Losses = std::multimap<const char*, Event>;

// The text tells of a loss where it ends. The tracker must hear of it where it begins, before the
// other CPUs' events of that time.
Losses find_losses(std::string_view text, std::string_view instance) {
  Losses losses;
  if (!contains(text, "EVENTS") && !contains(text, "#####")) return losses;
  std::map<int32_t, const char*> last_lines;
  std::vector<Event> announced;  // they belong to the buffer of the next line
  const auto place_announced = [&] {
    for (const Event& loss : announced) losses.emplace(last_lines[loss.cpu], loss);
  };
  for_each_line(text, [&](std::string_view line_text) {
    if (const std::optional<TraceLine> line = parse_trace_line(line_text)) {
      if (line->instance == instance) {
        place_announced();
        last_lines[line->context.cpu] = line_text.data();
      }
      announced.clear();
    } else if (const std::optional<Event> loss = parse_loss_line(line_text)) {
      announced.push_back(*loss);
    }
  });
  place_announced();
  return losses;
}

// Half of a number would be read as another number.
std::string_view without_cut_word(std::string_view text, Diagnostics& diagnostics) {
  if (text.ends_with('\n')) return text;
  diagnostics.note("Warning: the trace may be truncated: its last line has no end.",
                   BlindSpot::kUnfinished);
  return text.substr(0, text.find_last_of(" \n") + 1);
}

// The kernel marks no start for the CPUs of the first two lines, so the header may be the only
// sign.
void note_overwritten(uint64_t event_count, Diagnostics& diagnostics) {
  if (event_count == 0) return;
  diagnostics.note(fmt::format(
      "Warning: the kernel overwrote the trace's oldest events, {} in all. Raise buffer_size_kb.",
      event_count));
}

struct PlacedLine {
  TraceLine line;
  const char* place;
};

class TextReader {
 public:
  TextReader(std::string instance, EventSink& sink, Diagnostics& diagnostics)
      : instance_(std::move(instance)), sink_(sink), diagnostics_(diagnostics) {}

  void read(std::string_view text) {
    losses_ = find_losses(text, instance_);
    deliver_losses_after(nullptr);
    for_each_line(text, [&](std::string_view line) { read_line(line); });
    release_held_line(INT64_MAX);
  }

  bool has_read_events() const { return now_ns_ != 0; }
  std::vector<std::string> other_instances() const {
    return {other_instances_.begin(), other_instances_.end()};
  }

 private:
  void read_line(std::string_view text) {
    const std::optional<TraceLine> line = parse_trace_line(text);
    if (!line) {
      note_overwritten(parse_overwritten_count(text), diagnostics_);
      if (!is_in_message_ && !is_commentary(text) && !parse_loss_line(text)) {
        diagnostics_.count(Damage::kBadLines);
      }
      return;
    }
    is_in_message_ = is_message(line->event_name);
    if (line->instance == instance_) {
      release_held_line(line->context.time_ns);
      held_ = {*line, text.data()};
    } else if (line->event_name == "sched_switch") {
      other_instances_.emplace(line->instance);
    }
  }

  // One wrong time would drag all later ones along, so a line waits to see the next one's time.
  void release_held_line(int64_t next_ns) {
    if (!held_) return;
    const int64_t time_ns = held_->line.context.time_ns;
    if (next_ns >= now_ns_ && time_ns - kLargestClockSkewNs > next_ns) {
      diagnostics_.count(Damage::kBadLines);
    } else {
      if (time_ns < now_ns_ - kLargestClockSkewNs) diagnostics_.count(Damage::kLateRecords);
      deliver(held_->line);
    }
    deliver_losses_after(held_->place);
  }

  void deliver_losses_after(const char* line) {
    for (auto [loss, end] = losses_.equal_range(line); loss != end; ++loss) {
      loss->second.time_ns = now_ns_;
      sink_.on_event(loss->second);
    }
  }

  void deliver(const TraceLine& line) {
    if (line.counts_ticks && !has_read_events()) {
      diagnostics_.note("Warning: the trace's times have no unit, and are taken for nanoseconds.");
    }
    Event context = line.context;
    context.time_ns = now_ns_ = std::max(now_ns_, context.time_ns);
    context.body = ActivityEvent{line.task_name};
    sink_.on_event(context);
    const std::optional<Tracepoint> tracepoint = tracepoint_named(line.event_name);
    if (!tracepoint) return;
    TextFields fields(line, *tracepoint);
    if (!fields.is_complete()) return diagnostics_.count(Damage::kBadLines);
    context.pid = kUnknownTask;
    if (interpret_tracepoint(*tracepoint, fields, context)) sink_.on_event(context);
  }

  std::string instance_;
  EventSink& sink_;
  Diagnostics& diagnostics_;
  std::set<std::string> other_instances_;
  Losses losses_;
  std::optional<PlacedLine> held_;
  bool is_in_message_ = false;
  int64_t now_ns_ = 0;
};

}  // namespace

bool looks_like_trace_text(InputFile& input) {
  const std::string_view start = input.peek(64 * kKiB);
  bool has_event = start.starts_with("# tracer:") || start.starts_with("cpus=");
  for_each_line(start,
                [&](std::string_view line) { has_event = has_event || parse_trace_line(line); });
  return has_event && start.find('\0') == std::string_view::npos;
}

void read_trace_text(InputFile& input, const std::optional<std::string>& instance, EventSink& sink,
                     Diagnostics& diagnostics) {
  const std::string text = input.read_rest();
  sink.begin(describe_trace());
  TextReader reader(instance ? *instance : first_instance_with_switches(text), sink, diagnostics);
  reader.read(without_cut_word(text, diagnostics));
  if (instance && !reader.has_read_events()) {
    fail("cannot read {}: {}", input.name(), missing_buffer(*instance, reader.other_instances()));
  }
  if (!instance) note_other_buffers(reader.other_instances(), diagnostics);
}

}  // namespace sonde
