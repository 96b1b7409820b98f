#include <sys/socket.h>
#include <sys/uio.h>

#include <algorithm>
#include <cctype>
#include <cstdarg>
#include <cstdio>
#include <cstring>

#include "agent/byte_watch.h"

// The commonest ways in which libc and the kernel read and write a program's blocks for it.

namespace sonde::agent {
namespace {

void count_text_read(const char* text, size_t limit = SIZE_MAX) {
  count_read(text, text_bytes(text, limit));
}

enum class Compared : uint8_t { kBytes, kText, kCaselessText };

// Up to the first difference, or the end of the text.
template <Compared kCompared>
void count_comparison(const void* one, const void* other, size_t limit = SIZE_MAX) {
  const auto byte_at = [](const void* bytes, size_t index) -> int {
    const uint8_t byte = static_cast<const uint8_t*>(bytes)[index];
    return kCompared == Compared::kCaselessText ? std::tolower(byte) : byte;
  };
  size_t size = 0;
  while (size < limit) {
    const int byte = byte_at(one, size);
    if (byte != byte_at(other, size++) || (kCompared != Compared::kBytes && byte == '\0')) break;
  }
  count_read(one, size);
  count_read(other, size);
}

void count_appending(char* to, const char* from, size_t limit) {
  count_text_read(to);
  count_text_read(from, limit);
  count_write(to + strlen(to), strnlen(from, limit) + 1);
}

// For calls that return how many bytes they moved.
template <auto kCount, class Result>
[[gnu::always_inline]] inline Result counting(const void* buffer, Result size) {
  if (size > 0 && counts_this_access()) kCount(buffer, size);
  return size;
}

template <auto kCount>
[[gnu::always_inline]] inline ssize_t counting_parts(const iovec* parts, ssize_t size) {
  if (size <= 0 || !counts_this_access()) return size;
  for (size_t left = size; left != 0; ++parts) {
    kCount(parts->iov_base, std::min(left, parts->iov_len));
    left -= std::min(left, parts->iov_len);
  }
  return size;
}

[[gnu::always_inline]] inline int counting_print(char* to, size_t room, int length) {
  if (length >= 0) counting<count_write>(to, std::min<size_t>(length + 1, room));
  return length;
}

[[gnu::always_inline]] inline ssize_t counting_line(char* const* line, ssize_t length) {
  if (length > 0) counting<count_write>(*line, length + 1);
  return length;
}

}  // namespace

SONDE_HOOK(void*, memset, void* to, int byte, size_t size) {
  if (counts_this_access()) count_write(to, size);
  return next_memset(to, byte, size);
}

SONDE_HOOK(int, memcmp, const void* one, const void* other, size_t size) {
  if (counts_this_access()) count_comparison<Compared::kBytes>(one, other, size);
  return next_memcmp(one, other, size);
}

SONDE_HOOK(int, bcmp, const void* one, const void* other, size_t size) {
  if (counts_this_access()) count_comparison<Compared::kBytes>(one, other, size);
  return next_bcmp(one, other, size);
}

SONDE_HOOK(int, strcmp, const char* one, const char* other) {
  if (counts_this_access()) count_comparison<Compared::kText>(one, other);
  return next_strcmp(one, other);
}

SONDE_HOOK(int, strncmp, const char* one, const char* other, size_t limit) {
  if (counts_this_access()) count_comparison<Compared::kText>(one, other, limit);
  return next_strncmp(one, other, limit);
}

SONDE_HOOK(int, strcasecmp, const char* one, const char* other) {
  if (counts_this_access()) count_comparison<Compared::kCaselessText>(one, other);
  return next_strcasecmp(one, other);
}

SONDE_HOOK(int, strncasecmp, const char* one, const char* other, size_t limit) {
  if (counts_this_access()) count_comparison<Compared::kCaselessText>(one, other, limit);
  return next_strncasecmp(one, other, limit);
}

SONDE_HOOK(size_t, strlen, const char* text) {
  if (counts_this_access()) count_text_read(text);
  return next_strlen(text);
}

SONDE_HOOK(size_t, strnlen, const char* text, size_t limit) {
  if (counts_this_access()) count_read(text, std::min(next_strnlen(text, limit) + 1, limit));
  return next_strnlen(text, limit);
}

SONDE_HOOK(char*, memchr, const char* bytes, int wanted, size_t size) {
  if (counts_this_access()) {
    const char* found = next_memchr(bytes, wanted, size);
    count_read(bytes, found ? found - bytes + 1 : size);
  }
  return next_memchr(bytes, wanted, size);
}

SONDE_HOOK(char*, strchr, const char* text, int wanted) {
  if (counts_this_access()) count_read(text, strchrnul(text, wanted) - text + 1);
  return next_strchr(text, wanted);
}

SONDE_HOOK(char*, strrchr, const char* text, int wanted) {
  if (counts_this_access()) count_text_read(text);
  return next_strrchr(text, wanted);
}

SONDE_HOOK(char*, strstr, const char* text, const char* wanted) {
  if (!counts_this_access()) return next_strstr(text, wanted);
  char* found = next_strstr(text, wanted);
  count_text_read(text, found ? found - text + next_strlen(wanted) : SIZE_MAX);
  count_text_read(wanted);
  return found;
}

SONDE_HOOK(char*, strcat, char* to, const char* from) {
  if (counts_this_access()) count_appending(to, from, SIZE_MAX);
  return next_strcat(to, from);
}

SONDE_HOOK(char*, strncat, char* to, const char* from, size_t limit) {
  if (counts_this_access()) count_appending(to, from, limit);
  return next_strncat(to, from, limit);
}

SONDE_HOOK(ssize_t, read, int fd, void* to, size_t size) {
  return counting<count_write>(to, next_read(fd, to, size));
}

SONDE_HOOK(ssize_t, pread, int fd, void* to, size_t size, off_t offset) {
  return counting<count_write>(to, next_pread(fd, to, size, offset));
}

SONDE_HOOK(ssize_t, pread64, int fd, void* to, size_t size, off_t offset) {
  return counting<count_write>(to, next_pread64(fd, to, size, offset));
}

SONDE_HOOK(ssize_t, readv, int fd, const iovec* parts, int count) {
  return counting_parts<count_write>(parts, next_readv(fd, parts, count));
}

SONDE_HOOK(ssize_t, recv, int fd, void* to, size_t size, int flags) {
  const ssize_t result = next_recv(fd, to, size, flags);
  // With MSG_TRUNC the result is the size of the whole packet.
  if (result > 0) counting<count_write>(to, std::min<size_t>(result, size));
  return result;
}

SONDE_HOOK(ssize_t, recvfrom, int fd, void* to, size_t size, int flags, sockaddr* sender,
           socklen_t* sender_size) {
  const ssize_t result = next_recvfrom(fd, to, size, flags, sender, sender_size);
  if (result > 0) counting<count_write>(to, std::min<size_t>(result, size));
  return result;
}

SONDE_HOOK(ssize_t, write, int fd, const void* from, size_t size) {
  return counting<count_read>(from, next_write(fd, from, size));
}

SONDE_HOOK(ssize_t, pwrite, int fd, const void* from, size_t size, off_t offset) {
  return counting<count_read>(from, next_pwrite(fd, from, size, offset));
}

SONDE_HOOK(ssize_t, pwrite64, int fd, const void* from, size_t size, off_t offset) {
  return counting<count_read>(from, next_pwrite64(fd, from, size, offset));
}

SONDE_HOOK(ssize_t, writev, int fd, const iovec* parts, int count) {
  return counting_parts<count_read>(parts, next_writev(fd, parts, count));
}

SONDE_HOOK(ssize_t, send, int fd, const void* from, size_t size, int flags) {
  return counting<count_read>(from, next_send(fd, from, size, flags));
}

SONDE_HOOK(ssize_t, sendto, int fd, const void* from, size_t size, int flags,
           const sockaddr* receiver, socklen_t receiver_size) {
  return counting<count_read>(from, next_sendto(fd, from, size, flags, receiver, receiver_size));
}

SONDE_HOOK(size_t, fread, void* to, size_t size, size_t count, FILE* stream) {
  const size_t done = next_fread(to, size, count, stream);
  counting<count_write>(to, done * size);
  return done;
}

SONDE_HOOK(size_t, fwrite, const void* from, size_t size, size_t count, FILE* stream) {
  const size_t done = next_fwrite(from, size, count, stream);
  counting<count_read>(from, done * size);
  return done;
}

SONDE_HOOK(char*, fgets, char* to, int size, FILE* stream) {
  char* line = next_fgets(to, size, stream);
  if (line && counts_this_access()) count_write(to, next_strlen(to) + 1);
  return line;
}

SONDE_HOOK(ssize_t, getdelim, char** line, size_t* room, int last, FILE* stream) {
  return counting_line(line, next_getdelim(line, room, last, stream));
}

SONDE_HOOK(ssize_t, getline, char** line, size_t* room, FILE* stream) {
  return counting_line(line, next_getline(line, room, stream));
}

// What <stdio.h> makes of getline in optimised code.
SONDE_HOOK(ssize_t, __getdelim, char** line, size_t* room, int last, FILE* stream) {
  return counting_line(line, next___getdelim(line, room, last, stream));
}

SONDE_HOOK(int, fputs, const char* text, FILE* stream) {
  if (counts_this_access()) count_text_read(text);
  return next_fputs(text, stream);
}

SONDE_HOOK(int, puts, const char* text) {
  if (counts_this_access()) count_text_read(text);
  return next_puts(text);
}

SONDE_HOOK(int, vsnprintf, char* to, size_t room, const char* format, va_list arguments) {
  return counting_print(to, room, next_vsnprintf(to, room, format, arguments));
}

SONDE_EXPORT(int, snprintf, char* to, size_t room, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int length = next_vsnprintf(to, room, format, arguments);
  va_end(arguments);
  return counting_print(to, room, length);
}

SONDE_EXPORT(int, sprintf, char* to, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int length = vsprintf(to, format, arguments);
  va_end(arguments);
  return counting_print(to, SIZE_MAX, length);
}

}  // namespace sonde::agent
