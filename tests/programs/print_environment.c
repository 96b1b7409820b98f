// Prints its environment, and the page size from the auxiliary vector that follows it in memory.
#include <elf.h>
#include <stdio.h>

int main(int argc, char** argv) {
  char** entry = argv + argc + 1;
  while (*entry) puts(*entry++);
  for (const Elf64_auxv_t* item = (const void*)(entry + 1); item->a_type != AT_NULL; ++item) {
    if (item->a_type == AT_PAGESZ) printf("pages of %lu\n", item->a_un.a_val);
  }
}
