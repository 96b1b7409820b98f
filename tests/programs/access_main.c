// Reads 8 bytes of a block that access_library.c has filled, and prints 11.
#include <stdio.h>
#include <stdlib.h>

void fill(volatile int* numbers);

int main(void) {
  volatile int* numbers = calloc(10, sizeof(int));
  fill(numbers);
  printf("%d\n", numbers[2] + numbers[9]);
  free((void*)numbers);
  return 0;
}
