// Does what a profiler's timer signal can disturb, and exits 0 only if all went as it does alone.
// Each case computes in `work`. Usage: own_signals CASE
#define _GNU_SOURCE
#include <alloca.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"
#include "expect.h"
#include "io_uring_wait.h"
#include "polled.h"

enum { kPageBytes = 4096, kPaint = 0xa5 };

// A child inherits `has_worked`, and so does not wait for a timer that it may never get.
__attribute__((noinline)) static void work(double duration_ms) {
  static _Thread_local int has_worked;
  if (!has_worked) await_timer();
  has_worked = 1;
  burn_ms(duration_ms);
  KEEP_FRAME();
}

// It makes no call, and so needs next to no stack.
static void spin(void) {
  for (volatile long step = 0; step < 100000000; step = step + 1) {
  }
}

static volatile sig_atomic_t counts[NSIG];
static void count_signal(int number) { counts[number] = counts[number] + 1; }

static void every_signal(void) {
  work(100);
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action = {.sa_handler = count_signal};
    struct sigaction old;
    if (sigaction(number, &action, &old) != 0) continue;
    EXPECT(old.sa_handler == SIG_DFL || old.sa_handler == SIG_IGN);
    EXPECT(raise(number) == 0 && counts[number] == 1);
  }
  work(100);
  for (int number = 1; number < NSIG; ++number) {
    EXPECT(counts[number] <= 1);
    signal(number, SIG_DFL);
  }
  work(100);
}

static void all_blocked(void) {
  sigset_t all;
  memset(&all, 0xff, sizeof all);
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, NULL);
  const int fd = signalfd(-1, &all, SFD_NONBLOCK);
  work(300);
  struct signalfd_siginfo info;
  EXPECT(read(fd, &info, sizeof info) == -1 && errno == EAGAIN);
  const struct timespec moment = {0, 1000000};
  EXPECT(sigtimedwait(&all, NULL, &moment) == -1 && errno == EAGAIN);
  sigset_t none;
  sigemptyset(&none);
  EXPECT(pselect(0, NULL, NULL, NULL, &moment, &none) == 0);
}

static void count_notice(union sigval value) { count_signal(value.sival_int); }

static void own_timers(void) {
  const int numbers[] = {SIGPROF, SIGVTALRM, SIGRTMIN};
  for (int i = 0; i < 3; ++i) signal(numbers[i], count_signal);
  work(60);
  const struct itimerval once = {.it_value.tv_usec = 20000};
  setitimer(ITIMER_PROF, &once, NULL);
  setitimer(ITIMER_VIRTUAL, &once, NULL);
  struct sigevent events[] = {
      {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN},
      {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = count_notice, .sigev_value = {1}}};
  for (int i = 0; i < 2; ++i) {
    timer_t timer;
    const struct itimerspec setting = {.it_value.tv_nsec = 20000000};
    EXPECT(timer_create(CLOCK_PROCESS_CPUTIME_ID, &events[i], &timer) == 0);
    EXPECT(timer_settime(timer, 0, &setting, NULL) == 0);
  }
  work(540);
  while (counts[1] == 0) usleep(1000);
  EXPECT(counts[SIGPROF] == 1 && counts[SIGVTALRM] == 1 && counts[SIGRTMIN] == 1 && counts[1] == 1);
}

// Painted, and above a page that may not be touched.
static unsigned char* guarded_stack(size_t size) {
  const size_t guard_bytes = getpagesize();
  unsigned char* pages =
      mmap(NULL, guard_bytes + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages, guard_bytes, PROT_NONE);
  return memset(pages + guard_bytes, kPaint, size);
}

static void* spin_on_tiny_stack(void* unused) {
  enum { kSize = 512 };
  unsigned char* stack = guarded_stack(kSize);
#ifdef __aarch64__
  __asm__ volatile("mov x19, sp; mov sp, %0; blr %1; mov sp, x19"
                   :
                   : "r"(stack + kSize), "r"(spin)
                   : "x0", "x1", "x2", "x3", "x4", "x5", "x19", "x30", "memory", "cc");
#else
  __asm__ volatile("mov %%rsp, %%rbx; mov %0, %%rsp; call *%1; mov %%rbx, %%rsp"
                   :
                   : "r"(stack + kSize), "r"(spin)
                   : "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "memory", "cc");
#endif
  for (int i = 0; i < kSize / 2; ++i) EXPECT(stack[i] == kPaint);
  work(150);
  return unused;
}

static void tiny_stacks(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, spin_on_tiny_stack, NULL);
  spin_on_tiny_stack(NULL);
  pthread_join(thread, NULL);
}

static stack_t alternate;
static void spin_in_handler(int number) {
  EXPECT((size_t)((char*)&number - (char*)alternate.ss_sp) < alternate.ss_size);
  spin();
  count_signal(number);
}

