#include "source/proc/blocked_call.h"

#include <linux/futex.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <vector>

#include "base/text.h"
#include "os/procfs.h"

namespace sonde {
namespace {

constexpr uint64_t kFutexLockPi2 = 13;
// The value of a glibc mutex that has waiters.
constexpr uint32_t kContendedMutex = 2;

// Calls such as sendfile are not among them: it may be either of their descriptors that blocks.
constexpr auto kReadsAndWrites =
    std::to_array<int64_t>({SYS_read, SYS_readv, SYS_pread64, SYS_preadv, SYS_preadv2, SYS_write,
                            SYS_writev, SYS_pwrite64, SYS_pwritev, SYS_pwritev2});

bool is_one_of(const BlockedCall& call, std::span<const int64_t> numbers) {
  return std::ranges::count(numbers, call.number) != 0;
}

uint64_t futex_operation(const BlockedCall& call) { return call.arguments[1] & 0x7f; }

bool waits_for_glibc_mutex(const BlockedCall& call) {
  return futex_operation(call) == FUTEX_WAIT &&
         static_cast<uint32_t>(call.arguments[2]) == kContendedMutex;
}

bool waits_for_priority_mutex(const BlockedCall& call) {
  return futex_operation(call) == FUTEX_LOCK_PI || futex_operation(call) == kFutexLockPi2;
}

WaitKind classify_futex(const BlockedCall& call) {
  if (waits_for_glibc_mutex(call) || waits_for_priority_mutex(call)) return WaitKind::kLock;
  // pthread_join waits on a word that holds the other thread's tid, and that the kernel clears.
  const bool may_be_join =
      !(call.arguments[1] & FUTEX_PRIVATE_FLAG) && static_cast<int32_t>(call.arguments[2]) > 1;
  return may_be_join ? WaitKind::kJoin : WaitKind::kIdle;
}

WaitKind classify_descriptor(int32_t tid, uint64_t fd) {
  const std::optional<struct stat> file = stat_descriptor(tid, static_cast<int>(fd));
  if (!file) return WaitKind::kOther;
  if (S_ISREG(file->st_mode) || S_ISBLK(file->st_mode) || S_ISDIR(file->st_mode)) {
    return WaitKind::kDisk;
  }
  // An eventfd, a timerfd or the like has no type.
  return (file->st_mode & S_IFMT) == 0 ? WaitKind::kIdle : WaitKind::kNetwork;
}

// A signal cannot end a wait for the disk. It can one for the other end of a FIFO or a terminal.
WaitKind classify_opening(int32_t pid, int32_t tid) {
  const std::optional<ThreadStat> stat = read_thread_stat(pid, tid);
  if (!stat || stat->is_running) return WaitKind::kOther;
  return stat->is_interruptible ? WaitKind::kNetwork : WaitKind::kDisk;
}

}  // namespace

std::optional<uint64_t> awaited_word(const BlockedCall& call) {
  return call.number == SYS_futex ? std::optional(call.arguments[0]) : std::nullopt;
}

std::optional<DescriptorPlace> awaited_descriptor(const BlockedCall& call) {
  constexpr auto kOnFirstArgument = std::to_array<int64_t>(
      {SYS_connect,      SYS_accept,          SYS_accept4,    SYS_recvfrom,  SYS_recvmsg,
       SYS_recvmmsg,     SYS_sendto,          SYS_sendmsg,    SYS_sendmmsg,  SYS_mq_timedreceive,
       SYS_mq_timedsend, SYS_flock,           SYS_fcntl,      SYS_fsync,     SYS_fdatasync,
       SYS_syncfs,       SYS_sync_file_range, SYS_getdents64, SYS_ftruncate, SYS_fallocate,
       SYS_readahead});
  if (is_one_of(call, kReadsAndWrites) || is_one_of(call, kOnFirstArgument)) {
    return DescriptorPlace{call.arguments[0]};
  }
  bool is_poll = call.number == SYS_ppoll;
#ifdef SYS_poll
  is_poll |= call.number == SYS_poll;
#endif
  // A pollfd starts with its descriptor.
  if (is_poll && static_cast<int>(call.arguments[1]) == 1) {
    return DescriptorPlace{call.arguments[0], true};
  }
  return std::nullopt;
}

std::optional<BlockedCall> parse_blocked_call(std::string_view text) {
  const std::optional<int64_t> number = parse_integer<int64_t>(take_word(text));
  std::vector<uint64_t> words;
  while (const auto word = parse_integer<uint64_t>(take_word(text), 16)) words.push_back(*word);
  if (!number || words.size() < 2) return std::nullopt;
  BlockedCall call{.number = *number, .sp = words[words.size() - 2], .pc = words.back()};
  words.resize(words.size() - 2);
  words.resize(call.arguments.size());
  std::ranges::copy(words, call.arguments.begin());
  return call;
}

WaitKind classify_call(const BlockedCall& call, int32_t pid, int32_t tid) {
  // Waiting on no descriptors is a way to sleep.
  const auto poll_of = [](uint64_t count) {
    return static_cast<int>(count) == 0 ? WaitKind::kSleep : WaitKind::kPoll;
  };
  if (is_one_of(call, kReadsAndWrites)) return classify_descriptor(tid, call.arguments[0]);
  switch (call.number) {
    case -1: return WaitKind::kPageFault;
    case SYS_futex: return classify_futex(call);
    case SYS_flock:
    case SYS_fcntl:
    case SYS_semop:
    case SYS_semtimedop: return WaitKind::kLock;
    case SYS_nanosleep:
    case SYS_clock_nanosleep: return WaitKind::kSleep;
    case SYS_wait4:
    case SYS_waitid:
    case SYS_clone:
    case SYS_clone3: return WaitKind::kChild;
    case SYS_sendfile:
    case SYS_splice:
    case SYS_copy_file_range: return classify_descriptor(tid, call.arguments[0]);
    case SYS_connect:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_msgrcv:
    case SYS_msgsnd:
    case SYS_mq_timedreceive:
    case SYS_mq_timedsend: return WaitKind::kNetwork;
    case SYS_fsync:
    case SYS_fdatasync:
    case SYS_sync:
    case SYS_syncfs:
    case SYS_sync_file_range:
    case SYS_msync:
    case SYS_getdents64:
    case SYS_newfstatat:
    case SYS_statx:
    case SYS_unlinkat:
    case SYS_renameat2:
    case SYS_mkdirat:
    case SYS_ftruncate:
    case SYS_fallocate:
    case SYS_readahead:
    case SYS_io_getevents: return WaitKind::kDisk;
    case SYS_openat: return classify_opening(pid, tid);
    case SYS_pselect6: return poll_of(call.arguments[0]);
    case SYS_ppoll: return poll_of(call.arguments[1]);
    case SYS_epoll_pwait:
    case SYS_accept:
    case SYS_accept4:
    case SYS_io_uring_enter: return WaitKind::kPoll;
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait: return WaitKind::kIdle;
#ifdef SYS_poll  // newer architectures lack these
    case SYS_select: return poll_of(call.arguments[0]);
    case SYS_poll: return poll_of(call.arguments[1]);
    case SYS_open: return classify_opening(pid, tid);
    case SYS_epoll_wait: return WaitKind::kPoll;
    case SYS_pause: return WaitKind::kIdle;
    case SYS_vfork: return WaitKind::kChild;
    case SYS_stat:
    case SYS_lstat:
    case SYS_unlink:
    case SYS_rename:
    case SYS_mkdir: return WaitKind::kDisk;
#endif
    default: return WaitKind::kOther;
  }
}

// A glibc mutex of any kind is its futex word, a count, and then its owner.
std::optional<uint64_t> address_of_holder(const BlockedCall& call) {
  if (call.number != SYS_futex) return std::nullopt;
  const bool is_mutex = waits_for_glibc_mutex(call) || waits_for_priority_mutex(call);
  return is_mutex ? std::optional(call.arguments[0] + 8) : std::nullopt;
}

}  // namespace sonde
