// Each way to allocate, in a function of its own.
#define _GNU_SOURCE
#include <errno.h>
#include <malloc.h>
#include <stdint.h>
#include <unistd.h>

#include "heap_sites.h"

static volatile size_t too_much = SIZE_MAX / 2, nothing = 0;

static void release(void* block, size_t alignment) {
  CHECK(kept(block) && (uintptr_t)kept(block) % alignment == 0);
  free(block);
}

SITE void by_malloc(void) { release(malloc(101), 16); }
SITE void by_calloc(void) { release(calloc(6, 17), 16); }
SITE void by_realloc(void) { release(realloc(kept(NULL), 103), 16); }
SITE void by_reallocarray(void) { release(reallocarray(kept(NULL), 8, 13), 16); }
SITE void by_aligned_alloc(void) { release(aligned_alloc(64, 128), 64); }
SITE void by_memalign(void) { release(memalign(256, 106), 256); }
SITE void by_valloc(void) { release(valloc(107), 4096); }
SITE void by_strdup(void) { release(strdup(kept("seven b")), 1); }
SITE void by_strndup(void) { release(strndup(kept("seven b"), 3), 1); }
SITE void of_no_bytes(void) { release(malloc(nothing), 1); }

SITE void by_posix_memalign(void) {
  void* block = NULL;
  CHECK(posix_memalign(&block, 512, 108) == 0);
  release(block, 512);
}

SITE void failing(void) {
  void* block = NULL;
  errno = 0;
  CHECK(!kept(malloc(too_much)) && errno == ENOMEM);
  CHECK(!kept(calloc(too_much, 4)) && !kept(reallocarray(NULL, too_much, 4)));
  CHECK(posix_memalign(&block, 3, 8) == EINVAL && posix_memalign(&block, 64, too_much) == ENOMEM);
  free(kept(NULL));
}

SITE void family(void) {
  by_malloc(), by_calloc(), by_realloc(), by_reallocarray(), by_aligned_alloc(), by_memalign();
  by_valloc(), by_strdup(), by_strndup(), of_no_bytes(), by_posix_memalign(), failing();
}

// jemalloc has none.
SITE void by_pvalloc(void) { release(pvalloc(109), 4096); }

SITE void* resized(void) { return LEAK(100); }
SITE void* not_resized(void) { return LEAK(70); }
SITE void* resized_to_nothing(void) { return LEAK(60); }
// NOLINTNEXTLINE(clang-analyzer-optin.portability.UnixAPI): a size of 0 is one of the cases
SITE void* resize(void* block, size_t size) { return kept(realloc(block, size)); }

SITE void resizing(void) {
  resize(resize(resized(), 300000), 40);
  void* block = not_resized();
  CHECK(!resize(block, too_much));
  free(block);
  free(resize(resized_to_nothing(), 0));
}

SITE void* first_peak(void) { return LEAK(5000); }
SITE void* equal_peak(void) { return LEAK(5000); }
SITE void* throughout(void) { return LEAK(10); }

SITE void after_peak(void) {
  void* blocks[3] = {0};
  for (volatile int count = 3; count > 0; count--) {
    for (volatile int i = 0; i < count; i++) blocks[i] = LEAK(50);
    for (int i = 0; i < count; i++) free(blocks[i]);
  }
}

SITE void peaks(void) {
  throughout();
  free(first_peak());
  free(equal_peak());
  after_peak();
}

SITE void* over_both_sleeps(void) { return LEAK(1); }
SITE void* over_one_sleep(void) { return LEAK(1); }
SITE void* until_exit(void) { return LEAK(1); }

SITE void lifetimes(void) {
  until_exit();
  void *older = over_both_sleeps(), *younger = over_one_sleep();
  usleep(30000);
  free(younger);
  older = resize(older, 1000);
  usleep(30000);
  free(older);
}

SITE void many(void) {
  for (int i = 0; i < 20000000; i++) CHURN(24);
}

int main(int argc, char** argv) {
  SCENARIO(family);
  SCENARIO(by_pvalloc);
  SCENARIO(resizing);
  SCENARIO(peaks);
  SCENARIO(lifetimes);
  SCENARIO(many);
  return 2;
}
