// Services whose heaps are known. Each says "ready", and then works until its input ends.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "expect.h"

#define NOINLINE __attribute__((noinline))

static void* volatile last_block;
static const char* second_argument;

static int is_still_wanted(int timeout_ms) {
  static int has_said;
  if (!has_said++) EXPECT(write(1, "ready\n", 6) == 6);
  struct pollfd input = {.fd = 0, .events = POLLIN};
  return poll(&input, 1, timeout_ms) == 0;
}

static void* touched(void* block, size_t size) { return last_block = memset(block, 1, size); }

NOINLINE static void* before_attach(void) { return touched(malloc(3000), 3000); }
NOINLINE static void render(void) { free(touched(malloc(16384), 16384)); }
NOINLINE static void leak_session(void) { touched(malloc(20000), 20000); }
NOINLINE static void fill_cache(void** entry) {
  free(*entry);
  *entry = touched(malloc(30000), 30000);
}

// The cache is full after 200 requests.
static void leak_and_cache(void) {
  static void* cache[200];
  static void* early[1000];
  for (int i = 0; i < 1000; ++i) early[i] = before_attach();
  const long count = second_argument ? atol(second_argument) : 0;
  for (long i = 0; count ? i < count && usleep(1000) == 0 : is_still_wanted(1); ++i) {
    render();
    leak_session();
    fill_cache(&cache[i % 200]);
    if (i < 1000) free(early[i]);
  }
}

// It is full from the start, and is replaced more slowly than it is watched.
static void full_cache(void) {
  static void* cache[5000];
  for (int i = 0; i < 5000; ++i) fill_cache(&cache[i]);
  for (long i = 0; is_still_wanted(1); ++i) fill_cache(&cache[i % 5000]);
}

static atomic_int is_over;

// Each block is checked before it goes, and so is errno, which a successful malloc leaves alone.
static void* check_blocks(void* round_count) {
  unsigned char* blocks[64] = {0};
  size_t sizes[64] = {0};
  for (unsigned long i = 0; !is_over && (!round_count || i < (unsigned long)round_count); ++i) {
    const size_t at = i * 7 % 64;
    const size_t size = 1 + i * 2654435761U % 3000;
    for (size_t byte = 0; byte < sizes[at]; byte += 61) EXPECT(blocks[at][byte] == at);
    errno = 1234;
    if (i % 3 == 0) {
      blocks[at] = realloc(blocks[at], size);
    } else {
      free(blocks[at]);
      blocks[at] = i % 3 == 1 ? malloc(size) : calloc(1, size);
    }
    EXPECT(blocks[at] && *(volatile int*)&errno == 1234);
    memset(blocks[at], (int)at, sizes[at] = size);
  }
  for (int i = 0; i < 64; ++i) free(blocks[i]);
  return NULL;
}

// Threads, children and a library come and go, beside threads that stay.
static void busy(void) {
  pthread_t lasting[3];
  for (int i = 0; i < 3; ++i) EXPECT(pthread_create(&lasting[i], NULL, check_blocks, NULL) == 0);
  while (is_still_wanted(1)) {
    pthread_t brief;
    EXPECT(pthread_create(&brief, NULL, check_blocks, (void*)200) == 0);
    void* library = dlopen(second_argument, RTLD_NOW);
    EXPECT(library && dlclose(library) == 0 && pthread_join(brief, NULL) == 0);
    const pid_t child = fork();
    if (child == 0) _exit(check_blocks((void*)100) != NULL);
    int status = 1;
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
  }
  is_over = 1;
  for (int i = 0; i < 3; ++i) pthread_join(lasting[i], NULL);
}

// Each line of input is a step: the first loads the library, and the second calls exec.
static void in_steps(void) {
  char byte = 0;
  while (is_still_wanted(1)) render();
  EXPECT(read(0, &byte, 1) == 1);
  void* (*allocate)(void) = (void* (*)(void))dlsym(dlopen(second_argument, RTLD_LAZY), "in_plugin");
  while (is_still_wanted(1)) {
    render();
    free(allocate());
  }
  execlp("sleep", "sleep", "60", NULL);
}

// What dlerror returns is in use while it allocates.
static void failing_dlopen(void) {
  while (is_still_wanted(1)) {
    EXPECT(!dlopen("/no/such/library.so", RTLD_NOW));
    const char* error = dlerror();
    render();
    EXPECT(strncmp(error, "/no/such", 8) == 0);
  }
}

static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;

// The library's constructor calls this, with the loader's lock held.
void register_plugin(void) {
  pthread_mutex_lock(&registry_lock);
  pthread_mutex_unlock(&registry_lock);
}

static void* reload_plugin(void* unused) {
  while (!is_over) EXPECT(dlclose(dlopen(second_argument, RTLD_NOW)) == 0 && usleep(500) == 0);
  return unused;
}

static void allocating_under_lock(void) {
  pthread_t loader;
  EXPECT(pthread_create(&loader, NULL, reload_plugin, NULL) == 0);
  while (is_still_wanted(1)) {
    pthread_mutex_lock(&registry_lock);
    usleep(3000);
    render();
    pthread_mutex_unlock(&registry_lock);
  }
  is_over = 1;
  pthread_join(loader, NULL);
}

// The library has allocated before sonde comes, but never freed.
static void late_free(void) {
  void* library = dlopen(second_argument, RTLD_LAZY);
  void* (*allocate)(void) = (void* (*)(void))dlsym(library, "in_plugin");
  void (*release)(void*) = (void (*)(void*))dlsym(library, "free_in_plugin");
  char byte = 0;
  free(allocate());
  while (is_still_wanted(1)) free(allocate());
  EXPECT(read(0, &byte, 1) == 1);
  while (is_still_wanted(1)) release(allocate());
}

static void idle(void) { is_still_wanted(-1); }

// 1.2 GB from each of three functions, of which the second keeps 80 MB.
NOINLINE static void small_blocks(void) { free(last_block = malloc(48)); }
NOINLINE static void medium_blocks(int keeps) {
  last_block = realloc(malloc(2000), 4000);
  if (!keeps) free(last_block);
}
NOINLINE static void huge_blocks(void) { free(last_block = calloc(1, 12000000)); }

static void three_sizes(void) {
  for (int i = 0; i < 200000; ++i) {
    for (int j = 0; j < 125; ++j) small_blocks();
    medium_blocks(i % 10 == 0);
    if (i % 2000 == 0) huge_blocks();
  }
}

int main(int argc, char** argv) {
  second_argument = argc > 2 ? argv[2] : NULL;
  CASE(leak_and_cache);
  CASE(full_cache);
  CASE(busy);
  CASE(in_steps);
  CASE(failing_dlopen);
  CASE(allocating_under_lock);
  CASE(late_free);
  CASE(idle);
  CASE(three_sizes);
  return 2;
}
