// A library that allocates and makes requests when loaded, called and unloaded.
#include "../../include/sonde/dhat.h"
#include "heap_sites.h"

#ifndef WORK
#define WORK first_work
#define FRAME_BYTES 16
#endif

__attribute__((constructor)) SITE static void on_load(void) { ad_hoc_event(100), CHURN(100); }

__attribute__((destructor)) SITE static void on_unload(void) {
  char text[32];
  ad_hoc_event(200), CHURN(200);
  CHECK(snprintf(text, sizeof text, "%.1f", 1.5) == 3 && getenv("PATH"));
}

// Two builds have the same return addresses, and frames of different sizes.
SITE static void WORK(void) {
  char frame[FRAME_BYTES];
  kept(frame), ad_hoc_event(30), CHURN(30);
}

void run_plugin(void) { WORK(), kept(NULL); }
