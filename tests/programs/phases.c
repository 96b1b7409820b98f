// Calls shared_work for 200 ms of CPU, then for 100 ms in a thread named "helper", and then for
// 100 ms in a process named "child".
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

__attribute__((noinline)) void shared_work(double duration_ms) { burn_ms(duration_ms); }

__attribute__((noinline)) void first_phase(void) {
  shared_work(200);
  KEEP_FRAME();
}

__attribute__((noinline)) void* in_thread(void* argument) {
  prctl(PR_SET_NAME, "helper");
  shared_work(100);
  return argument;
}

__attribute__((noinline)) void in_child(void) {
  prctl(PR_SET_NAME, "child");
  shared_work(100);
  _exit(0);
}

int main(void) {
  first_phase();
  pthread_t thread;
  pthread_create(&thread, NULL, in_thread, NULL);
  pthread_join(thread, NULL);
  if (fork() == 0) in_child();
  wait(NULL);
  return 0;
}
