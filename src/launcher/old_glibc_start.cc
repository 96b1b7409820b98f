// Lets a small program start on a glibc before 2.34, which gave this function a new version. The
// old one runs no constructors.

// NOLINTBEGIN(readability-identifier-naming)
asm(".symver first_libc_start_main, __libc_start_main@" SONDE_FIRST_GLIBC_VERSION);
extern "C" int first_libc_start_main(void* main, int count, char** arguments, void* init,
                                     void* fini, void* loader_fini, void* stack_end);

extern "C" int __wrap___libc_start_main(void* main, int count, char** arguments, void* init,
                                        void* fini, void* loader_fini, void* stack_end) {
  return first_libc_start_main(main, count, arguments, init, fini, loader_fini, stack_end);
}
// NOLINTEND(readability-identifier-naming)
