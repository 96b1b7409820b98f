// Fails if a client request changes a register or the red zone, or answers for another tool.
#include <errno.h>
#include <stdint.h>

#include "heap_sites.h"

#define REQUEST                                                                               \
  ".byte 0x48, 0xc1, 0xc7, 3, 0x48, 0xc1, 0xc7, 13, 0x48, 0xc1, 0xc7, 61, 0x48, 0xc1, 0xc7, " \
  "51, 0x48, 0x87, 0xdb\n"

struct State {
  uint64_t general[16];  // rax is first
  uint64_t red_zone[16];
  uint8_t vectors[32][64];
};
struct State before, after;

#define GENERAL "rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15"
#define LOW "0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15"
#define ALL LOW ", 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31"

// A function that loads `before`, makes the request, and stores `after`.
#define PROBE(name, move, kind, numbers)                                                       \
  void name(void);                                                                             \
  __asm__(".text\n.type " #name ", @function\n" #name                                          \
          ":\n.cfi_startproc\n"                                                                \
          ".irp r, rbx, rbp, r12, r13, r14, r15\npush %\\r\n.cfi_adjust_cfa_offset 8\n"        \
          ".cfi_rel_offset %\\r, 0\n.endr\n"                                                   \
          ".irp n, " numbers "\n" move " before+256+64*\\n(%rip), %" kind                      \
          "\\n\n.endr\n"                                                                       \
          ".irp n, " LOW                                                                       \
          "\nmov before+128+8*\\n(%rip), %rax\nmov %rax, 8*\\n-128(%rsp)\n.endr\n"             \
          ".set at, 0\n.irp r, " GENERAL                                                       \
          "\nmov before+at(%rip), %\\r\n.set at, at+8\n.endr\n" REQUEST                        \
          ".set at, 0\n.irp r, " GENERAL                                                       \
          "\nmov %\\r, after+at(%rip)\n.set at, at+8\n.endr\n"                                 \
          ".irp n, " LOW                                                                       \
          "\nmov 8*\\n-128(%rsp), %rax\nmov %rax, after+128+8*\\n(%rip)\n.endr\n"              \
          ".irp n, " numbers "\n" move " %" kind                                               \
          "\\n, after+256+64*\\n(%rip)\n.endr\n"                                               \
          ".irp r, r15, r14, r13, r12, rbp, rbx\npop %\\r\n.cfi_adjust_cfa_offset -8\n.endr\n" \
          "ret\n.cfi_endproc\n.size " #name ", .-" #name)

PROBE(probe_sse, "movdqu", "xmm", LOW);
PROBE(probe_avx, "vmovdqu", "ymm", LOW);
PROBE(probe_avx512, "vmovdqu64", "zmm", ALL);

// Data that looks like a request must stay as it is.
const volatile unsigned char kLookalike[] = {0x48, 0xc1, 0xc7, 3,    0x48, 0xc1, 0xc7,
                                             13,   0x48, 0xc1, 0xc7, 61,   0x48, 0xc1,
                                             0xc7, 51,   0x48, 0x87, 0xdb};

SITE void check_request(uint64_t code) {
  static uint64_t words[6];
  words[0] = code, words[1] = 11;
  for (size_t i = 0; i < sizeof before; i++) ((uint8_t*)&before)[i] = i * 7 + i / 256 + 1;
  before.general[0] = (uint64_t)words;
  after = before;
  errno = EDOM;
  if (__builtin_cpu_supports("avx512f")) {
    probe_avx512();
  } else if (__builtin_cpu_supports("avx")) {
    probe_avx();
  } else {
    probe_sse();
  }
  CHECK(memcmp(&before, &after, sizeof before) == 0 && errno == EDOM);
}

int main(void) {
  // DHAT's two, RUNNING_ON_VALGRIND, one of Memcheck's, and DHAT's internal one.
  const uint64_t codes[] = {0x44480000, 0x44480001, 0x1001, 0x4d430000, 0x44480100, 0x44480000};
  for (size_t i = 0; i < sizeof codes / sizeof *codes; i++) check_request(codes[i]);
  CHECK(kLookalike[1] == 0xc1);
  return 0;
}
