#pragma once

#include "base/writer.h"
#include "model/profile.h"

// A recording in progress, as lines of JSON. Each line after the first has what changed since the
// line before, so a file that is cut anywhere still holds all but its last moments. Its addresses
// have no names yet. docs/profile-format.md describes it.

namespace sonde {

inline constexpr std::string_view kPartialFileStart = R"({"sondePartial":)";

class PartialWriter {
 public:
  // The first call writes the first line too.
  void write_changes(const Profile& profile, Writer& out);

 private:
  struct WrittenProcess {
    size_t hash = 0;
    size_t memory = 0;
  };
  struct WrittenThread {
    size_t hash = 0;
    size_t samples = 0;
    size_t spans = 0;
    size_t markers = 0;
    size_t holders = 0;
  };

  bool has_started_ = false;
  size_t strings_ = 0;
  size_t modules_ = 0;
  size_t functions_ = 0;
  size_t frames_ = 0;
  size_t stacks_ = 0;
  std::vector<WrittenProcess> processes_;
  std::vector<WrittenThread> threads_;
};

// Throws if a line other than the last is damaged.
Profile read_partial_file(std::string_view text);

}  // namespace sonde
