#include "serve/push_spool.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/clock.h"
#include "base/text.h"

namespace sonde {
namespace {

// The others would fail the same way again.
bool may_be_retried(int status) {
  return status == 0 || status == 408 || status == 429 || status == 500 || status == 502 ||
         status == 503 || status == 504;
}

std::string describe_answer(const PostAnswer& answer) {
  constexpr size_t kMostShownBytes = 300;
  if (answer.status == 0) return answer.text;
  const std::string text = printable(trim(answer.text).substr(0, kMostShownBytes));
  return fmt::format("it answered with status {}{}{}", answer.status, text.empty() ? "" : ": ",
                     text);
}

}  // namespace

void PushSpool::remove_first() {
  waiting_bytes_ -= waiting_.front().body->size();
  waiting_.pop_front();
}

void PushSpool::add(std::string body, int64_t expiry_ns) {
  waiting_bytes_ += body.size();
  waiting_.push_back({std::make_shared<const std::string>(std::move(body)), expiry_ns});
  for (; waiting_bytes_ > kMostBytes; ++given_up_count_) remove_first();
}

PushSpool::Body PushSpool::next_due(int64_t now_ns) {
  for (; !waiting_.empty() && waiting_.front().expiry_ns <= now_ns; ++given_up_count_) {
    remove_first();
  }
  return waiting_.empty() || now_ns < next_try_ns_ ? nullptr : waiting_.front().body;
}

void PushSpool::note_problem(int status, const std::string& sentence) {
  if (std::exchange(noted_status_, status) != status) note_(sentence);
}

void PushSpool::on_answer(const Body& body, const PostAnswer& answer, int64_t now_ns) {
  constexpr double kLongestBackOffSeconds = 60;
  constexpr int64_t kLongestAskedSeconds = 600;
  if (may_be_retried(answer.status)) {
    const double seconds =
        std::min(std::ldexp(0.5, std::min(failure_count_++, 16)), kLongestBackOffSeconds);
    asked_until_ns_ = now_ns + std::clamp<int64_t>(answer.retry_after_seconds.value_or(0), 0,
                                                   kLongestAskedSeconds) *
                                   kNsPerSecond;
    next_try_ns_ = std::max<int64_t>(now_ns + std::llround(seconds * (1 + jitter_) * kNsPerSecond),
                                     asked_until_ns_);
    return note_problem(answer.status, fmt::format("cannot push yet, and will try again: {}.",
                                                   describe_answer(answer)));
  }
  failure_count_ = 0;
  const bool is_taken = answer.status / 100 == 2;
  // It may have made room for newer ones meanwhile, and then is counted as given up.
  if (!waiting_.empty() && waiting_.front().body == body) {
    remove_first();
    ++given_up_count_;
  }
  if (!is_taken) {
    return note_problem(answer.status,
                        fmt::format("the store refused a window: {}.", describe_answer(answer)));
  }
  --given_up_count_;
  if (std::exchange(noted_status_, std::nullopt)) note_("pushing works again.");
}

}  // namespace sonde
