// Blocks that only libc and the kernel touch. Each function has one, of 64 bytes.
// NOLINTBEGIN(clang-analyzer-security.insecureAPI.*)
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

static char* volatile keep;
static const char* volatile text = "0123456789";
static volatile size_t ten = 10;
static volatile long result;
static char outside[64];
static int ends[2];
static FILE* stream;

#define WRITES(name, use)                                 \
  static __attribute__((noinline)) void by_##name(void) { \
    char* block = keep = calloc(1, 64);                   \
    result = (long)(use);                                 \
    free(keep);                                           \
    keep = NULL;                                          \
  }
// The 11 bytes of `text` are written first.
#define READS(name, use) WRITES(name, (memcpy(block, text, ten + 1), block = keep, use))

struct Record {
  long fields[8];
};
static struct Record record;

WRITES(memset, memset(block, 1, 24))
WRITES(memcpy, memcpy(block, text, 10))
WRITES(strcpy, strcpy(block, "constant"))
WRITES(snprintf, snprintf(block, 64, "%d", 12345))
WRITES(assignment, (*(struct Record*)block = record, 0))
WRITES(read, (result = write(ends[1], text, 10), read(ends[0], block, 64)))
WRITES(recvfrom, (result = write(ends[1], text, 10), recvfrom(ends[0], block, 64, 0, NULL, NULL)))
WRITES(fread, (fseek(stream, 0, SEEK_SET), fread(block, 2, 3, stream)))
WRITES(fgets, (fseek(stream, 0, SEEK_SET), fgets(block, 5, stream)))
READS(strlen, strlen(block))
READS(strcmp, strcmp(block, "012x") == 0)
READS(short_strcmp, strcmp(block, "0") == 0)
READS(memcmp, memcmp(block, text, 8) == 0)
READS(memchr, memchr(block, '4', ten))
READS(strchr, strchr(block, '4'))
READS(strstr, strstr(block, "345"))
READS(strdup, (free(keep = strdup(block)), keep = block))
READS(strcasecmp, strcasecmp(block, "012x") == 0)
READS(memmove, memmove(outside, block, ten))
READS(strcat, strcat(block, text))
READS(strncat, strncat(block, text, ten - 7))
READS(write, write(ends[0], block, 7))
READS(sendto, sendto(ends[0], block, 7, 0, NULL, 0))
READS(writev, writev(ends[0], (struct iovec[]){{block, 2}, {block + 4, 3}}, 2))
READS(fwrite, fwrite(block, 1, ten, stream))
READS(fputs, fputs(block, stream))

// The stream holds `text` twice, and then a newline.
static __attribute__((noinline)) void read_line(void) {
  size_t room = 32;
  char* line = malloc(room);
  if (fseek(stream, 0, SEEK_END) == 0 && fputc('\n', stream) != EOF &&
      fseek(stream, 0, SEEK_SET) == 0) {
    result = getline(&line, &room, stream);
  }
  free(line);
}

int main(void) {
  stream = tmpfile();
  if (!stream || socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0) return 1;
  record.fields[0] = result;
  void (*const uses[])(void) = {
      by_fwrite, by_fputs,    by_memset, by_memcpy, by_strcpy, by_snprintf,   by_assignment,
      by_read,   by_recvfrom, by_fread,  by_fgets,  by_strlen, by_strcmp,     by_short_strcmp,
      by_memcmp, by_memchr,   by_strchr, by_strstr, by_strdup, by_strcasecmp, by_memmove,
      by_strcat, by_strncat,  by_write,  by_sendto, by_writev};
  for (size_t i = 0; i < sizeof uses / sizeof *uses; i++) uses[i]();
  read_line();
  return 0;
}
// NOLINTEND(clang-analyzer-security.insecureAPI.*)
