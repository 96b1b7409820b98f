// Sleeps very briefly in two places, three times in one for each time in the other. It prints how
// long each took in all, in microseconds, as JSON. Usage: short_waits ROUNDS OFTEN_US SELDOM_US
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "stopwatch.h"

static long often_us, seldom_us;

__attribute__((noinline)) void often(int sleep_us) { TIME_US(often_us, usleep(sleep_us)); }

__attribute__((noinline)) void seldom(int sleep_us) { TIME_US(seldom_us, usleep(sleep_us)); }

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  for (int left = atoi(argv[1]); left > 0; --left) {
    for (int i = 0; i < 3; ++i) often(atoi(argv[2]));
    seldom(atoi(argv[3]));
  }
  printf("{\"often\": %ld, \"seldom\": %ld}\n", often_us, seldom_us);
}
