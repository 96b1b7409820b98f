#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "serve/connection.h"

namespace sonde {

// Accepts connections, and holds them all on one thread until each has sent its request line and
// headers. Anyone can connect, token or not, so until then a client gets no more than a descriptor
// and a bounded buffer, and loses even those to a newer one when there are too many.
class Acceptor {
 public:
  explicit Acceptor(int listening_fd);

  // Waits for a connection whose head is complete. Null once stopped. The Acceptor must outlive it.
  std::shared_ptr<Connection> next_request();
  // From any thread. It also ends the waits of the connections that were handed out.
  void stop();

 private:
  // False once stopped.
  bool wait_and_read();
  void read_head(std::shared_ptr<Connection>& connection);
  void accept_one();
  bool is_full() const;

  int listening_fd_;
  size_t most_connections_;
  UniqueFd stop_event_;
  std::deque<std::shared_ptr<Connection>> incomplete_;  // oldest first
  std::deque<std::shared_ptr<Connection>> complete_;
  std::vector<std::weak_ptr<Connection>> handed_out_;
  bool is_out_of_resources_ = false;
};

}  // namespace sonde
