// Works under stacks that are far larger than a sample's copy.
// Usage: deep_stacks SHAPE DEPTH TURNS MILLISECONDS_PER_TURN [two|rare]
//   climb   works at each level of a recursion with frames of 1 KiB
//   plunge  works only at its bottom
//   thin    the same as climb, with small frames
//   wide    works under one frame of 200 KB
//   asleep  sleeps at the bottom
// With "two", from_left and from_right take turns; with "rare", from_right has a short turn after
// each of from_left's. The function that does the work says whose turn it is.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static volatile unsigned long sink;
static void (*volatile work)(long);
static long steps_at_each_level, steps_at_bottom, sleep_us;
static const char* shape;

static inline __attribute__((always_inline)) void churn(long steps, unsigned long factor) {
  unsigned long value = sink;
  while (steps-- > 0) value = value * factor + (value >> 9);
  sink = value;
}
__attribute__((noinline)) static void left_work(long steps) { churn(steps, 31); }
__attribute__((noinline)) static void right_work(long steps) { churn(steps, 37); }

__attribute__((noinline)) static void recurse(int levels) {
  volatile char ballast[1024];
  ballast[levels % 1024] = 1;
  work(levels == 0 ? steps_at_bottom : steps_at_each_level);
  if (levels != 0) recurse(levels - 1);
  if (levels == 0 && sleep_us != 0) usleep(sleep_us);
  sink += ballast[levels % 1024];
}

__attribute__((noinline)) static void recurse_thinly(int levels) {
  work(steps_at_each_level);
  if (levels != 0) recurse_thinly(levels - 1);
  sink += 1;
}

__attribute__((noinline)) static void wide_frame(int unused) {
  volatile char ballast[200000];
  ballast[unused] = 1;
  work(steps_at_bottom);
  sink += ballast[unused];
}

static void (*volatile descend)(int);

__attribute__((noinline)) static void from_left(int depth) {
  work = left_work;
  descend(depth);
  sink += 2;
}

__attribute__((noinline)) static void from_right(int depth) {
  work = right_work;
  descend(depth);
  sink += 3;
}

static void plan_turn(double steps, int depth) {
  const int is_spread = !strcmp(shape, "climb") || !strcmp(shape, "thin");
  steps_at_each_level = is_spread ? (long)(steps / depth) : 0;
  steps_at_bottom = is_spread || sleep_us != 0 ? 0 : (long)steps;
}

int main(int argc, char** argv) {
  if (argc < 5) return 2;
  shape = argv[1];
  const int depth = atoi(argv[2]);
  const double turn_ms = atof(argv[4]);
  const char* callers = argc > 5 ? argv[5] : "";
  descend = !strcmp(shape, "thin") ? recurse_thinly : !strcmp(shape, "wide") ? wide_frame : recurse;
  if (!strcmp(shape, "asleep")) sleep_us = (long)(turn_ms * 1000);
  const double steps = turn_ms * 600000;
#ifdef WARM_UP  // so that some sample shows how libc starts the program
  churn(30000000, 41);
#endif
  for (int turn = 0; turn < atoi(argv[3]); ++turn) {
    const int is_right = callers[0] != '\0' && turn % 2 == 1;
    plan_turn(is_right && !strcmp(callers, "rare") ? steps / 10 : steps, depth);
    is_right ? from_right(depth) : from_left(depth);
  }
  return 0;
}
