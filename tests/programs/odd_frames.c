// Spends its time under frames that are hard to unwind, on x86-64. Usage: odd_frames KIND
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>

#include "burn.h"

#define NOINLINE __attribute__((noinline, noclone))

enum { kWorkMs = 200 };

NOINLINE void leaf(void) { burn_ms(kWorkMs); }

// With both an over-aligned local and one of variable size, gcc's CFA is a DWARF expression.
NOINLINE void realigned(int size) {
  _Alignas(128) char aligned[128];
  char variable[size];
  __asm__ volatile("" : : "r"(aligned), "r"(variable) : "memory");
  leaf();
  KEEP_FRAME();
}

// Its CFA is on r12, and rbp holds no frame.
void on_r12(void);
__asm__(
    ".text\n"
    ".type on_r12, @function\n"
    "on_r12: .cfi_startproc\n"
    "  push %r12; .cfi_def_cfa_offset 16; .cfi_offset r12, -16\n"
    "  mov %rsp, %r12; .cfi_def_cfa_register r12\n"
    "  sub $200, %rsp; and $-64, %rsp\n"
    "  call spoils_r12\n"
    "  mov %r12, %rsp; .cfi_def_cfa_register rsp\n"
    "  pop %r12; .cfi_def_cfa_offset 8\n"
    "  ret; .cfi_endproc\n"
    ".size on_r12, . - on_r12\n");

NOINLINE void spoils_r12(void) {
  __asm__ volatile("xor %%r12d, %%r12d" : : : "r12");
  leaf();
  KEEP_FRAME();
}

NOINLINE void descend(int depth) {
  volatile char padding[256];
  padding[0] = 0;
  depth == 0 ? leaf() : descend(depth - 1);
  padding[1] = padding[0];
}

NOINLINE void wide(void) {
  char padding[100 << 10];
  __asm__ volatile("" : : "r"(padding) : "memory");
  leaf();
  KEEP_FRAME();
}

NOINLINE void read_clock(void) {
  struct timespec now;
  for (const double end_ms = thread_cpu_ms() + kWorkMs; thread_cpu_ms() < end_ms;) {
    for (int i = 0; i < 10000; ++i) clock_gettime(CLOCK_MONOTONIC, &now);
  }
}

static volatile sig_atomic_t signal_count;

NOINLINE void handler(int number) {
  burn_ms(5);
  signal_count = signal_count + (number == SIGVTALRM);
}

// It is always interrupted at its first byte, and the byte before belongs to another function.
void one_instruction(void);
__asm__(
    ".text\n"
    ".type neighbour, @function\n"
    "neighbour: .cfi_startproc; .cfi_def_cfa_offset 800; ud2; .cfi_endproc\n"
    ".size neighbour, . - neighbour\n"
    ".type one_instruction, @function\n"
    "one_instruction: .cfi_startproc; jmp one_instruction; .cfi_endproc\n"
    ".size one_instruction, . - one_instruction\n");

NOINLINE void on_timer(int number) {
  handler(number);
  if (signal_count == 20) _Exit(0);
  setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 5000}, NULL);
}

NOINLINE void interrupted(int flags) {
  enum { kStackBytes = 1 << 17 };
  sigaltstack(&(stack_t){.ss_sp = malloc(kStackBytes), .ss_size = kStackBytes}, NULL);
  sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = on_timer, .sa_flags = flags}, NULL);
  setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 5000}, NULL);
  one_instruction();
  KEEP_FRAME();
}

int main(int argc, char** argv) {
  const char* kind = argv[argc - 1];
  if (strcmp(kind, "realigned") == 0) realigned(argc * 100);
  if (strcmp(kind, "on_r12") == 0) on_r12();
  if (strcmp(kind, "descend") == 0) descend(2000);
  if (strcmp(kind, "descend_a_little") == 0) descend(100);
  if (strcmp(kind, "wide") == 0) wide();
  if (strcmp(kind, "read_clock") == 0) read_clock();
  if (strcmp(kind, "signal") == 0) interrupted(0);
  if (strcmp(kind, "signal_on_own_stack") == 0) interrupted(SA_ONSTACK);
  return 0;
}
