// Fails if a register changes: during a client request, or while the polling sampler enters the
// thread. Usage: aarch64_registers request|spin|spin_with_sve
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>

struct State {
  uint64_t general[32];  // x0 to x28
  uint8_t vectors[34][64];
};
struct State before, after;

#define GENERAL "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28"
#define ALL GENERAL ",29,30,31"
#define REQUEST ".inst 0x93cc0d8c, 0x93cc358c, 0x93cccd8c, 0x93ccf58c, 0xaa0a014a\n"
#define SPIN "mov x30, #0x3000000\n1: sub x30, x30, #1\ncbnz x30, 1b\n"
#define NEON(move) ".irp n, " ALL "\n" move " q\\n, [x30, #\\n*16]\n.endr\n"
#define SVE(move)                                                            \
  ".irp n, " ALL "\n" move " z\\n, [x30, #\\n+2, mul vl]\n.if \\n<16\n" move \
  " p\\n, [x30, #\\n, mul vl]\n.endif\n.endr\n"
#define MOVE_ALL(move, state, vectors)                                             \
  "adrp x30, " state "\nadd x30, x30, :lo12:" state "\n.irp n, " GENERAL "\n" move \
  " x\\n, [x30, #\\n*8]\n.endr\nadd x30, x30, #256\n" vectors(move)
#define KEPT(move)                               \
  ".irp n, 19,20,21,22,23,24,25,26,27,28\n" move \
  " x\\n, [sp, #\\n*8]\n.endr\n"                 \
  ".irp n, 8,9,10,11,12,13,14,15\n" move " d\\n, [sp, #\\n*8]\n.endr\n"

// A function that loads `before`, runs `code`, and stores `after`.
#define PROBE(name, vectors, code)                                                           \
  void name(void);                                                                           \
  __asm__(".text\n.arch_extension sve\n.globl " #name "\n.type " #name ", %function\n" #name \
          ":\n.cfi_startproc\nstp x29, x30, [sp, #-240]!\n.cfi_def_cfa_offset 240\n"         \
          ".cfi_offset 29, -240\n.cfi_offset 30, -232\nmov x29, sp\n" KEPT("str")            \
              MOVE_ALL("ldr", "before", vectors) code MOVE_ALL("str", "after", vectors)      \
                  KEPT("ldr") "ldp x29, x30, [sp], #240\nret\n.cfi_endproc\n.size " #name    \
                              ", .-" #name)

PROBE(request, NEON, REQUEST);
PROBE(request_with_sve, SVE, REQUEST);
PROBE(spin, NEON, SPIN);
PROBE(spin_with_sve, SVE, SPIN);

__attribute__((noinline)) int changes(void (*probe)(void), uint64_t request_code) {
  static uint64_t words[6];
  words[0] = request_code, words[1] = 11;
  for (size_t i = 0; i < sizeof before; i++) ((uint8_t*)&before)[i] = i * 7 + i / 256 + 1;
  before.general[4] = (uint64_t)words;
  after = before;
  probe();
  return memcmp(&before, &after, sizeof before) != 0;
}

int main(int count, char** arguments) {
  if (count != 2 || !(getauxval(AT_HWCAP) & (1 << 22))) return 2;  // which is HWCAP_SVE
  if (strcmp(arguments[1], "request") != 0) {
    return changes(strcmp(arguments[1], "spin") == 0 ? spin : spin_with_sve, 0);
  }
  // DHAT's event, RUNNING_ON_VALGRIND, and DHAT's internal one.
  return changes(request, 0x44480000) || changes(request_with_sve, 0x44480000) ||
         changes(request, 0x1001) || changes(request, 0x44480100);
}
