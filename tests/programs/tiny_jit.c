// Generates x86-64 code, describes it as a runtime would, and runs each function for 100 ms.
// Usage: tiny_jit STEP..., where a step is one of
//   load NAME   new code at the current address, in ./jit-PID.dump, at line 42 of script.js
//   bare NAME N the same, with a frame of N bytes, no frame pointer, and an unwinding record
//   move        the last code moves to a new address
//   map NAME    new code at a new address, in /tmp/perf-PID.map
//   text TEXT   TEXT is added to that map as it is
//   run         run the current code
//   fork        a child takes the remaining steps
//   unlink      the jitdump is deleted
//   gate        wait at the gate
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "burn.h"
#include "gate.h"

// push rbp; mov rbp, rsp; mov ecx, 1 << 20; again: dec ecx; jnz again; pop rbp; ret
static const char kCode[16] = "\x55\x48\x89\xe5\xb9\x00\x00\x10\x00\xff\xc9\x75\xfc\x5d\xc3";
enum { kLoad, kMove, kLines, kUnwinding = 4, kLoopOffset = 9 };

static char* code;
static char dump_path[64];
static FILE* dump;
static uint64_t code_index;

static void put(const void* bytes, size_t size) { fwrite(bytes, 1, size, dump); }
static void put32(uint32_t value) { put(&value, sizeof value); }
static void put64(uint64_t value) { put(&value, sizeof value); }

static uint64_t now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static void open_dump(void) {
  sprintf(dump_path, "jit-%d.dump", getpid());
  dump = fopen(dump_path, "w+");
  const uint32_t header[] = {0x4a695444, 1, 40, 62, 0, getpid()};
  put(header, sizeof header);
  put64(now_ns());
  put64(0);
  fflush(dump);
  if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED) abort();
}

static void begin_record(uint32_t type, size_t body_bytes) {
  if (!dump) open_dump();
  put32(type);
  put32(16 + body_bytes);
  put64(now_ns());
}

static void put_line(size_t offset, uint32_t line) {
  put64((uintptr_t)code + offset);
  put64(line);
  put("script.js", 10);
}

static void put_place(const char* second_address) {
  put32(getpid());
  put32(getpid());
  put64((uintptr_t)code);
  put64((uintptr_t)second_address);
}

static void load(const char* name) {
  begin_record(kLines, 16 + 2 * 26);
  put64((uintptr_t)code);
  put64(2);
  put_line(0, 41);
  put_line(kLoopOffset, 42);
  begin_record(kLoad, 40 + strlen(name) + 1 + sizeof kCode);
  put_place(code);
  put64(sizeof kCode);
  put64(++code_index);
  put(name, strlen(name) + 1);
  put(code, sizeof kCode);
}

// sub rsp, N; call rdi; add rsp, N; ret
static void load_bare(const char* name, uint8_t frame_bytes) {
  const uint8_t bare[] = {0x48, 0x83, 0xec, frame_bytes, 0xff, 0xd7,
                          0x48, 0x83, 0xc4, frame_bytes, 0xc3};
  memcpy(code, bare, sizeof bare);
  // Version 1, "zR", the return address in column 16, relative addresses; the CFA is rsp + 8.
  const char common[16] = "\1zR\0\1\x78\x10\1\x1b\x0c\7\x08\x90\1";
  // After 4 bytes of code the frame is there, and after 6 more it is gone.
  const uint8_t steps[8] = {0, 0x44, 0x0e, frame_bytes + 8, 0x46, 0x0e, 8};
  const uint32_t common_start[] = {4 + sizeof common, 0};
  const uint32_t function_start[] = {12 + sizeof steps, 28, -(int)(sizeof kCode + 32), sizeof bare};
  const uint32_t end_and_empty_table[] = {0, 0x3b031b01, -56, 0};
  begin_record(kUnwinding, 24 + 64);
  put64(64);
  put64(12);
  put64(0);
  put(common_start, sizeof common_start);
  put(common, sizeof common);
  put(function_start, sizeof function_start);
  put(steps, sizeof steps);
  put(end_and_empty_table, sizeof end_and_empty_table);
  load(name);
}

static void take_new_address(void) { code = memcpy(code + 64, kCode, sizeof kCode); }

static void move(void) {
  const char* old = code;
  code = memcpy(code + 64, old, sizeof kCode);
  begin_record(kMove, 48);
  put_place(old);
  put64((uintptr_t)code);
  put64(sizeof kCode);
  put64(code_index);
}

static int map_fd(void) {
  static int fd;
  char path[64];
  sprintf(path, "/tmp/perf-%d.map", getpid());
  return fd ? fd : (fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644));
}

static void called_back(void) { burn_ms(5); }

__attribute__((noinline)) void run_code(void) {
  for (const double end_ms = thread_cpu_ms() + 100; thread_cpu_ms() < end_ms;) {
    ((void (*)(void (*)(void)))code)(called_back);
  }
}

int main(int argc, char** argv) {
  code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  take_new_address();
  for (int i = 1; i < argc; ++i) {
    const char* step = argv[i];
    if (strcmp(step, "load") == 0) load(argv[++i]);
    if (strcmp(step, "bare") == 0) {
      load_bare(argv[i + 1], atoi(argv[i + 2]));
      i += 2;
    }
    if (strcmp(step, "move") == 0) move();
    if (strcmp(step, "map") == 0) {
      take_new_address();
      dprintf(map_fd(), "%lx %zx %s\n", (uintptr_t)code, sizeof kCode, argv[++i]);
    }
    if (strcmp(step, "text") == 0) dprintf(map_fd(), "%s", argv[++i]);
    if (strcmp(step, "run") == 0) run_code();
    if (strcmp(step, "fork") == 0 && fork() != 0) return wait(NULL) < 0;
    if (strcmp(step, "unlink") == 0) unlink(dump_path);
    if (strcmp(step, "gate") == 0) wait_at_gate();
    fflush(NULL);
  }
  return 0;
}