static size_t signal_frame_bytes(void) {
  enum { kMinimumSignalStack = 51 };
  return getauxval(kMinimumSignalStack) ? getauxval(kMinimumSignalStack) : 3632;
}

// It has room for one signal, and not for a second on top.
static void handle_on_small_stack(void) {
  alternate.ss_size = signal_frame_bytes() + 1536;
  alternate.ss_sp = guarded_stack(alternate.ss_size);
  EXPECT(sigaltstack(&alternate, NULL) == 0);
  const struct sigaction action = {.sa_handler = spin_in_handler, .sa_flags = SA_ONSTACK};
  sigaction(SIGUSR1, &action, NULL);
  raise(SIGUSR1);
  work(150);
  raise(SIGUSR1);
  EXPECT(counts[SIGUSR1] == 2);
  const stack_t none = {.ss_flags = SS_DISABLE};
  stack_t old;
  EXPECT(sigaltstack(&none, &old) == 0 && old.ss_sp == alternate.ss_sp);
  munmap(alternate.ss_sp, alternate.ss_size);
  work(150);
}

static void alternate_stack(void) { handle_on_small_stack(); }

static void late_alternate_stack(void) {
  work(300);
  stack_t old;
  EXPECT(sigaltstack(NULL, &old) == 0 && old.ss_flags == SS_DISABLE);
  handle_on_small_stack();
}

static void use_deep_stack(int number) {
  enum { kBytes = 4 << 20 };
  volatile char* frame = alloca(kBytes);
  for (int offset = kBytes; offset > 0; offset -= kPageBytes) frame[offset - 1] = 1;
  count_signal(number);
}

static void* work_and_raise(void* unused) {
  work(300);
  EXPECT(raise(SIGUSR1) == 0);
  return unused;
}

// It asks for an alternate stack and has none, so alone it has all of its thread's.
static void deep_handler(void) {
  const struct sigaction action = {.sa_handler = use_deep_stack, .sa_flags = SA_ONSTACK};
  sigaction(SIGUSR1, &action, NULL);
  work_and_raise(NULL);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 8 << 20);
  pthread_t thread;
  EXPECT(pthread_create(&thread, &attributes, work_and_raise, NULL) == 0);
  pthread_join(thread, NULL);
  EXPECT(counts[SIGUSR1] == 2);
}

// The kernel may accept one on which no signal fits. Alone, none ever comes.
static void useless_alternate_stack(void) {
  work(300);
  const stack_t stack = {.ss_sp = guarded_stack(2048), .ss_size = 2048};
  sigaltstack(&stack, NULL);
  spin();
}

static void* sleep_forever(void* unused) {
  for (;;) pause();
  return unused;
}

// libc does both of these with signals of its own.
static void cancel_and_change_ids(void) {
  work(100);
  pthread_t thread;
  pthread_create(&thread, NULL, sleep_forever, NULL);
  for (int round = 0; round < 10; ++round) {
    EXPECT(setgid(getgid()) == 0);
    work(10);
  }
  void* result = NULL;
  EXPECT(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0);
  EXPECT(result == PTHREAD_CANCELED);
  work(400);
}

// io_uring_enter acts on a timer that expires inside it, unlike other calls.
static void io_uring(void) {
  work(300);
  const long ring = open_io_uring();
  for (int i = 0; ring >= 0 && i < 30000; ++i) EXPECT(wait_in_io_uring(ring, 1000) == -ETIME);
}

