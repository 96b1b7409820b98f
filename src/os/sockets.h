#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// What the kernel says about the sockets of other processes. No socket is opened or touched.

namespace sonde {

// "tcp", "tcp6", "udp", "udp6" or "unix", which are files in /proc/TID/net. Empty for any other.
std::string_view protocol_of_socket(int32_t tid, int fd);

// The whole lines of that file, up to about 100,000.
std::string read_socket_table(int32_t tid, std::string_view protocol);

struct InternetSocket {
  uint64_t inode = 0;
  std::string peer_host;   // IPv6 is in brackets
  uint16_t peer_port = 0;  // 0 unless it is connected
  uint16_t own_port = 0;
  bool is_listening = false;
};
std::vector<InternetSocket> parse_internet_sockets(std::string_view table);

struct UnixSocket {
  uint64_t inode = 0;
  std::string path;  // of one that is bound or was accepted
};
std::vector<UnixSocket> parse_unix_sockets(std::string_view table);

// The inode of the other end. 0 if there is none, or if it is in another network namespace.
uint64_t peer_of_unix_socket(uint64_t inode);

}  // namespace sonde
