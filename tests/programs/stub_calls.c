// Calls an empty function through the PLT, again and again. With -DLIBRARY it is that function.
#include "burn.h"

#ifdef LIBRARY
void empty(void) {}
#else
void empty(void);

__attribute__((noinline)) void call_often(void) {
  for (const double end_ms = thread_cpu_ms() + 300; thread_cpu_ms() < end_ms;) {
    for (int i = 0; i < 100000; ++i) empty();
  }
}

int main(void) {
  call_often();
  return 0;
}
#endif
