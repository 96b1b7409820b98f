// Sleeps very briefly in two places, three times in one for each time in the other. It prints JSON:
// the microseconds that the rounds took, and a letter for each time that the thread slept in them.
// That is `o` in often and `s` in seldom, or a capital if it woke late.
// Usage: short_waits ROUNDS OFTEN_US SELDOM_US
#define _GNU_SOURCE
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "burn.h"
#include "stopwatch.h"

enum { kLateUs = 200, kMostSleeps = 50000 };

static char letters[kMostSleeps + 1];
static long letter_count, earlier_sleep_count, total_us;

static long sleep_count(void) {
  struct rusage usage;
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

// A timer that expires soon enough leaves the thread on its CPU, and then there is no letter.
static void logged_sleep(int sleep_us, int letter) {
  long took_us = 0;
  TIME_US(took_us, usleep(sleep_us));
  const long count = sleep_count() - earlier_sleep_count;
  if (count > kMostSleeps) exit(2);
  if (took_us > sleep_us + kLateUs) letter = toupper(letter);
  while (letter_count < count) letters[letter_count++] = (char)letter;
}

__attribute__((noinline)) void often(int sleep_us) {
  logged_sleep(sleep_us, 'o');
  KEEP_FRAME();
}

__attribute__((noinline)) void seldom(int sleep_us) {
  logged_sleep(sleep_us, 's');
  KEEP_FRAME();
}

// This long sleep shows where in a profile the letters start.
__attribute__((noinline)) void settle(void) {
  usleep(200000);
  earlier_sleep_count = sleep_count();
}

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  settle();
  const long start_us = wall_us();
  for (int left = atoi(argv[1]); left > 0; --left) {
    for (int i = 0; i < 3; ++i) often(atoi(argv[2]));
    seldom(atoi(argv[3]));
  }
  total_us = wall_us() - start_us;
  printf("{\"total_us\": %ld, \"letters\": \"%s\"}\n", total_us, letters);
}
