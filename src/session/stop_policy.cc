#include "session/stop_policy.h"

namespace sonde {
namespace {

// What any other signal means is up to the program: the recording goes on until the program ends.
bool asks_for_end(const ReceivedSignal& received) {
  const int number = received.number;
  return received.would_end_us &&
         (number == SIGTERM || number == SIGHUP || number == SIGINT || number == SIGQUIT);
}

}  // namespace

void StopPolicy::on_signal(const ReceivedSignal& received, bool program_ignores_it,
                           int64_t now_ns) {
  if (received.is_own_cpu_limit()) {
    reached_own_cpu_limit_ = true;
    save_at_ns_ = std::min(save_at_ns_, now_ns);  // SIGKILL follows at the hard limit
  }
  if (!asks_for_end(received)) return;
  signal_ = received.number;
  if (received.is_keystroke()) {
    if (last_keystroke_ns_ && now_ns - *last_keystroke_ns_ < kDoubleKeystrokeNs) {
      insisted_at_ns_ = std::min(insisted_at_ns_, now_ns + kGraceAfterKeystrokesNs);
    }
    last_keystroke_ns_ = now_ns;
    return;
  }
  save_at_ns_ = std::min(save_at_ns_, now_ns + kGraceNs);
  if (received.number == SIGTERM) has_had_sigterm_ = true;
  (program_ignores_it ? was_ignored_ : was_heeded_) = true;
}

}  // namespace sonde
