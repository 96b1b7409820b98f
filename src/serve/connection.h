#pragma once

#include <sys/types.h>

#include <span>
#include <string>

#include "base/file.h"

namespace sonde {

// A client's socket, and what has been read from it ahead of the parser.
class Connection {
 public:
  enum class Head : uint8_t { kIncomplete, kComplete, kTooLarge, kBrokenOff };

  // `socket` is non-blocking. Once `stop_fd` is readable, nothing here waits any more.
  Connection(UniqueFd socket, int stop_fd) : socket_(std::move(socket)), stop_fd_(stop_fd) {}

  int fd() const { return socket_.get(); }

  // Reads what has come of the request line and the headers. Never waits.
  Head read_head();

  // Both fail if the client makes no progress for some seconds. `read` starts with the head, and
  // returns the byte count, which is 0 at the end and -1 on failure.
  ssize_t read(std::span<char> buffer);
  bool write(std::string_view data);

 private:
  bool wait_until_ready(short event) const;

  UniqueFd socket_;
  int stop_fd_;
  std::string read_ahead_;
  size_t consumed_bytes_ = 0;
};

}  // namespace sonde