// It allows only read, write and the exit of a thread.
static void strict_sandbox(void) {
  work(300);
  const pid_t child = fork();
  if (child == 0) {
    work(100);
    if (prctl(PR_SET_SECCOMP, 1, 0, 0, 0) == 0) spin();
    syscall(SYS_exit, 0);
  }
  int status = 1;
  EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

static void traced_child(void) {
  work(300);
  const pid_t child = fork();
  if (child == 0) {
    EXPECT(ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0);
    work(100);
    execl("/bin/sh", "sh", "-c", "i=0; while [ $i != 30000 ]; do i=$((i+1)); done", NULL);
  }
  int status = 0;
  EXPECT(waitpid(child, &status, 0) == child && WIFSTOPPED(status) && WSTOPSIG(status) == SIGTRAP);
  ptrace(PTRACE_CONT, child, NULL, NULL);
  EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

static void* wait_in_epoll(void* unused) {
  struct epoll_event event;
  EXPECT(epoll_wait(epoll_create1(0), &event, 1, 60000) == 0);
  return unused;
}

// If the main thread blocked an ignored signal for a moment, that would wake the other. A static
// program has its timer by then.
static void ignored_signals_beside_work(void) {
  const pid_t parent = getpid();
  work(500);
  pthread_t thread;
  pthread_create(&thread, NULL, wait_in_epoll, NULL);
  const pid_t child = fork();
  if (child == 0) usleep(100000);  // libc may block all signals during the fork
  while (child == 0) {
    if (kill(parent, SIGWINCH) != 0) _exit(0);
  }
  work(500);
  kill(child, SIGKILL);
}

static void* count_interruptions(void* count) {
  for (;;) *(volatile int*)count += poll(NULL, 0, -1) < 0;
  return NULL;
}

// The kernel sends it to the thread that is running, at the same tick as a profiler's.
static void cpu_timer_beside_sleeper(void) {
  static int interruption_count;
  signal(SIGPROF, count_signal);
  pthread_t thread;
  pthread_create(&thread, NULL, count_interruptions, &interruption_count);
  work(200);
  const struct itimerval often = {{0, 5000}, {0, 5000}};
  setitimer(ITIMER_PROF, &often, NULL);
  work(300);
  EXPECT(counts[SIGPROF] > 10 && interruption_count == 0);
}

static sigjmp_buf recovery;
static void jump_back(int number) { siglongjmp(recovery, number); }

static void* change_ids(void* unused) { return setgid(getgid()) == 0 ? unused : &recovery; }

// No mask is put back, so a signal that was blocked for the handler would stay blocked.
static void jump_out_of_handler(void) {
  work(200);
  const stack_t stack = {.ss_sp = guarded_stack(16384), .ss_size = 16384};
  const struct sigaction action = {.sa_handler = jump_back, .sa_flags = SA_ONSTACK | SA_NODEFER};
  EXPECT(sigaltstack(&stack, NULL) == 0 && sigaction(SIGUSR1, &action, NULL) == 0);
  if (sigsetjmp(recovery, 0) == 0) raise(SIGUSR1);
  work(100);
  alarm(60);
  pthread_t thread;
  pthread_create(&thread, NULL, change_ids, NULL);
  pthread_join(thread, NULL);
}

static void jump_out_of_system(void) {
  work(300);
  signal(SIGALRM, jump_back);
  ualarm(50000, 0);
  // NOLINTNEXTLINE(bugprone-command-processor): this call is what is tested
  if (sigsetjmp(recovery, 1) == 0) EXPECT(system("exec sleep 1 >&- 2>&-") != 0);
  memset(alloca(65536), 0xff, 65536);
  KEEP_FRAME();
  EXPECT(getenv("PATH") && !getenv("NO_SUCH_VARIABLE"));
}

static void* spawn_with_large_environment(void* unused) {
  static char* settings[4000];
  for (int i = 0; i + 1 < 4000; ++i) settings[i] = "A=1";
  pid_t child = 0;
  int status = 1;
  EXPECT(posix_spawn(&child, "/bin/true", NULL, NULL, (char*[]){"true", NULL}, settings) == 0);
  EXPECT(waitpid(child, &status, 0) == child && status == 0);
  return unused;
}

static void spawn_from_small_stack(void) {
  work(300);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 20480);
  pthread_t thread;
  EXPECT(pthread_create(&thread, &attributes, spawn_with_large_environment, NULL) == 0);
  pthread_join(thread, NULL);
}

// The filter kills for calls that only a profiler would make.
static void sandbox_after_vfork(void) {
  typedef struct {
    uint16_t code;
    uint8_t if_true;
    uint8_t if_false;
    uint32_t value;
  } Instruction;
  enum { kLoadNumber = 0x20, kIfEqual = 0x15, kReturn = 6, kAllow = 0x7fff0000, kFilterMode = 2 };
  static const Instruction kCode[] = {{kLoadNumber, 0, 0, 0},
                                      {kIfEqual, 2, 0, SYS_shmctl},
                                      {kIfEqual, 1, 0, SYS_getegid},
                                      {kReturn, 0, 0, kAllow},
                                      {kReturn, 0, 0, 0x80000000}};
  static const struct {
    uint16_t count;
    const Instruction* code;
  } kFilter = {5, kCode};
  work(300);
  const pid_t child = vfork();
  if (child == 0) {
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, kFilterMode, &kFilter, 0, 0);
    execl("/bin/true", "true", NULL);
    _exit(1);
  }
  int status = 1;
  EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

int main(int argc, char** argv) {
  CASE(every_signal);
  CASE(all_blocked);
  CASE(own_timers);
  CASE(tiny_stacks);
  CASE(alternate_stack);
  CASE(late_alternate_stack);
  CASE(deep_handler);
  CASE(useless_alternate_stack);
  CASE(cancel_and_change_ids);
  CASE(io_uring);
  CASE(strict_sandbox);
  CASE(traced_child);
  CASE(ignored_signals_beside_work);
  CASE(cpu_timer_beside_sleeper);
  CASE(jump_out_of_handler);
  CASE(jump_out_of_system);
  CASE(spawn_from_small_stack);
  CASE(sandbox_after_vfork);
  return 2;
}
