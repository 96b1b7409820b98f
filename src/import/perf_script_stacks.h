#pragma once

#include "import/code_builder.h"
#include "import/perf_script_line.h"

namespace sonde {

// Makes stacks of the frames that `perf script` prints, innermost first.
class ScriptStacks {
 public:
  explicit ScriptStacks(Profile& profile) : profile_(profile), code_(profile) {}

  // Returns false if it is no frame.
  bool add_frame(std::string_view line);
  // To the latest frame.
  void add_source_line(const ScriptSourceLine& source);
  bool has_frames() const { return !entries_.empty(); }
  void clear() { entries_.clear(); }
  // Of the frames since the last call.
  StackId take_stack(bool is_cut);

 private:
  struct Entry {
    FrameId frame;  // none for the address 0, which ends some chains
    bool is_inlined = false;

    bool operator==(const Entry&) const = default;
  };

  struct KnownLine {
    std::string_view text;
    Entry entry;
    uint32_t next_line = 0;  // the one that last followed it
  };

  Entry make_entry(const ScriptFrame& frame);

  Profile& profile_;
  CodeBuilder code_;
  StringTable texts_;
  std::vector<KnownLine> known_lines_;  // in the order of `texts_`
  uint32_t last_line_ = 0;
  std::vector<Entry> entries_;
  std::vector<std::pair<Entry, StackId>> last_stack_;  // outermost first
};

}  // namespace sonde
