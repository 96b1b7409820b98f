#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "serve/push_spool.h"

namespace sonde {

// Where windows are pushed to. Each setter throws if its text cannot work, and no message shows a
// secret.
class PushTarget {
 public:
  void set_url(std::string_view text);
  void set_tenant(std::string_view text);
  // "USER:PASSWORD", or else a token.
  void set_credentials(std::string_view text);
  // "NAME=value".
  void add_label(std::string_view text);

  bool has_url() const { return !url_.empty(); }

 private:
  friend class Pusher;

  std::string url_;
  HttpPoster::Headers headers_;
  std::vector<std::string> secrets_;
  std::map<std::string, std::string> labels_;
};

// Sends profiles to Pyroscope from a thread of its own, so that no caller ever waits for the store.
class Pusher {
 public:
  // The store's defaults. The size is that of its burst, which is below that for one profile.
  static constexpr size_t kMostSamples = 16'000;
  static constexpr size_t kMostProfileBytes = 1'500'000;

  Pusher(PushTarget target, const std::function<void(const std::string&)>& note);
  Pusher(const Pusher&) = delete;
  ~Pusher() { stop(); }

  // The service and the host are labels, unless the target has its own.
  void push(const std::string& pprof, std::string_view service, std::string_view host,
            int64_t start_clock_ns);
  // Tries for a few seconds to send the rest. Returns how many profiles the store never took.
  size_t finish();

 private:
  void work();
  void stop();

  PushTarget target_;
  HttpPoster poster_;
  std::mutex mutex_;
  std::condition_variable changed_;
  PushSpool spool_;
  bool is_posting_ = false;
  bool is_over_ = false;
  std::thread thread_;
};

}  // namespace sonde
