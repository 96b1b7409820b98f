#include "os/sockets.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>
#include <sys/xattr.h>

#include <array>

#include "base/file.h"
#include "base/text.h"

namespace sonde {
namespace {

// The table has an address as 32-bit words in hex, each in the machine's byte order.
std::string host_from_hex(std::string_view hex) {
  constexpr size_t kWordDigits = 8;
  in6_addr address{};
  for (size_t i = 0; i < std::min<size_t>(hex.size() / kWordDigits, 4); ++i) {
    address.s6_addr32[i] =
        parse_integer<uint32_t>(hex.substr(i * kWordDigits, kWordDigits), 16).value_or(0);
  }
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (hex.size() == kWordDigits || IN6_IS_ADDR_V4MAPPED(&address)) {
    const uint32_t word = address.s6_addr32[hex.size() == kWordDigits ? 0 : 3];
    return inet_ntop(AF_INET, &word, text.data(), text.size());
  }
  return fmt::format("[{}]", inet_ntop(AF_INET6, &address, text.data(), text.size()));
}

uint64_t take_inode(std::string_view& line, int words_before) {
  for (; words_before > 0; --words_before) take_word(line);
  return parse_integer<uint64_t>(take_word(line)).value_or(0);
}

}  // namespace

std::string_view protocol_of_socket(int32_t tid, int fd) {
  std::array<char, 32> name{};
  getxattr(fmt::format("/proc/{}/fd/{}", tid, fd).c_str(), "system.sockprotoname", name.data(),
           name.size() - 1);
  const std::string_view protocol = name.data();
  if (protocol.starts_with("UNIX")) return "unix";
  if (protocol.starts_with("TCP")) return protocol.ends_with("v6") ? "tcp6" : "tcp";
  if (protocol == "UDP") return "udp";
  return protocol == "UDPv6" ? "udp6" : "";
}

std::string read_socket_table(int32_t tid, std::string_view protocol) {
  constexpr size_t kLongestTableBytes = 16 * kMiB;
  const UniqueFd file = open_regular_file(fmt::format("/proc/{}/net/{}", tid, protocol));
  std::string table;
  std::vector<uint8_t> part(64 * kKiB);
  for (size_t size = part.size(); size == part.size() && table.size() < kLongestTableBytes;) {
    size = read_fully(file.get(), part).value_or(0);
    table += as_text(Bytes(part).first(size));
  }
  table.resize(table.rfind('\n') + 1);
  return table;
}

std::vector<InternetSocket> parse_internet_sockets(std::string_view table) {
  std::vector<InternetSocket> sockets;
  for_each_line(table, [&](std::string_view line) {
    take_word(line);
    std::string_view own = take_word(line);
    std::string_view peer = take_word(line);
    const std::optional<int> state = parse_integer<int>(take_word(line), 16);
    const uint64_t inode = take_inode(line, 5);
    if (inode == 0) return;  // the titles, or a connection that nobody holds
    take_until(own, ':');
    std::string peer_host = host_from_hex(take_until(peer, ':'));
    sockets.push_back({inode, std::move(peer_host), parse_integer<uint16_t>(peer, 16).value_or(0),
                       parse_integer<uint16_t>(own, 16).value_or(0), state == TCP_LISTEN});
  });
  return sockets;
}

std::vector<UnixSocket> parse_unix_sockets(std::string_view table) {
  std::vector<UnixSocket> sockets;
  for_each_line(table, [&](std::string_view line) {
    if (const uint64_t inode = take_inode(line, 6)) {
      sockets.push_back({inode, std::string(trim(line))});
    }
  });
  return sockets;
}

uint64_t peer_of_unix_socket(uint64_t inode) {
  const struct {
    nlmsghdr header;
    unix_diag_req body;
  } request{{.nlmsg_len = sizeof request,
             .nlmsg_type = SOCK_DIAG_BY_FAMILY,
             .nlmsg_flags = NLM_F_REQUEST},
            {.sdiag_family = AF_UNIX,
             .udiag_ino = static_cast<uint32_t>(inode),
             .udiag_show = UDIAG_SHOW_PEER,
             .udiag_cookie = {UINT32_MAX, UINT32_MAX}}};
  struct {
    nlmsghdr header;
    unix_diag_msg body;
    rtattr attribute;
    uint32_t peer_inode;
  } reply{};
  const UniqueFd kernel(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  const bool has_reply = send(kernel.get(), &request, sizeof request, 0) > 0 &&
                         recv(kernel.get(), &reply, sizeof reply, MSG_DONTWAIT) == sizeof reply;
  return has_reply && reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
                 reply.attribute.rta_type == UNIX_DIAG_PEER
             ? reply.peer_inode
             : 0;
}

}  // namespace sonde
