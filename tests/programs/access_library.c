// The library of access_main.c. It writes 40 bytes.
void fill(volatile int* numbers) {
  for (int i = 0; i < 10; i++) numbers[i] = i;
}
