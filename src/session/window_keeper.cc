#include "session/window_keeper.h"

#include "analysis/window_joining.h"
#include "base/clock.h"
#include "base/text.h"
#include "export/pprof_writer.h"
#include "report/units.h"
#include "store/firefox_writer.h"

namespace sonde {
namespace {

constexpr size_t kUsualEventFiles = 10;
constexpr int64_t kMostPieces = 30;

// It stays the same when the service is restarted, which a pid does not.
std::string service_name_of(const RecordOptions& options, const Profile& window) {
  if (!options.making.profile_name.empty()) return options.making.profile_name;
  if (options.sampling.is_whole_system) return "system";
  return window.recording.name.substr(0, window.recording.name.find(" (pid "));
}

}  // namespace

WindowKeeper::WindowKeeper(const RecordOptions& options, Observer& observer)
    : options_(options),
      windows_(options.windows),
      observer_(observer),
      kept_ns_(windows_.kept_ns()),
      window_files_(options.making.output_path, "", windows_.most_files),
      event_files_(options.making.output_path, "event-",
                   std::max<size_t>(windows_.most_files.value_or(kUsualEventFiles), 1)),
      window_end_ns_(windows_.every_ns.value_or(0)),
      events_(kept_ns_) {
  if (!windows_.push.has_url()) return;
  pusher_.emplace(windows_.push, [&observer](const std::string& text) { observer.on_note(text); });
}

// The first are short, so that there is soon something to read. None crosses the end of a window.
int64_t WindowKeeper::piece_ns(int64_t elapsed_ns) const {
  const int64_t until_window_ns =
      windows_.every_ns ? *windows_.every_ns - elapsed_ns % *windows_.every_ns : INT64_MAX;
  if (!windows_.keeps_last()) return until_window_ns;
  const int64_t usual_ns = std::max(std::min(kept_ns_ / 4, kNsPerSecond), kept_ns_ / kMostPieces);
  return std::min({usual_ns, std::max(elapsed_ns, kNsPerSecond / 2), until_window_ns});
}

WindowCutter::Plan WindowKeeper::plan() {
  // A window of --every is as detailed as any recording. The last seconds are joined again and
  // again.
  const int64_t piece_count = windows_.keeps_last() ? kept_ns_ / piece_ns(kept_ns_) + 1 : 1;
  return {std::bind_front(&WindowKeeper::piece_ns, this),
          SpanBudget::kUsualCount / static_cast<size_t>(std::min(piece_count, kMostPieces)),
          std::bind_front(&WindowKeeper::take, this)};
}

void WindowKeeper::try_saving(const std::function<void()>& save) {
  try {
    save();
    if (std::exchange(is_failing_, false)) observer_.on_note("saving works again.");
  } catch (const Error& error) {
    ++failure_count_;
    last_error_ = error.what();
    if (!std::exchange(is_failing_, true)) {
      observer_.on_note(fmt::format("{}. The recording goes on.", last_error_));
    }
  }
}

void WindowKeeper::take(Profile piece, bool is_last) {
  if (!options_.making.profile_name.empty()) piece.recording.name = options_.making.profile_name;
  elapsed_ns_ += piece.recording.duration_ns;
  if (windows_.every_ns) {
    window_pieces_.push_back(windows_.keeps_last() ? piece : std::exchange(piece, {}));
    if (elapsed_ns_ >= window_end_ns_ || is_last) close_window();
  }
  if (windows_.keeps_last()) keep_last(std::move(piece), is_last);
}

void WindowKeeper::close_window() {
  window_end_ns_ = (elapsed_ns_ / *windows_.every_ns + 1) * *windows_.every_ns;
  Profile window = join_windows(std::exchange(window_pieces_, {}));
  if (windows_.most_files != 0) {
    try_saving([&] {
      window_files_.save(window, window.recording.start_unix_ms);
      ++result_.dated_count;
    });
  }
  if (pusher_) {
    for (const std::string& part :
         write_pprof_parts(window, Pusher::kMostSamples, Pusher::kMostProfileBytes)) {
      pusher_->push(part, service_name_of(options_, window), window.recording.host,
                    window.recording.start_clock_ns);
    }
  }
  // The last may be over in a moment, and so have nothing to summarize.
  if (window.recording.duration_ns * 2 >= result_.last.recording.duration_ns) {
    result_.last = std::move(window);
  }
}

void WindowKeeper::keep_last(Profile piece, bool is_last) {
  constexpr int64_t kTimePerSavingTime = 30;
  last_pieces_ns_ += piece.recording.duration_ns;
  last_pieces_.push_back(std::move(piece));
  while (last_pieces_ns_ - last_pieces_.front().recording.duration_ns >= kept_ns_) {
    last_pieces_ns_ -= last_pieces_.front().recording.duration_ns;
    last_pieces_.pop_front();
  }
  const bool rewrites = windows_.keep_last_ns && !windows_.show && elapsed_ns_ >= next_rewrite_ns_;
  if (!rewrites && !is_last && !windows_.show && windows_.conditions.empty()) return;
  const int64_t start_cpu_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);
  Profile last = join_windows(last_pieces_);
  if (windows_.show && !is_last) windows_.show(last);
  if (rewrites && !is_last) {
    try_saving([&] { save_profile(last, options_.making.output_path); });
    const int64_t cost_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns;
    next_rewrite_ns_ = elapsed_ns_ + std::min(cost_ns * kTimePerSavingTime, kept_ns_ / 4);
  }
  for (const SaveCondition& condition : windows_.conditions) {
    std::optional<Excess> excess =
        first_finding_ ? std::nullopt : find_new_excess(condition, last, last_pieces_.back());
    if (!excess) continue;
    excess->time_ns += elapsed_ns_ - last_pieces_ns_;
    first_finding_ = {&condition, *excess};
    events_.on_event(elapsed_ns_);
  }
  if (events_.takes_due(elapsed_ns_, is_last)) save_event(last);
  if (is_last) result_.last = std::move(last);
}

