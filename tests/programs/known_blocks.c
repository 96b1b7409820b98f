// Heap use, events and copies with exact answers. Valid as C and as C++.
#include "heap_sites.h"

#ifdef WITH_VALGRIND_HEADER
#include <valgrind/dhat.h>
#define ad_hoc_event DHAT_AD_HOC_EVENT
#define histogram_memory DHAT_HISTOGRAM_MEMORY
#else
#include "../../include/sonde/dhat.h"
#endif

#ifdef __cplusplus
extern "C" {
#endif

SITE void brief(void) {
  for (volatile int i = 0; i < 700; i = i + 1) CHURN(90);
}

SITE void at_peak(void) {
  void* blocks[6] = {0};
  for (volatile int i = 0; i < 6; i = i + 1) blocks[i] = LEAK(2000000);
  for (int i = 0; i < 6; i++) free(blocks[i]);
}

SITE void growing(void) { free(kept(realloc(kept(realloc(LEAK(50), 150)), 400))); }

SITE void lost(void) {
#ifndef NO_HISTOGRAM
  void* block = LEAK(3000);
  histogram_memory(block);
#endif
}

SITE void heavy_event(void) { ad_hoc_event(5); }
SITE void weightless_event(void) { ad_hoc_event(0); }

SITE void copy_line(size_t size) {
  static char from[300], to[300];
  kept(memcpy(kept(to), kept(from), size));
}

#ifdef __cplusplus
}
#endif

int main(void) {
  brief(), at_peak(), growing(), lost();
  for (volatile int i = 0; i < 80; i = i + 1) heavy_event();
  for (volatile int i = 0; i < 30; i = i + 1) weightless_event();
  for (volatile int i = 0; i < 25; i = i + 1) copy_line(300);
  return 0;
}
