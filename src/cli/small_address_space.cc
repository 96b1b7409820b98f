#include <malloc.h>
#include <pthread.h>
#include <sys/resource.h>

#include "base/bytes.h"

// Under `ulimit -v`, address space that is only reserved counts too. glibc reserves 64 MiB for the
// malloc arena of each thread, twice that for a moment, and `ulimit -s` for its stack.

namespace sonde {
namespace {

// Neither setting is inherited through an exec.
[[gnu::constructor]] void reserve_less_under_a_limit() {
  constexpr size_t kThreadStackBytes = 2 * kMiB;
  constexpr rlim_t kAmpleBytes = rlim_t{8192} * kMiB;  // where sharing one arena would only be slow
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur >= kAmpleBytes) return;
  mallopt(M_ARENA_MAX, 1);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kThreadStackBytes);
  pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
}

}  // namespace
}  // namespace sonde
