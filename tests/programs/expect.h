#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition)                                             \
  do {                                                                \
    if (!(condition)) {                                               \
      fprintf(stderr, "line %d: not %s: %m\n", __LINE__, #condition); \
      exit(1);                                                        \
    }                                                                 \
  } while (0)

// In `main`: runs the function if it is the one that the first argument names.
#define CASE(name) \
  if (argc > 1 && !strcmp(argv[1], #name)) return name(), 0
