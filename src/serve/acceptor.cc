#include "serve/acceptor.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>

#include "base/error.h"

namespace sonde {
namespace {

constexpr rlim_t kMostConnections = 256;
// Nothing wakes us when a worker closes its connection.
constexpr int kPauseWhenFullMs = 5;
constexpr std::string_view kHeadTooLarge =
    "HTTP/1.1 431 Request Header Fields Too Large\r\n"
    "Connection: close\r\nContent-Length: 0\r\n\r\n";

// The other half of the descriptors is for the binaries and sources that answers need.
size_t connection_limit() {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_NOFILE, &limit);
  return std::min(kMostConnections, limit.rlim_cur / 2);
}

}  // namespace

Acceptor::Acceptor(int listening_fd)
    : listening_fd_(listening_fd),
      most_connections_(connection_limit()),
      stop_event_(eventfd(0, EFD_CLOEXEC)) {
  // A client that finds the backlog full tries again only after a second.
  if (!stop_event_ || listen(listening_fd, SOMAXCONN) != 0 ||
      fcntl(listening_fd, F_SETFL, O_NONBLOCK) != 0) {
    fail("cannot accept connections: {}", errno_text());
  }
}

void Acceptor::stop() { eventfd_write(stop_event_.get(), 1); }

std::shared_ptr<Connection> Acceptor::next_request() {
  while (complete_.empty()) {
    if (!wait_and_read()) return nullptr;
  }
  std::shared_ptr<Connection> connection = std::move(complete_.front());
  complete_.pop_front();
  handed_out_.push_back(connection);
  return connection;
}

bool Acceptor::is_full() const {
  return incomplete_.size() + complete_.size() + handed_out_.size() >= most_connections_;
}

bool Acceptor::wait_and_read() {
  std::erase_if(handed_out_, [](const auto& connection) { return connection.expired(); });
  const bool is_short_of_room = std::exchange(is_out_of_resources_, false) || is_full();
  const bool pauses = is_short_of_room && incomplete_.empty();
  std::vector<pollfd> watched{{stop_event_.get(), POLLIN}, {pauses ? -1 : listening_fd_, POLLIN}};
  const size_t first_client = watched.size();
  for (const auto& connection : incomplete_) watched.push_back({connection->fd(), POLLIN});
  poll(watched.data(), watched.size(), pauses ? kPauseWhenFullMs : -1);
  if (watched[0].revents != 0) return false;

  for (size_t index = 0; index < incomplete_.size(); ++index) {
    if (watched[first_client + index].revents != 0) read_head(incomplete_[index]);
  }
  std::erase(incomplete_, nullptr);
  // One at a time, so a client is read many times before it is the oldest and is dropped.
  if (watched[1].revents != 0) accept_one();
  return true;
}

// Leaves `connection` null unless more is to come.
void Acceptor::read_head(std::shared_ptr<Connection>& connection) {
  switch (connection->read_head()) {
    case Connection::Head::kIncomplete: return;
    case Connection::Head::kComplete: complete_.push_back(connection); break;
    case Connection::Head::kTooLarge: connection->write(kHeadTooLarge); break;
    case Connection::Head::kBrokenOff: break;
  }
  connection = nullptr;
}

void Acceptor::accept_one() {
  std::erase_if(handed_out_, [](const auto& connection) { return connection.expired(); });
  if (is_full()) {
    if (incomplete_.empty()) return;
    incomplete_.pop_front();
  }
  UniqueFd socket(accept4(listening_fd_, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (socket) {
    incomplete_.push_back(std::make_shared<Connection>(std::move(socket), stop_event_.get()));
  } else if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
    is_out_of_resources_ = incomplete_.empty();
    if (!incomplete_.empty()) incomplete_.pop_front();
  }
}

}  // namespace sonde
