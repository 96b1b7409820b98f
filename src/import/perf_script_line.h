#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

// The lines of `perf script`. Its option -F leaves any field out, but keeps their order and widths.

namespace sonde {

// The line that starts a sample:
//   [NAME] [[PID/]TID] [[CPU]] [MODE] [SECONDS:] [PERIOD] [EVENT:] [FIELDS] [ADDRESS SYMBOL (FILE)]
struct ScriptHead {
  std::string_view task_name;
  std::optional<int32_t> pid;
  std::optional<int32_t> tid;
  std::optional<int32_t> cpu;
  std::optional<int64_t> time_ns;
  std::optional<uint64_t> period;
  std::string_view event_name;
  std::string_view rest;
  // It has a time, or an id and an event, as hardly any other text does.
  bool is_certain = false;
};
ScriptHead parse_script_head(std::string_view line);

// The part of `rest` that has the sampled instruction. It is there if no callchain follows.
std::string_view instruction_in(std::string_view rest);

// "ADDRESS [SYMBOL[+0xOFFSET]] [(FILE)]"
struct ScriptFrame {
  uint64_t address = 0;
  std::string_view symbol;  // empty if perf had none
  std::string_view path;
  bool is_inlined = false;  // into the frame that follows
};
std::optional<ScriptFrame> parse_script_frame(std::string_view line);

// The line that `-F +srcline` adds after a frame.
struct ScriptSourceLine {
  std::string_view file;
  uint32_t line = 0;
  bool is_inlined = false;
};
std::optional<ScriptSourceLine> parse_script_source_line(std::string_view line);

}  // namespace sonde
