#pragma once

#include <deque>
#include <functional>
#include <memory>

#include "serve/http.h"

namespace sonde {

// The requests that a store has yet to take, and when to try the next. It sends nothing itself.
class PushSpool {
 public:
  using Body = std::shared_ptr<const std::string>;

  static constexpr size_t kMostBytes = size_t{32} << 20;

  // `note` gets a sentence when things go wrong, and when they are right again. `jitter` is from 0
  // to 1, and keeps the hosts of a fleet from all coming back at once.
  PushSpool(std::function<void(const std::string&)> note, double jitter)
      : note_(std::move(note)), jitter_(jitter) {}

  // The oldest go if there is no room. The store refuses it after `expiry_ns`.
  void add(std::string body, int64_t expiry_ns);
  // Null if there is none, or it is too early.
  Body next_due(int64_t now_ns);
  void on_answer(const Body& body, const PostAnswer& answer, int64_t now_ns);
  // At the end: one more try is worth it, unless the store has asked for a pause.
  void skip_back_off() { next_try_ns_ = asked_until_ns_; }

  bool is_empty() const { return waiting_.empty(); }
  int64_t next_try_ns() const { return next_try_ns_; }
  size_t unsent_count() const { return given_up_count_ + waiting_.size(); }

 private:
  struct Request {
    Body body;
    int64_t expiry_ns = 0;
  };

  void remove_first();
  void note_problem(int status, const std::string& sentence);

  std::function<void(const std::string&)> note_;
  double jitter_;
  std::deque<Request> waiting_;
  size_t waiting_bytes_ = 0;
  size_t given_up_count_ = 0;
  int failure_count_ = 0;  // in a row
  std::optional<int> noted_status_;
  int64_t next_try_ns_ = 0;
  int64_t asked_until_ns_ = 0;
};

}  // namespace sonde
