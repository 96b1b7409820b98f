// Ends with so many mappings that a reader of /proc/PID/maps is likely to be cut short by its end.
#include <stdlib.h>
#include <sys/mman.h>

int main(void) {
  enum { kPageBytes = 4096, kPages = 3000 };
  // Low addresses come first in the file, so what is cut off is the libraries.
  char* pages = mmap((void*)0x10000000, (size_t)kPages * kPageBytes, PROT_NONE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return EXIT_FAILURE;
  for (size_t i = 0; i < kPages; i += 2) mprotect(pages + i * kPageBytes, kPageBytes, PROT_READ);
  return EXIT_SUCCESS;
}
