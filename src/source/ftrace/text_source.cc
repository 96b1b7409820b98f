#include <algorithm>
#include <set>

#include "base/error.h"
#include "source/ftrace/text_line.h"
#include "source/ftrace/trace_info.h"
#include "source/ftrace/trace_source.h"

namespace sonde {
namespace {

// What the tools print that is neither an event nor a mistake.
bool is_commentary(std::string_view line) {
  return line.starts_with('#') || line.starts_with("=>") || line.starts_with("cpus=") ||
         line.starts_with("version") || line.ends_with("is empty") || line.starts_with("TRACE:");
}

std::string first_instance_with_switches(std::string_view text) {
  for (size_t at = 0; (at = text.find("sched_switch:", at)) != std::string_view::npos; ++at) {
    std::string_view rest = text.substr(text.rfind('\n', at) + 1);
    const std::optional<TraceLine> line = parse_trace_line(trim(take_until(rest, '\n')));
    if (line) return std::string(line->instance);
  }
  return {};
}

class TextReader {
 public:
  TextReader(std::string instance, EventSink& sink, Diagnostics& diagnostics)
      : instance_(std::move(instance)), sink_(sink), diagnostics_(diagnostics) {}

  void read_line(std::string_view text) {
    if (is_commentary(text)) return;
    if (const std::optional<TraceLine> line = parse_trace_line(text)) {
      if (line->instance == instance_) return deliver(*line);
      if (line->event_name == "sched_switch") other_instances_.emplace(line->instance);
      loss_.reset();
    } else if (const std::optional<Event> loss = parse_loss_line(text)) {
      loss_ = loss;  // it belongs to the buffer of the next line
    } else {
      diagnostics_.count(Damage::kBadLines);
    }
  }

  std::vector<std::string> other_instances() const {
    return {other_instances_.begin(), other_instances_.end()};
  }

 private:
  void deliver(const TraceLine& line) {
    Event context = line.context;
    context.time_ns = now_ns_ = std::max(now_ns_, context.time_ns);
    if (std::optional<Event> loss = std::exchange(loss_, std::nullopt)) {
      loss->time_ns = now_ns_;
      sink_.on_event(*loss);
    }
    context.body = ActivityEvent{line.task_name};
    sink_.on_event(context);
    const std::optional<Tracepoint> tracepoint = tracepoint_named(line.event_name);
    if (!tracepoint) return;
    TextFields fields(line, *tracepoint);
    if (!fields.is_complete()) return diagnostics_.count(Damage::kBadLines);
    context.pid = kUnknownTask;
    if (const std::optional<Event> event = tracepoint_event(*tracepoint, fields, context))
      sink_.on_event(*event);
  }

  std::string instance_;
  EventSink& sink_;
  Diagnostics& diagnostics_;
  std::set<std::string> other_instances_;
  std::optional<Event> loss_;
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
  for_each_line(text, [&](std::string_view line) { reader.read_line(line); });
  if (!instance) note_other_buffers(reader.other_instances(), diagnostics);
}

}  // namespace sonde
