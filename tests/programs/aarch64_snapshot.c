// For aarch64. Three calls deep, it writes to stdout what a sample would hold: x0 to x30, sp and
// pc, and then its stack.
#include <stdint.h>
#include <unistd.h>

#define KEEP_FRAME() __asm__ volatile("")

static uint64_t registers[33];
static uint64_t stack[4096];
static const uint64_t* stack_end;
static size_t stack_words;

// A leaf, whose return address is still in x30.
__attribute__((noinline)) void snapshot(void) {
  __asm__ volatile(
      "stp x29, x30, [%0, #232]\n"
      "mov x9, sp\n"
      "adr x10, .\n"
      "stp x9, x10, [%0, #248]"
      :
      : "r"(registers)
      : "x9", "x10", "memory");
  const volatile uint64_t* word = (const uint64_t*)registers[31];
  while (word < stack_end) stack[stack_words++] = *word++;
}

__attribute__((noinline)) void middle(int size) {
  volatile char variable[size];  // so that the frame is found through x29
  variable[0] = 0;
  snapshot();
  variable[0] = variable[0];
}

__attribute__((noinline)) void outer(int size) {
  middle(size);
  KEEP_FRAME();
}

int main(int argc, char** argv) {
  stack_end = (const uint64_t*)argv;
  outer(argc * 100);
  return write(1, registers, sizeof registers) < 0 || write(1, stack, stack_words * 8) < 0;
}
