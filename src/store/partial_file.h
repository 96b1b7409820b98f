#pragma once

#include <array>

#include "base/writer.h"
#include "model/profile.h"

// A recording in progress, as lines of JSON. Each line after the first is a segment: what is new
// since the line before. So a file that is cut anywhere still holds all but its last moments.
// docs/profile-format.md describes it.

namespace sonde {

inline constexpr std::string_view kPartialFileStart = R"({"sondePartial":)";
inline constexpr int kPartialFormatVersion = 2;

class PartialWriter {
 public:
  // The first call writes the first line too. Between two calls, tables may only have grown, apart
  // from their open rows.
  void write_segment(const Profile& profile, Writer& out);

  // How much of the profile, or of one task, earlier segments have.
  struct Progress {
    std::array<size_t, 5> row_counts{};  // of its tables, in the order of its description
    size_t hash = 0;
    int64_t last_sealed_point_ns = -1;  // of a process's memory
  };

 private:
  bool has_started_ = false;
  size_t string_count_ = 0;
  Progress code_;
  std::array<std::vector<Progress>, 2> tasks_;  // processes and threads
};

// The profile as it was when the last whole line was written. Throws if any such line is damaged.
Profile read_segments(std::string_view text);

// The same with a note that it is unfinished, and with each thread's last state ended.
Profile read_partial_file(std::string_view text);

}  // namespace sonde
