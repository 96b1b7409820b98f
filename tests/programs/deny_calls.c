// Runs a command under a seccomp filter that denies some system calls, as containers do.
// Usage: deny_calls perf[,ptrace][,readv][,shm] COMMAND...
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int deny(unsigned number) {
  struct sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const struct sock_fprog program = {sizeof code / sizeof code[0], code};
  return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  if (geteuid() != 0) prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if ((!strstr(argv[1], "perf") || deny(SYS_perf_event_open) == 0) &&
      (!strstr(argv[1], "ptrace") || deny(SYS_ptrace) == 0) &&
      (!strstr(argv[1], "shm") || deny(SYS_shmget) == 0) &&
      (!strstr(argv[1], "readv") || deny(SYS_process_vm_readv) == 0)) {
    execvp(argv[2], argv + 2);
  }
  perror("deny_calls");
  return 1;
}
