// source/heap/borrowing_stub.cc says what this does, and checks the offsets.
asm(R"(
  .pushsection .rodata
  .globl sonde_borrowing_start, sonde_borrowing_end
sonde_borrowing_start:
  .irp index, 0, 1, 2, 3, 4, 5
  mov $\index, %r11d
  jmp 1f
  .endr
1:
  mov sonde_borrowing_end(%rip), %r10     # the mailbox
  mov $1, %eax
  mov $2, %ecx
  lock cmpxchg %ecx, (%r10)          # from kRequested to kRunning, in one thread
  jne .Lgo_on
  push %rbx
  push %rbp
  push %r12
  push %rdi
  push %rsi
  push %rdx
  push %r11
  push %r10
  lea sonde_borrowing_end(%rip), %rbx     # the constants
  mov $0xfffffffeffffffff, %rax      # all but the signal by which libc changes the user
  push %rax
  mov %rsp, %rbp
  call .Lswap_signal_mask

  xor %edi, %edi
  mov $0x100000, %esi
  mov $3, %edx                       # PROT_READ | PROT_WRITE
  mov $0x20022, %r10d                # MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK
  or $-1, %r8
  xor %r9d, %r9d
  mov $9, %eax                       # mmap
  syscall
  test %rax, %rax
  js .Lfailed
  lea (%rax, %rsi), %rsp
  push %rax
  call *32(%rbx)                     # __errno_location, which needs no aligned stack
  mov %rax, %r12
  mov (%r12), %eax
  push %rax
  add 64(%rbx), %r12                 # the program may be using what dlerror last returned
  push (%r12)
  push $0
  andq $0, (%r12)

  mov 56(%rbx), %rax
  cmpb $0, (%rax)                    # __libc_single_threaded
  je 2f
  call .Lenter_agent
  jmp 4f
2:
  mov %rsp, %rdi
  xor %esi, %esi
  lea .Lenter_agent(%rip), %rdx
  call *40(%rbx)                     # pthread_create
  test %eax, %eax
  jnz 3f
  mov (%rsp), %rdi
  call *48(%rbx)                     # pthread_detach
  jmp 4f
3:
  mov (%rbx), %rax
  movl $3, (%rax)                    # kDone
4:
  pop %rax
  pop (%r12)
  sub 64(%rbx), %r12
  pop %rax
  mov %eax, (%r12)
  pop %rdi
  mov %rbp, %rsp
  mov $0x100000, %esi
  mov $11, %eax                      # munmap
  syscall
  jmp 5f
.Lfailed:
  mov (%rbx), %rax
  movl $3, (%rax)
5:
  call .Lswap_signal_mask
  pop %rax
  pop %r10
  pop %r11
  pop %rdx
  pop %rsi
  pop %rdi
  pop %r12
  pop %rbp
  pop %rbx
.Lgo_on:
  jmp *24(%r10, %r11, 8)

.Lswap_signal_mask:                  # with the word at %rbp
  mov $2, %edi                       # SIG_SETMASK
  mov %rbp, %rsi
  mov %rbp, %rdx
  mov $8, %r10d
  mov $14, %eax                      # rt_sigprocmask
  syscall
  ret

.Lenter_agent:
  push %rbx
  mov sonde_borrowing_end(%rip), %rbx
  lea sonde_borrowing_end+88(%rip), %rdi
  mov $2, %esi                       # RTLD_NOW
  call *sonde_borrowing_end+8(%rip)       # dlopen
  test %rax, %rax
  jz 6f
  mov %rax, %rdi
  lea sonde_borrowing_end+72(%rip), %rsi
  call *sonde_borrowing_end+16(%rip)      # dlsym
  test %rax, %rax
  jz 6f
  mov %rbx, %rdi
  call *%rax
  mov %eax, 4(%rbx)
  jmp 7f
6:
  call *sonde_borrowing_end+24(%rip)      # dlerror
  mov %rax, 16(%rbx)
  call *sonde_borrowing_end+32(%rip)      # the text is to outlive the thread
  add sonde_borrowing_end+64(%rip), %rax
  andq $0, (%rax)
7:
  movl $3, (%rbx)                    # kDone
  pop %rbx
  ret
sonde_borrowing_end:
  .popsection
)");
