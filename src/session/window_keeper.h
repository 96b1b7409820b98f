#pragma once

#include "session/dated_files.h"
#include "session/event_schedule.h"
#include "session/observer.h"
#include "session/options.h"
#include "session/window_cutter.h"

namespace sonde {

// What becomes of a recording that is left on. It is cut into *pieces*, which are joined into the
// windows of --every, and into the last seconds for --keep-last, --save-when and `sonde top`.
class WindowKeeper {
 public:
  WindowKeeper(const RecordOptions& options, Observer& observer);

  WindowCutter::Plan plan();

  struct Result {
    Profile last;               // seconds, or else window
    std::string dated_pattern;  // of the files of --every; empty if there are none
    int64_t dated_count = 0;
    std::string failure;  // empty if all was saved
  };
  // Call once the cutter has finished.
  Result finish();

 private:
  // What was found, and when by the time since the start.
  struct Finding {
    const SaveCondition* condition = nullptr;
    Excess excess;
  };

  int64_t piece_ns(int64_t elapsed_ns) const;
  void take(Profile piece, bool is_last);
  void close_window();
  void keep_last(Profile piece, bool is_last);
  void save_event(Profile& last);
  // A failure is noted and counted, and the recording goes on.
  void try_saving(const std::function<void()>& save);

  const RecordOptions& options_;
  const WindowOptions& windows_;
  Observer& observer_;
  const int64_t kept_ns_;
  const DatedFiles window_files_;
  const DatedFiles event_files_;
  std::optional<Pusher> pusher_;

  int64_t elapsed_ns_ = 0;
  int64_t window_end_ns_ = 0;
  std::deque<Profile> window_pieces_;
  std::deque<Profile> last_pieces_;
  int64_t last_pieces_ns_ = 0;
  int64_t next_rewrite_ns_ = 0;
  EventSchedule events_;
  std::optional<Finding> first_finding_;
  Result result_;
  int64_t failure_count_ = 0;
  std::string last_error_;
  bool is_failing_ = false;
};

}  // namespace sonde
