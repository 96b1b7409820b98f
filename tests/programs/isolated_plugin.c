// A plug-in that is opened so that it finds libc before a preloaded library, and its host.
// With -DPLUGIN it is the plug-in. Usage of the host: isolated_plugin deepbind|dlmopen|handle PATH
#define _GNU_SOURCE
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#ifdef PLUGIN
static void* volatile block;

// 7000 bytes in 7 blocks.
void plugin_leaks(void) {
  block = malloc(1000);
  block = calloc(10, 100);
  block = malloc(1);
  block = realloc(block, 1000);
  block = aligned_alloc(8, 1000);
  block = memalign(64, 1000);
  block = valloc(1000);
  if (posix_memalign((void**)&block, 64, 1000) != 0) abort();
}

void plugin_tidies(void) {
  block = malloc(500);
  free(block);
  // Each libc numbers its keys from 0, but a thread has only one place for their values.
  pthread_key_t key;
  if (pthread_key_create(&key, NULL) != 0 || pthread_getspecific(key)) abort();
}

void plugin_releases(void* from_malloc, void* from_mmap) {
  free(from_malloc);
  munmap(from_mmap, 4096);
}
#else
__attribute__((noinline)) static void hand_over(void (*release)(void*, void*)) {
  release(malloc(50000), mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  __asm__ volatile("");
}

// As Python's ctypes does.
__attribute__((noinline)) static void use_handle(void* libc) {
  void* (*allocate)(size_t) = dlsym(libc, "malloc");
  void (*release)(void*) = dlsym(libc, "free");
  allocate(3000);
  release(malloc(50000));
  __asm__ volatile("");
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  if (strcmp(argv[1], "handle") == 0) {
    use_handle(dlopen(argv[2], RTLD_NOW));
    return 0;
  }
  const int is_deep = strcmp(argv[1], "deepbind") == 0;
  for (int round = 0; round < 3; ++round) {
    void* plugin = is_deep ? dlopen(argv[2], RTLD_LAZY | RTLD_DEEPBIND)
                           : dlmopen(LM_ID_NEWLM, argv[2], RTLD_NOW);
    if (!plugin) return 1;
    ((void (*)(void))dlsym(plugin, "plugin_leaks"))();
    ((void (*)(void))dlsym(plugin, "plugin_tidies"))();
    // Another allocator's block is not the plug-in's to free.
    if (is_deep && !dlsym(RTLD_DEFAULT, "mallctl")) hand_over(dlsym(plugin, "plugin_releases"));
    if (round == 1) dlclose(plugin);
  }
}
#endif
