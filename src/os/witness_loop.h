#pragma once

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>

namespace sonde {

// The life of a witness process, which has blocked every signal, and whose stdin is a packet socket
// to sonde. It sends a signalfd_siginfo for each signal. Any byte from sonde asks for all that are
// pending, and then for an empty one. This needs libc alone, and is safe after a fork.
[[noreturn]] inline void report_signals_forever() {
  sigset_t all;
  sigfillset(&all);
  const int signal_fd = signalfd(-1, &all, SFD_NONBLOCK);
  const auto report = [](const signalfd_siginfo& info) {
    send(STDIN_FILENO, &info, sizeof info, MSG_NOSIGNAL);
  };
  for (;;) {
    std::array<pollfd, 2> watched{{{STDIN_FILENO, POLLIN}, {signal_fd, POLLIN}}};
    poll(watched.data(), watched.size(), -1);
    char question = 0;
    const bool is_asked = watched[0].revents != 0;
    if (is_asked && read(STDIN_FILENO, &question, 1) != 1) _exit(0);
    for (signalfd_siginfo info{}; read(signal_fd, &info, sizeof info) > 0;) report(info);
    if (is_asked) report({});
  }
}

}  // namespace sonde
