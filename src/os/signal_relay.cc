#include "os/signal_relay.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>

#include "base/blocked_signals.h"

namespace sonde {
namespace {

// Only a flood of signals needs more than three.
constexpr int kMostReadsInRound = 16;

int poll_timeout_ms(int64_t deadline_ns) {
  if (deadline_ns == INT64_MAX) return -1;
  return static_cast<int>(std::max<int64_t>(deadline_ns - monotonic_now_ns(), 0) / kNsPerMs + 1);
}

void add_reports(std::optional<SignalWitness>& witness, std::vector<ReceivedSignal>& reports) {
  if (witness) std::ranges::copy(witness->take_reports(), std::back_inserter(reports));
}

void pass_on(const SignalMatcher::Missed& missed, const Child& program) {
  const ReceivedSignal& signal = missed.signal;
  // The program meant it for its parent.
  if (signal.sender_pid == program.pid() || signal.is_own_cpu_limit()) return;
  // Alone, the program would lead the group that we lead, and the one that it made would be that.
  if (missed.was_for_group && getpgrp() == getpid() && program.group() == program.pid()) {
    program.send_signal_to_group(signal.number);
  } else {
    program.send_signal(signal.number, signal.value);
  }
}

}  // namespace

SignalRelay::SignalRelay(const std::vector<std::string>& program_arguments)
    : wake_caller_(open_child_signal_fd()), wake_thread_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!wake_thread_) fail("cannot watch for signals: {}", errno_text());
  if (!program_arguments.empty()) {
    using enum SignalWitness::Place;
    group_witness_.emplace(kInOurGroup, std::vector<std::string>());
    // Our command line holds the program's, so `pkill -f` finds both. It must find this one too.
    outside_witness_.emplace(kInOwnGroup, program_arguments);
  }
  const BlockedSignals left_to_other_threads(kJobStopSignals);
  thread_ = std::thread([this] { relay_until_stopped(); });
}

SignalRelay::~SignalRelay() {
  {
    const std::scoped_lock lock(mutex_);
    is_stopping_ = true;
  }
  eventfd_write(wake_thread_.get(), 1);
  thread_.join();
}

void SignalRelay::pass_on_to(std::shared_ptr<const Child> program) {
  const std::scoped_lock lock(mutex_);
  catch_up();
  matcher_ = {};  // what it holds was meant for the run before
  program_ = std::move(program);
  for (const ReceivedSignal& signal : std::exchange(before_program_, {})) {
    pass_on({signal}, *program_);
  }
}

std::vector<ReceivedSignal> SignalRelay::take() {
  if (signalfd_siginfo info{}; read(wake_caller_.get(), &info, sizeof info) <= 0) return {};
  const std::scoped_lock lock(mutex_);
  // If a signal to the group has ended the program, the caller must learn of both together.
  catch_up();
  return std::exchange(untaken_, {});
}

void SignalRelay::catch_up() {
  if (pollfd watched{inbox_.fd(), POLLIN}; poll(&watched, 1, 0) != 1) return;
  relay_round();
  eventfd_write(wake_thread_.get(), 1);  // its deadline has changed
}

void SignalRelay::relay_until_stopped() {
  for (std::unique_lock lock(mutex_); !is_stopping_;) {
    std::array<pollfd, 4> watched{{{wake_thread_.get(), POLLIN},
                                   {inbox_.fd(), POLLIN},
                                   {group_witness_ ? group_witness_->fd() : -1, POLLIN},
                                   {outside_witness_ ? outside_witness_->fd() : -1, POLLIN}}};
    const int timeout_ms = poll_timeout_ms(matcher_.next_deadline_ns());
    lock.unlock();
    poll(watched.data(), watched.size(), timeout_ms);
    eventfd_t ignored = 0;
    eventfd_read(wake_thread_.get(), &ignored);
    lock.lock();
    if (!is_stopping_) relay_round();
  }
}

// Ends when the witnesses have been asked after our last signal, and our inbox is still empty.
SignalRound SignalRelay::read_round() {
  SignalRound round{.program_is_in_group = program_ && program_->group() == getpgrp()};
  for (int read_count = 0; read_count < kMostReadsInRound; ++read_count) {
    const size_t known_count = round.own.size();
    while (const std::optional<ReceivedSignal> signal = inbox_.take()) round.own.push_back(*signal);
    if (read_count > 0 && round.own.size() == known_count) break;
    add_reports(group_witness_, round.in_group);
    add_reports(outside_witness_, round.outside_group);
  }
  return round;
}

void SignalRelay::relay_round() {
  const SignalRound round = read_round();
  if (!round.own.empty()) {
    std::ranges::copy(round.own, std::back_inserter(untaken_));
    kill(getpid(), SIGCHLD);  // wakes the caller
  }
  if (program_) {
    const int64_t now_ns = monotonic_now_ns();
    matcher_.add(round, now_ns);
    for (const SignalMatcher::Missed& missed : matcher_.take_missed(now_ns)) {
      pass_on(missed, *program_);
    }
  } else if (group_witness_) {
    std::ranges::copy(round.own, std::back_inserter(before_program_));
  }
}

}  // namespace sonde
