#include "import/perf_script_text.h"

#include "analysis/call_sites.h"
#include "base/error.h"
#include "base/line_reader.h"
#include "import/perf_script_stacks.h"
#include "import/text_forms.h"
#include "source/ftrace/trace_info.h"
#include "source/tracepoint/tracepoint_events.h"

namespace sonde {
namespace {

constexpr size_t kMostScriptEvents = 16384;
constexpr size_t kMostHeaderLines = 65536;

// What the first lines show of the fields that were printed.
struct ScriptShape {
  size_t line_count = 0;
  size_t certain_count = 0;
  size_t tid_count = 0;  // of those
  size_t frame_count = 0;
  size_t aligned_count = 0;
  size_t folded_count = 0;

  bool is_of_script() const {
    if (certain_count != 0) return certain_count + frame_count > folded_count;
    return line_count != 0 &&
           (frame_count * 2 >= line_count || aligned_count * 10 > line_count * 9);
  }
};

// A thread's name may start with "#" too.
bool is_header_line(std::string_view line) { return trim(line) == "#" || line.starts_with("# "); }

bool is_indented_frame(std::string_view line) {
  return line.starts_with('\t') && line.size() > 16 &&
         is_all_of(trim(line.substr(0, 17)), "0123456789abcdef");
}

// Without callchains, perf aligns a task's name to the right of 16 columns.
bool starts_with_aligned_name(std::string_view line) {
  constexpr size_t kNameColumns = 16;
  return line.size() > kNameColumns && line[0] == ' ' && line[kNameColumns - 1] != ' ' &&
         line[kNameColumns] == ' ';
}

ScriptShape find_script_shape(InputFile& input) {
  ScriptShape shape;
  // The header of a machine with many CPUs is long.
  for (size_t size = 64 * kKiB; shape.line_count < 4 && size <= 16 * kMiB; size *= 16) {
    shape = {};
    std::string_view text = input.peek(size);
    if (text.find('\0') != std::string_view::npos) break;
    if (text.size() == size) text = text.substr(0, text.rfind('\n'));
    while (!text.empty() && shape.line_count < 1000) {
      const std::string_view line = take_until(text, '\n');
      if (trim(line).empty() || is_header_line(line) || is_terminal_line(line)) continue;
      ++shape.line_count;
      if (is_indented_frame(line)) {
        ++shape.frame_count;
        continue;
      }
      const ScriptHead head = parse_script_head(line);
      const bool may_be_folded = !head.time_ns && contains(line, ";") &&
                                 is_all_of(trim(line.substr(line.rfind(' ') + 1)), "0123456789.");
      shape.folded_count += may_be_folded ? 1 : 0;
      // Without a time, prose could pass for an id and an event.
      const bool has_plain_rest = trim(head.rest).empty() || contains(head.event_name, ":") ||
                                  !instruction_in(head.rest).empty();
      shape.certain_count +=
          head.is_certain && !may_be_folded && (head.time_ns || has_plain_rest) ? 1 : 0;
      shape.tid_count += head.is_certain && head.tid ? 1 : 0;
      shape.aligned_count +=
          starts_with_aligned_name(line) || !instruction_in(line).empty() ? 1 : 0;
    }
  }
  return shape;
}

class ScriptReader {
 public:
  ScriptReader(InputFile& input, Profile& profile)
      : diagnostics_(profile.diagnostics),
        stacks_(profile),
        has_certain_heads_(find_script_shape(input).certain_count != 0),
        lines_(input) {}

  ScriptText read() {
    bool is_cut = false;
    while (const std::optional<std::string_view> line = lines_.next()) {
      // Half of a name or a number would be read as another.
      is_cut = lines_.is_unfinished() && !trim(*line).empty() && !trim(*line).ends_with(')');
      if (!is_cut) read_line(*line);
    }
    if (is_cut) {
      diagnostics_.note(
          "Warning: the last line has no line end, so the file may be cut short. That line is left "
          "out.",
          BlindSpot::kUnfinished);
    }
    end_sample(is_cut && stacks_.has_frames() && !has_own_instruction_);
    return std::move(text_);
  }

