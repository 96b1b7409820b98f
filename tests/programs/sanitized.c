// For building with a sanitizer, as C or as C++. The argument names a mistake to make.
#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "heap_sites.h"

#ifdef OWN_OPTIONS
const char* __asan_default_options(void) { return "exitcode=42:verify_asan_link_order=1"; }
#endif

static char** arguments;
static volatile int shared;

SITE void* work(void* unused) {
  free(kept(strdup("text")));
#ifdef __cplusplus
  try {
    delete[] static_cast<char*>(kept(new char[20]));
    throw 1;
  } catch (int) {
  }
#endif
  return unused;
}

SITE void correct(void) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, work, NULL) == 0 && pthread_join(thread, NULL) == 0);
  // What the loader allocates is never freed, and LeakSanitizer knows it by its caller.
  CHECK(dlopen("libresolv.so.2", RTLD_NOW) != NULL);
  const pid_t child = fork();
  if (child == 0) work(NULL), _exit(0);
  CHECK(waitpid(child, NULL, 0) == child);
  printf("result 42\n");
}

SITE void leak(void) {
  for (int i = 0; i < 100; i++) kept(strdup("lost"));
}

SITE void overflow(void) { snprintf((char*)LEAK(4), 20 + shared, "%s too long", arguments[1]); }

SITE void* write_shared(void* unused) { return shared = 1, unused; }
SITE void race(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, write_shared, NULL);
  usleep(200000);
  shared = 2;
  pthread_join(thread, NULL);
}

SITE void uninitialized(void) { CHECK(write(1, malloc(4), 4) == 4); }
SITE void undefined(void) { shared = INT_MAX, shared = shared + 1, work(NULL); }
SITE void starting(void) { CHECK(execv(arguments[2], arguments + 2) == 0); }

#ifdef __cplusplus
SITE void mismatch() { free(kept(new int)); }
#endif

int main(int argc, char** argv) {
  arguments = argv;
  SCENARIO(correct);
  SCENARIO(leak);
  SCENARIO(overflow);
  SCENARIO(race);
  SCENARIO(uninitialized);
  SCENARIO(undefined);
  SCENARIO(starting);
#ifdef __cplusplus
  SCENARIO(mismatch);
#endif
  return 2;
}
