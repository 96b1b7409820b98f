// Forks 30 children that take turns at touching fresh pages. Prints the id of each, and its minor
// faults by the kernel's own account.
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { kPageBytes = 4096, kChildCount = 30, kPagesPerNumber = 50 };

static void touch_pages(size_t count) {
  volatile char* pages =
      mmap(NULL, count * kPageBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (size_t page = 0; page < count; ++page) {
    pages[page * kPageBytes] = 1;
    if (page % 20 == 0) sched_yield();
  }
}

int main(void) {
  for (size_t number = 1; number <= kChildCount; ++number) {
    if (fork() != 0) continue;
    touch_pages(number * kPagesPerNumber);
    _exit(0);
  }
  struct rusage usage;
  for (pid_t pid = 0; (pid = wait3(NULL, 0, &usage)) > 0;) printf("%d %ld\n", pid, usage.ru_minflt);
  return 0;
}