 private:
  void read_line(std::string_view line) {
    if (line.starts_with('\t') && add_frame(line)) return;
    if (trim(line).empty()) return end_sample();
    if (is_header_line(line)) {
      if (text_.header.size() < kMostHeaderLines) text_.header.emplace_back(trim(line.substr(1)));
      return;
    }
    if (const auto source = stacks_.has_frames() ? parse_script_source_line(line) : std::nullopt) {
      return stacks_.add_source_line(*source);
    }
    // What -F +insn, +iregs and +srccode print after a callchain.
    if (starts_with_any(line, {" ilen:", " insn:", " ABI:", "|"})) return end_sample();
    const ScriptHead head = parse_script_head(line);
    if (head.is_certain && (head.time_ns || !text_.has_times)) return start_sample(head);
    if (is_terminal_line(line)) return note_terminal_line(line, diagnostics_);
    if (!has_certain_heads_) return start_sample(head);
    // An editor or a web page may have replaced the tab.
    if (sample_ && !has_own_instruction_ && add_frame(line)) return;
    if (sample_ || !text_.records.empty()) diagnostics_.count(Damage::kBadLines);
  }

  bool add_frame(std::string_view line) {
    if (std::exchange(has_own_instruction_, false)) stacks_.clear();
    if (!stacks_.add_frame(line)) return false;
    if (!sample_ && has_certain_heads_) {
      stacks_.clear();  // its start is missing, as after `tail`
      return true;
    }
    if (!sample_) sample_ = {.event_name = event_named("")};
    sample_->has_callers = true;
    return true;
  }

  // Lines in a row mostly have the same names.
  static StringId intern_name(std::string_view name, StringTable& table, StringId& last) {
    if (!last || table[last] != name) last = table.intern(name);
    return last;
  }

  StringId event_named(std::string_view name) {
    if (text_.event_names.size() > kMostScriptEvents) {
      fail("it has more events than the limit of {}", kMostScriptEvents);
    }
    return intern_name(name, text_.event_names, last_event_name_);
  }

  void start_sample(const ScriptHead& head) {
    end_sample();
    text_.has_times |= head.time_ns.has_value();
    text_.has_tids |= head.tid.has_value();
    text_.has_pids |= head.pid.has_value();
    const int32_t cpu = head.cpu.value_or(kUnknownCpu);
    sample_ = {.time_ns = head.time_ns.value_or(0),
               .period = head.period.value_or(0),
               .pid = head.pid.value_or(kUnknownTask),
               .tid = head.tid.value_or(kUnknownTask),
               .cpu = static_cast<uint32_t>(cpu) < kMostTracedCpus ? cpu : kUnknownCpu,
               .task_name = intern_name(head.task_name, text_.texts, last_task_name_)};
    const std::string_view rest = trim(head.rest);
    if (rest.starts_with("PERF_RECORD_")) {
      if (!rest.starts_with("PERF_RECORD_MMAP")) sample_->fields = text_.texts.intern(rest);
      return;
    }
    sample_->event_name = event_named(head.event_name);
    if (rest.empty()) return;
    const std::string_view instruction = instruction_in(head.rest);
    has_own_instruction_ = !instruction.empty() && stacks_.add_frame(instruction);
    if (tracepoint_named(head.event_name.substr(head.event_name.find(':') + 1))) {
      sample_->fields = text_.texts.intern(trim(head.rest.substr(
          0, instruction.empty() ? head.rest.size() : instruction.data() - head.rest.data())));
    }
  }

  void end_sample(bool is_cut = false) {
    has_own_instruction_ = false;
    if (!sample_) return;
    sample_->stack = stacks_.take_stack(is_cut);
    const bool shows_something = has_certain_heads_ || sample_->stack || sample_->has_callers ||
                                 sample_->tid != kUnknownTask || sample_->period != 0;
    if (shows_something && (sample_->event_name || sample_->fields)) {
      text_.records.push_back(*sample_);
    }
    sample_.reset();
  }

  Diagnostics& diagnostics_;
  ScriptStacks stacks_;
  const bool has_certain_heads_;
  LineReader lines_;
  ScriptText text_;
  std::optional<ScriptText::Record> sample_;
  bool has_own_instruction_ = false;  // on its first line
  StringId last_task_name_;
  StringId last_event_name_;
};

}  // namespace

bool looks_like_perf_script(InputFile& input) { return find_script_shape(input).is_of_script(); }

bool has_ids_of_perf_script(InputFile& input) {
  const ScriptShape shape = find_script_shape(input);
  return shape.tid_count * 2 > shape.certain_count;
}

ScriptText read_script_text(InputFile& input, Profile& profile) {
  return ScriptReader(input, profile).read();
}

}  // namespace sonde
