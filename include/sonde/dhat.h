/* Marks events and blocks for `sonde heap`, and for Valgrind's DHAT. For C and C++.
 *
 * There is nothing to link. When the program runs alone, a call costs a few instructions and does
 * nothing. On processors other than x86-64 and AArch64 it compiles to nothing.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0 */

#ifndef SONDE_DHAT_H_
#define SONDE_DHAT_H_

#include <stddef.h>

/* Always inlined, so that the request has its caller's stack. */
#define SONDE_DHAT_INLINE_ static __inline__ __attribute__((__always_inline__, __artificial__))

/* Valgrind's protocol: one register points to a code and five arguments, and a run of
 * instructions that cancel each other out asks whoever is listening to act on them. */
SONDE_DHAT_INLINE_ void sonde_dhat_request(size_t code, size_t argument) {
#if defined(__x86_64__) && !defined(__ILP32__)
  size_t words[6] = {0};
  size_t result = 0;
  words[0] = code;
  words[1] = argument;
  __asm__ __volatile__(
      ".byte 0x48, 0xc1, 0xc7, 3, 0x48, 0xc1, 0xc7, 13, 0x48, 0xc1, 0xc7, 61\n\t"
      ".byte 0x48, 0xc1, 0xc7, 51, 0x48, 0x87, 0xdb"
      : "+d"(result)
      : "a"(words)
      : "cc", "memory");
#elif defined(__aarch64__) && !defined(__ILP32__)
  size_t words[6] = {0};
  register size_t result __asm__("x3");
  register size_t* request __asm__("x4");
  words[0] = code;
  words[1] = argument;
  /* Last, since an instrumented store above is a call, which changes these registers. */
  result = 0;
  request = words;
  __asm__ __volatile__(".inst 0x93cc0d8c, 0x93cc358c, 0x93cccd8c, 0x93ccf58c, 0xaa0a014a"
                       : "+r"(result)
                       : "r"(request)
                       : "cc", "memory");
#else
  (void)code;
  (void)argument;
#endif
}

/* Counts one event of this weight at the caller's stack, in `sonde heap --mode ad-hoc`. */
SONDE_DHAT_INLINE_ void ad_hoc_event(size_t weight) { sonde_dhat_request(0x44480000, weight); }

/* Counts, from now on, the accesses to each byte of the heap block that holds this address. Blocks
 * of up to 1024 bytes have that anyway. The program must be built with `sonde cc`. */
SONDE_DHAT_INLINE_ void histogram_memory(const volatile void* address) {
  sonde_dhat_request(0x44480001, (size_t)address);
}

#ifdef __cplusplus
namespace sonde {
using ::ad_hoc_event;
using ::histogram_memory;
} /* namespace sonde */
#endif

#undef SONDE_DHAT_INLINE_

#endif /* SONDE_DHAT_H_ */
