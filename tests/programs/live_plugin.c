// A library for live_heap.c to load while it runs.
#include <stdlib.h>
#include <string.h>

void* in_plugin(void) { return memset(malloc(77), 1, 77); }
void free_in_plugin(void* block) { free(block); }

__attribute__((weak)) void register_plugin(void);
__attribute__((constructor)) static void on_load(void) {
  if (register_plugin) register_plugin();
}
