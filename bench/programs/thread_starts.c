// Starts and joins a number of threads, one after another. Prints the seconds that each took.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void* do_nothing(void* unused) { return unused; }

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  const long count = atol(argv[1]);
  const double start_seconds = now_seconds();
  for (long i = 0; i < count; ++i) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, do_nothing, NULL) != 0) return 1;
    pthread_join(thread, NULL);
  }
  printf("%.9f\n", (now_seconds() - start_seconds) / (double)count);
}
