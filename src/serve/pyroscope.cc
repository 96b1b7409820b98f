#include "serve/pyroscope.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <protozero/pbf_writer.hpp>

#include <algorithm>
#include <csignal>
#include <random>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"

namespace sonde {
namespace {

constexpr std::string_view kPushPath = "/push.v1.PusherService/Push";
constexpr int kTimeoutSeconds = 10;

bool is_header_text(std::string_view text) {
  return std::ranges::all_of(text, absl::ascii_isprint);
}

std::string random_uuid() {
  return fmt::format("{}-{}-4{}-8{}-{}", random_hex(4), random_hex(2), random_hex(2).substr(1),
                     random_hex(2).substr(1), random_hex(6));
}

// A PushRequest of one series, with one sample.
std::string encode_push(const std::map<std::string, std::string>& labels,
                        const std::string& pprof) {
  std::string request;
  protozero::pbf_writer whole(request);
  {
    protozero::pbf_writer series(whole, 1);
    for (const auto& [name, value] : labels) {
      protozero::pbf_writer label(series, 1);
      label.add_string(1, name);
      label.add_string(2, value);
    }
    protozero::pbf_writer sample(series, 2);
    sample.add_bytes(1, pprof);
    sample.add_string(2, random_uuid());
  }
  return request;
}

double random_jitter() {
  std::random_device device;
  return std::uniform_real_distribution<double>()(device);
}

}  // namespace

void PushTarget::set_url(std::string_view text) {
  if (contains(text, "@")) {
    fail(
        "the URL holds credentials, which `ps` shows to all. Put them in SONDE_PUSH_CREDENTIALS, "
        "or "
        "in the file of --push-credentials");
  }
  std::string_view rest = text;
  const std::string_view scheme = take_until(rest, ':');
  std::string_view host = rest.starts_with("//") ? rest.substr(2, rest.find('/', 2) - 2) : "";
  bool has_good_port = true;
  if (const size_t colon = host.rfind(':');
      colon != std::string_view::npos && !host.ends_with(']')) {
    has_good_port = parse_integer<uint16_t>(host.substr(colon + 1)) > 0;
    host = host.substr(0, colon);
  }
  if ((scheme != "http" && scheme != "https") || host.empty() || !has_good_port ||
      (contains(host, ":") && !host.starts_with('[')) || !is_header_text(text) ||
      text.find_first_of(" ?#") != std::string_view::npos) {
    fail("it is not a URL such as http://HOST:4040 or https://HOST/PREFIX, with no query");
  }
  while (text.ends_with('/')) text.remove_suffix(1);
  url_ = fmt::format("{}{}", text, text.ends_with(kPushPath) ? "" : kPushPath);
}

void PushTarget::set_tenant(std::string_view text) {
  if (text.empty() || !is_header_text(text)) fail("a tenant has only printable ASCII characters");
  headers_.emplace_back("X-Scope-OrgID", text);
}

void PushTarget::set_credentials(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  text = trim(text);
  const bool is_token = text.starts_with("Bearer ") || !contains(text, ":");
  if (text.starts_with("Bearer ")) text.remove_prefix(7);
  if (text.empty() || (is_token ? !is_header_text(text) : contains(text, "\n"))) {
    fail("the credentials are not one line of USER:PASSWORD, or of a token");
  }
  secrets_ = {is_token ? std::string(text) : absl::Base64Escape(std::string(text)),
              std::string(is_token ? text : text.substr(text.find(':') + 1))};
  headers_.emplace_back("Authorization", (is_token ? "Bearer " : "Basic ") + secrets_[0]);
}

void PushTarget::add_label(std::string_view text) {
  // The store takes 30. We add the name, the service, the host and the process, and it some more.
  constexpr size_t kMostLabels = 20;
  constexpr size_t kLongestName = 1024;
  constexpr size_t kLongestValue = 2048;
  const std::string name(take_until(text, '='));
  const auto is_word_letter = [](char letter) {
    return absl::ascii_isalnum(letter) || letter == '_';
  };
  if (name.empty() || absl::ascii_isdigit(name[0]) || name.starts_with("__") ||
      name.size() > kLongestName || !std::ranges::all_of(name, is_word_letter)) {
    fail(
        "\"{}\" is no name of a label, which has letters, digits and _, and starts with neither a "
        "digit nor __",
        printable(name));
  }
  if (text.empty() || text.size() > kLongestValue || repair_utf8(text) != text) {
    fail("write {}=VALUE, with 1 to {} bytes of UTF-8", name, kLongestValue);
  }
  if (!labels_.emplace(name, text).second) fail("the label {} is given twice", name);
  if (labels_.size() > kMostLabels) fail("there is room for {} labels", kMostLabels);
}

Pusher::Pusher(PushTarget target, const std::function<void(const std::string&)>& note)
    : target_(std::move(target)),
      poster_(target_.url_, target_.headers_, kTimeoutSeconds),
      spool_(note, random_jitter()) {}

void Pusher::push(const std::string& pprof, std::string_view service, std::string_view host,
                  int64_t start_clock_ns) {
  constexpr int64_t kOldestTakenNs = 59 * 60 * kNsPerSecond;
  std::map<std::string, std::string> labels = target_.labels_;
  labels.emplace("__name__", "process_cpu");
  labels.emplace("service_name", service.empty() ? "unnamed" : repair_utf8(service));
  if (!host.empty()) labels.emplace("host", repair_utf8(host));
  const std::lock_guard lock(mutex_);
  spool_.add(encode_push(labels, pprof), start_clock_ns + kOldestTakenNs);
  if (!thread_.joinable()) thread_ = std::thread(&Pusher::work, this);
  changed_.notify_all();
}

void Pusher::work() {
  sigset_t broken_pipe{};
  sigaddset(&broken_pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &broken_pipe, nullptr);
  std::unique_lock lock(mutex_);
  while (!is_over_) {
    const int64_t now_ns = monotonic_now_ns();
    const PushSpool::Body body = spool_.next_due(now_ns);
    if (!body) {
      spool_.is_empty()
          ? changed_.wait(lock)
          : void(changed_.wait_for(lock, std::chrono::nanoseconds(spool_.next_try_ns() - now_ns)));
      continue;
    }
    is_posting_ = true;
    lock.unlock();
    PostAnswer answer = poster_.post(*body, "application/proto");
    // A proxy may quote the request in its error.
    for (const std::string& secret : target_.secrets_) {
      absl::StrReplaceAll({{secret, "<omitted>"}}, &answer.text);
    }
    lock.lock();
    is_posting_ = false;
    if (!is_over_) spool_.on_answer(body, answer, monotonic_now_ns());
    changed_.notify_all();
  }
}

size_t Pusher::finish() {
  constexpr std::chrono::seconds kLongestWait(3);
  std::unique_lock lock(mutex_);
  spool_.skip_back_off();
  changed_.notify_all();
  changed_.wait_for(lock, kLongestWait, [&] { return spool_.is_empty(); });
  lock.unlock();
  stop();
  return spool_.unsent_count();
}

void Pusher::stop() {
  std::unique_lock lock(mutex_);
  is_over_ = true;
  changed_.notify_all();
  // It may not have connected yet.
  while (is_posting_) {
    poster_.interrupt();
    changed_.wait_for(lock, std::chrono::milliseconds(20));
  }
  lock.unlock();
  if (thread_.joinable()) thread_.join();
}

}  // namespace sonde
