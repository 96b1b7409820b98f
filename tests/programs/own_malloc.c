// A program with its allocator built in.
#include <stddef.h>
#include <string.h>

static _Alignas(16) char arena[1 << 20];
static size_t used;

__attribute__((noipa)) void* malloc(size_t size) {
  void* block = arena + used;
  used += (size + 15) / 16 * 16;
  return block;
}

void* calloc(size_t count, size_t size) { return malloc(count * size); }
void* realloc(void* old, size_t size) {
  return old ? memmove(malloc(size), old, size) : malloc(size);
}
void free(void* block) { (void)block; }

void* volatile only_block;

int main(void) {
  only_block = malloc(100);
  return 0;
}
