#include "serve/connection.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>

namespace sonde {
namespace {

// A browser sends the cookies of every server on localhost, whatever its port.
constexpr size_t kLargestHeadBytes = 64 * kKiB;
constexpr int kStallTimeoutMs = 5000;
// An empty line.
constexpr std::string_view kEndOfHead = "\n\r\n";

}  // namespace

Connection::Head Connection::read_head() {
  std::array<char, 4 * kKiB> chunk{};
  while (read_ahead_.size() < kLargestHeadBytes) {
    const size_t old_size = read_ahead_.size();
    const size_t wanted = std::min(chunk.size(), kLargestHeadBytes - old_size);
    const ssize_t count = recv(fd(), chunk.data(), wanted, 0);
    if (count < 0 && errno == EAGAIN) return Head::kIncomplete;
    if (count <= 0) return Head::kBrokenOff;
    read_ahead_.append(chunk.data(), count);
    const size_t search_start = old_size - std::min(old_size, kEndOfHead.size());
    if (read_ahead_.find(kEndOfHead, search_start) != std::string::npos) return Head::kComplete;
  }
  return Head::kTooLarge;
}

ssize_t Connection::read(std::span<char> buffer) {
  if (consumed_bytes_ < read_ahead_.size()) {
    const size_t count = read_ahead_.copy(buffer.data(), buffer.size(), consumed_bytes_);
    consumed_bytes_ += count;
    return static_cast<ssize_t>(count);
  }
  while (wait_until_ready(POLLIN)) {
    const ssize_t count = recv(fd(), buffer.data(), buffer.size(), 0);
    if (count >= 0 || errno != EAGAIN) return count;
  }
  return -1;
}

bool Connection::write(std::string_view data) {
  while (!data.empty()) {
    const ssize_t count = send(fd(), data.data(), data.size(), MSG_NOSIGNAL);
    if (count >= 0) {
      data.remove_prefix(count);
    } else if (errno != EAGAIN || !wait_until_ready(POLLOUT)) {
      return false;
    }
  }
  return true;
}

bool Connection::wait_until_ready(short event) const {
  std::array<pollfd, 2> watched{{{fd(), event}, {stop_fd_, POLLIN}}};
  return TEMP_FAILURE_RETRY(poll(watched.data(), watched.size(), kStallTimeoutMs)) > 0 &&
         watched[1].revents == 0;
}

}  // namespace sonde
