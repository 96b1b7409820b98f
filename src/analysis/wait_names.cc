#include "analysis/wait_names.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "analysis/call_sites.h"
#include "analysis/function_names.h"
#include "analysis/runtime_code.h"
#include "base/text.h"

namespace sonde {
namespace {

// Further out, a name says what the program was doing, not how it waited.
constexpr size_t kMostUserFrames = 10;

struct Clue {
  WaitKind kind;
  std::string_view name_parts;  // separated by blanks
};

// These are built on the calls of kClues, and overrule them.
constexpr std::array kDecisiveClues = std::to_array<Clue>({
    {WaitKind::kLock,
     "take_gil ObjectMonitor::Enter ObjectMonitor::enter RawMutex::lock RawRwLock::lock "
     "Mutex::LockSlow _PyMutex_Lock"},
    {WaitKind::kJoin, "pthread_join pthread_clockjoin pthread_timedjoin thread::join Thread::join"},
    {WaitKind::kSleep, "JVM_Sleep"},
    {WaitKind::kPageFault, "handle_mm_fault do_page_fault do_user_addr_fault"},
});

// All of java.util.concurrent, and of .NET, waits in one native function. So its callers decide.
constexpr std::array kSourceClues = std::to_array<Clue>({
    {WaitKind::kIdle, "$ConditionObject.await"},
    {WaitKind::kLock,
     "locks.ReentrantLock. locks.ReentrantReadWriteLock$ locks.StampedLock. concurrent.Semaphore. "
     "Threading.Monitor.Enter Threading.Lock.Enter"},
    {WaitKind::kSleep, "Threading.Thread.Sleep"},
    {WaitKind::kJoin,
     "lang.Thread.join concurrent.FutureTask.get concurrent.CompletableFuture.waitingGet "
     "concurrent.ForkJoinTask.awaitDone"},
});

// The innermost frame that has one of these decides.
constexpr std::array kClues = std::to_array<Clue>({
    {WaitKind::kLock,
     "lll_lock_wait pthread_mutex_ pthread_rwlock_ mutex_lock lock_contended "
     "read_contended write_contended rwsem_down futex_lock_pi locks_lock_inode"},
    {WaitKind::kIdle,
     "pthread_cond_ sem_wait sem_timedwait sem_clockwait pthread_barrier_wait Condvar::wait "
     "Parker::park sigsuspend sigtimedwait sys_pause eventfd_read timerfd_read "
     "worker_thread smpboot_thread_fn rcu_gp_"},
    {WaitKind::kSleep, "nanosleep usleep msleep"},
    {WaitKind::kChild, "do_wait wait4 waitpid waitid vfork kernel_clone"},
    {WaitKind::kPoll, "ep_poll epoll_ do_select do_poll do_sys_poll __poll __select accept"},
    {WaitKind::kNetwork,
     "pipe_read pipe_write pipe_wait fifo_open wait_for_partner unix_stream_ unix_dgram_ "
     "sk_wait_data sock_ tcp_ "
     "tty_read recvmsg recvfrom sendmsg binder_"},
    {WaitKind::kDisk,
     "io_schedule fsync fdatasync jbd2_ wait_on_page wait_on_buffer folio_wait "
     "balance_dirty_pages submit_bio_wait"},
});

std::optional<WaitKind> find_clue(std::span<const Clue> clues,
                                  std::span<const std::string_view> names) {
  for (const std::string_view name : names) {
    for (const Clue& clue : clues) {
      for (std::string_view parts = clue.name_parts; !parts.empty();) {
        if (contains(name, take_word(parts))) return clue.kind;
      }
    }
  }
  return std::nullopt;
}

// The frames to look for clues in: the kernel's, the libraries', and the innermost in user space.
// The program's other functions are left out, since their names could hold any word.
struct InnerFrames {
  std::vector<std::string_view> names;
  const Frame* first_own = nullptr;
  bool has_openmp = false;
};

InnerFrames inner_frames_of(const Profile& profile, StackId stack) {
  InnerFrames inner;
  for (size_t user_count = 0; stack && user_count < kMostUserFrames;
       stack = profile.stacks[stack].caller) {
    const Frame& frame = profile.frame_of(stack);
    if (!frame.address) continue;  // a label
    const bool is_user_code = frame.category != Category::kKernel;
    if (is_user_code && frame.inline_depth == 0 && ++user_count > 1 &&
        (!is_library_frame(profile, frame) || language_of(profile, frame) == Language::kPython)) {
      inner.first_own = &frame;
      break;
    }
    inner.names.push_back(profile.name_of(frame.function));
    inner.has_openmp |= is_openmp_runtime(profile, frame);
  }
  return inner;
}

bool mentions(std::span<const std::string_view> names, std::string_view name_parts) {
  const Clue clue{WaitKind::kOther, name_parts};
  return find_clue({&clue, 1}, names).has_value();
}

std::optional<WaitKind> kind_by_source_names(const Profile& profile, StackId stack) {
  std::vector<std::string_view> names;
  for (; stack; stack = profile.stacks[stack].caller) {
    const Frame& frame = profile.frame_of(stack);
    if (!is_library_frame(profile, frame)) break;
    if (language_of(profile, frame)) names.push_back(profile.name_of(frame.function));
  }
  return find_clue(kSourceClues, names);
}

bool is_in_python(const Profile& profile, const Frame* frame) {
  return frame && (starts_with_any(module_name(profile, frame->module),
                                   {"python", "libpython", module_name_of(Language::kPython)}) ||
                   profile.name_of(frame->function).starts_with("PyThread_"));
}

// "get", "next" and "job" for "ns::Pool::getNextJob(int)".
std::vector<std::string> words_of(std::string_view function) {
  const std::string whole = without_parameters(name_across_builds(function));
  std::string_view name = whole;
  if (name.ends_with('>')) name = name.substr(0, name.rfind('<'));
  name.remove_prefix(name.find_last_of(":.") + 1);
  std::vector<std::string> words(1);
  for (size_t i = 0; i < name.size(); ++i) {
    const auto letter = static_cast<unsigned char>(name[i]);
    const bool starts_word =
        i > 0 && absl::ascii_isupper(letter) && absl::ascii_islower(name[i - 1]);
    if (!absl::ascii_isalpha(letter) || starts_word) words.emplace_back();
    if (absl::ascii_isalpha(letter)) words.back() += absl::ascii_tolower(letter);
  }
  return words;
}

Purpose purpose_of(std::string_view function) {
  // These schedulers' threads wake each other when there is work.
  if (starts_with_any(function, {"runtime.", "rayon_core::", "tokio::runtime::", "tbb::"})) {
    return Purpose::kGettingWork;
  }
  if (function == "ProcSleep") return Purpose::kGettingLock;  // PostgreSQL's
  const std::vector<std::string> words = words_of(function);
  const auto has_any = [&](std::initializer_list<std::string_view> wanted) {
    return std::ranges::find_first_of(words, wanted) != words.end();
  };
  if (has_any({"wait", "await", "get", "fetch", "acquire", "take", "next"}) &&
      has_any({"work", "job", "jobs", "task", "tasks", "request", "message", "item"})) {
    return Purpose::kGettingWork;
  }
  if (has_any({"lock"})) return Purpose::kGettingLock;
  if (has_any({"acquire", "borrow", "checkout", "lease", "permit"})) {
    return Purpose::kGettingResource;
  }
  if (has_any({"idle", "pop", "dequeue", "next", "take"})) return Purpose::kGettingWork;
  return Purpose::kUnknown;
}

}  // namespace

Primitive primitive_of(const Profile& profile, StackId stack) {
  const InnerFrames inner = inner_frames_of(profile, stack);
  const bool is_python = is_in_python(profile, inner.first_own);
  // CPython has no other condition variable.
  if (mentions(inner.names, "take_gil") || (is_python && mentions(inner.names, "pthread_cond_"))) {
    return Primitive::kGil;
  }
  if (is_python || mentions(inner.names, "PyThread_acquire_lock")) return Primitive::kPythonLock;
  if (mentions(inner.names, "Unsafe_Park Parker::park(")) {
    const std::optional<WaitKind> kind = kind_by_source_names(profile, stack);
    if (kind == WaitKind::kLock) return Primitive::kMutex;
    return has_frames_of(profile, Language::kJava) ? Primitive::kOther : Primitive::kJavaPark;
  }
  if (mentions(inner.names,
               "SafepointSynchronize::block SafepointMechanism:: VMThread::execute(")) {
    return Primitive::kSafepoint;
  }
  if (is_in_go_scheduler(profile, stack)) return Primitive::kGoScheduler;
  if (inner.has_openmp) return Primitive::kOpenMp;
  if (mentions(inner.names,
               "pthread_barrier_wait Barrier::wait Barrier>::wait _barrier< std::barrier")) {
    return Primitive::kBarrier;
  }
  const bool is_mutex = find_clue(kDecisiveClues, inner.names) == WaitKind::kLock ||
                        find_clue(kClues, inner.names) == WaitKind::kLock;
  return is_mutex ? Primitive::kMutex : Primitive::kOther;
}

bool is_own_python_lock(const Profile& profile, StackId stack) {
  const Frame* frame = inner_frames_of(profile, stack).first_own;
  return frame && language_of(profile, *frame) == Language::kPython &&
         !is_library_frame(profile, *frame);
}

WaitKind kind_by_names(const Profile& profile, StackId stack, WaitKind by_call) {
  if (by_call != WaitKind::kPageFault && is_in_go_scheduler(profile, stack)) return WaitKind::kIdle;
  if (by_call == WaitKind::kNetwork && is_helper_thread_of_dotnet(profile, stack)) {
    return WaitKind::kIdle;
  }
  const bool is_on_futex =
      by_call == WaitKind::kLock || by_call == WaitKind::kCrowded || is_idle(by_call);
  if (by_call != WaitKind::kOther && !is_on_futex) return by_call;
  const std::vector<std::string_view> names = inner_frames_of(profile, stack).names;
  if (const auto kind = find_clue(kDecisiveClues, names)) return *kind;
  if (const auto kind = kind_by_source_names(profile, stack)) return *kind;
  const std::optional<WaitKind> kind = find_clue(kClues, names);
  if (by_call == WaitKind::kCrowded && kind != WaitKind::kLock) return by_call;
  if (is_on_futex) return kind == WaitKind::kLock || kind == WaitKind::kIdle ? *kind : by_call;
  if (kind) return *kind;
  return mentions(names, "futex_wait") ? WaitKind::kIdle : WaitKind::kOther;
}

bool takes_lock_by_name(std::string_view function) {
  return std::ranges::count(words_of(function), "lock") != 0;
}

Purpose purpose_by_names(const Profile& profile, std::span<const FunctionId> functions) {
  constexpr size_t kMostWrappers = 5;
  // The outermost two are what the thread is for, and not what it waits for.
  const size_t count = std::min(kMostWrappers, std::max<size_t>(functions.size(), 3) - 2);
  for (const FunctionId function : functions.first(std::min(count, functions.size()))) {
    const Purpose purpose = purpose_of(profile.name_of(function));
    if (purpose != Purpose::kUnknown) return purpose;
  }
  return Purpose::kUnknown;
}

}  // namespace sonde