void WindowKeeper::save_event(Profile& last) {
  const auto [condition, excess] = *std::exchange(first_finding_, std::nullopt);
  const int64_t at_ns = excess.time_ns - (elapsed_ns_ - last_pieces_ns_);
  const std::string reason =
      fmt::format("{}: {} had {} {}", condition->text, printable(excess.task_name),
                  condition->figure == SaveCondition::Figure::kRss ? format_bytes(excess.size)
                                                                   : format_duration(excess.size),
                  at_ns < 0 ? "from before its start"
                            : fmt::format("at {:.3f} s", double(at_ns) / kNsPerSecond));
  // The first ones all start with the recording.
  const int64_t end_unix_ms = last.recording.start_unix_ms + last.recording.duration_ns / kNsPerMs;
  const Diagnostics without_reason = last.diagnostics;
  last.diagnostics.note(fmt::format("Saved for {}.", reason));
  try_saving([&] {
    observer_.on_note(
        fmt::format("saved {} for {}.", event_files_.save(last, end_unix_ms), reason));
  });
  last.diagnostics = without_reason;
}

WindowKeeper::Result WindowKeeper::finish() {
  if (const auto count = static_cast<int64_t>(pusher_ ? pusher_->finish() : 0)) {
    const std::string loss =
        fmt::format("{} never reached the store", format_counted(count, "profile"));
    // Without files, they are gone.
    windows_.most_files == 0 ? void(result_.failure = loss) : observer_.on_note(loss + ".");
  }
  if (result_.dated_count != 0) result_.dated_pattern = window_files_.pattern();
  if (failure_count_ != 0) {
    result_.failure = fmt::format("{} could not be saved: {}",
                                  format_counted(failure_count_, "profile"), last_error_);
  }
  return std::move(result_);
}

}  // namespace sonde
