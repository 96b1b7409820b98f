// Calls into the C library, directly and through a pointer, so that it has every kind of PLT stub.
// Most of its time goes to sorting. Usage: library_calls [ROUNDS]
#include <stdio.h>
#include <stdlib.h>

enum { kCount = 20000 };

static int compare(const void* left, const void* right) {
  return *(const int*)left - *(const int*)right;
}

int main(int argc, char** argv) {
  void (*volatile release)(void*) = free;
  for (int round = argc > 1 ? atoi(argv[1]) : 100; round > 0; --round) {
    int* numbers = malloc(kCount * sizeof(int));
    for (int i = 0; i < kCount; ++i) numbers[i] = rand() % kCount;
    qsort(numbers, kCount, sizeof(int), compare);
    round % 2 ? free(numbers) : release(numbers);
  }
  return puts("sorted") < 0;
}
