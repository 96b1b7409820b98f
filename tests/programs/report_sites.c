// One site for each ranking. It prints nothing, so libc allocates nothing of its own.
#include <sonde/dhat.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define SITE static __attribute__((noinline)) void
#define REPEAT(count) for (volatile int round = 0; round < (count); round++)

static char* volatile keep;
static volatile size_t row_bytes = 500;
static char rows[2][500];

// 2000 blocks of 100 bytes, each filled and read once.
SITE churn(void) {
  REPEAT(2000) {
    keep = malloc(100);
    memcpy(rows[0], memset(keep, 1, row_bytes / 5), row_bytes / 5);
    free(keep);
  }
}

// 4 blocks of 1,000,000 bytes, which make the peak, and are never touched.
SITE hoard(void) {
  static char* volatile blocks[4];
  REPEAT(4) blocks[round] = malloc(1000000);
  usleep(20000);
  REPEAT(4) free(blocks[round]);
}

// 5000 bytes that are written once, and read in 10 places.
SITE sparse(void) {
  volatile char* block = keep = malloc(5000);
  memset(keep, 1, row_bytes * 10);
  REPEAT(10) rows[0][0] = block[round];
  usleep(1000);
  free(keep);
}

// 8 bytes, of which the first 4 are written 5000 times.
SITE counter(void) {
  keep = malloc(8);
  REPEAT(5000) * (volatile int*)keep = round;
  usleep(1000);
  free(keep);
}

// 300 bytes that are never freed or touched, from two callers.
SITE leak(void) { keep = malloc(300); }
SITE load_config(void) { REPEAT(3) leak(); }
SITE load_plugins(void) { REPEAT(2) leak(); }

SITE arena(void) { keep = mmap(NULL, 1 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }
SITE copy_row(void) { keep = memcpy(rows[0], rows[1], row_bytes); }
SITE miss(void) { ad_hoc_event(3); }
SITE hit(void) { ad_hoc_event(1); }

int main(void) {
  churn();
  hoard();
  sparse();
  counter();
  load_config();
  load_plugins();
  arena();
  usleep(1000);
  REPEAT(20) copy_row();
  REPEAT(100) miss();
  REPEAT(50) hit();
  return 0;
}
