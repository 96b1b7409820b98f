// What the programs of the heap tests share. None prints unless it fails, since stdio allocates.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// A function that the tests find by its name.
#define SITE __attribute__((noipa))

#define CHECK(condition) ((condition) ? (void)0 : fail_at(__LINE__))

__attribute__((noreturn)) static inline void fail_at(int line) {
  fprintf(stderr, "the check in line %d failed\n", line);
  _Exit(99);
}

// Keeps the compiler from removing an allocation, and from making it a tail call.
static inline void* kept(void* block) {
  __asm__ volatile("" : "+r"(block) : : "memory");
  return block;
}

#define LEAK(size) kept(malloc(size))
#define CHURN(size) (free(LEAK(size)), kept(NULL))

// In main: runs the function that the first argument names.
#define SCENARIO(name) \
  if (argc > 1 && strcmp(argv[1], #name) == 0) return name(), 0
