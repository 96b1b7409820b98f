// Computes for 1.5 s, and hardly ever twice under the same stack.
#include <time.h>

static volatile unsigned long sink;

static void descend(unsigned long path, int depth);
__attribute__((noinline)) static void go_left(unsigned long path, int depth) {
  descend(path, depth);
  sink += 1;
}
__attribute__((noinline)) static void go_right(unsigned long path, int depth) {
  descend(path, depth);
  sink += 2;
}

static void descend(unsigned long path, int depth) {
  if (depth != 0) return (path & 1 ? go_left : go_right)(path >> 1, depth - 1);
  for (int i = 0; i < 1000; ++i) sink += i;
}

int main(void) {
  for (unsigned long i = 0; i % 100 != 0 || clock() < CLOCKS_PER_SEC * 3 / 2; ++i) {
    descend(i * 0x9e3779b9, 24);
  }
}
