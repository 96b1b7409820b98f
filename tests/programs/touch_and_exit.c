// Makes 2 MiB resident, and ends at once.
static volatile char pages[2 << 20];

int main(void) {
  for (unsigned at = 0; at < sizeof pages; at += 4096) pages[at] = 1;
  return 0;
}
