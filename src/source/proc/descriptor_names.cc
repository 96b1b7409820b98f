#include "source/proc/descriptor_names.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace sonde {
namespace {

constexpr size_t kMostKnownSockets = 100'000;

WaitTarget name_unix_socket(const std::vector<UnixSocket>& sockets, uint64_t inode) {
  const auto path_of = [&](uint64_t wanted) {
    const auto found = std::ranges::find(sockets, wanted, &UnixSocket::inode);
    return found == sockets.end() ? "" : found->path;
  };
  if (const std::string own = path_of(inode); !own.empty()) {
    return {"unix, clients of " + own, true};
  }
  const std::string peer = path_of(peer_of_unix_socket(inode));
  return {peer.empty() ? fmt::format("unix socket:[{}]", inode) : "unix " + peer};
}

}  // namespace

void name_internet_sockets(std::string_view protocol, const std::vector<InternetSocket>& sockets,
                           TargetsByInode& targets) {
  HashSet<uint16_t> served_ports;
  for (const InternetSocket& socket : sockets) {
    if (socket.is_listening) served_ports.insert(socket.own_port);
  }
  for (const auto& [inode, peer_host, peer_port, own_port, is_listening] : sockets) {
    if (peer_port == 0) {
      targets[inode] = {fmt::format("{} port {}", protocol, own_port), true};
    } else if (served_ports.contains(own_port)) {
      targets[inode] = {fmt::format("{} port {}, from {}", protocol, own_port, peer_host), true};
    } else {
      targets[inode] = {fmt::format("{} {}:{}", protocol, peer_host, peer_port)};
    }
  }
}

std::optional<WaitTarget> DescriptorNames::name(int32_t tid, int fd, const std::string& link) {
  if (link.starts_with('/')) return WaitTarget{link};
  if (link.starts_with("pipe:")) {
    constexpr std::array kStreams = {" (stdin)", " (stdout)", " (stderr)"};
    return WaitTarget{link + (fd < std::ssize(kStreams) ? kStreams[fd] : "")};
  }
  std::string_view rest = link;
  if (take_until(rest, '[') != "socket:") return std::nullopt;
  const uint64_t inode = parse_integer<uint64_t>(take_until(rest, ']')).value_or(0);
  if (!sockets_.contains(inode) && budget_.allows_work()) {
    budget_.spend([&] { look_up_socket(tid, fd, inode); });
  }
  const auto known = sockets_.find(inode);
  return known == sockets_.end() ? std::nullopt : std::optional(known->second);
}

void DescriptorNames::look_up_socket(int32_t tid, int fd, uint64_t inode) {
  const std::string_view protocol = protocol_of_socket(tid, fd);
  if (protocol.empty()) return;
  if (sockets_.size() > kMostKnownSockets) sockets_ = {};
  const std::string table = read_socket_table(tid, protocol);
  if (protocol != "unix") {
    return name_internet_sockets(protocol.substr(0, 3), parse_internet_sockets(table), sockets_);
  }
  sockets_[inode] = name_unix_socket(parse_unix_sockets(table), inode);
}

}  // namespace sonde
