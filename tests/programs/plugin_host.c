// Usage: plugin_host SCENARIO LIBRARY...
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>

#include "heap_sites.h"

static char** libraries;

// Returns where the library was.
SITE void* use_library(const char* name, int unloads) {
  void* library = dlopen(name, RTLD_NOW);
  CHECK(library);
  void* entry = dlsym(library, "run_plugin");
  CHECK(entry);
  ((void (*)(void))entry)();
  if (unloads) CHECK(dlclose(library) == 0);
  return entry;
}

SITE void keep_loaded(void) {
  CHECK(dlerror() == NULL);
  use_library(libraries[0], 0);
}

SITE void one_after_another(void) {
  void* place = NULL;
  for (char** name = libraries; *name; name++) {
    void* entry = use_library(*name, 1);
    CHECK(!place || entry == place);
    place = entry;
  }
}

static atomic_int loaders_left = 2;

SITE void* load_often(void* name) {
  for (int i = 0; i < 100; i++) use_library(name, 1);
  loaders_left--;
  return NULL;
}

SITE void counted(void) { CHURN(8); }

SITE void* allocate_meanwhile(void* unused) {
  for (int i = 0; i < 20000; i++) counted();
  while (loaders_left) CHURN(16), sched_yield();
  return unused;
}

SITE void among_threads(void) {
  pthread_t threads[4];
  for (int i = 0; i < 4; i++) {
    pthread_create(&threads[i], NULL, i < 2 ? load_often : allocate_meanwhile, libraries[i % 2]);
  }
  for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
}

int main(int argc, char** argv) {
  libraries = argv + 2;
  SCENARIO(keep_loaded);
  SCENARIO(one_after_another);
  SCENARIO(among_threads);
  return 2;
}
