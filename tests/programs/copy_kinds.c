// One call of each copying function. Build it with -fno-builtin or with _FORTIFY_SOURCE.
#define _GNU_SOURCE
#include <strings.h>
#include <wchar.h>

#include "heap_sites.h"

static char to[100];
static wchar_t wide_to[100];
static const char* volatile from = "nine long";
static const wchar_t* volatile wide_from = L"four";
static volatile size_t zero = 0;

#define CALL(name, call)                          \
  SITE void by_##name(void) { call, kept(NULL); } \
  __attribute__((constructor)) static void run_##name(void) { by_##name(); }

// NOLINTBEGIN(clang-analyzer-security.insecureAPI.*)
CALL(memcpy, memcpy(to, from, zero + 7))
CALL(empty_memcpy, memcpy(to, from, zero))
CALL(memmove, memmove(to, from, zero + 6))
CALL(mempcpy, kept(mempcpy(to, from, zero + 5)))
CALL(bcopy, bcopy(from, to, zero + 4))
CALL(strcpy, strcpy(to, from))
CALL(stpcpy, kept(stpcpy(to, from)))
CALL(padding_strncpy, strncpy(to, from, zero + 50))
CALL(cutting_strncpy, strncpy(to, from, zero + 3))
CALL(stpncpy, kept(stpncpy(to, from, zero + 50)))
CALL(stopping_memccpy, memccpy(to, from, ' ', zero + 9))
CALL(whole_memccpy, memccpy(to, from, '!', zero + 9))
CALL(wcscpy, wcscpy(wide_to, wide_from))
CALL(wcsncpy, wcsncpy(wide_to, wide_from, zero + 50))
CALL(wcpncpy, wcpncpy(wide_to, wide_from, zero + 2))
CALL(wmemcpy, wmemcpy(wide_to, wide_from, zero + 3))
CALL(wmemmove, wmemmove(wide_to, wide_from, zero + 4))
CALL(wmempcpy, wmempcpy(wide_to, wide_from, zero + 1))
CALL(strdup, free(kept(strdup(from))))
CALL(memset, memset(to, 0, zero + 100))
CALL(strcat, strcat(to, from))
CALL(strncat, strncat(to, from, zero + 4))
CALL(realloc, free(kept(realloc(LEAK(100), 1000000))))
// NOLINTEND(clang-analyzer-security.insecureAPI.*)

int main(void) { return 0; }
