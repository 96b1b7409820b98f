#include "os/signal_matcher.h"

#include <algorithm>

namespace sonde {
namespace {

// The kernel keeps one pending signal of each number, except for the real-time ones.
bool merges_when_pending(const ReceivedSignal& signal) { return signal.number < SIGRTMIN; }

}  // namespace

void SignalMatcher::add(const SignalRound& round, int64_t now_ns) {
  for (const ReceivedSignal& signal : round.own) {
    held_.push_back({signal, now_ns, round.program_is_in_group, signal.is_keystroke()});
  }
  for (const ReceivedSignal& signal : round.in_group) {
    unmatched_.push_back({signal, now_ns, &Held::seen_in_group});
  }
  for (const ReceivedSignal& signal : round.outside_group) {
    unmatched_.push_back({signal, now_ns, &Held::seen_outside_group});
  }
  std::erase_if(unmatched_, [&](const Report& report) { return match(report); });
}

bool SignalMatcher::match(const Report& report) {
  const auto is_alike = [&](const Held& held) {
    return held.signal.number == report.signal.number && held.signal.value == report.signal.value;
  };
  const auto is_open = [&](const Held& held) { return is_alike(held) && !(held.*report.seen); };
  const auto latest = std::find_if(held_.rbegin(), held_.rend(), is_open);
  if (latest == held_.rend()) {
    // Of a burst, the witness can read several where we read one.
    return merges_when_pending(report.signal) && std::ranges::any_of(held_, [&](const Held& held) {
             return is_alike(held) && held.time_ns == report.time_ns;
           });
  }
  (*latest).*report.seen = true;
  if (merges_when_pending(report.signal)) {
    // As with `timeout`: in the program, the signal to it alone would still have been pending.
    std::erase_if(held_, [&](const Held& held) {
      return is_alike(held) && held.signal.sender_pid == report.signal.sender_pid &&
             !held.seen_in_group && !held.seen_outside_group;
    });
  }
  return true;
}

std::vector<SignalMatcher::Missed> SignalMatcher::take_missed(int64_t now_ns) {
  const auto is_due = [&](const auto& entry) { return now_ns >= entry.time_ns + kWindowNs; };
  std::erase_if(unmatched_, is_due);
  std::vector<Missed> missed;
  for (; !held_.empty() && is_due(held_.front()); held_.pop_front()) {
    const Held& held = held_.front();
    if (held.seen_outside_group || (held.seen_in_group && held.program_was_in_group)) continue;
    missed.push_back({held.signal, held.seen_in_group});
  }
  return missed;
}

int64_t SignalMatcher::next_deadline_ns() const {
  return std::min(held_.empty() ? INT64_MAX : held_.front().time_ns + kWindowNs,
                  unmatched_.empty() ? INT64_MAX : unmatched_.front().time_ns + kWindowNs);
}

}  // namespace sonde
